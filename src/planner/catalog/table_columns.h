#pragma once

#include "connectors/table.h"
#include "planner/binding/bind_context.h"
#include "planner/catalog/catalog.h"

// What a table's declared columns mean to the jobs that read and write it.
namespace millrace {

// Throws an Error if the columns, keys and watermark do not fit together. Options wait until the table is used.
void check_table(const TableDefinition& table, const BindContext& context);

// What each column is, in the order of their declaration. This needs no connector.
std::vector<Expression> declared_values(const TableDefinition& table, const BindContext& context);

// `object` is a table. OPTIONS hints override its options.
TableSpec make_table_spec(const CatalogObject& object, const sql::Hints& hints, const BindContext& context);

// The type that a connector gives a metadata column's key, among those that it can read or write.
const Field& find_metadata(const sql::ColumnDefinition& column, const Connector& connector, bool for_writing);

// The table's rows as its connector gives them.
NodeId bind_scan(const TableDefinition& table, TableSpec spec, const BindContext& context);
// Those rows with the columns as they are declared: metadata converted and computed columns computed.
NodeId bind_declared_columns(const TableDefinition& table, NodeId scan, const BindContext& context);

}  // namespace millrace
