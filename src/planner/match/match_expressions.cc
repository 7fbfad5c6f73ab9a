#include "planner/match/match_expressions.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "planner/binding/expression_binder.h"
#include "planner/binding/query_rows.h"
#include "planner/expression_walk.h"

namespace millrace {
namespace {

using Kind = sql::Expr::Kind;

bool is_navigation(const sql::Expr& syntax) {
  return syntax.kind == Kind::kCall &&
         (syntax.text == "FIRST" || syntax.text == "LAST" || syntax.text == "PREV" || syntax.text == "NEXT");
}

int64_t offset_of(const sql::Expr& call, int64_t fallback) {
  if (call.arguments.empty() || call.arguments.size() > 2 || call.clauses) {
    throw_invalid(absl::StrCat(call.text, " takes a value, and perhaps an offset"), call.span);
  }
  if (call.arguments.size() == 1) {
    return fallback;
  }
  const sql::Expr& written = call.arguments[1];
  int32_t offset = 0;
  if (written.kind != Kind::kNumber || !absl::SimpleAtoi(written.text, &offset) || offset < 0) {
    throw_invalid(absl::StrCat("the offset of ", call.text, " must be a whole number from 0 to ", INT32_MAX),
                  written.span);
  }
  return offset;
}

}  // namespace

MatchInput::MatchInput(NodeId input, std::span<const PatternVariable> variables, const BindContext& context)
    : input_(input), context_(context) {
  for (const PatternVariable& variable : variables) {
    by_name_.emplace(variable.name, variables_.size());
    variables_.push_back(variable.name);
  }
  Schema nullable = context.plan[input].schema;  // A variable may lack the row that is asked for.
  for (Field& column : nullable) {
    column.type = column.type.with_nullable(true);
  }
  columns_.add_table({}, nullable);
}

MatchInput::Reference MatchInput::resolve(const sql::Names& names) {
  const std::optional<size_t> variable = names.size() > 1 ? find_variable(names[0].text) : std::nullopt;
  Expression value = columns_.resolve(variable ? sql::Names(names.begin() + 1, names.end()) : names);
  for_each_column(value, [&](Expression& term) {
    const Field& column = context_.plan[input_].schema[term.column];
    term.column = values_.add(column_reference(term.column, column.type));
    if (term.column == value_schema_.size()) {
      value_schema_.push_back({.name = column.name, .type = term.type});
    }
  });
  return {.variable = variable.value_or(kAllVariables), .value = std::move(value)};
}

bool MatchInput::is_function(const sql::Names& names) const {
  const std::string upper = absl::AsciiStrToUpper(names[0].text);
  return names.size() == 1 && (upper == "PI" || upper == "CURRENT_DATABASE") && !columns_.has_column(names[0].text);
}

Type MatchInput::rowtime_type(const sql::Expr& argument) {
  if (argument.kind == Kind::kColumn) {
    const Expression value = resolve(argument.names).value;
    if (value.kind == Expression::Kind::kColumn && value.type.is_timestamp() &&
        (context_.settings.batch_mode() ||
         context_.plan.role_of(values()[value.column], input_).kind == TimeRole::Kind::kEventTime)) {
      return value.type.id() == TypeId::kTimestampLtz ? Type::timestamp_ltz(3) : Type::timestamp(3);
    }
  }
  throw_invalid("the argument of MATCH_ROWTIME must be the column that has the WATERMARK", argument.span);
}

std::optional<size_t> MatchInput::find_variable(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

std::string MatchInput::prefix(size_t variable) const {
  return variable == kAllVariables ? "" : variables_[variable] + ".";
}

Expression MatchExpressions::bind(const sql::Expr& syntax) {
  define_parts(syntax);
  return bind_expression(syntax, defined_, context_);
}

Expression MatchExpressions::bind_condition(const sql::Expr& syntax) {
  define_parts(syntax);
  return millrace::bind_condition(syntax, defined_, context_);
}

MatchReads MatchExpressions::finish() {
  for (size_t i = 0; i < lists_.size(); ++i) {
    reads_.summaries[i].arguments = lists_[i].arguments();
    reads_.summaries[i].calls = lists_[i].calls();
  }
  return std::move(reads_);
}

void MatchExpressions::define_parts(const sql::Expr& syntax) {
  walk_syntax(syntax, [&](const sql::Expr& part) {
    std::optional<Expression> value = bind_special(part);
    if (!value) {
      return true;
    }
    defined_.define(part, *std::move(value));
    return false;
  });
}

std::optional<Expression> MatchExpressions::bind_special(const sql::Expr& part) {
  if (part.kind == Kind::kColumn && !input_.is_function(part.names)) {
    auto [variable, value] = input_.resolve(part.names);
    return read_row({.variable = variable}, std::move(value));
  }
  if (part.kind == Kind::kSubquery || (part.clauses && part.clauses->over)) {
    throw_invalid("DEFINE and MEASURES take no subquery and no OVER window", part.span);
  }
  if (part.kind != Kind::kCall) {
    return std::nullopt;
  }
  if (is_navigation(part)) {
    return part.text == "FIRST" || part.text == "LAST" ? bind_navigation(part) : bind_physical_offset(part);
  }
  if (part.text == "MATCH_ROWTIME" || part.text == "MATCH_PROCTIME") {
    return bind_time(part);
  }
  if (part.text == "FINAL" && !in_define_ && part.arguments.size() == 1) {
    return bind(part.arguments[0]);
  }
  if (part.text == "FINAL" || part.text == "RUNNING") {
    throw_invalid(absl::StrCat("remove ", part.text, ": DEFINE sees the rows so far, and MEASURES the whole match"),
                  part.span);
  }
  if (part.text == "CLASSIFIER" || part.text == "MATCH_NUMBER") {
    throw_invalid(absl::StrCat("Flink SQL has no ", part.text, "; COUNT(A.column) tells whether A has rows"),
                  part.span);
  }
  return is_aggregate_call(part, context_) ? std::optional(bind_aggregate(part)) : std::nullopt;
}

template <typename Read>
size_t MatchExpressions::define_columns(const sql::Expr& call, Read read) {
  std::optional<size_t> shared;
  walk_syntax(call, [&](const sql::Expr& part) {
    if (&part != &call && (is_navigation(part) || is_aggregate_call(part, context_))) {
      throw_invalid(absl::StrCat(part.text, " cannot stand inside ", call.text), part.span);
    }
    if (part.kind == Kind::kColumn && !input_.is_function(part.names)) {
      auto [variable, value] = input_.resolve(part.names);
      if (shared.value_or(variable) != variable) {
        throw_invalid(absl::StrCat("the columns inside ", call.text, " must all be of one pattern variable"),
                      part.span);
      }
      shared = variable;
      defined_.define(part, read(variable, std::move(value)));
    }
    return true;
  });
  if (!shared) {
    throw_invalid(absl::StrCat(call.text, " needs a column here, which says whose rows it reads, as A.price does"),
                  call.span);
  }
  return *shared;
}

Expression MatchExpressions::bind_navigation(const sql::Expr& call) {
  const int64_t offset = offset_of(call, 0);
  define_columns(call, [&](size_t variable, Expression value) {
    return read_row({.variable = variable, .from_first = call.text == "FIRST", .offset = offset}, std::move(value));
  });
  return bind_expression(call.arguments[0], defined_, context_);
}

Expression MatchExpressions::bind_physical_offset(const sql::Expr& call) {
  if (offset_of(call, 1) != 0 || !in_define_) {
    throw_invalid(absl::StrCat("Flink SQL takes ", call.text,
                               " only in DEFINE, with the offset 0; LAST(column, 1) is the match's previous row"),
                  call.span);
  }
  return bind(call.arguments[0]);
}

Expression MatchExpressions::bind_aggregate(const sql::Expr& call) {
  if (call.clauses && (call.clauses->distinct || call.clauses->filter)) {
    throw_invalid("an aggregate in MATCH_RECOGNIZE takes no DISTINCT or FILTER", call.span);
  }
  const bool counts_rows = call.arguments.empty() || call.arguments[0].kind == Kind::kStar;
  if (counts_rows && !call.arguments.empty() && !call.arguments[0].names.empty()) {
    throw_invalid("to count a variable's rows, name one of its columns, as in COUNT(A.price)", call.span);
  }
  const size_t variable =
      counts_rows ? kAllVariables : define_columns(call, [](size_t /*variable*/, Expression value) { return value; });
  const auto index = static_cast<size_t>(std::ranges::find(reads_.summaries, variable, &MatchReads::Summary::variable) -
                                         reads_.summaries.begin());
  if (index == lists_.size()) {
    reads_.summaries.push_back({.variable = variable});
    lists_.emplace_back();
  }
  AggregateList& list = lists_[index];
  const size_t place = list.add(
      call, [&](const sql::Expr& argument) { return bind_expression(argument, defined_, context_); }, context_);
  const AggregateCall& added = list.calls()[place];
  Schema arguments(list.arguments().size());
  const auto name_argument = [&](size_t column) {
    arguments[column] = {.name = to_string(list.arguments()[column], input_.value_schema()),
                         .type = list.arguments()[column].type};
  };
  std::ranges::for_each(added.arguments, name_argument);
  std::ranges::for_each(added.required, name_argument);
  return column_of({.kind = Source::Kind::kSummary, .index = index, .column = place},
                   input_.prefix(variable) + describe(added, arguments), added.type);
}

Expression MatchExpressions::bind_time(const sql::Expr& call) {
  const bool is_rowtime = call.text == "MATCH_ROWTIME";
  if (call.arguments.size() > (is_rowtime ? 1 : 0) || call.clauses) {
    throw_invalid(absl::StrCat(call.text, is_rowtime ? " takes at most one column" : " takes no arguments"), call.span);
  }
  if (!is_rowtime) {
    return context_.functions.resolve("PROCTIME", {}, context_.settings.functions(), call.span);
  }
  const Type type = call.arguments.empty() ? Type::timestamp(3) : input_.rowtime_type(call.arguments[0]);
  return column_of({.kind = Source::Kind::kTime, .column = static_cast<size_t>(type.id())}, "MATCH_ROWTIME()",
                   type.not_null());
}

Expression MatchExpressions::read_row(MatchReads::Row row, Expression value) {
  const auto [place, is_new] = rows_.try_emplace({row.variable, row.from_first, row.offset}, reads_.rows.size());
  if (is_new) {
    reads_.rows.push_back(row);
  }
  const size_t index = place->second;
  for_each_column(value, [&](Expression& term) {
    std::string name = input_.prefix(row.variable) + input_.value_schema()[term.column].name;
    if (row.from_first || row.offset > 0) {
      name = absl::StrCat(row.from_first ? "FIRST(" : "LAST(", name, ", ", row.offset, ")");
    }
    term = column_of({.index = index, .column = term.column}, name, term.type);
  });
  return value;
}

Expression MatchExpressions::column_of(Source source, const std::string& name, const Type& type) {
  const auto [place, is_new] = columns_.try_emplace({source.kind, source.index, source.column}, reads_.sources.size());
  if (is_new) {
    reads_.sources.push_back(source);
    reads_.schema.push_back({.name = name, .type = type});
  }
  return column_reference(place->second, type);
}

}  // namespace millrace
