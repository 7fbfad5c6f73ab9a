#pragma once

#include <span>
#include <string>
#include <string_view>

#include "connectors/clickhouse/native/column_reader.h"

// The readers of single values, and what they share.
namespace millrace::clickhouse {

// Each is null where the pair of types is impossible.
ReaderPtr make_value_reader(const ColumnType& from, const Type& to, const TimeZone& zone);
// Into a type of fixed width, from a type that ClickHouse stores as a number.
ReaderPtr make_number_reader(const ColumnType& from, const Type& to, const TimeZone& zone);

// Such as "300 does not fit TINYINT".
std::string does_not_fit(std::string_view value, const Type& type);

// As Column::append_rows, but quicker for short texts.
void gather(const Column& from, std::span<const uint32_t> rows, Column& out);

}  // namespace millrace::clickhouse
