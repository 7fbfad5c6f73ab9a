#pragma once

#include <string>
#include <vector>

#include "connectors/clickhouse/native/column_type.h"
#include "connectors/clickhouse/native/column_writer.h"
#include "core/column.h"
#include "core/time_zone.h"

namespace millrace::clickhouse {

// Spells a job's values so that the server compares them with a column as the job would after reading that column.
//
// Threads: one at a time.
class Comparand {
 public:
  // `sql` is the column's quoted name, or an expression.
  Comparand(std::string sql, const ColumnType& stored, Type declared, const WriterContext& context);

  const std::string& sql() const { return sql_; }
  // Not so where reading rounds or parses, or for floats, whose NaN and zeros the two sides treat differently.
  bool has_same_equality() const { return likeness_ != Likeness::kNone; }
  bool has_same_order() const { return likeness_ == Likeness::kOrder; }
  bool is_plain_text() const { return stored_.kind == TypeKind::kString && declared_.is_text(); }

  // The stored values that are read as this one: none if the column cannot hold it, and two for a wall clock that a
  // change of the zone's offset repeats. Requires has_same_equality().
  std::vector<std::string> literals(const Column& values, size_t row) const;

 private:
  enum class Likeness : uint8_t { kNone, kEquality, kOrder };
  static Likeness find_likeness(const ColumnType& stored, const Type& declared);

  std::string sql_;
  ColumnType stored_;
  Type declared_;
  WriterContext context_;
  Likeness likeness_;
};

}  // namespace millrace::clickhouse
