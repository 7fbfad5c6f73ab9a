#pragma once

#include <string>
#include <vector>

#include "planner/binding/bind_context.h"
#include "planner/binding/scope.h"
#include "planner/join/join_kind.h"
#include "sql/syntax.h"

namespace millrace {

// Throws if the join lacks a condition that it needs, or has one too many.
JoinKind check_join_kind(const sql::Join& join);

// The columns that USING names or NATURAL finds. Any other join has none.
class SharedColumns {
 public:
  SharedColumns(const sql::Join& join, const Scope& left, const Scope& right, size_t left_width,
                const BindContext& context);

  // They see the left columns, then the right ones.
  const std::vector<Expression>& equalities() const { return equalities_; }
  // Adds the right side's names to the left's. Each shared column then stands once in *, before the others.
  void join_scopes(Scope& left, const Scope& right) const;

 private:
  std::vector<Expression> both_values(const sql::Name& name, const Scope& left, const Scope& right) const;

  const sql::Join& join_;
  size_t left_width_;
  const BindContext& context_;
  sql::Names names_;
  std::vector<Expression> equalities_;
};

}  // namespace millrace
