#include "connectors/postgres/value_text.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include "core/format_value.h"
#include "core/text/utf8.h"

namespace millrace::postgres {
namespace {

constexpr int kFractionDigits = 6;
constexpr int64_t kFirstSecond = to_days({.year = 1}) * kSecondsPerDay;  // PostgreSQL has no year 0.

std::optional<std::string> moment_text(const Column& values, size_t row, TypeKind kind, const TimeZone& zone) {
  const TypeId id = values.type().id();
  Timestamp value = id == TypeId::kDate ? Timestamp{.seconds = values.values<int32_t>()[row] * kSecondsPerDay}
                                        : values.values<Timestamp>()[row];
  if (const bool is_instant = id == TypeId::kTimestampLtz; is_instant != (kind == TypeKind::kTimestampTz)) {
    value.seconds = is_instant ? zone.to_wall(value.seconds) : zone.to_instant(value.seconds);
  }
  const bool is_midnight = value.seconds % kSecondsPerDay == 0 && value.nanos == 0;
  if (value.seconds < kFirstSecond || !value.in_range() ||
      value.nanos != truncate_nanos(value.nanos, kFractionDigits) || (kind == TypeKind::kDate && !is_midnight)) {
    return std::nullopt;
  }
  Bytes text;
  if (kind == TypeKind::kDate) {
    format_date(static_cast<int32_t>(value.seconds / kSecondsPerDay), text);
  } else {
    format_timestamp(value, kFractionDigits, text);  // The session's zone is UTC.
  }
  return std::string(view(text));
}

}  // namespace

std::optional<std::string> comparable_text(const Column& values, size_t row, TypeKind kind, const TimeZone& zone) {
  const Type& type = values.type();
  if (type.layout() == Layout::kBytes) {
    const std::string_view bytes = values.bytes(row);
    if (kind == TypeKind::kBytea) {
      return absl::StrCat("\\x", absl::BytesToHexString(bytes));
    }
    return bytes.contains('\0') || !is_utf8(bytes) ? std::nullopt : std::optional<std::string>(bytes);
  }
  if (type.is_timestamp() || type.id() == TypeId::kDate) {
    return moment_text(values, row, kind, zone);
  }
  if (type.id() == TypeId::kBoolean) {
    return values.values<uint8_t>()[row] != 0 ? "1" : "0";
  }
  Bytes text;
  if (type.id() == TypeId::kTime) {
    const int64_t nanos = values.values<int64_t>()[row];
    if (nanos != truncate_nanos(nanos, kFractionDigits)) {
      return std::nullopt;
    }
    format_time(nanos, kFractionDigits, text);
  } else {
    format_value(values, row, zone, text);
  }
  return std::string(view(text));
}

}  // namespace millrace::postgres
