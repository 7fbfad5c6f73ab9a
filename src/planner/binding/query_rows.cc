#include "planner/binding/query_rows.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "planner/binding/expression_binder.h"
#include "planner/conditions.h"
#include "planner/expression_walk.h"

namespace millrace {
namespace {

// While an expression is bound, the columns of its defined parts count from here, to tell them from those of FROM.
constexpr size_t kFirstDefined = size_t{1} << 40;

}  // namespace

Expression QueryRows::bind(const sql::Expr& syntax) const {
  return over_rows(bind_expression(syntax, scope, context_), syntax.span);
}

Expression QueryRows::bind_condition(const sql::Expr& syntax) const {
  return over_rows(millrace::bind_condition(syntax, scope, context_), syntax.span);
}

Expression QueryRows::over_rows(Expression value, SourceSpan span) const {
  if (!has_definitions_ && !keys_) {
    return value;
  }
  for (std::vector<Expression*> pending = {&value}; !pending.empty();) {
    Expression& term = *pending.back();
    pending.pop_back();
    if (keys_ && term.kind != Expression::Kind::kLiteral) {
      const auto key =
          std::ranges::find_if(*keys_, [&](const GroupKey& each) { return same_expression(each.before, term); });
      if (key != keys_->end()) {
        term = key->after;
        continue;
      }
    }
    if (term.kind == Expression::Kind::kColumn && term.column >= kFirstDefined) {
      term.column -= kFirstDefined;
    } else if (term.kind == Expression::Kind::kColumn && keys_ && term.column < ungrouped_.size()) {
      throw_invalid(absl::StrCat("column '", ungrouped_[term.column].name,
                                 "' has many values in a group; add it to GROUP BY, or use an aggregate such as MAX"),
                    span);
    }
    for (Expression& argument : term.arguments) {
      pending.push_back(&argument);
    }
  }
  return value;
}

void QueryRows::define(const sql::Expr& syntax, Expression value) {
  for_each_column(value, [](Expression& column) { column.column += kFirstDefined; });
  scope.define(syntax, std::move(value));
  has_definitions_ = true;
}

void QueryRows::group(NodeId groups, std::vector<GroupKey> keys) {
  ungrouped_ = context_.plan[std::exchange(node, groups)].schema;
  keys_ = std::move(keys);
}

void walk_syntax(const sql::Expr& syntax, const std::function<bool(const sql::Expr&)>& visit) {
  std::set<const sql::Expr*> shared;
  for (std::vector<const sql::Expr*> pending = {&syntax}; !pending.empty();) {
    const sql::Expr& part = *pending.back();
    pending.pop_back();
    if (!visit(part)) {
      continue;
    }
    const size_t first = pending.size();
    const auto add = [&](const sql::Expr& inner) { pending.push_back(&inner); };
    std::ranges::for_each(part.arguments, add);
    if (part.shared && shared.insert(part.shared.get()).second) {
      add(*part.shared);
    }
    if (const sql::CallClauses* clauses = part.clauses.get()) {
      std::ranges::for_each(clauses->order_by, add, &sql::SortKey::value);
      if (clauses->filter) {
        add(*clauses->filter);
      }
      if (clauses->over) {
        std::ranges::for_each(clauses->over->partition_by, add);
        std::ranges::for_each(clauses->over->order_by, add, &sql::SortKey::value);
      }
    }
    std::reverse(pending.begin() + static_cast<ptrdiff_t>(first), pending.end());
  }
}

}  // namespace millrace
