#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "planner/catalog/function_catalog.h"
#include "sql/syntax.h"

namespace millrace {

inline constexpr std::string_view kDefaultCatalog = "default_catalog";
inline constexpr std::string_view kDefaultDatabase = "default_database";

struct DatabaseName {
  std::string catalog{kDefaultCatalog};
  std::string name{kDefaultDatabase};

  // Without the catalog if that is the default one.
  std::string to_string() const;
  auto operator<=>(const DatabaseName&) const = default;
};

struct ObjectName {
  DatabaseName database;
  std::string name;

  // Without the database if that is the default one.
  std::string to_string() const;
};

// Tables and views keep their expressions as written, and are bound where they are used: the settings of that
// statement, such as the time zone, apply.
struct TableDefinition {
  SourceSpan span;
  sql::TableElements elements;
  sql::Names partitioned_by;
  RawOptions options;
  std::string comment;
};

struct ViewDefinition {
  sql::NamedQuery query;
  DatabaseName database;  // Where its query's names are looked up.
  // What the query's columns were called at first. A * does not take in columns that a table gains later.
  std::vector<std::string> selected;
  std::string text;  // Of the query.
  std::string comment;
};

// Immutable: ALTER replaces the object.
struct CatalogObject {
  ObjectName name;
  std::variant<TableDefinition, ViewDefinition> definition;
  bool temporary = false;

  bool is_view() const { return std::holds_alternative<ViewDefinition>(definition); }
};
using ObjectPtr = std::shared_ptr<const CatalogObject>;

struct CatalogDefinition {
  std::string default_database;
  RawOptions options;
  std::string comment;
};

// The catalogs, databases, tables and views that a script has declared. A temporary object hides a permanent one of
// its name. Every method throws an Error at the name if the statement is wrong, and has then changed nothing.
class Catalog {
 public:
  using Definition = decltype(CatalogObject::definition);

  Catalog();

  const DatabaseName& current_database() const { return current_database_; }
  // Changes whenever a name that could be found before may now mean something else.
  uint64_t version() const { return version_; }

  // `database` is the one to look in if the path names none.
  ObjectPtr find(const sql::Path& path, const DatabaseName& database) const;
  // The permanent table or view that an ALTER names; null if it is absent and the statement allows that.
  ObjectPtr find_to_alter(const sql::Target& target, bool view) const;
  // An empty path means the current one.
  DatabaseName find_database(const sql::Path& path) const;
  const std::pair<const std::string, CatalogDefinition>& find_catalog(const sql::Path& path) const;

  // Each is in the order of the names.
  std::vector<std::string> catalogs() const;
  std::vector<std::string> databases(const std::string& catalog) const;
  std::vector<ObjectPtr> objects(const DatabaseName& database) const;

  // False if IF NOT EXISTS has kept an older one.
  bool create(const sql::Target& target, Definition definition);
  void replace(const CatalogObject& object, Definition definition);
  void rename(const sql::Rename& statement);
  void drop(const sql::Drop& statement);

  void create_database(const sql::CreateDatabase& statement);
  void drop_database(const sql::DropDatabase& statement);
  void create_catalog(const sql::CreateCatalog& statement);
  void alter_catalog(const sql::AlterCatalog& statement);
  void drop_catalog(const sql::DropCatalog& statement);
  void use(const sql::Use& statement);

  FunctionCatalog& functions() { return functions_; }
  const FunctionCatalog& functions() const { return functions_; }

 private:
  using Objects = std::map<std::string, ObjectPtr>;
  using Databases = std::map<DatabaseName, Objects>;

  static ObjectPtr look_up(const Databases& databases, const ObjectName& name);
  DatabaseName qualify_database(const sql::Path& path) const;
  void require_catalog(const std::string& catalog, SourceSpan span) const;
  void require_database(const DatabaseName& database, SourceSpan span) const;
  [[noreturn]] void reject_missing(const ObjectName& name, SourceSpan span) const;

  std::map<std::string, CatalogDefinition> catalogs_;
  Databases permanent_;
  Databases temporary_;  // As in Flink, these need no database to exist.
  FunctionCatalog functions_;
  DatabaseName current_database_;
  uint64_t version_ = 0;
};

}  // namespace millrace
