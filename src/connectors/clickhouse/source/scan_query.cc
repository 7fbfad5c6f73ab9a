#include "connectors/clickhouse/source/scan_query.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <ranges>

#include "connectors/jdbc/filter_sql.h"
#include "core/format_value.h"

namespace millrace::clickhouse {
namespace {

using Kind = Predicate::Kind;

// Each column of a key nests the condition for resuming one level deeper.
constexpr size_t kMaxKeyColumns = 16;

std::optional<std::string> render_test(const Predicate& test, const Field& field, const ReadableTable& table) {
  if (!field.type.fields().empty()) {
    return std::nullopt;
  }
  table.type_of(field.name);
  const Comparand column = table.comparand(field);
  if (test.kind == Kind::kIsNull || test.kind == Kind::kIsNotNull) {
    return jdbc::spell_test(test.kind, column.sql(), {});
  }
  const bool asks_for_equal = test.kind == Kind::kEqual || test.kind == Kind::kIn;
  const bool asks_for_order = !asks_for_equal && test.kind != Kind::kNotEqual;
  if (!(asks_for_order ? column.has_same_order() : column.has_same_equality()) ||
      (test.kind == Kind::kLike && (!column.is_plain_text() || test.literals->bytes(0).contains('\0')))) {
    return std::nullopt;
  }
  std::vector<std::string> literals;
  for (size_t row = 0; row < test.literals->size(); ++row) {
    std::ranges::move(column.literals(*test.literals, row), std::back_inserter(literals));
  }
  if (literals.size() == 1) {
    return jdbc::spell_test(test.kind, column.sql(), literals);
  }
  if (!asks_for_equal) {
    return std::nullopt;
  }
  return literals.empty() ? "0" : jdbc::spell_test(Kind::kIn, column.sql(), literals);
}

jdbc::FilterSql render_filters(const SourceSpec& spec, const ReadableTable& table) {
  size_t room = std::min(table.max_query_bytes() / 2, table.max_query_elements() * 2);
  return jdbc::render_filters(spec.filters, [&](const Predicate& test) -> std::optional<std::string> {
    std::optional<std::string> sql = render_test(test, spec.table.columns[test.column], table);
    if (!sql || sql->size() > room) {
      return std::nullopt;
    }
    room -= sql->size();
    return sql;
  });
}

// The type in which a key's values are read without loss, if they can be sent back to name a place in its order.
std::optional<Type> key_type(const ColumnType& stored) {
  switch (stored.kind) {
    case TypeKind::kLowCardinality:
      return key_type(stored.children[0]);
    case TypeKind::kInteger:
    case TypeKind::kDecimal:
    case TypeKind::kBool:
      return type_to_ask_for(stored).empty() ? std::optional(Type::decimal(kMaxDecimalPrecision, stored.scale))
                                             : std::nullopt;
    case TypeKind::kString:
    case TypeKind::kFixedString:
      return Type::bytes();
    case TypeKind::kEnum:
    case TypeKind::kUuid:
    case TypeKind::kIpv4:
    case TypeKind::kIpv6:
      return Type::string();
    case TypeKind::kDate:
    case TypeKind::kDate32:
      return Type(TypeId::kDate);
    case TypeKind::kDateTime:
    case TypeKind::kDateTime64:
      return Type::timestamp_ltz(stored.scale);
    default:
      return std::nullopt;
  }
}

// The first of `count` rows for which a condition that holds for a prefix does not.
template <typename Holds>
size_t count_while(size_t count, Holds holds) {
  const auto rows = std::views::iota(size_t{0}, count);
  return std::ranges::partition_point(rows, holds) - rows.begin();
}

}  // namespace

// A literal has no tab of its own.
std::string ScanPosition::to_string() const {
  return absl::StrCat(rows, "\t", ties, key.empty() ? "" : "\t", absl::StrJoin(key, "\t"));
}

ScanPosition ScanPosition::parse(std::string_view text) {
  const std::vector<std::string> parts = absl::StrSplit(text, '\t');
  ScanPosition position;
  if (parts.size() < 2 || !absl::SimpleAtoi(parts[0], &position.rows) || !absl::SimpleAtoi(parts[1], &position.ties)) {
    throw_failed(absl::StrCat("the job's state holds ", quote(text),
                              " where the position of a ClickHouse scan belongs; start anew with --fresh"));
  }
  position.key.assign(parts.begin() + 2, parts.end());
  return position;
}

ScanQuery::ScanQuery(ReadableTable table, const SourceSpec& spec)
    : table_(std::move(table)), schema_(batch_schema(spec)), selected_(table_.expressions(schema_)) {
  jdbc::FilterSql filters = render_filters(spec, table_);
  conditions_ = std::move(filters.conditions);
  limit_ = filters.exact ? spec.limit : std::nullopt;
  if (selected_.empty()) {
    selected_.emplace_back("toInt8(0)");  // Not a bare number, which ORDER BY would take for a position.
    schema_.push_back({.type = Type(TypeId::kTinyInt)});
  }
  first_key_ = schema_.size();
}

void ScanQuery::find_key(Client& client, const Table& stored, const TableSpec& declared, const std::stop_token& stop) {
  add_keys(client, key_expressions(stored.sorting_key), stop);
  if (keys_.empty()) {
    std::vector<std::string> names;
    for (const size_t column : declared.primary_key) {
      names.push_back(quote_name(declared.columns[column].name));
    }
    add_keys(client, names, stop);
  }
}

// A view may do all its work for the first rows, and some engines give each row only once.
void ScanQuery::size_blocks(Client& client, const Table& stored, const std::stop_token& stop) {
  if (stored.engine.ends_with("MergeTree") || stored.engine == "Distributed") {
    table_.fit_blocks_to(selected_, client, stop);
  }
}

// Takes the leading expressions whose types will do.
void ScanQuery::add_keys(Client& client, const std::vector<std::string>& expressions, const std::stop_token& stop) {
  if (expressions.empty()) {
    return;
  }
  const TextRows described = client.query(
      absl::StrCat("DESCRIBE TABLE (SELECT ", absl::StrJoin(expressions, ", "), " FROM ", table_.name().sql(), ")"), 2,
      stop);
  for (size_t i = 0; i < std::min({expressions.size(), described.size(), kMaxKeyColumns}); ++i) {
    const ColumnType stored = parse_column_type(described[i][1], true);
    const std::optional<Type> type = key_type(stored);
    if (!type) {
      return;
    }
    const bool has_operator = expressions[i].contains(' ');
    selected_.push_back(has_operator ? absl::StrCat("(", expressions[i], ")") : expressions[i]);
    schema_.push_back({.name = expressions[i], .type = *type});
    keys_.emplace_back(selected_.back(), stored, *type, table_.context());
  }
}

std::string ScanQuery::key_text() const {
  return absl::StrJoin(keys_, ", ", [](std::string* out, const Comparand& key) { *out += key.sql(); });
}

std::string ScanQuery::fingerprint() const {
  return absl::StrCat(absl::StrJoin(selected_, ", "), jdbc::where_clause(conditions_));
}

std::string ScanQuery::sql(const std::string& range, const ScanPosition& from) const {
  std::vector<std::string> conditions = conditions_;
  if (!range.empty()) {
    conditions.push_back(range);
  }
  if (!from.key.empty()) {
    conditions.push_back(from_key_on(from.key));
  }
  std::string text = absl::StrCat("SELECT ", absl::StrJoin(selected_, ", "), " FROM ", table_.name().sql(),
                                  jdbc::where_clause(conditions));
  if (!keys_.empty()) {
    absl::StrAppend(&text, " ORDER BY ", key_text());
    for (size_t column = 0; column < first_key_; ++column) {
      absl::StrAppend(&text, ", ", selected_[column]);
    }
  }
  if (limit_) {
    absl::StrAppend(&text, " LIMIT ", std::max<int64_t>(*limit_ - from.rows, 0) + from.ties);
  }
  return text;
}

// Not as a comparison of tuples, for which the server would not use its index.
std::string ScanQuery::from_key_on(const std::vector<std::string>& key) const {
  ensure(key.size() == keys_.size(), "a position has a value for each column of the key");
  std::string text;
  for (size_t i = 0; i + 1 < key.size(); ++i) {
    absl::StrAppend(&text, "(", keys_[i].sql(), " > ", key[i], " OR ", keys_[i].sql(), " = ", key[i], " AND ");
  }
  return absl::StrCat(text, keys_.back().sql(), " >= ", key.back(), std::string(key.size() - 1, ')'));
}

std::vector<std::string> ScanQuery::key_at(const Block& block, size_t row) const {
  std::vector<std::string> key;
  for (size_t i = 0; i < keys_.size(); ++i) {
    const Column& values = block.columns[first_key_ + i];
    std::vector<std::string> literals = keys_[i].literals(values, row);
    if (literals.empty()) {
      throw_failed(absl::StrCat("the key ", keys_[i].sql(), " of ClickHouse table ", table_.name().shown(), " holds ",
                                show_value(values, row), ", which is outside its type's range; read the table through ",
                                "a view, which has no key"));
    }
    key.push_back(std::move(literals[0]));
  }
  return key;
}

ScanPosition ScanQuery::advance(const ScanPosition& before, const Block& block, size_t rows) const {
  if (rows == 0) {
    return before;
  }
  ScanPosition after{.rows = before.rows + static_cast<int64_t>(rows), .key = key_at(block, rows - 1)};
  if (!keys_.empty()) {
    const size_t others = rows > 1 && key_at(block, rows - 2) != after.key
                              ? rows - 1
                              : count_while(rows, [&](size_t row) { return key_at(block, row) != after.key; });
    after.ties = static_cast<int64_t>(rows - others) + (after.key == before.key ? before.ties : 0);
  }
  return after;
}

size_t ScanQuery::count_leading(const Block& block, const std::vector<std::string>& key) const {
  return count_while(block.rows, [&](size_t row) { return key_at(block, row) == key; });
}

std::string ScanQuery::describe_key(const Block& block, size_t row) const {
  std::vector<std::string> parts;
  for (size_t i = 0; i < keys_.size(); ++i) {
    parts.push_back(absl::StrCat(keys_[i].sql(), " = ", show_value(block.columns[first_key_ + i], row)));
  }
  return absl::StrJoin(parts, ", ");
}

}  // namespace millrace::clickhouse
