#include <utility>

#include "absl/strings/str_cat.h"
#include "planner/binding/scope.h"
#include "planner/expression_walk.h"
#include "planner/join/join_conditions.h"

// The part of Scope that serves joins.
namespace millrace {

void Scope::require_new_table(const std::vector<std::string>& qualifiers, SourceSpan span) const {
  if (has_table(qualifiers)) {
    throw_invalid(
        absl::StrCat("FROM has two tables called '", qualifiers.back(), "'; give them different names with AS"), span);
  }
}

void Scope::append(const Scope& right, SourceSpan span) {
  std::vector<NamedExpression> unqualified;
  if (right.replaced_ > 0) {
    unqualified = all_unqualified();
    for (NamedExpression& column : right.all_unqualified()) {
      move_columns(unqualified.emplace_back(std::move(column)).value, 0, columns_.size());
    }
  }
  for (const Table& table : right.tables_) {
    require_new_table(table.qualifiers, span);
    add_table(table.qualifiers,
              Schema(std::from_range, std::span(right.columns_).first(table.end).subspan(table.begin)));
  }
  if (right.replaced_ > 0) {
    set_unqualified(std::move(unqualified));
  }
}

void Scope::make_nullable() {
  for (Field& column : columns_) {
    column.type = column.type.with_nullable(true);
  }
  for (NamedExpression& column : unqualified_) {
    for_each_term(column.value, [](Expression& term, size_t /*depth*/) { term.type = term.type.with_nullable(true); });
  }
}

void Scope::set_unqualified(std::vector<NamedExpression> columns) {
  unqualified_ = std::move(columns);
  replaced_ = columns_.size();
  unqualified_by_name_.clear();
  for (const NamedExpression& column : unqualified_) {
    unqualified_by_name_.emplace(column.name, unqualified_by_name_.size());
  }
}

std::optional<Expression> Scope::find_unqualified(const sql::Name& name) const {
  const Table later{.begin = replaced_, .end = columns_.size()};
  const std::optional<size_t> column = find_column(name, &later);
  const size_t earlier = unqualified_by_name_.count(name.text);
  if (earlier + (column ? 1 : 0) > 1) {
    find_column(name, nullptr);  // Says that the name is ambiguous.
  }
  if (earlier > 0) {
    return unqualified_[unqualified_by_name_.find(name.text)->second].value;
  }
  return column.transform([&](size_t i) { return column_reference(i, columns_[i].type); });
}

std::vector<NamedExpression> Scope::all_unqualified() const {
  std::vector<NamedExpression> all = unqualified_;
  for (const Table& table : tables_) {
    for (size_t i = std::max(table.begin, replaced_); i < table.end && !is_outer_table(table.qualifiers); ++i) {
      all.push_back({.name = columns_[i].name, .value = column_reference(i, columns_[i].type)});
    }
  }
  return all;
}

}  // namespace millrace
