#include "connectors/postgres/catalog.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "connectors/postgres/sql_text.h"
#include "core/error.h"
#include "core/format_value.h"
#include "core/text/suggest.h"

// GaussDB's catalog is that of PostgreSQL 9.2, so the queries keep to it unless they test the version.
namespace millrace::postgres {
namespace {

constexpr int32_t kModifierHeader = 4;
// In openGauss's modifiers: the bit of VARCHAR(n CHAR), and the scale of a FLOAT(p) that is kept as a numeric.
constexpr int32_t kCharactersBit = 0x4000'0000;
constexpr uint16_t kFloatingScale = 0x8000;
constexpr size_t kLongestName = 63;

constexpr std::string_view kRelations =
    " FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
    " WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND ";

constexpr auto kKinds = std::to_array<std::pair<std::string_view, TypeKind>>({
    {"bool", TypeKind::kBool},
    {"int1", TypeKind::kInt1},
    {"uint1", TypeKind::kInt1},
    {"int2", TypeKind::kInt2},
    {"int4", TypeKind::kInt4},
    {"int8", TypeKind::kInt8},
    {"float4", TypeKind::kFloat4},
    {"float8", TypeKind::kFloat8},
    {"numeric", TypeKind::kNumeric},
    {"text", TypeKind::kText},
    {"clob", TypeKind::kText},
    {"varchar", TypeKind::kVarchar},
    {"nvarchar2", TypeKind::kNvarchar},
    {"bpchar", TypeKind::kChar},
    {"bytea", TypeKind::kBytea},
    {"date", TypeKind::kDate},
    {"time", TypeKind::kTime},
    {"timestamp", TypeKind::kTimestamp},
    {"smalldatetime", TypeKind::kTimestamp},
    {"timestamptz", TypeKind::kTimestampTz},
    {"uuid", TypeKind::kUuid},
    {"json", TypeKind::kJson},
    {"jsonb", TypeKind::kJsonb},
});

std::string text_of(const Value& value) { return value.value_or(""); }

int32_t number_of(const Value& value) {
  int32_t number = 0;
  return absl::SimpleAtoi(text_of(value), &number) ? number : -1;
}

// Whether a column's collation keeps different texts apart. GaussDB's catalog does not say, so only its default, C and
// POSIX are known to.
std::string_view exact_collation_sql(const ServerInfo& server) {
  if (!server.is_postgres()) {
    return "a.attcollation IN (0, 100, 950, 951)";
  }
  return server.version < 120'000 ? "true"
                                  : "NOT EXISTS (SELECT 1 FROM pg_catalog.pg_collation WHERE oid = a.attcollation AND "
                                    "NOT collisdeterministic)";
}

// Describes types by their number, and asks once for each.
class TypeCatalog {
 public:
  explicit TypeCatalog(Connection& connection) : connection_(connection) {}

  // Steps down through domains and one level of array.
  void describe(std::string oid, TableColumn& column) {
    ColumnType& type = column.type;
    for (;;) {
      const Entry& entry = find(oid);
      if (entry.category == "d") {
        type.modifier = type.modifier < 0 ? entry.modifier : type.modifier;
        column.not_null |= entry.not_null && !type.is_array;
        column.has_default |= entry.has_default && !type.is_array;
        oid = entry.base;
        continue;
      }
      if (!type.is_array) {
        type.cast = absl::StrCat(quote_identifier(entry.schema), ".", quote_identifier(entry.name));
      }
      if (entry.is_array && !type.is_array) {
        type.is_array = true;
        oid = entry.element;
        continue;
      }
      const auto* known = std::ranges::find(kKinds, entry.name, [](const auto& kind) { return kind.first; });
      const TypeKind other = entry.category == "e" ? TypeKind::kEnum : TypeKind::kOther;
      type.kind = known != kKinds.end() && entry.schema == "pg_catalog" ? known->second : other;
      if (type.kind == TypeKind::kInt1 && entry.name == "int1" && connection_.server().dolphin) {
        type.kind = TypeKind::kSignedInt1;
      }
      return;
    }
  }

 private:
  struct Entry {
    std::string schema;
    std::string name;
    std::string category;
    std::string base;
    std::string element;
    int32_t modifier = -1;
    bool is_array = false;
    bool not_null = false;
    bool has_default = false;
  };

  const Entry& find(const std::string& oid) {
    if (!entries_.contains(oid)) {
      const std::vector<Row> rows = connection_.query(
          "SELECT n.nspname, t.typname, t.typtype, t.typbasetype, t.typelem, t.typtypmod,"
          " t.typinput = 'pg_catalog.array_in'::regproc, t.typnotnull, t.typdefault IS NOT NULL"
          " FROM pg_catalog.pg_type t JOIN pg_catalog.pg_namespace n ON n.oid = t.typnamespace WHERE t.oid = $1",
          {oid});
      if (rows.empty()) {
        throw_outage("the table was changed while its columns were read");
      }
      const Row& row = rows[0];
      entries_[oid] = {.schema = text_of(row[0]),
                       .name = text_of(row[1]),
                       .category = text_of(row[2]),
                       .base = text_of(row[3]),
                       .element = text_of(row[4]),
                       .modifier = number_of(row[5]),
                       .is_array = is_true(row[6]),
                       .not_null = is_true(row[7]),
                       .has_default = is_true(row[8])};
    }
    return entries_[oid];
  }

  Connection& connection_;
  std::map<std::string, Entry> entries_;
};

using ColumnNumbers = std::map<std::string, size_t, std::less<>>;  // From the catalog's attnum.

ColumnNumbers read_columns(Connection& connection, const Value& oid, Table& table) {
  const ServerInfo server = connection.server();
  const std::string sql = absl::StrCat(
      "SELECT a.attnum, a.attname, a.atttypid, a.atttypmod, pg_catalog.format_type(a.atttypid, a.atttypmod),"
      " a.attnotnull, a.atthasdef, ",
      server.is_postgres(100'000) ? "a.attidentity, " : "NULL, ",
      server.is_postgres(120'000) ? "a.attgenerated, " : "NULL, ", exact_collation_sql(server),
      " FROM pg_catalog.pg_attribute a WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY 1");
  TypeCatalog types(connection);
  ColumnNumbers numbers;
  for (const Row& row : connection.query(sql, {oid})) {
    TableColumn column{.name = text_of(row[1]),
                       .type = {.modifier = number_of(row[3]), .name = text_of(row[4])},
                       .not_null = is_true(row[5]),
                       .has_default = is_true(row[6]) || !text_of(row[7]).empty(),
                       .generated = !text_of(row[8]).empty(),
                       .always_identity = row[7] == "a",
                       .exact_equality = is_true(row[9]) && !server.loose_text};
    types.describe(text_of(row[2]), column);
    numbers[text_of(row[0])] = table.columns.size();
    table.columns.push_back(std::move(column));
  }
  return numbers;
}

void read_keys(Connection& connection, const Value& oid, const ColumnNumbers& numbers, Table& table) {
  // indclass leaves out the columns that an index only includes.
  for (const Row& row : connection.query(
           "SELECT c.relname, i.indkey, i.indclass, i.indisprimary, i.indimmediate"
           " FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid"
           " WHERE i.indrelid = $1 AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL"
           " ORDER BY i.indisprimary DESC, i.indnatts, c.relname",
           {oid})) {
    UniqueKey key{.name = text_of(row[0]), .primary = is_true(row[3]), .deferrable = !is_true(row[4])};
    std::vector<std::string> columns = absl::StrSplit(text_of(row[1]), ' ');
    columns.resize(std::ranges::count(text_of(row[2]), ' ') + 1);
    for (const std::string& column : columns) {
      if (const auto found = numbers.find(column); found != numbers.end()) {
        key.columns.push_back(found->second);
      }
    }
    if (key.columns.size() == columns.size()) {
      table.keys.push_back(std::move(key));
    }
  }
}

// The spellings to try, in order. The server cuts long names, as its type `name` does to these.
std::vector<std::string> spellings(const TableName::Part& part) {
  const std::string folded = absl::AsciiStrToLower(part.text);
  return part.quoted || folded == part.text ? std::vector{part.text} : std::vector{folded, part.text};
}

std::optional<Row> find_relation(Connection& connection, const TableName& name) {
  const std::string select = absl::StrCat(
      "SELECT c.oid, n.nspname, c.relname, c.relkind,"
      " c.relkind <> 'p' AND EXISTS (SELECT 1 FROM pg_catalog.pg_inherits WHERE inhparent = c.oid)",
      kRelations, "c.relname = $1::name AND ",
      name.schema ? "n.nspname = $2::name" : "pg_catalog.pg_table_is_visible(c.oid)");
  for (const std::string& schema : name.schema ? spellings(*name.schema) : std::vector<std::string>{""}) {
    for (const std::string& table : spellings(name.table)) {
      std::vector<Row> rows = connection.query(select, name.schema ? Parameters{table, schema} : Parameters{table});
      if (!rows.empty()) {
        return std::move(rows[0]);
      }
    }
  }
  return std::nullopt;
}

std::string as_typed(const std::string& name) {
  const bool plain = std::ranges::none_of(name, [](char c) { return absl::ascii_isupper(c) || c == '.' || c == '"'; });
  return plain ? name : quote_identifier(name);
}

[[noreturn]] void throw_no_table(Connection& connection, const TableName& name) {
  const std::string wanted = name.to_string();
  std::string advice;
  std::vector<std::string> candidates;
  for (const Row& row : connection.query(
           absl::StrCat("SELECT n.nspname, c.relname, pg_catalog.pg_table_is_visible(c.oid)", kRelations,
                        "n.nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY 3 DESC LIMIT 10000"))) {
    const bool bare = !name.schema && is_true(row[2]);
    candidates.push_back(absl::StrCat(bare ? "" : as_typed(text_of(row[0])) + ".", as_typed(text_of(row[1]))));
    if (advice.empty() && absl::AsciiStrToLower(text_of(row[1])) == absl::AsciiStrToLower(name.table.text)) {
      advice = absl::StrCat("; did you mean ", quote(candidates.back()), "?");
    }
  }
  advice = advice.empty() ? did_you_mean(wanted, candidates) : advice;
  throw_failed(absl::StrCat("there is no table ", quote(wanted), " at ", connection.endpoint().describe(),
                            advice.empty() ? "; create it, or correct its name" : advice));
}

[[noreturn]] void throw_bad_name() {
  throw_invalid(R"(it is not the name of a table; write table, schema.table or "Schema"."Table")");
}

TableName::Part take_part(std::string_view& text) {
  TableName::Part part;
  while (absl::ConsumePrefix(&text, "\"")) {
    const size_t end = text.find('"');
    if (end == std::string_view::npos) {
      throw_bad_name();
    }
    absl::StrAppend(&part.text, part.quoted ? "\"" : "", text.substr(0, end));
    part.quoted = true;
    text.remove_prefix(end + 1);
  }
  if (!part.quoted) {
    part.text = absl::StripAsciiWhitespace(text.substr(0, text.find('.')));
    text.remove_prefix(std::min(text.find('.'), text.size()));
  }
  if (part.text.empty() || part.text.contains('\0') ||
      (!part.quoted && part.text.find_first_of("\"();") != std::string::npos)) {
    throw_bad_name();
  }
  return part;
}

}  // namespace

std::optional<int> ColumnType::length() const {
  const bool has_length = kind == TypeKind::kVarchar || kind == TypeKind::kNvarchar || kind == TypeKind::kChar;
  return has_length && modifier >= kModifierHeader ? std::optional((modifier & ~kCharactersBit) - kModifierHeader)
                                                   : std::nullopt;
}

bool ColumnType::always_counts_characters() const {
  return kind == TypeKind::kNvarchar || (length() && (modifier & kCharactersBit) != 0);
}

std::optional<int> ColumnType::precision() const {
  if (modifier < 0 ||
      (kind == TypeKind::kNumeric && static_cast<uint16_t>(modifier - kModifierHeader) == kFloatingScale)) {
    return std::nullopt;
  }
  return kind == TypeKind::kNumeric ? (modifier - kModifierHeader) >> 16 : modifier;
}

// Eleven bits with a sign.
int ColumnType::scale() const { return modifier < 0 ? 0 : (((modifier - kModifierHeader) & 0x7FF) ^ 0x400) - 0x400; }

bool ColumnType::is_builtin(std::string_view type_name) const {
  return cast == absl::StrCat(R"("pg_catalog".")", is_array ? "_" : "", type_name, "\"");
}

std::string Table::sql() const { return absl::StrCat(quote_identifier(schema), ".", quote_identifier(name)); }

std::string Table::describe() const { return absl::StrCat(schema, ".", name); }

std::optional<size_t> Table::find_column(std::string_view wanted) const {
  for (const std::string& spelling : {std::string(wanted), absl::AsciiStrToLower(wanted.substr(0, kLongestName))}) {
    if (const auto found = std::ranges::find(columns, spelling, &TableColumn::name); found != columns.end()) {
      return found - columns.begin();
    }
  }
  return std::nullopt;
}

size_t Table::column(std::string_view wanted) const {
  if (const std::optional<size_t> index = find_column(wanted)) {
    return *index;
  }
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &TableColumn::name);
  throw_failed(absl::StrCat("the table ", describe(), " has no column ", quote(wanted), did_you_mean(wanted, names)));
}

std::string TableName::to_string() const { return absl::StrCat(schema ? schema->text + "." : "", table.text); }

TableName parse_table_name(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text.starts_with('(')) {
    throw_unsupported("a query in place of a view's or table's name");
  }
  // Huawei's connectors put quotes around the whole name.
  if (const size_t at = text.find(R"(".")"); at != std::string_view::npos && std::ranges::count(text, '"') == 2 &&
                                             at > 0 && at + 3 < text.size() && !text.contains('\0')) {
    return {.schema = TableName::Part{.text = std::string(text.substr(0, at)), .quoted = true},
            .table = {.text = std::string(text.substr(at + 3)), .quoted = true}};
  }
  TableName name{.table = take_part(text)};
  if (absl::ConsumePrefix(&text, ".")) {
    name.schema = std::exchange(name.table, take_part(text));
  }
  if (!text.empty()) {
    throw_bad_name();
  }
  return name;
}

Table find_table(Connection& connection, const TableName& name) {
  const std::optional<Row> found = find_relation(connection, name);
  if (!found) {
    throw_no_table(connection, name);
  }
  const Row& row = *found;
  Table table{
      .schema = text_of(row[1]), .name = text_of(row[2]), .kind = text_of(row[3])[0], .inherited = is_true(row[4])};
  read_keys(connection, row[0], read_columns(connection, row[0], table), table);
  return table;
}

}  // namespace millrace::postgres
