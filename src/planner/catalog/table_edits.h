#pragma once

#include "planner/catalog/catalog.h"
#include "sql/syntax.h"

// Tables made from other tables. The results are still to pass check_table().
namespace millrace {

// Adds what LIKE takes over from `source` to the table's own parts.
TableDefinition merge_like(TableDefinition own, const TableDefinition& source, const sql::Like& like);

// For CREATE TABLE ... AS: adds the columns of the query, which are `selected`, after the table's own. An own column
// of the same name takes that one's place. `order` is empty, or names all selected columns.
TableDefinition merge_query(TableDefinition own, const Schema& selected, const sql::Names& order);

TableDefinition alter_table(TableDefinition table, const sql::AlterTable& statement);

}  // namespace millrace
