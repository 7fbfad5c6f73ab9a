#pragma once

#include <cstdint>
#include <vector>

#include "planner/binding/bind_context.h"
#include "sql/syntax.h"

// Questions about queries as they are written, and the changes that make one query do the work of a correlated
// subquery for all outer rows.
namespace millrace {

sql::QueryPtr share(sql::Query query);

bool has_subquery(const sql::Expr& syntax);
// The operands of nested ANDs, in order; or the condition itself.
std::vector<const sql::Expr*> conjuncts_of(const sql::Expr& condition);
// Nothing if there are none.
std::optional<sql::Expr> all_of(sql::Exprs conditions);

// Those in SELECT and HAVING.
std::vector<const sql::Expr*> aggregate_calls(const sql::Select& select, const BindContext& context);
// Whether it makes one group of all its rows, even of none.
bool is_total(const sql::Select& select, const BindContext& context);
// Whether it has OVER or QUALIFY.
bool has_windows(const sql::Select& select);
// Whether it gives one row, unless its last condition removes that: it is a total, or has no FROM.
bool is_one_row(const sql::Select& select, const BindContext& context);

bool is_limited(const sql::Query& query);
// Whether add_keys() can apply its LIMIT and OFFSET.
bool can_limit_by_key(const sql::Query& query, const BindContext& context);
// The same rows, by a SELECT of its `columns` that has its ORDER BY and LIMIT, and the rest of it in FROM.
sql::Query with_limit_outside(sql::Query query, const Schema& columns, const BindContext& context);

// The UNION ALL of a SELECT for each row.
sql::SetOperation as_union(const sql::Values& values);

// Adds kOuterTable to FROM. Only if it comes first can the rest of FROM use it.
void add_outer_table(sql::Select& select, bool first, SourceSpan span);

// Selects the keys after its own columns, and makes a SELECT group, rank and limit the rows of each key by themselves.
// In place of LIMIT and OFFSET, it gets one more column: the row's number among those of its key.
void add_keys(sql::Query& query, const sql::Exprs& keys, const BindContext& context);

}  // namespace millrace
