#pragma once

#include "planner/binding/bind_context.h"
#include "planner/binding/query_binder.h"
#include "planner/catalog/catalog.h"
#include "planner/settings/settings.h"
#include "sql/syntax.h"

namespace millrace {

// Carries out the statements that change the catalog or the settings, and have no job.
class Declarations {
 public:
  // All four outlive it. `context` sees that catalog and those settings.
  Declarations(Catalog& catalog, Settings& settings, QueryBinder& queries, const BindContext& context)
      : catalog_(catalog), settings_(settings), queries_(queries), context_(context) {}

  // Leaves out the query of CREATE TABLE ... AS. The result is still to pass check_table().
  TableDefinition define_table(const sql::CreateTable& statement) const;

  void apply(const sql::CreateTable& statement);
  void apply(const sql::AlterTable& statement);
  void apply(const sql::CreateView& statement);
  void apply(const sql::Rename& statement);
  void apply(const sql::Drop& statement);
  void apply(const sql::CreateDatabase& statement);
  void apply(const sql::DropDatabase& statement);
  void apply(const sql::AlterDatabase& statement) const;
  void apply(const sql::CreateCatalog& statement);
  void apply(const sql::AlterCatalog& statement);
  void apply(const sql::DropCatalog& statement);
  void apply(const sql::CreateFunction& statement);
  void apply(const sql::DropFunction& statement);
  void apply(const sql::Use& statement);
  void apply(const sql::Set& statement);
  void apply(const sql::Reset& statement);

 private:
  Catalog& catalog_;
  Settings& settings_;
  QueryBinder& queries_;
  const BindContext& context_;
};

}  // namespace millrace
