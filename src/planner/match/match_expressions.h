#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "planner/aggregate/aggregate_list.h"
#include "planner/binding/scope.h"
#include "planner/match/pattern_match.h"

namespace millrace {

// The rows that a MATCH_RECOGNIZE reads, as its DEFINE and MEASURES name them.
class MatchInput {
 public:
  MatchInput(NodeId input, std::span<const PatternVariable> variables, const BindContext& context);

  struct Reference {
    size_t variable = kAllVariables;
    Expression value;  // Over the values.
  };
  // A column or one of its fields, perhaps after a variable. The column becomes one of the values.
  Reference resolve(const sql::Names& names);
  // Whether it is a function that needs no parentheses.
  bool is_function(const sql::Names& names) const;
  // What MATCH_ROWTIME gives for this argument. Throws unless it is a time attribute.
  Type rowtime_type(const sql::Expr& argument);

  std::optional<size_t> find_variable(const std::string& name) const;
  // Such as "A." or "".
  std::string prefix(size_t variable) const;

  // The input's columns that have been named.
  const std::vector<Expression>& values() const { return values_.values(); }
  const Schema& value_schema() const { return value_schema_; }

 private:
  NodeId input_;
  const BindContext& context_;
  std::vector<std::string> variables_;
  std::map<std::string, size_t> by_name_;
  Scope columns_;
  ExpressionList values_;
  Schema value_schema_;
};

// Binds one DEFINE, or all MEASURES, and gathers what they read of a match.
class MatchExpressions {
 public:
  MatchExpressions(MatchInput& input, bool in_define, const BindContext& context)
      : input_(input), in_define_(in_define), context_(context) {}

  // Each gives an expression over the columns of finish().
  Expression bind(const sql::Expr& syntax);
  Expression bind_condition(const sql::Expr& syntax);

  MatchReads finish();

 private:
  using Source = MatchReads::Source;

  void define_parts(const sql::Expr& syntax);
  std::optional<Expression> bind_special(const sql::Expr& part);
  Expression bind_navigation(const sql::Expr& call);
  Expression bind_physical_offset(const sql::Expr& call);
  Expression bind_aggregate(const sql::Expr& call);
  Expression bind_time(const sql::Expr& call);

  // Defines the columns in a call's arguments as `read` gives them, and returns the one variable that they share.
  template <typename Read>
  size_t define_columns(const sql::Expr& call, Read read);
  Expression read_row(MatchReads::Row row, Expression value);
  Expression column_of(Source source, const std::string& name, const Type& type);

  MatchInput& input_;
  bool in_define_;
  const BindContext& context_;
  Scope defined_;
  MatchReads reads_;
  std::vector<AggregateList> lists_;  // By summary.
  std::map<std::tuple<size_t, bool, int64_t>, size_t> rows_;
  std::map<std::tuple<Source::Kind, size_t, size_t>, size_t> columns_;
};

}  // namespace millrace
