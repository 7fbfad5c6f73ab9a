#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/postgres/protocol/connection.h"

namespace millrace::postgres {

enum class TypeKind : uint8_t {
  kBool,
  kInt1,        // GaussDB's TINYINT, from 0 to 255.
  kSignedInt1,  // The same under dolphin, from -128 to 127.
  kInt2,
  kInt4,
  kInt8,
  kFloat4,
  kFloat8,
  kNumeric,
  kText,
  kVarchar,
  kNvarchar,  // GaussDB's NVARCHAR2, whose length always counts characters.
  kChar,
  kBytea,
  kDate,
  kTime,
  kTimestamp,
  kTimestampTz,
  kUuid,
  kJson,
  kJsonb,
  kEnum,
  kOther,
};

// A domain is described as the type beneath it. For an array, all but `name` and `cast` describe the elements.
struct ColumnType {
  TypeKind kind = TypeKind::kOther;
  bool is_array = false;
  int32_t modifier = -1;  // The catalog's typmod.
  std::string name;       // As declared, such as "character varying(32)[]"; valid in SQL.
  std::string cast;       // Without length or domain, such as pg_catalog."varchar"; a cast to it never cuts a value.

  std::optional<int> length() const;      // Of kVarchar, kNvarchar and kChar.
  bool always_counts_characters() const;  // Even in a database where lengths count bytes.
  std::optional<int> precision() const;   // Digits of kNumeric; digits of a second for times and timestamps.
  int scale() const;                      // Of a kNumeric that has a precision; may be negative.

  // Whether it is the server's own type of this name, or an array of it.
  bool is_builtin(std::string_view type_name) const;
};

struct TableColumn {
  std::string name;
  ColumnType type;
  bool not_null = false;
  bool has_default = false;      // Also for identity and generated columns.
  bool generated = false;        // GENERATED ALWAYS AS (...): it cannot be written.
  bool always_identity = false;  // INSERT needs OVERRIDING SYSTEM VALUE.
  bool exact_equality = true;    // False if different texts can be equal, as under some collations.
};

// A valid unique index on plain columns that covers every row.
struct UniqueKey {
  std::string name;
  std::vector<size_t> columns;  // In the index's order.
  bool primary = false;
  bool deferrable = false;
};

struct Table {
  std::string schema;
  std::string name;
  char kind = 'r';  // pg_class.relkind: 'r' table, 'p' partitioned, 'v' view, 'm' materialized view, 'f' foreign.
  bool inherited = false;  // It has child tables that are no partitions, so its keys do not cover all that it shows.
  std::vector<TableColumn> columns;
  std::vector<UniqueKey> keys;  // The primary key first, then the narrowest.

  std::string sql() const;       // "schema"."name"
  std::string describe() const;  // schema.name

  // The column of exactly this name, or else the one that the name means without quotes.
  std::optional<size_t> find_column(std::string_view wanted) const;
  // Throws an Error of kind kFailed, with a suggestion, if there is none.
  size_t column(std::string_view wanted) const;
};

// A 'table-name': t, schema.t, "Schema"."T", or Huawei's schema"."t.
struct TableName {
  struct Part {
    std::string text;
    bool quoted = false;
  };
  std::optional<Part> schema;
  Part table;

  std::string to_string() const;
};

// Throws an Error of kind kInvalid, with no span, for anything but a name; kUnsupported for a query.
TableName parse_table_name(std::string_view text);

// A part without quotes is folded to lower case, as the server would; if no such table exists it is taken as written,
// as Huawei's connectors do. Throws an Error of kind kFailed, with a suggestion, if there is no table.
Table find_table(Connection& connection, const TableName& name);

}  // namespace millrace::postgres
