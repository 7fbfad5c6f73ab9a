#include "connectors/postgres/sink/value_writer.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "connectors/postgres/sink/escape.h"
#include "connectors/postgres/source/value_reader.h"
#include "connectors/postgres/sql_text.h"
#include "core/format_value.h"
#include "core/parse_value.h"
#include "core/text/utf8.h"
#include "functions/text/characters.h"

namespace millrace::postgres {
namespace {

constexpr Problem kEmptyIsNull =
    "the database is in Oracle-compatible mode, where an empty string is NULL, and the column cannot be NULL";

Problem check_characters(std::string_view text) {
  // Adding 255 sets the top bit of a NUL too, so that plain ASCII passes in one loop.
  unsigned char suspect = 0;
  for (const char c : text) {
    suspect |= static_cast<unsigned char>(c) | static_cast<unsigned char>(c + 255);
  }
  if (suspect < 0x80) [[likely]] {
    return kFits;
  }
  if (text.contains('\0')) {
    return "the database cannot store a NUL character in text";
  }
  return is_utf8(text) ? kFits : "it is not UTF-8";
}

// What a column asks of its text.
class TextLimits {
 public:
  TextLimits(const ColumnType& to, const ValueRules& rules)
      : length_(to.length() ? static_cast<size_t>(to.length().value_or(0)) : SIZE_MAX),
        padded_(to.kind == TypeKind::kChar),
        in_bytes_(rules.lengths_in_bytes && !to.always_counts_characters()),
        refuses_empty_(rules.refuses_empty_text) {
    // The server would cut these two without a word.
    if (to.is_builtin("name") || to.is_builtin("char")) {
      length_ = to.is_builtin("name") ? 63 : 1;
      in_bytes_ = true;
    }
  }

  Problem check(std::string_view text) const {
    if (text.empty() && refuses_empty_) {
      return kEmptyIsNull;
    }
    if (text.size() > length_) [[unlikely]] {
      const std::string_view counted = padded_ ? text.substr(0, text.find_last_not_of(' ') + 1) : text;
      if (count_characters(counted) > length_) {
        return "it is too long";
      }
      if (in_bytes_ && counted.size() > length_) {
        return "it is too long, since this database counts bytes";
      }
    }
    return check_characters(text);
  }

 private:
  size_t length_;
  bool padded_;
  bool in_bytes_;
  bool refuses_empty_;
};

ValueWriter from_text(TextLimits limits) {
  return {.write = [limits](const Column& column, size_t row, Bytes& out) {
    const std::string_view text = column.bytes(row);
    append(out, text);
    return limits.check(text);
  }};
}

ValueWriter through_text(TextLimits limits, const TimeZone& zone) {
  const auto write = [limits, zone](const Column& column, size_t row, Bytes& out) {
    const size_t start = out.size();
    if (column.type().id() == TypeId::kBoolean) {
      append(out, column.values<uint8_t>()[row] != 0 ? "true" : "false");  // As the server's own cast spells it.
    } else {
      format_value(column, row, zone, out);
    }
    return limits.check(view(out).substr(start));
  };
  return {.write = write, .plain = true};
}

void write_hex(std::string_view bytes, Bytes& out) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  char* place = out.extend(2 * bytes.size());
  for (const char byte : bytes) {
    *place++ = kDigits[static_cast<unsigned char>(byte) >> 4];
    *place++ = kDigits[byte & 0xF];
  }
}

Problem write_bytea(const Column& column, size_t row, Bytes& out) {
  append(out, "\\x");
  write_hex(column.bytes(row), out);
  return kFits;
}

// Takes 16 bytes, or the server's spellings: 32 digits, perhaps in braces, with a hyphen after any group of four.
Problem write_uuid(const Column& column, size_t row, Bytes& out) {
  constexpr size_t kDigits = 32;
  std::string_view text = column.bytes(row);
  if (column.type().is_binary()) {
    write_hex(text, out);
    return 2 * text.size() == kDigits ? kFits : "it does not have 16 bytes";
  }
  text = trim(text);
  if (text.starts_with('{') && text.ends_with('}')) {
    text = text.substr(1, text.size() - 2);
  }
  size_t digits = 0;
  bool may_pause = false;
  for (const char c : text) {
    if (c == '-' ? !may_pause : !absl::ascii_isxdigit(c)) {
      return kDoesNotFit;
    }
    digits += c == '-' ? 0 : 1;
    may_pause = c != '-' && digits % 4 == 0 && digits < kDigits;
  }
  append(out, text);
  return digits == kDigits ? kFits : kDoesNotFit;
}

// The parser is stricter than the server about numbers, escapes and depth, so those are left to the server.
ValueWriter to_json(TextLimits limits) {
  return {.write = [limits, parser = std::make_shared<simdjson::dom::parser>()](const Column& column, size_t row,
                                                                                Bytes& out) -> Problem {
    static_assert(simdjson::SIMDJSON_PADDING <= kVectorSlack);
    const std::string_view text = column.bytes(row);
    append(out, text);
    if (const Problem problem = limits.check(text); problem != kFits) {
      return problem;
    }
    switch (parser->parse(text.data(), text.size(), false).error()) {
      case simdjson::SUCCESS:
      case simdjson::NUMBER_ERROR:
      case simdjson::BIGINT_ERROR:
      case simdjson::STRING_ERROR:
      case simdjson::DEPTH_ERROR:
        return kFits;
      default:
        return "it is not JSON";
    }
  }};
}

std::optional<ValueWriter> make_single_writer(const Type& from, const ColumnType& to, const ValueRules& rules) {
  const TextLimits limits(to, rules);
  if (std::optional<ValueWriter> writer = make_number_writer(from, to)) {
    return writer;
  }
  if (std::optional<ValueWriter> writer = make_time_writer(from, to, rules.zone)) {
    return writer;
  }
  if (from.layout() == Layout::kBytes && to.kind == TypeKind::kBytea) {
    return ValueWriter{.write = write_bytea, .always_fits = true};
  }
  if (from.layout() == Layout::kBytes && to.kind == TypeKind::kUuid) {
    return ValueWriter{.write = write_uuid, .plain = true};
  }
  if (from.is_text() && is_number(to.kind) && rules.reads_leniently) {
    return make_numeral_writer(to);
  }
  if (from.is_text()) {
    return to.kind == TypeKind::kJson || to.kind == TypeKind::kJsonb ? to_json(limits) : from_text(limits);
  }
  constexpr std::array kTextual = {TypeKind::kText, TypeKind::kVarchar, TypeKind::kNvarchar,
                                   TypeKind::kChar, TypeKind::kEnum,    TypeKind::kOther};
  if (from.layout() == Layout::kFixed && std::ranges::contains(kTextual, to.kind)) {
    return through_text(limits, rules.zone);
  }
  return std::nullopt;
}

// An ARRAY of ARRAYs has several dimensions, whose shape the server checks.
Problem write_array(const ValueWriter& element, const Column& column, size_t row, Bytes& out) {
  const Column& items = column.child(0);
  const bool nested = items.type().id() == TypeId::kArray;
  out.push_back('{');
  for (size_t item = column.offsets()[row]; item < column.offsets()[row + 1]; ++item) {
    append(out, item == column.offsets()[row] ? "" : ",");
    const Problem problem = nested ? write_array(element, items, item, out) : write_element(element, items, item, out);
    if (problem != kFits) {
      return problem;
    }
    if (nested && items.offsets()[item] == items.offsets()[item + 1]) {
      return "an inner array is NULL or empty";
    }
  }
  out.push_back('}');
  return kFits;
}

// The server reads the literal, but would cut some elements, so each is checked as a single value would be.
ValueWriter from_array_literal(ValueWriter element) {
  return {.write = [element = std::move(element), item = Column(Type::string()), limits = TextLimits({}, {})](
                       const Column& column, size_t row, Bytes& out) mutable {
    const std::string_view literal = column.bytes(row);
    const size_t start = out.size();
    Problem problem = limits.check(literal);
    for_each_array_element(literal, [&](std::string_view text) {
      item.clear();
      item.append_bytes(text);
      problem = problem == kFits ? element.write(item, 0, out) : problem;
      out.resize(start);
    });
    append(out, literal);
    return problem;
  }};
}

std::optional<ValueWriter> make_array_writer(const Type& from, const ColumnType& to, ValueRules rules) {
  if (!from.is_text() && from.id() != TypeId::kArray) {
    return std::nullopt;
  }
  const Type* innermost = &from;
  while (innermost->id() == TypeId::kArray) {
    innermost = &innermost->child(0);
  }
  rules.refuses_empty_text = false;
  std::optional<ValueWriter> element = make_single_writer(*innermost, to, rules);
  if (!element) {
    return std::nullopt;
  }
  if (from.is_text()) {
    return from_array_literal(std::move(*element));
  }
  return ValueWriter{.write = [element = std::move(*element)](const Column& column, size_t row, Bytes& out) {
    return write_array(element, column, row, out);
  }};
}

bool has_empty_value(const ColumnType& type) {
  constexpr auto kOthers =
      std::to_array<std::string_view>({"bpchar", "bytea", "name", "char", "blob", "raw", "tsvector"});
  return !type.is_array && (is_varying_text(type.kind) ||
                            std::ranges::any_of(kOthers, [&](std::string_view name) { return type.is_builtin(name); }));
}

// Says what becomes of an empty string, for a column whose type has no such value.
ValueWriter with_empty_text(ValueWriter writer, Problem problem) {
  return {.write = [write = std::move(writer.write), problem](
                       const Column& column, size_t row,
                       Bytes& out) { return column.bytes(row).empty() ? problem : write(column, row, out); },
          .plain = writer.plain};
}

}  // namespace

ValueWriter make_plain_writer(const TimeZone& zone) {
  const auto write = [zone](const Column& column, size_t row, Bytes& out) {
    format_value(column, row, zone, out);
    return kFits;
  };
  return {.write = write, .always_fits = true, .plain = true};
}

std::optional<ValueWriter> make_value_writer(const Type& from, const ColumnType& to, const ValueRules& rules) {
  std::optional<ValueWriter> writer =
      to.is_array ? make_array_writer(from, to, rules) : make_single_writer(from, to, rules);
  if (!writer || !from.is_text() || !rules.reads_leniently || has_empty_value(to)) {
    return writer;
  }
  if (!rules.empty_is_null) {
    return with_empty_text(std::move(*writer), kDoesNotFit);
  }
  return with_empty_text(std::move(*writer), rules.refuses_empty_text ? kEmptyIsNull : kFits);
}

}  // namespace millrace::postgres
