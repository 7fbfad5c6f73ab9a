#include "server/hosted/inference.h"

#include <simdjson.h>

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/format_value.h"
#include "core/parse_value.h"
#include "core/text/utf8.h"

namespace millrace::hosted {
namespace {

using simdjson::dom::element;
using simdjson::dom::element_type;

constexpr size_t kMostColumns = 2000;
// A nested object with more keys is taken for a map.
constexpr size_t kMostRowFields = 100;
constexpr int kDeepestNesting = 16;

// What is known of the values in one place.
struct Shape {
  TypeId id = TypeId::kNull;
  TimeSyntax syntax = TimeSyntax::kSql;  // Of a timestamp.
  int fraction_digits = 0;
  std::vector<std::string> names;  // Of a row's fields, in the order of their first appearance.
  std::map<std::string, size_t, std::less<>> places;
  std::vector<Shape> children;

  void add(TypeId seen) {
    const auto is_number = [](TypeId type) { return Type(type).is_numeric(); };
    if (id == TypeId::kNull || id == seen) {
      id = seen;
    } else if (is_number(id) && is_number(seen)) {
      id = id == TypeId::kDouble || seen == TypeId::kDouble ? TypeId::kDouble : TypeId::kDecimal;
    } else {
      id = TypeId::kVarchar;
    }
  }

  Shape& field(std::string_view name) {
    const auto [place, added] = places.try_emplace(std::string(name), children.size());
    if (added) {
      names.emplace_back(name);
      children.emplace_back();
    }
    return children[place->second];
  }
};

void add_text(std::string_view text, Shape& shape) {
  int32_t days = 0;
  int64_t nanos = 0;
  if (parse_date(text, TimeSyntax::kSql, days) == Parsed::kOk) {
    return shape.add(TypeId::kDate);
  }
  // Flink's TIME drops a fraction.
  if (!text.contains('.') && parse_time(text, TimeSyntax::kSql, nanos) == Parsed::kOk) {
    return shape.add(TypeId::kTime);
  }
  const bool is_instant = absl::ConsumeSuffix(&text, "Z");
  const TimeSyntax syntax = text.contains('T') ? TimeSyntax::kIso : TimeSyntax::kSql;
  Timestamp moment;
  if (parse_timestamp(text, syntax, moment) != Parsed::kOk || (shape.id != TypeId::kNull && shape.syntax != syntax)) {
    return shape.add(TypeId::kVarchar);
  }
  shape.add(is_instant ? TypeId::kTimestampLtz : TypeId::kTimestamp);
  shape.syntax = syntax;
  const size_t point = std::min(text.find('.'), text.size() - 1);
  shape.fraction_digits = std::max(shape.fraction_digits, static_cast<int>(text.size() - 1 - point));
}

void add_json(element value, int depth, Shape& shape) {
  switch (value.type()) {
    case element_type::NULL_VALUE:
      return;
    case element_type::BOOL:
      return shape.add(TypeId::kBoolean);
    case element_type::INT64:
      return shape.add(TypeId::kBigInt);
    case element_type::UINT64:
      return shape.add(TypeId::kDecimal);
    case element_type::DOUBLE:
      return shape.add(TypeId::kDouble);
    case element_type::STRING:
      return add_text(value.get_string().value_unsafe(), shape);
    default:
      break;
  }
  shape.add(depth >= kDeepestNesting ? TypeId::kVarchar : (value.is_array() ? TypeId::kArray : TypeId::kRow));
  if (shape.id == TypeId::kArray) {
    for (const element item : simdjson::dom::array(value)) {
      add_json(item, depth + 1, shape.field(""));
    }
  } else if (shape.id == TypeId::kRow) {
    for (const auto [key, item] : simdjson::dom::object(value)) {
      add_json(item, depth + 1, shape.field(key));
    }
  }
}

// How many more timestamps are spelled as in ISO 8601 than as in SQL.
int lead_of_iso(const Shape& shape) {
  int lead = Type(shape.id).is_timestamp() ? (shape.syntax == TimeSyntax::kIso ? 1 : -1) : 0;
  for (const Shape& child : shape.children) {
    lead += lead_of_iso(child);
  }
  return lead;
}

Schema fields_of(const Shape& shape, TimeSyntax syntax);

// A table has one `syntax`; timestamps in the other stay text.
Type type_of(const Shape& shape, TimeSyntax syntax) {
  const auto is_no_name = [](const std::string& name) {
    return name.empty() || name.find_first_of("\r\n") != name.npos;
  };
  switch (shape.id) {
    case TypeId::kNull:
    case TypeId::kVarchar:
      return Type::string();
    case TypeId::kDecimal:
      return Type::decimal(38, 0);
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return shape.syntax == syntax ? Type(shape.id, std::max(3, (shape.fraction_digits + 2) / 3 * 3)) : Type::string();
    case TypeId::kArray:
      return Type::array(shape.children.empty() ? Type::string() : type_of(shape.children[0], syntax));
    case TypeId::kRow:
      return shape.names.empty() || shape.names.size() > kMostRowFields || std::ranges::any_of(shape.names, is_no_name)
                 ? Type::map(Type::string(), Type::string())
                 : Type::row(fields_of(shape, syntax));
    default:
      return Type(shape.id);
  }
}

Schema fields_of(const Shape& shape, TimeSyntax syntax) {
  if (shape.names.size() > kMostColumns) {
    throw_invalid(absl::StrCat("the records have more than ", kMostColumns, " fields; declare those that you need"));
  }
  Schema fields;
  for (size_t i = 0; i < shape.names.size(); ++i) {
    fields.push_back({.name = shape.names[i], .type = type_of(shape.children[i], syntax)});
  }
  return fields;
}

// A broken record is for the job to report; it says nothing about the others.
InferredTable infer_json(const std::vector<std::string>& records) {
  simdjson::dom::parser parser;
  Shape shape;
  for (const std::string& record : records) {
    element root;
    if (parser.parse(record).get(root) == simdjson::SUCCESS && root.is_object()) {
      add_json(root, 0, shape);
    }
  }
  if (shape.names.empty()) {
    throw_invalid(absl::StrCat("no record is a JSON object with a field; the first is ", quote(records.front())));
  }
  const bool iso = lead_of_iso(shape) > 0;
  InferredTable table{.columns = fields_of(shape, iso ? TimeSyntax::kIso : TimeSyntax::kSql), .format = "json"};
  if (iso) {
    table.options.push_back({.key = "json.timestamp-format.standard", .value = "ISO-8601"});
  }
  return table;
}

std::vector<std::string_view> split_csv(std::string_view line, char delimiter) {
  line = absl::StripSuffix(absl::StripSuffix(line, "\n"), "\r");
  std::vector<std::string_view> fields;
  bool quoted = false;
  for (size_t begin = 0, at = 0; at <= line.size(); ++at) {
    if (at == line.size() || (line[at] == delimiter && !quoted)) {
      fields.push_back(absl::StripSuffix(absl::StripPrefix(line.substr(begin, at - begin), "\""), "\""));
      begin = at + 1;
    } else if (line[at] == '"' && (quoted || line[begin] == '"')) {
      quoted = !quoted;
    }
  }
  return fields;
}

// The one that gives the most records the same number of fields as the first, if that is more than one.
char choose_delimiter(const std::vector<std::string>& records) {
  const auto agreeing = [&](char delimiter) {
    const size_t fields = split_csv(records.front(), delimiter).size();
    return std::ranges::count_if(records, [&](const std::string& record) {
      return fields > 1 && split_csv(record, delimiter).size() == fields;
    });
  };
  return std::ranges::max({',', '\t', ';', '|'}, {}, agreeing);
}

void add_csv(std::string_view text, Shape& shape) {
  int64_t whole = 0;
  double number = 0;
  const std::string_view digits = absl::StripPrefix(text, "-");
  // As a number, a code such as 007 or +86 would change.
  const bool may_be_number =
      !digits.empty() && absl::ascii_isdigit(digits[0]) && !(digits.size() > 1 && digits[0] == '0' && digits[1] != '.');
  const Parsed as_whole = may_be_number ? parse_integer(text, whole) : Parsed::kMalformed;
  if (absl::EqualsIgnoreCase(text, "true") || absl::EqualsIgnoreCase(text, "false")) {
    shape.add(TypeId::kBoolean);
  } else if (as_whole != Parsed::kMalformed) {
    shape.add(as_whole == Parsed::kOk ? TypeId::kBigInt : TypeId::kVarchar);
  } else if (may_be_number && parse_floating(text, number) == Parsed::kOk) {
    shape.add(TypeId::kDouble);
  } else {
    add_text(text, shape);
  }
}

InferredTable infer_csv(const std::vector<std::string>& records) {
  if (!std::ranges::all_of(records, is_utf8)) {
    throw_invalid("the records are not UTF-8 text, so they are neither JSON nor CSV; declare the table yourself");
  }
  const char delimiter = choose_delimiter(records);
  Shape shape;
  bool has_gaps = false;
  for (const std::string& record : records) {
    size_t number = 0;
    for (const std::string_view text : split_csv(record, delimiter)) {
      Shape& field = shape.field(absl::StrCat("f", number++));
      has_gaps |= text.empty();
      if (!text.empty()) {
        add_csv(text, field);
      }
    }
  }
  InferredTable table{.columns = fields_of(shape, TimeSyntax::kSql), .format = "csv"};
  if (delimiter != ',') {
    table.options.push_back(
        {.key = "csv.field-delimiter", .value = delimiter == '\t' ? "\\t" : std::string(1, delimiter)});
  }
  if (has_gaps) {
    table.options.push_back({.key = "csv.null-literal", .value = ""});
  }
  return table;
}

}  // namespace

InferredTable infer_table(const std::vector<std::string>& records, std::string_view format) {
  if (!format.empty() && format != "json" && format != "csv") {
    throw_invalid(absl::StrCat("columns can be told from json or csv, not from ", quote(format)));
  }
  const auto objects =
      std::ranges::count_if(records, [](const std::string& each) { return trim(each).starts_with('{'); });
  const bool is_json = format.empty() ? 2 * objects >= std::ssize(records) : format == "json";
  return is_json ? infer_json(records) : infer_csv(records);
}

}  // namespace millrace::hosted
