#include "planner/subquery/subquery_joins.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "functions/call.h"
#include "planner/aggregate/aggregate_binder.h"
#include "planner/aggregate/group_aggregate.h"
#include "planner/binding/literals.h"
#include "planner/expression_walk.h"

namespace millrace {
namespace {

constexpr size_t kFirstColumn = Subquery::kFirstColumn;

bool any_nullable(const std::vector<Expression>& values) {
  return std::ranges::any_of(values, [](const Expression& value) { return value.type.nullable(); });
}

Operand check_single_value(Call& call) {
  call.evaluate_arguments();
  const Operand counts = call.argument(1);
  for (size_t row = 0; row < call.rows(); ++row) {
    const int64_t count = counts.column->values<int64_t>()[counts[row].row];
    if (count > 1 && call.skipped()[row] == 0) {
      call.fail(row, absl::StrCat("a subquery that stands for one value gives ", count,
                                  " rows; use an aggregate such as MAX, or LIMIT 1"));
    }
  }
  return call.argument(0);
}

}  // namespace

Expression place_subquery(Expression value, size_t first) {
  for_each_column(value, [&](Expression& term) {
    term.column = term.column >= kFirstColumn ? term.column - kFirstColumn + first : term.column;
  });
  return value;
}

bool compares_exactly(const Type& inner, const Type& outer) {
  return inner.is_text() == outer.is_text() && (inner.is_floating() || !outer.is_floating()) &&
         (inner.id() != TypeId::kTimestamp || outer.id() != TypeId::kTimestampLtz);
}

Expression true_literal() { return fixed_literal(Type::boolean(), uint8_t{1}); }

Expression SubqueryJoins::call(std::string_view name, std::vector<Expression> arguments) const {
  return context_.functions.resolve(name, std::move(arguments), context_.settings.functions(), span_);
}

std::vector<Expression> SubqueryJoins::selected(const Subquery& subquery) const {
  const Schema& schema = plan_[subquery.node].schema;
  std::vector<Expression> values;
  for (size_t column = subquery.key_columns; column < schema.size(); ++column) {
    values.push_back(column_reference(kFirstColumn + column, schema[column].type));
  }
  return values;
}

Subquery SubqueryJoins::project(Subquery subquery, std::vector<Expression> values) const {
  const Schema& schema = plan_[subquery.node].schema;
  std::vector<Expression> columns = plan_.columns_of(subquery.node);
  columns.resize(subquery.key_columns);
  for (Expression& value : values) {
    columns.push_back(place_subquery(std::move(value), 0));
  }
  std::vector<std::string> names;
  for (const Expression& column : columns) {
    names.push_back(column.kind == Expression::Kind::kColumn ? schema[column.column].name : to_string(column, schema));
  }
  subquery.node = plan_.project(subquery.node, std::move(columns), std::move(names), span_);
  return subquery;
}

Subquery SubqueryJoins::distinct(Subquery subquery) const {
  subquery.node = subquery.single ? subquery.node : add_distinct(subquery.node, context_, span_);
  return subquery;
}

Subquery SubqueryJoins::summarize(Subquery subquery, std::vector<Summary> summaries) const {
  AggregateList calls;
  for (Summary& summary : summaries) {
    calls.add({.name = summary.aggregate, .arguments = {place_subquery(std::move(summary.argument), 0)}}, context_,
              span_);
  }
  std::vector<Expression> keys = plan_.columns_of(subquery.node);
  keys.resize(subquery.key_columns);
  subquery.node = add_aggregate(subquery.node, std::move(keys), calls, context_, span_);
  return subquery;
}

std::vector<Expression> SubqueryJoins::join(JoinKind kind, const Subquery& subquery,
                                            std::vector<Expression> conditions) {
  const size_t first = plan_[rows_].schema.size();
  conditions.append_range(subquery.links);
  for (Expression& condition : conditions) {
    condition = place_subquery(std::move(condition), first);
  }
  rows_ = add_join({.kind = kind, .left = rows_, .right = subquery.node, .conditions = conditions, .span = span_},
                   context_);
  std::vector<Expression> columns = plan_.columns_of(rows_);
  const size_t before = std::min(first + subquery.key_columns, columns.size());
  columns.erase(columns.begin(), columns.begin() + static_cast<ptrdiff_t>(before));
  return columns;
}

std::vector<Expression> SubqueryJoins::equalities(const Subquery& subquery,
                                                  const std::vector<Expression>& subjects) const {
  const std::vector<Expression> values = selected(subquery);
  std::vector<Expression> tests;
  for (size_t i = 0; i < subjects.size(); ++i) {
    tests.push_back(call("=", {subjects[i], values[i]}));
  }
  return tests;
}

// Whether the rows could be equal, were their NULLs known.
std::vector<Expression> SubqueryJoins::possible_equalities(const Subquery& subquery,
                                                           const std::vector<Expression>& subjects) const {
  std::vector<Expression> tests = equalities(subquery, subjects);
  for (Expression& test : tests) {
    test = test.type.nullable() ? call("IS NOT FALSE", {test}) : test;
  }
  return tests;
}

Expression SubqueryJoins::has_null(const std::vector<Expression>& values) const {
  std::vector<Expression> tests;
  for (const Expression& value : values) {
    tests.push_back(call("IS NULL", {value}));
  }
  return tests.size() == 1 ? tests[0] : call("OR", std::move(tests));
}

void SubqueryJoins::keep_if_in(const Subquery& subquery, const std::vector<Expression>& subjects) {
  join(JoinKind::kSemi, subquery, equalities(subquery, subjects));
}

// Equal rows are found by key. Only a row with a NULL is compared with many others.
void SubqueryJoins::keep_if_not_in(const Subquery& subquery, const std::vector<Expression>& subjects) {
  join(JoinKind::kAnti, subquery, equalities(subquery, subjects));
  const std::vector<Expression> values = selected(subquery);
  if (subjects.empty() || (!any_nullable(subjects) && !any_nullable(values))) {
    return;
  }
  if (subjects.size() == 1) {
    const Subquery kinds = distinct(project(subquery, {has_null(values)}));
    join(JoinKind::kAnti, kinds, {call("OR", {has_null(subjects), selected(kinds)[0]})});
    return;
  }
  if (any_nullable(values)) {
    Subquery partial = subquery;
    partial.node = plan_.filter(subquery.node, place_subquery(has_null(values), 0), span_);
    join(JoinKind::kAnti, distinct(partial), possible_equalities(subquery, subjects));
  }
  if (any_nullable(subjects)) {
    // As a key, this keeps the outer rows without a NULL from meeting any.
    std::vector<Expression> marked_values = values;
    marked_values.push_back(true_literal());
    const Subquery marked = project(subquery, std::move(marked_values));
    std::vector<Expression> tests = possible_equalities(marked, subjects);
    tests.push_back(call("=", {has_null(subjects), selected(marked).back()}));
    join(JoinKind::kAnti, marked, std::move(tests));
  }
}

// For any conditions: finds the combinations of outer values that have a match, and joins the rows with those.
Expression SubqueryJoins::has_match_by_values(Subquery subquery, std::vector<Expression> conditions) {
  conditions.append_range(std::exchange(subquery.links, {}));
  std::map<size_t, size_t> places;
  std::vector<Expression> outer;
  for (Expression& condition : conditions) {
    for_each_column(condition, [&](Expression& term) {
      if (term.column < kFirstColumn) {
        if (places.try_emplace(term.column, outer.size()).second) {
          outer.push_back(term);
        }
        term.column = places[term.column];
      }
    });
  }
  Subquery matched{.node = rows_};
  for (const Expression& value : outer) {
    const Expression key = column_reference(kFirstColumn + matched.links.size(), value.type);
    matched.links.push_back(call("IS NOT DISTINCT FROM", {value, key}));
  }
  outer.push_back(true_literal());
  matched = distinct(project(std::move(matched), std::move(outer)));
  matched.key_columns = matched.links.size();
  SubqueryJoins(matched.node, context_, span_).join(JoinKind::kSemi, subquery, std::move(conditions));
  return call("IS NOT NULL", join(JoinKind::kLeft, matched));
}

Expression SubqueryJoins::has_match(const Subquery& subquery, const std::vector<Expression>& subjects) {
  std::vector<Expression> values = selected(subquery);
  values.resize(subjects.size());
  if (!subquery.keyed ||
      !std::ranges::equal(values, subjects, compares_exactly, &Expression::type, &Expression::type)) {
    return has_match_by_values(subquery, equalities(subquery, subjects));
  }
  values.push_back(true_literal());
  const Subquery marked = distinct(project(subquery, std::move(values)));
  return call("IS NOT NULL", {join(JoinKind::kLeft, marked, equalities(marked, subjects)).back()});
}

Expression SubqueryJoins::three_valued(Expression is_true, Expression is_unknown) const {
  return call("OR", {std::move(is_true), call("AND", {std::move(is_unknown), null_literal(Type::boolean())})});
}

// `found_null` says whether the subquery has a NULL, and is itself NULL if it has no rows.
Expression SubqueryJoins::meets_null(const Expression& subject, const Expression& found_null) const {
  return call("AND", {call("IS NOT NULL", {found_null}), call("OR", {found_null, call("IS NULL", {subject})})});
}

Expression SubqueryJoins::is_in(const Subquery& subquery, const std::vector<Expression>& subjects) {
  Expression found = has_match(subquery, subjects);
  const std::vector<Expression> values = selected(subquery);
  if (subjects.empty() || (!any_nullable(subjects) && !any_nullable(values))) {
    return found;
  }
  if (subjects.size() > 1 || !subquery.keyed) {
    return three_valued(std::move(found), has_match_by_values(subquery, possible_equalities(subquery, subjects)));
  }
  const Expression found_null = join(JoinKind::kLeft, summarize(subquery, {{"MAX", has_null(values)}}))[0];
  return three_valued(std::move(found), meets_null(subjects[0], found_null));
}

// Only the least and the greatest value matter.
Expression SubqueryJoins::is_some(const Subquery& subquery, std::string_view comparison, const Expression& subject) {
  Expression value = selected(subquery)[0];
  call(comparison, {subject, value});  // Checks the types.
  if (value.type.is_text() && !subject.type.is_text() && subject.type.id() != TypeId::kNull) {
    value = make_cast(std::move(value), subject.type, context_.settings.functions(), span_);
  }
  std::vector<Summary> summaries = {{"MAX", has_null({value})}};
  if (comparison.contains('>')) {
    summaries.push_back({"MIN", value});
  }
  if (comparison.contains('<')) {
    summaries.push_back({"MAX", value});
  }
  const std::vector<Expression> found = join(JoinKind::kLeft, summarize(subquery, std::move(summaries)));
  const Expression holds =
      call("OR", {call(comparison, {subject, found[1]}), call(comparison, {subject, found.back()})});
  return three_valued(call("IS TRUE", {holds}), meets_null(subject, found[0]));
}

// The rows are counted by key, but checked by outer row, so a key that no outer row has may have many.
Expression SubqueryJoins::scalar(const Subquery& subquery) {
  if (subquery.single) {
    return join(JoinKind::kLeft, subquery)[0];
  }
  std::vector<Expression> found =
      join(JoinKind::kLeft, summarize(subquery, {{"LAST_VALUE", selected(subquery)[0]}, {"COUNT", true_literal()}}));
  Type type = found[0].type;
  return make_call({.name = "SINGLE_VALUE", .kernel = check_single_value}, std::move(type), std::move(found));
}

}  // namespace millrace
