// Holds the decoder equal to simdjson, on random records and on the same records with bytes changed.
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <simdjson.h>

#include <cmath>
#include <optional>
#include <random>

#include "core/parse_value.h"
#include "core/testing/property.h"
#include "formats/json/json_format.h"
#include "formats/testing/decode.h"

namespace millrace {
namespace {

using simdjson::dom::element;
using Value = std::optional<element>;  // Empty for a missing key.

const Type& record_type() {
  static const Type inner = Type::row({{"n", Type::integer()}, {"s", Type::string()}});
  static const Type type = Type::row({{"n", Type::bigint()},
                                      {"tiny", Type(TypeId::kTinyInt)},
                                      {"f", Type(TypeId::kDouble)},
                                      {"b", Type::boolean()},
                                      {"s", Type::string()},
                                      {"名字", Type::string()},
                                      {"a_name_that_is_longer_than_two_chunks", Type::timestamp(3)},
                                      {"day", Type(TypeId::kDate)},
                                      {"r", Type::row({{"r", inner}, {"a", Type::array(Type::bigint())}})},
                                      {"a", Type::array(inner)},
                                      {"m", Type::map(Type::string(), Type::array(Type::string()))}});
  return type;
}

class RecordMaker {
 public:
  explicit RecordMaker(uint64_t seed) : random_(seed), tidy_(chance(2)) {}

  std::string record() {
    std::string text = chance(10) ? value(Type::array(record_type()), 0) : value(record_type(), 0);
    while (chance(3) && !text.empty()) {
      const size_t at = below(text.size());
      const std::string bytes =
          chance(4) ? std::string(1, static_cast<char>(random_()))
                    : pick({"", "\"", "\\", ",", ":", "{", "}", "[", "]", "0", "-", "+", ".", "e", " "});
      text.replace(at, chance(8) ? text.size() : below(2), bytes);
    }
    return text;
  }

 private:
  size_t below(size_t bound) { return random_() % bound; }
  bool chance(size_t one_in) { return below(one_in) == 0; }
  std::string pick(std::initializer_list<const char*> choices) { return choices.begin()[below(choices.size())]; }
  // Tidy records repeat one layout, so that the decoder's predictions come true.
  std::string blank() { return tidy_ || !chance(4) ? "" : pick({" ", "\n    ", "\t\r"}); }
  std::string maybe_quoted(const std::string& text) { return chance(2) ? text : '"' + blank() + text + '"'; }
  std::string integer() { return pick({"", "-"}) + std::to_string(random_() >> below(64)); }
  std::string member(const std::string& key, const std::string& value) { return key + blank() + ":" + blank() + value; }

  std::string string() {
    std::string text = "\"";
    while (!chance(3)) {
      text +=
          pick({"a", "sixteen letters.", "é", "中文", "😀", "\\n", "\\\"", "\\\\", "\\u0061", "\\ud83d\\ude00", "}"});
    }
    return text + '"';
  }

  std::string container(const Type& type, int depth) {
    std::vector<std::string> items;
    for (size_t i = 0; type.id() == TypeId::kRow && i < type.fields().size(); ++i) {
      const Field& field = type.fields()[tidy_ ? i : below(type.fields().size())];
      items.push_back(chance(8) ? member(string(), value(any_type(), depth + 1))
                                : member('"' + field.name + '"', value(field.type, depth + 1)));
    }
    while (type.id() != TypeId::kRow && !chance(3)) {
      const std::string item = value(type.fields().back().type, depth + 1);
      items.push_back(type.id() == TypeId::kMap ? member(string(), item) : item);
    }
    std::string text;
    for (const std::string& item : items) {
      text += (text.empty() ? "" : ",") + blank() + item + blank();
    }
    return type.id() == TypeId::kArray ? "[" + text + "]" : "{" + text + "}";
  }

  const Type& any_type() { return record_type().child(below(record_type().fields().size())); }

  std::string value(const Type& type, int depth) {
    if (depth > 6 || chance(12)) {
      return "null";
    }
    if (chance(40)) {
      return value(any_type(), depth + 1);
    }
    switch (type.id()) {
      case TypeId::kBigInt:
        return maybe_quoted(integer());
      case TypeId::kInt:
      case TypeId::kTinyInt:
        return maybe_quoted(pick({"", "-"}) + std::to_string(below(130)));
      case TypeId::kDouble:
        return maybe_quoted(integer() + pick({"", ".5", ".0625", ".000123456789"}) +
                            pick({"", "", "e5", "E-30", "e+2"}));
      case TypeId::kBoolean:
        return maybe_quoted(pick({"true", "false"}));
      case TypeId::kDate:
        return pick({"\"2024-02-29\"", "\"0001-12-31\""});
      case TypeId::kTimestamp:
        return "\"1969-10-30 23:50:09" + pick({"", ".1", ".123456789"}) + '"';
      case TypeId::kVarchar:
        return string();
      default:
        return container(type, depth);
    }
  }

  std::mt19937_64 random_;
  bool tidy_;
};

// Thrown where simdjson's double has lost the digits that decide.
struct Undecided {};

// The bytes that a column of fixed width must hold, if the value fits it.
std::optional<std::string> expected_bytes(element value, const Type& type) {
  std::string text = value.is_string() ? std::string(trim(value.get_string().value())) : simdjson::minify(value);
  std::string bytes(type.width(), '\0');
  if (type.id() == TypeId::kDouble && value.is_number()) {
    const double number = value.get_double();
    return std::string(reinterpret_cast<const char*>(&number), sizeof(number));
  }
  if (type.id() == TypeId::kBoolean && value.is_number() && value.get_double() == 0) {
    throw Undecided();  // 0 or -0.
  }
  if (value.type() == simdjson::dom::element_type::DOUBLE && type.is_integer()) {
    const double number = value.get_double();
    if (std::abs(number) > 1e9 && std::abs(number) < 1e19) {
      throw Undecided();
    }
    text = number == std::trunc(number) ? std::to_string(number).substr(0, std::to_string(number).find('.')) : "";
  }
  const bool untrimmed = type.id() >= TypeId::kDate && value.is_string() && text != value.get_string().value();
  const bool fits = !untrimmed && parse_fixed(text, type, TimeSyntax::kSql, bytes.data()) == Parsed::kOk;
  return fits ? std::optional(bytes) : std::nullopt;
}

bool has_shape(element value, const Type& type) {
  if (type.layout() == Layout::kFixed) {
    return expected_bytes(value, type).has_value();
  }
  return type.is_text() || (type.id() == TypeId::kArray ? value.is_array() : value.is_object());
}

// Whether the value and all in it fit, also those that a repeated key replaces.
bool fits(element value, const Type& type) {
  if (value.is_null() || !has_shape(value, type)) {
    return value.is_null();
  }
  bool all = true;
  if (type.id() == TypeId::kArray) {
    for (const element item : simdjson::dom::array(value)) {
      all &= fits(item, type.child(0));
    }
  } else if (type.id() == TypeId::kMap || type.id() == TypeId::kRow) {
    for (const auto [key, item] : simdjson::dom::object(value)) {
      const std::optional<size_t> index = type.id() == TypeId::kMap ? 1 : find_field(type.fields(), key);
      all &= !index || fits(item, type.child(*index));
    }
  }
  return all;
}

Value last_value(element object, std::string_view name) {
  Value last;
  for (const auto [key, item] : simdjson::dom::object(object)) {
    last = key == name ? item : last;
  }
  return last;
}

void check_value(Value value, const Column& column, size_t row);

void check_list(element value, const Column& column, size_t row) {
  size_t at = column.offsets()[row];
  const size_t end = column.offsets()[row + 1];
  if (value.is_array()) {
    for (const element item : simdjson::dom::array(value)) {
      RC_ASSERT(at < end);
      check_value(item, column.child(0), at++);
    }
  } else {
    std::vector<simdjson::dom::key_value_pair> entries;
    for (const auto entry : simdjson::dom::object(value)) {
      std::erase_if(entries, [&](const auto& earlier) { return earlier.key == entry.key; });
      entries.push_back(entry);
    }
    for (const auto& [key, item] : entries) {
      RC_ASSERT(at < end && column.child(0).bytes(at) == key);
      check_value(item, column.child(1), at++);
    }
  }
  RC_ASSERT(at == end);
}

void check_value(Value value, const Column& column, size_t row) {
  const Type& type = column.type();
  RC_ASSERT(column.is_null(row) == (!value || value->is_null() || !has_shape(*value, type)));
  if (!value || column.is_null(row)) {
    return;
  }
  if (type.id() == TypeId::kDouble && value->is_number()) {
    RC_ASSERT(column.values<double>()[row] == value->get_double().value());
  } else if (type.layout() == Layout::kFixed) {
    RC_ASSERT((view(column.data()).substr(row * type.width(), type.width()) == expected_bytes(*value, type)));
  } else if (type.is_text() && value->is_string()) {
    RC_ASSERT((column.bytes(row) == value->get_string().value()));
  } else if (type.is_text()) {
    simdjson::dom::parser parser;
    RC_ASSERT(simdjson::minify(parser.parse(std::string(column.bytes(row))).value()) == simdjson::minify(*value));
  } else if (type.layout() == Layout::kList) {
    check_list(*value, column, row);
  } else {
    for (size_t i = 0; i < column.child_count(); ++i) {
      check_value(last_value(*value, type.fields()[i].name), column.child(i), row);
    }
  }
}

// Flink takes blank records, raw control characters in strings, half surrogate pairs that it skips, and numbers of any
// size. simdjson does not.
bool flink_may_accept(const std::string& text, simdjson::error_code error) {
  bool has_huge_number = false;
  for (const char* p = text.c_str(); *p != 0; ++p) {
    const size_t digits = std::strspn(p, "0123456789");
    has_huge_number |= digits >= 19 || (digits >= 3 && p - text.c_str() >= 2 && std::strchr("eE+", p[-1]) != nullptr);
  }
  return error == simdjson::EMPTY || error == simdjson::UNESCAPED_CHARS ||
         (error == simdjson::STRING_ERROR && (text.contains("\\ud") || text.contains("\\uD"))) ||
         (has_huge_number && (error == simdjson::NUMBER_ERROR || error == simdjson::BIGINT_ERROR));
}

// Checks the rows from `first` to `end`, which came from `text`.
void check_record(const std::string& text, bool ignore_errors, const TestDecoder& json, size_t first, size_t end) {
  simdjson::dom::parser parser;
  element root;
  if (const simdjson::error_code error = parser.parse(text).get(root); error != simdjson::SUCCESS) {
    RC_ASSERT(first == end || flink_may_accept(text, error) || (ignore_errors && error == simdjson::UTF8_ERROR));
    return;
  }
  std::vector<element> objects{root};
  if (root.is_array()) {
    objects.clear();
    for (const element item : simdjson::dom::array(root)) {
      objects.push_back(item);
    }
  }
  const auto is_row = [&](element item) { return item.is_object() && (ignore_errors || fits(item, record_type())); };
  RC_ASSERT(end - first == (std::ranges::all_of(objects, is_row) ? objects.size() : 0));
  for (size_t row = first; row < end; ++row) {
    for (size_t i = 0; i < json.batch.columns.size(); ++i) {
      check_value(last_value(objects[row - first], record_type().fields()[i].name), json.batch.column(i), row);
    }
  }
}

void equals_simdjson(uint64_t seed, bool ignore_errors) {
  RecordMaker maker(seed);
  TestDecoder json(json_format(), record_type().fields(), {{"ignore-parse-errors", ignore_errors ? "true" : "false"}});
  // Few records are often all good, and then those after an untidy one are read by type.
  for (const size_t count : {12, 1, 2, 1, 3, 1, 2, 12, 1, 1}) {
    std::vector<std::string> records(count);
    std::ranges::generate(records, [&] { return maker.record(); });
    size_t row = json.batch.rows();
    json.add(records);
    for (size_t index = 0; index < records.size(); ++index) {
      const size_t first = row;
      while (row < json.batch.rows() && std::cmp_equal(json.batch.origins[row].offset, index)) {
        ++row;
      }
      RC_LOG() << records[index] << '\n';
      try {
        check_record(records[index], ignore_errors, json, first, row);
      } catch (const Undecided&) {
        continue;
      }
    }
    RC_ASSERT(row == json.batch.rows());
  }
}

TEST(JsonProperty, EqualsSimdjsonOnValidAndBrokenRecords) {
  check_seeded_property([](uint64_t seed) { equals_simdjson(seed, seed % 2 == 0); });
}

}  // namespace
}  // namespace millrace
