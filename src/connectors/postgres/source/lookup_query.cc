#include "connectors/postgres/source/lookup_query.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "connectors/postgres/protocol/wire.h"
#include "connectors/postgres/sql_text.h"
#include "connectors/postgres/value_text.h"
#include "core/format_value.h"
#include "core/parse_value.h"

namespace millrace::postgres {
namespace {

bool needs_join(const LookupSpec& spec, const Table& table) {
  return spec.keys.size() > 1 || readable_column(table, spec.table.columns[spec.keys[0]]).type.kind == TypeKind::kChar;
}

std::vector<size_t> fields_to_read(const LookupSpec& spec, bool joins) {
  std::vector<size_t> fields = joins ? std::vector<size_t>() : spec.keys;
  fields.insert(fields.end(), spec.wanted.begin(), spec.wanted.end());
  return fields;
}

// Whether keys of the declared type can be sent in the column's own, which lets its index find them.
bool takes_own_type(const Type& declared, TypeKind kind) {
  if (declared.is_text()) {
    return is_varying_text(kind) || is_integer(kind) || kind == TypeKind::kChar || kind == TypeKind::kUuid;
  }
  if (declared.is_floating()) {
    return is_number(kind) && !is_integer(kind);
  }
  return kind != TypeKind::kOther && !is_varying_text(kind);
}

bool integer_fits(int64_t value, TypeKind kind) {
  if (kind == TypeKind::kSignedInt1) {
    return std::in_range<int8_t>(value);
  }
  return kind == TypeKind::kInt8 || (kind == TypeKind::kInt4 && std::in_range<int32_t>(value)) ||
         (kind == TypeKind::kInt2 && std::in_range<int16_t>(value)) || std::in_range<uint8_t>(value);
}

bool is_uuid(std::string_view text) {
  constexpr std::string_view kShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  return std::ranges::equal(text, kShape, [](char c, char wanted) {
    return wanted == '-' ? c == '-' : std::string_view("0123456789abcdef").contains(c);
  });
}

bool fits_float4(std::string_view text) {
  double wide = 0;
  float narrow = 0;
  return parse_floating(text, wide) == Parsed::kOk && parse_floating(text, narrow) == Parsed::kOk &&
         (narrow != 0 || wide == 0);
}

}  // namespace

LookupQuery::Comparison LookupQuery::compare(const Field& field, const Table& table, bool text_as_bytes) {
  const TableColumn& column = readable_column(table, field);
  const TypeKind kind = column.type.kind;
  const std::string name = column_sql(column);
  const bool own = !column.type.is_array && takes_own_type(field.type, kind);
  const std::string shown = absl::StrCat("concat(", name, ")");  // As a scan would show it; a cast to text may differ.
  if (text_as_bytes && field.type.is_text()) {
    return {.column = absl::StrCat("convert_to(", own ? name + "::text" : shown, ", 'UTF8')"),
            .cast = "bytea",
            .kind = TypeKind::kBytea};
  }
  if (own) {
    return {.column = name, .cast = column.type.cast, .kind = kind};
  }
  if (field.type.is_floating() && is_integer(kind)) {
    return {.column = name, .cast = "float8", .kind = TypeKind::kFloat8};
  }
  if (field.type.is_text() || field.type.is_integer() || field.type.is_binary()) {
    return {.column = shown, .cast = "text"};
  }
  throw_failed(absl::StrCat("the column ", column.name, " of ", table.describe(), " is ", column.type.name,
                            ", which cannot be searched for a ", field.type.to_string(), "; declare it as STRING"));
}

LookupQuery::LookupQuery(const LookupSpec& spec, const Table& table, const ServerInfo& server, bool text_as_bytes)
    : joins_(needs_join(spec, table)),
      row_reader_(spec.table, fields_to_read(spec, joins_), table, server),
      table_name_(table.describe()),
      zone_(spec.table.zone),
      oracle_mode_(server.oracle_mode),
      numeric_has_infinity_(server.is_postgres(140'000)) {
  std::vector<std::string> columns = row_reader_.selected();
  std::vector<std::string> used = columns;
  for (const size_t key : spec.keys) {
    used.push_back(comparisons_.emplace_back(compare(spec.table.columns[key], table, text_as_bytes)).column);
    absl::StrAppend(&key_names_, key_names_.empty() ? "" : ", ", spec.table.columns[key].name);
  }
  empty_query_ = absl::StrCat("SELECT ", absl::StrJoin(used, ", "), " FROM ", table.sql(), " t WHERE false");
  if (joins_) {
    columns.emplace_back("k.n");
  }
  select_ = absl::StrCat("SELECT ", absl::StrJoin(columns, ", "), " FROM ", table.sql(), " t");
}

// Nothing for a key that would make the server's cast fail, or that it would change.
std::optional<std::string> LookupQuery::key_text(const Batch& keys, size_t column, size_t row) const {
  const TypeKind kind = comparisons_[column].kind;
  std::optional<std::string> text = comparable_text(keys.column(column), row, kind, zone_);
  if (!text || (oracle_mode_ && text->empty()) || (kind == TypeKind::kUuid && !is_uuid(*text)) ||
      (kind == TypeKind::kFloat4 && !fits_float4(*text))) {
    return std::nullopt;
  }
  if (kind == TypeKind::kNumeric && !numeric_has_infinity_ && text->ends_with("Infinity")) {
    return std::nullopt;
  }
  if (is_integer(kind)) {
    int64_t value = 0;
    if (!parse_whole_number(*text, value) || !integer_fits(value, kind) ||
        (keys.column(column).type().is_text() && *text != absl::StrCat(value))) {
      return std::nullopt;
    }
    text = absl::StrCat(value);
  }
  return text;
}

std::optional<LookupQuery::Statement> LookupQuery::ask(const Batch& keys) const {
  return joins_ ? ask_by_join(keys) : ask_by_array(keys);
}

std::optional<LookupQuery::Statement> LookupQuery::ask_by_array(const Batch& keys) const {
  std::string array;
  for (size_t row = 0; row < keys.rows(); ++row) {
    if (const std::optional<std::string> text = key_text(keys, 0, row)) {
      array += array.empty() ? '{' : ',';
      append_array_element(array, *text);
    }
  }
  if (array.empty()) {
    return std::nullopt;
  }
  const Comparison& comparison = comparisons_[0];
  return Statement{.sql = absl::StrCat(select_, " WHERE ", comparison.column, " = ANY($1::", comparison.cast, "[])"),
                   .parameters = {array + '}'}};
}

std::optional<LookupQuery::Statement> LookupQuery::ask_by_join(const Batch& keys) const {
  std::vector<std::string> tuples;
  for (size_t row = 0; row < keys.rows(); ++row) {
    std::string tuple = absl::StrCat("(", row);
    size_t column = 0;
    for (; column < comparisons_.size(); ++column) {
      const std::optional<std::string> text = key_text(keys, column, row);
      if (!text) {
        break;
      }
      absl::StrAppend(&tuple, ", ", quote_literal(*text), "::", comparisons_[column].cast);
    }
    if (column == comparisons_.size()) {
      tuples.push_back(tuple + ")");
    }
  }
  if (tuples.empty()) {
    return std::nullopt;
  }
  std::string names;
  std::string conditions;
  for (size_t i = 0; i < comparisons_.size(); ++i) {
    absl::StrAppend(&names, ", c", i);
    absl::StrAppend(&conditions, i == 0 ? "" : " AND ", comparisons_[i].column, " = k.c", i);
  }
  return Statement{.sql = absl::StrCat(select_, " JOIN (VALUES ", absl::StrJoin(tuples, ", "), ") k (n", names, ") ON ",
                                       conditions)};
}

void LookupQuery::read(std::span<const Cell> cells, const Batch& keys, Batch& out) const {
  const size_t copied = joins_ ? keys.columns.size() : 0;
  int64_t key = 0;
  if (joins_) {
    if (parse_integer({cells.back().data, cells.back().size}, key) != Parsed::kOk || key < 0 ||
        std::cmp_greater_equal(key, keys.rows())) {
      throw_malformed("answer to a lookup");
    }
    for (size_t i = 0; i < copied; ++i) {
      out.columns[i]->append_range(keys.column(i), key, 1);
    }
  }
  if (const std::optional<RowError> error = row_reader_.read(cells, std::span(out.columns).subspan(copied))) {
    std::string values = joins_ ? "" : quote({cells[0].data, cells[0].size});
    for (size_t i = 0; i < copied; ++i) {
      absl::StrAppend(&values, i == 0 ? "" : ", ", show_value(keys.column(i), key));
    }
    throw_failed(absl::StrCat("table ", table_name_, ": column ", error->column, ": ", error->reason, " (where ",
                              key_names_, " is ", values, ")"));
  }
  out.finish_row({});
}

}  // namespace millrace::postgres
