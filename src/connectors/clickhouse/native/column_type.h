#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::clickhouse {

enum class TypeKind : uint8_t {
  kUnknown,  // Millrace cannot write it, which matters only if the job has such a column.
  kInteger,
  kFloat,
  kDecimal,
  kBool,
  kString,
  kFixedString,
  kEnum,
  kUuid,
  kIpv4,
  kIpv6,
  kJson,
  kDate,
  kDate32,
  kDateTime,
  kDateTime64,
  kTime,
  kNullable,
  kLowCardinality,
  kArray,
  kMap,
  kTuple,
};

// The day on which a DateTime holds a TIME, as under itinycheng's connector. On day 0, eastern zones would go negative.
inline constexpr int32_t kDayOfTimes = 1;

struct EnumValue {
  std::string name;
  int32_t number = 0;
};

// A ClickHouse type, as it is sent: SimpleAggregateFunction(f, T) is read as T, which the server takes in its place,
// and Nested and the geometric types as the arrays and tuples that they are.
struct ColumnType {
  TypeKind kind = TypeKind::kUnknown;
  std::string name;
  size_t width = 0;  // Bytes per value, where that is fixed.
  bool is_signed = false;
  int precision = 0;  // Of a decimal.
  int scale = 0;      // Digits after the point, of a decimal or a time.
  std::vector<EnumValue> enum_values;
  std::vector<ColumnType> children;
  std::string field_name;  // If this is a named element of a tuple.

  // Whether it is kUnknown, or holds such a type.
  bool has_unknown() const;
};

// Reads a type as DESCRIBE spells it. Text that it does not understand gives kUnknown. LowCardinality(T) is read as T
// unless it is to be kept, or stands inside a Map or a Nullable.
ColumnType parse_column_type(std::string_view text, bool keep_low_cardinality = false);

}  // namespace millrace::clickhouse
