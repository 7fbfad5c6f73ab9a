#include "connectors/clickhouse/native/column_type.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <optional>

#include "connectors/clickhouse/sql_text.h"

namespace millrace::clickhouse {
namespace {

using Arguments = std::vector<std::string_view>;
using enum TypeKind;

constexpr int kMaxDepth = 200;

struct Scope {
  bool keep_low_cardinality = false;
  int depth = 0;

  Scope inner() const { return {.keep_low_cardinality = keep_low_cardinality, .depth = depth + 1}; }
};

struct Family {
  std::string_view name;
  TypeKind kind;
  size_t width = 0;
  bool is_signed = false;
};

constexpr auto kFamilies = std::to_array<Family>({
    {"Int8", kInteger, 1, true},
    {"Int16", kInteger, 2, true},
    {"Int32", kInteger, 4, true},
    {"Int64", kInteger, 8, true},
    {"Int128", kInteger, 16, true},
    {"Int256", kInteger, 32, true},
    {"UInt8", kInteger, 1},
    {"UInt16", kInteger, 2},
    {"UInt32", kInteger, 4},
    {"UInt64", kInteger, 8},
    {"UInt128", kInteger, 16},
    {"UInt256", kInteger, 32},
    {"Float32", kFloat, 4},
    {"Float64", kFloat, 8},
    {"Decimal", kDecimal, 0, true},
    {"Bool", kBool, 1},
    {"String", kString},
    {"FixedString", kFixedString},
    {"Enum8", kEnum, 1},
    {"Enum16", kEnum, 2},
    {"UUID", kUuid, 16},
    {"IPv4", kIpv4, 4},
    {"IPv6", kIpv6, 16},
    {"JSON", kJson},
    {"Date", kDate, 2},
    {"Date32", kDate32, 4},
    {"DateTime", kDateTime, 4},
    {"DateTime64", kDateTime64, 8},
    {"Time", kTime, 4},
    {"Time64", kTime, 8},
    {"Nullable", kNullable},
    {"LowCardinality", kLowCardinality},
    {"Array", kArray},
    {"Map", kMap},
    {"Tuple", kTuple},
});

constexpr auto kAliases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Point", "Tuple(Float64, Float64)"},
    {"MultiPoint", "Array(Point)"},
    {"Ring", "Array(Point)"},
    {"LineString", "Array(Point)"},
    {"MultiLineString", "Array(LineString)"},
    {"Polygon", "Array(Ring)"},
    {"MultiPolygon", "Array(Polygon)"},
});

bool read_number(std::string_view text, int max, int& number) {
  return absl::SimpleAtoi(text, &number) && number >= 0 && number <= max;
}

bool read_decimal(const Arguments& arguments, ColumnType& type) {
  if (arguments.size() != 2 || !read_number(arguments[0], 76, type.precision) ||
      !read_number(arguments[1], type.precision, type.scale)) {
    return false;
  }
  type.width = 4;
  for (const int most_digits : {9, 18, 38}) {
    type.width *= type.precision > most_digits ? 2 : 1;
  }
  return true;
}

bool read_enum(const Arguments& arguments, ColumnType& type) {
  for (std::string_view entry : arguments) {
    const std::optional<std::string> name = entry.starts_with('\'') ? take_quoted(entry) : std::nullopt;
    entry = absl::StripLeadingAsciiWhitespace(entry);
    int32_t number = 0;
    if (!name || !absl::ConsumePrefix(&entry, "=") || !absl::SimpleAtoi(entry, &number)) {
      return false;
    }
    type.enum_values.push_back({.name = *name, .number = number});
  }
  return !arguments.empty();
}

// Removes the name from "name Type", if there is one.
std::string take_field_name(std::string_view& element) {
  if (element.starts_with('`') || element.starts_with('"')) {
    return take_quoted(element).value_or("");
  }
  const size_t end = element.find_first_of(" (");
  if (end == std::string_view::npos || element[end] == '(') {
    return "";
  }
  const std::string_view name = element.substr(0, end);
  element.remove_prefix(end);
  return std::string(name);
}

ColumnType parse(std::string_view text, Scope scope);

// Also spells the type anew, since its children may be sent under other names than the server's.
bool read_children(const Arguments& arguments, std::string_view family, Scope scope, ColumnType& type) {
  type.name = absl::StrCat(family, "(");
  // A server turns plain values into LowCardinality inside arrays and tuples. Inside a Map it does so only since 2026.
  scope.keep_low_cardinality |= type.kind == kMap || type.kind == kNullable;
  for (std::string_view element : arguments) {
    const std::string field_name = take_field_name(element);
    ColumnType child = parse(element, scope.inner());
    child.field_name = field_name;
    absl::StrAppend(&type.name, type.children.empty() ? "" : ", ",
                    field_name.empty() ? "" : quote_name(field_name) + " ", child.name);
    type.children.push_back(std::move(child));
  }
  type.name += ')';
  return type.kind == kTuple ? !arguments.empty() : arguments.size() == (type.kind == kMap ? 2 : 1);
}

bool read_arguments(const Arguments& arguments, std::string_view family, Scope scope, ColumnType& type) {
  switch (type.kind) {
    case kDecimal:
      return read_decimal(arguments, type);
    case kEnum:
      return read_enum(arguments, type);
    case kFixedString:
      return arguments.size() == 1 && absl::SimpleAtoi(arguments[0], &type.width) && type.width > 0;
    case kDateTime64:
    case kTime:
      return type.width == 4 || (!arguments.empty() && read_number(arguments[0], 9, type.scale));
    case kNullable:
    case kLowCardinality:
    case kArray:
    case kMap:
    case kTuple:
      return read_children(arguments, family, scope, type);
    default:
      return true;  // A zone or JSON's hints do not change what is sent.
  }
}

ColumnType parse(std::string_view text, Scope scope) {
  text = absl::StripAsciiWhitespace(text);
  ColumnType type{.name = std::string(text)};
  const std::string_view family = text.substr(0, text.find('('));
  const std::string_view enclosed = text.substr(family.size());
  if (scope.depth > kMaxDepth || (!enclosed.empty() && !enclosed.ends_with(')'))) {
    return type;
  }
  const Arguments arguments = enclosed.empty() ? Arguments() : split_list(enclosed.substr(1, enclosed.size() - 2));
  const bool is_transparent =
      family == "SimpleAggregateFunction" || (family == "LowCardinality" && !scope.keep_low_cardinality);
  if (is_transparent && !arguments.empty()) {
    return parse(arguments.back(), scope.inner());
  }
  if (family == "Nested") {
    return parse(absl::StrCat("Array(Tuple", enclosed, ")"), scope.inner());
  }
  for (const auto& [alias, meaning] : kAliases) {
    if (family == alias) {
      return parse(meaning, scope.inner());
    }
  }
  if (const auto* known = std::ranges::find(kFamilies, family, &Family::name); known != kFamilies.end()) {
    type.kind = known->kind;
    type.width = known->width;
    type.is_signed = known->is_signed;
    if (!read_arguments(arguments, family, scope, type)) {
      return {.name = std::string(text)};
    }
  }
  return type;
}

}  // namespace

bool ColumnType::has_unknown() const {
  return kind == kUnknown || std::ranges::any_of(children, &ColumnType::has_unknown);
}

ColumnType parse_column_type(std::string_view text, bool keep_low_cardinality) {
  return parse(text, {.keep_low_cardinality = keep_low_cardinality});
}

}  // namespace millrace::clickhouse
