#include "planner/match/match_binder.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/log.h"
#include "core/text/suggest.h"
#include "planner/binding/expression_binder.h"
#include "planner/binding/literals.h"
#include "planner/conditions.h"
#include "planner/expression_walk.h"
#include "planner/match/match_expressions.h"

namespace millrace {
namespace {

using Clock = PatternMatch::Clock;
using PatternKind = sql::RowPattern::Kind;

constexpr size_t kMostVariables = 1000;

PatternVariable bind_variable(const sql::RowPattern& pattern, std::span<const PatternVariable> earlier) {
  const auto& [name, span] = pattern.variable;
  PatternVariable variable{.name = name,
                           .min_rows = pattern.min_count,
                           .max_rows = pattern.max_count ? *pattern.max_count : PatternVariable::kUnbounded};
  if (earlier.size() == kMostVariables) {
    throw_invalid(absl::StrCat("a pattern has at most ", kMostVariables, " variables"), span);
  }
  if (std::ranges::contains(earlier, name, &PatternVariable::name)) {
    throw_invalid(absl::StrCat("the pattern has ", name, " twice; use a second name with the same condition"), span);
  }
  if (variable.max_rows < std::max<int64_t>(variable.min_rows, 1)) {
    throw_invalid(absl::StrCat("the most rows of ", name, " must be at least 1, and no fewer than its least"), span);
  }
  const bool is_optional = variable.min_rows == 0 && variable.max_rows == 1;
  if (is_optional && pattern.reluctant) {
    throw_invalid(absl::StrCat("Flink SQL has no reluctant optional variable; write ", name, "?"), span);
  }
  if ((is_optional || (variable.min_rows == 0 && !pattern.max_count)) && !earlier.empty() && earlier.back().greedy) {
    throw_invalid(absl::StrCat(name, " may have no rows, so it cannot follow the greedy ", earlier.back().name,
                               "; put ? after that one's quantifier"),
                  span);
  }
  variable.greedy = !pattern.reluctant && !is_optional && variable.min_rows != variable.max_rows;
  return variable;
}

void add_variables(const sql::RowPattern& pattern, std::vector<PatternVariable>& variables, SourceSpan span) {
  if (pattern.kind == PatternKind::kVariable) {
    variables.push_back(bind_variable(pattern, variables));
    return;
  }
  if (pattern.kind != PatternKind::kSequence) {
    throw_invalid("a pattern in Flink SQL is a sequence of variables, without |, PERMUTE or {- -}", span);
  }
  if (pattern.min_count == 1 && pattern.max_count == 1) {
    for (const sql::RowPattern& part : pattern.parts) {
      add_variables(part, variables, span);
    }
    return;
  }
  const sql::RowPattern* inner = &pattern;
  do {
    inner = inner->parts.size() == 1 ? inner->parts.data() : nullptr;
    if (inner == nullptr || inner->min_count != 1 || inner->max_count != 1) {
      throw_invalid("in Flink SQL a quantifier follows one variable, not a group", span);
    }
  } while (inner->kind == PatternKind::kSequence);
  sql::RowPattern quantified = *inner;
  quantified.min_count = pattern.min_count;
  quantified.max_count = pattern.max_count;
  quantified.reluctant = pattern.reluctant;
  add_variables(quantified, variables, span);
}

std::vector<PatternVariable> bind_pattern(const sql::MatchRecognize& match) {
  std::vector<PatternVariable> variables;
  add_variables(match.pattern, variables, match.span);
  if (std::ranges::all_of(variables, [](const PatternVariable& variable) { return variable.min_rows == 0; })) {
    throw_invalid("this pattern would match no rows at all; one of its variables must need a row", match.span);
  }
  if (variables.back().greedy) {
    throw_invalid(absl::StrCat("a pattern cannot end with the greedy ", variables.back().name,
                               "; add a variable for the row that ends it, or put ? after the quantifier"),
                  match.span);
  }
  return variables;
}

void reject_missing_clauses(const sql::MatchRecognize& match) {
  if (match.all_rows) {
    throw_invalid("Flink SQL has no ALL ROWS PER MATCH; use ONE ROW PER MATCH", match.span);
  }
  if (!match.subsets.empty()) {
    throw_invalid("Flink SQL has no SUBSET; a column without a variable reads the rows of all", match.span);
  }
  if (match.order_by.empty()) {
    throw_invalid("MATCH_RECOGNIZE needs ORDER BY with a time attribute", match.span);
  }
  if (match.measures.empty()) {
    throw_invalid("MATCH_RECOGNIZE needs MEASURES, which are the columns of a match", match.span);
  }
}

int64_t bind_within(const sql::Expr& syntax) {
  if (syntax.kind == sql::Expr::Kind::kInterval) {
    const Expression interval = interval_literal(syntax);
    if (interval.type.id() == TypeId::kIntervalDayTime && interval.literal->values<int64_t>()[0] >= 0) {
      return std::min(interval.literal->values<int64_t>()[0], INT64_MAX / 2);
    }
  }
  throw_invalid("WITHIN takes a positive interval of days or less, such as INTERVAL '10' MINUTE", syntax.span);
}

// Sets the variable's screen.
void split_condition(const Expression& condition, size_t index, PatternVariable& variable) {
  const MatchReads& reads = variable.reads;
  std::vector<Expression> screens;
  for (Expression& part : split_conjuncts(condition)) {
    bool is_own = is_deterministic(part);
    for_each_column(part, [&](Expression& term) {
      const MatchReads::Source& source = reads.sources[term.column];
      is_own = is_own && source.kind == MatchReads::Source::Kind::kRow &&
               (reads.rows[source.index] == MatchReads::Row{.variable = index} ||
                reads.rows[source.index] == MatchReads::Row{.variable = kAllVariables});
      term.column = source.column;
    });
    variable.screen_decides &= is_own;
    if (is_own) {
      screens.push_back(std::move(part));
    }
  }
  if (!screens.empty()) {
    variable.screen = conjunction(std::move(screens));
  }
}

class MatchBinder {
 public:
  MatchBinder(const sql::MatchRecognize& match, NodeId input, std::vector<std::string> name, const BindContext& context)
      : match_(match), context_(context), side_{.node = input} {
    columns_.add_table(std::move(name), context.plan[input].schema);
  }

  NodeId bind() {
    reject_missing_clauses(match_);
    operation_->variables = bind_pattern(match_);
    operation_->within_millis = match_.within ? bind_within(*match_.within) : 0;
    operation_->batch_mode = context_.settings.batch_mode();
    bind_partitions();
    bind_order();
    // A row's values are decoded from the first on, so those that DEFINE reads come first.
    MatchInput input(side_.node, operation_->variables, context_);
    bind_skip(input);
    bind_definitions(input);
    bind_measures(input);
    side_.working.append_range(input.values());

    std::vector<TimeRole> roles(own_.size());
    for (const MatchReads::Source& source : operation_->measures.sources) {
      roles.push_back(source.kind == MatchReads::Source::Kind::kTime ? time_role_ : TimeRole());
    }
    own_.append_range(operation_->measures.schema);
    const NodeId matches = add_keyed(
        context_.plan, {.operation = operation_, .sides = {side_}, .own = own_, .own_roles = roles}, match_.span);
    return context_.plan.project(matches, std::move(results_), std::move(names_), match_.span);
  }

 private:
  Expression bind_column(const sql::Expr& syntax, std::string_view clause) const {
    Expression column = bind_expression(syntax, columns_, context_);
    if (column.kind != Expression::Kind::kColumn) {
      throw_invalid(absl::StrCat(clause, " of MATCH_RECOGNIZE takes only columns; compute this one in a subquery"),
                    syntax.span);
    }
    return column;
  }

  void add_result(const std::string& name, Expression value, SourceSpan span) {
    if (!taken_names_.insert(name).second) {
      throw_invalid(absl::StrCat("a match would have two columns called '", name,
                                 "'; it has those of PARTITION BY and those of MEASURES"),
                    span);
    }
    names_.push_back(name);
    results_.push_back(std::move(value));
  }

  void bind_partitions() {
    for (const sql::Expr& syntax : match_.partition_by) {
      const Expression& key = side_.keys.emplace_back(bind_column(syntax, "PARTITION BY"));
      const Field& field = own_.emplace_back(context_.plan[side_.node].schema[key.column]);
      add_result(field.name, column_reference(own_.size() - 1, field.type), syntax.span);
    }
    operation_->key_columns = own_.size();
  }

  void bind_order() {
    const sql::SortKey& first = match_.order_by.front();
    const Expression time = bind_column(first.value, "ORDER BY");
    const TimeRole role = context_.plan.role_of(time, side_.node);
    if (first.descending || !(operation_->batch_mode ? time.type.is_timestamp() : role.is_time())) {
      throw_invalid(
          absl::StrCat("ORDER BY of MATCH_RECOGNIZE must start with ",
                       operation_->batch_mode ? "a timestamp" : "the column with the WATERMARK or a PROCTIME()",
                       ", in ascending order"),
          first.value.span);
    }
    if (role.kind == TimeRole::Kind::kProcessingTime) {
      operation_->clock = Clock::kProcessingTime;
    } else {
      operation_->clock = operation_->batch_mode ? Clock::kBatch : Clock::kEventTime;
      time_role_.kind = role.kind == TimeRole::Kind::kEventTime ? role.kind : TimeRole::Kind::kNone;
      side_.working.push_back(time);
    }
    // The operator's own times are milliseconds.
    const bool is_finer = operation_->clock == Clock::kBatch && time.type.precision() > 3;
    for (const sql::SortKey& key : std::span(match_.order_by).subspan(is_finer ? 0 : 1)) {
      const Type& type = side_.working.emplace_back(bind_column(key.value, "ORDER BY")).type;
      if (type.id() == TypeId::kMap || type.id() == TypeId::kMultiset) {
        throw_invalid(absl::StrCat("values of ", type.to_string(), " have no order"), key.value.span);
      }
      operation_->orders.push_back(
          {.descending = key.descending, .nulls_first = key.nulls_first.value_or(!key.descending)});
    }
  }

  std::string name_stranger(const std::string& name) const {
    std::vector<std::string> names;
    for (const PatternVariable& variable : operation_->variables) {
      names.push_back(variable.name);
    }
    return absl::StrCat("the pattern has no variable '", name, "'", did_you_mean(name, names));
  }

  void bind_skip(const MatchInput& input) {
    using Written = sql::MatchRecognize::Skip;
    using enum PatternMatch::Skip;
    if (match_.skip == Written::kToNextRow || match_.skip == Written::kPastLastRow) {
      operation_->skip = match_.skip == Written::kToNextRow ? kToNextRow : kPastLastRow;
      return;
    }
    const std::optional<size_t> target = input.find_variable(match_.skip_target.text);
    if (!target) {
      throw_invalid(name_stranger(match_.skip_target.text), match_.skip_target.span);
    }
    operation_->skip = match_.skip == Written::kToFirst ? kToFirst : kToLast;
    operation_->skip_variable = *target;
  }

  void bind_definitions(MatchInput& input) {
    for (const auto& [syntax, alias] : match_.definitions) {
      const sql::Name name = alias.value_or(sql::Name());
      const std::optional<size_t> index = input.find_variable(name.text);
      if (!index) {
        log_warning(absl::StrCat("a DEFINE has no effect: ", name_stranger(name.text)));
        continue;
      }
      PatternVariable& variable = operation_->variables[*index];
      if (variable.condition) {
        throw_invalid(absl::StrCat(name.text, " is defined twice; join the conditions with AND"), name.span);
      }
      MatchExpressions expressions(input, true, context_);
      Expression condition = expressions.bind_condition(syntax);
      variable.reads = expressions.finish();
      split_condition(condition, *index, variable);
      variable.condition = std::move(condition);
    }
  }

  void bind_measures(MatchInput& input) {
    MatchExpressions expressions(input, false, context_);
    for (const auto& [syntax, alias] : match_.measures) {
      if (!alias) {
        throw_invalid("a measure needs a name; add one with AS", syntax.span);
      }
      Expression value = expressions.bind(syntax);
      for_each_column(value, [&](Expression& term) { term.column += operation_->key_columns; });
      add_result(alias->text, std::move(value), alias->span);
    }
    operation_->measures = expressions.finish();
  }

  const sql::MatchRecognize& match_;
  const BindContext& context_;
  Scope columns_;
  KeyedSide side_;
  std::shared_ptr<PatternMatch> operation_ = std::make_shared<PatternMatch>();
  TimeRole time_role_;  // Of MATCH_ROWTIME.
  Schema own_;
  std::vector<Expression> results_;
  std::vector<std::string> names_;
  std::set<std::string> taken_names_;
};

}  // namespace

NodeId bind_match_recognize(const sql::MatchRecognize& match, NodeId input, std::vector<std::string> name,
                            const BindContext& context) {
  return MatchBinder(match, input, std::move(name), context).bind();
}

}  // namespace millrace
