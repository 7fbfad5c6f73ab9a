#include "planner/binding/scope.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/text/suggest.h"
#include "functions/function_registry.h"

namespace millrace {
namespace {

constexpr size_t kMaxQualifiers = 3;  // catalog.database.table

using FieldPath = std::vector<const Field*>;

// As in Flink, a name may leave out the rows that lead to a field. Gives the way to the shallowest field of that name,
// which is empty if there is none.
FieldPath find_nested(std::span<const Field> fields, const sql::Name& name) {
  std::vector<FieldPath> rows(1);
  FieldPath found;
  while (!rows.empty() && found.empty()) {
    for (const FieldPath& row : std::exchange(rows, {})) {
      for (const Field& field : row.empty() ? fields : row.back()->type.fields()) {
        if (field.name == name.text) {
          if (!found.empty()) {
            throw_invalid(absl::StrCat("more than one field is called '", name.text, "'; put its row's name before it"),
                          name.span);
          }
          found = row;
          found.push_back(&field);
        } else if (field.type.id() == TypeId::kRow) {
          rows.emplace_back(row).push_back(&field);
        }
      }
    }
  }
  return found;
}

Expression follow(Expression value, std::span<const Field* const> path, SourceSpan span) {
  for (const Field* field : path) {
    value = make_field_access(std::move(value), field->name, span);
  }
  return value;
}

Expression take_field(Expression row, const sql::Name& name) {
  const Type type = row.type;
  const FieldPath path = type.id() == TypeId::kRow ? find_nested(type.fields(), name) : FieldPath();
  return path.empty() ? make_field_access(std::move(row), name.text, name.span)
                      : follow(std::move(row), path, name.span);
}

}  // namespace

std::string outer_column_name(const sql::Names& reference) {
  return absl::StrJoin(reference, ".", [](std::string* out, const sql::Name& name) {
    absl::StrAppend(out, name.text.contains('.') ? absl::StrCat("`", name.text, "`") : name.text);
  });
}

void Scope::add_table(std::vector<std::string> qualifiers, const Schema& columns) {
  auto& by_name = is_outer_table(qualifiers) ? outer_by_name_ : by_name_;
  tables_.push_back(
      {.qualifiers = std::move(qualifiers), .begin = columns_.size(), .end = columns_.size() + columns.size()});
  for (const Field& column : columns) {
    by_name.emplace(column.name, columns_.size());
    columns_.push_back(column);
  }
}

bool Scope::has_table(const std::vector<std::string>& qualifiers) const {
  return !qualifiers.empty() && std::ranges::contains(tables_, qualifiers, &Table::qualifiers);
}

const Scope::Table* Scope::find_table(std::span<const sql::Name> names) const {
  const auto table = std::ranges::find_if(tables_, [&](const Table& candidate) {
    return names.size() <= candidate.qualifiers.size() &&
           std::ranges::equal(names, std::span(candidate.qualifiers).last(names.size()), {}, &sql::Name::text);
  });
  return table == tables_.end() ? nullptr : &*table;
}

std::optional<size_t> Scope::find_column(const sql::Name& name, const Table* table) const {
  std::optional<size_t> found;
  for (auto [entry, end] = by_name_.equal_range(name.text); entry != end; ++entry) {
    if (table != nullptr && (entry->second < table->begin || entry->second >= table->end)) {
      continue;
    }
    if (found) {
      throw_invalid(absl::StrCat("more than one column is called '", name.text,
                                 "'; put its table's name before it, or give them different names with AS"),
                    name.span);
    }
    found = entry->second;
  }
  return found;
}

void Scope::reject_unknown(const sql::Name& name, bool may_be_table) const {
  std::vector<std::string> candidates;
  for (const Field& column : columns_) {
    candidates.push_back(column.name);
  }
  for (const Table& table : tables_) {
    if (may_be_table && !table.qualifiers.empty()) {
      candidates.push_back(table.qualifiers.back());
    }
  }
  throw_invalid(absl::StrCat("unknown ", may_be_table ? "table or column '" : "column '", name.text, "'",
                             did_you_mean(name.text, candidates)),
                name.span);
}

std::optional<Expression> Scope::find(const sql::Name& name, const Table* table, bool in_rows) const {
  if (!in_rows && table == nullptr && replaced_ > 0) {
    return find_unqualified(name);
  }
  if (!in_rows) {
    return find_column(name, table).transform([&](size_t i) { return column_reference(i, columns_[i].type); });
  }
  const std::span<const Field> all = columns_;
  const FieldPath path = find_nested(table != nullptr ? all.first(table->end).subspan(table->begin) : all, name);
  if (path.empty()) {
    return std::nullopt;
  }
  return follow(column_reference(path[0] - all.data(), path[0]->type), std::span(path).subspan(1), name.span);
}

std::optional<Expression> Scope::resolve_outer(const sql::Names& names) const {
  if (const auto column = outer_by_name_.find(outer_column_name(names)); column != outer_by_name_.end()) {
    return column_reference(column->second, columns_[column->second].type);
  }
  return outer_ ? outer_(names) : std::nullopt;
}

std::optional<Expression> Scope::look_up(const sql::Names& names, size_t& unknown) const {
  // A table's name wins over a column's, so a.b is first tried as the column b of a table a. Fields come last.
  for (const bool in_rows : {false, true}) {
    for (size_t qualifiers = std::min(names.size(), kMaxQualifiers + 1); qualifiers-- > 0;) {
      const Table* table = qualifiers == 0 ? nullptr : find_table(std::span(names).first(qualifiers));
      if (qualifiers > 0 && table == nullptr) {
        continue;
      }
      if (std::optional<Expression> value = find(names[qualifiers], table, in_rows)) {
        // What has no fields does not hide an outer table of its name.
        if (qualifiers == 0 && names.size() > 1 && value->type.id() != TypeId::kRow) {
          if (std::optional<Expression> outer = resolve_outer(names)) {
            return outer;
          }
        }
        return std::accumulate(names.begin() + static_cast<ptrdiff_t>(qualifiers) + 1, names.end(), *std::move(value),
                               take_field);
      }
      unknown = std::max(unknown, qualifiers);
    }
  }
  return unknown == 0 ? resolve_outer(names) : std::nullopt;
}

std::optional<Expression> Scope::try_resolve(const sql::Names& names) const {
  size_t unknown = 0;
  return look_up(names, unknown);
}

Expression Scope::resolve(const sql::Names& names) const {
  size_t unknown = 0;
  if (std::optional<Expression> value = look_up(names, unknown)) {
    return *std::move(value);
  }
  reject_unknown(names[unknown], unknown == 0 && names.size() > 1);
}

std::vector<NamedExpression> Scope::expand_star(const sql::Names& names, SourceSpan span) const {
  if (tables_.empty()) {
    throw_invalid("* needs a table after FROM", span);
  }
  if (names.empty() && (replaced_ > 0 || has_outer_table())) {
    return all_unqualified();
  }
  std::vector<NamedExpression> expanded;
  const Table all{.end = columns_.size()};
  if (const Table* table = names.empty() ? &all : find_table(names)) {
    for (size_t i = table->begin; i < table->end; ++i) {
      expanded.push_back({.name = columns_[i].name, .value = column_reference(i, columns_[i].type)});
    }
    return expanded;
  }
  if (names.size() == 1 && !has_column(names[0].text) && !find(names[0], nullptr, true)) {
    reject_unknown(names[0], true);
  }
  const Expression row = resolve(names);
  if (row.type.id() != TypeId::kRow) {
    throw_invalid(absl::StrCat(".* needs a table or a ROW, not ", row.type.to_string()), span);
  }
  for (const Field& field : row.type.fields()) {
    expanded.push_back({.name = field.name, .value = make_field_access(row, field.name, span)});
  }
  return expanded;
}

}  // namespace millrace
