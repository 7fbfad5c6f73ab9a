#include "planner/catalog/declarations.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "connectors/logins.h"
#include "planner/catalog/table_columns.h"
#include "planner/catalog/table_edits.h"

namespace millrace {

TableDefinition Declarations::define_table(const sql::CreateTable& statement) const {
  TableDefinition table{.span = statement.target.path.span,
                        .elements = statement.elements,
                        .partitioned_by = statement.partitioned_by,
                        .options = with_saved_connection(context_.connectors, statement.options)};
  if (statement.like) {
    const ObjectPtr source = catalog_.find(statement.like->source, catalog_.current_database());
    if (source->is_view()) {
      throw_invalid(absl::StrCat(source->name.to_string(), " is a view; LIKE needs a table"),
                    statement.like->source.span);
    }
    const auto& model = std::get<TableDefinition>(source->definition);
    table = merge_like(std::move(table), model, *statement.like);
    require_same_login(context_.connectors, model.options, table.options, table.span);
  }
  table.comment = statement.comment;
  return table;
}

void Declarations::apply(const sql::CreateTable& statement) {
  TableDefinition table = define_table(statement);
  check_table(table, context_);
  catalog_.create(statement.target, std::move(table));
}

void Declarations::apply(const sql::AlterTable& statement) {
  if (const ObjectPtr object = catalog_.find_to_alter(statement.target, false)) {
    const auto& before = std::get<TableDefinition>(object->definition);
    TableDefinition table = alter_table(before, statement);
    require_same_login(context_.connectors, before.options, table.options, statement.target.path.span);
    try {
      check_table(table, context_);
    } catch (const Error& error) {
      throw_invalid(absl::StrCat("after ALTER TABLE ", object->name.to_string(), ": ", error.what()), error.span());
    }
    catalog_.replace(*object, std::move(table));
  }
}

void Declarations::apply(const sql::CreateView& statement) {
  ViewDefinition view = queries_.define_view(
      {.name = statement.target.path.parts.back(), .columns = statement.columns, .query = statement.query});
  view.text = statement.text;
  view.comment = statement.comment;
  if (!statement.replace) {
    catalog_.create(statement.target, std::move(view));
  } else if (const ObjectPtr object = catalog_.find_to_alter(statement.target, true)) {
    view.comment = std::get<ViewDefinition>(object->definition).comment;
    catalog_.replace(*object, std::move(view));
  }
}

void Declarations::apply(const sql::Rename& statement) { catalog_.rename(statement); }
void Declarations::apply(const sql::Drop& statement) { catalog_.drop(statement); }
void Declarations::apply(const sql::CreateDatabase& statement) { catalog_.create_database(statement); }
void Declarations::apply(const sql::DropDatabase& statement) { catalog_.drop_database(statement); }
// A database's options mean nothing, in Flink too.
void Declarations::apply(const sql::AlterDatabase& statement) const { catalog_.find_database(statement.path); }
void Declarations::apply(const sql::CreateCatalog& statement) { catalog_.create_catalog(statement); }
void Declarations::apply(const sql::AlterCatalog& statement) { catalog_.alter_catalog(statement); }
void Declarations::apply(const sql::DropCatalog& statement) { catalog_.drop_catalog(statement); }

void Declarations::apply(const sql::CreateFunction& statement) {
  catalog_.functions().create(statement, context_.functions, context_.connectors.sandbox());
  queries_.forget_bound_objects();
}

void Declarations::apply(const sql::DropFunction& statement) {
  catalog_.functions().drop(statement);
  queries_.forget_bound_objects();
}

void Declarations::apply(const sql::Use& statement) {
  catalog_.use(statement);
  queries_.forget_bound_objects();
}

void Declarations::apply(const sql::Set& statement) {
  settings_.set(statement.setting);
  queries_.forget_bound_objects();
}

void Declarations::apply(const sql::Reset& statement) {
  if (statement.key) {
    settings_.reset(statement.key->text, statement.key->span);
  } else {
    settings_.reset_all();
  }
  queries_.forget_bound_objects();
}

}  // namespace millrace
