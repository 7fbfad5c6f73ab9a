#pragma once

#include "connectors/postgres/catalog.h"
#include "connectors/postgres/protocol/connection.h"

namespace millrace::postgres {

// What the sink knows of its table at one moment.
struct Target {
  ServerInfo server;
  Table table;
  bool has_rules = false;  // As every view does.
  bool has_row_security = false;
  bool has_triggers = false;  // Of the kind that may change a row before it is stored.

  // COPY would pass over rules, and is refused under row security.
  bool takes_copy() const { return !has_rules && !has_row_security; }
  bool may_rewrite_rows() const { return has_rules || has_triggers; }
};

Target read_target(Connection& connection, const TableName& name);

// Whether the columns still have the names and types that were read. After a write, that lasts until the commit.
bool has_same_columns(Connection& connection, const Table& table);

}  // namespace millrace::postgres
