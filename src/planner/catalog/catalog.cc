#include "planner/catalog/catalog.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/text/suggest.h"

namespace millrace {
namespace {

constexpr std::string_view kInMemory = "generic_in_memory";

void limit_parts(const sql::Path& path, size_t most) {
  if (path.parts.size() > most) {
    throw_invalid("this name has too many parts; a table's full name is catalog.database.table", path.span);
  }
}

ObjectName qualify(const sql::Path& path, const DatabaseName& database) {
  limit_parts(path, 3);
  const size_t count = path.parts.size();
  return {.database = {.catalog = count > 2 ? path.parts[0].text : database.catalog,
                       .name = count > 1 ? path.parts[count - 2].text : database.name},
          .name = path.parts.back().text};
}

const std::string& catalog_name(const sql::Path& path) {
  limit_parts(path, 1);
  return path.parts[0].text;
}

void check_catalog_options(const RawOptions& options, SourceSpan span) {
  const RawOption* type = find_option(options, "type");
  if (type == nullptr) {
    throw_invalid(absl::StrCat("a catalog needs the option 'type', such as '", kInMemory, "'"), span);
  }
  if (type->value != kInMemory) {
    throw_unsupported(absl::StrCat("a catalog of the type ", quote(type->value)), type->value_span);
  }
  for (const RawOption& option : options) {
    if (option.key != "type" && option.key != "default-database" && option.key != "property-version") {
      throw_invalid(absl::StrCat("unknown option ", quote(option.key), "; this catalog takes 'default-database'"),
                    option.key_span);
    }
  }
}

void require_kind(const CatalogObject& object, bool view, SourceSpan span) {
  if (object.is_view() != view) {
    throw_invalid(absl::StrCat(object.name.to_string(), view ? " is a table, not a view" : " is a view, not a table"),
                  span);
  }
}

}  // namespace

std::string DatabaseName::to_string() const {
  return catalog == kDefaultCatalog ? name : absl::StrCat(catalog, ".", name);
}

std::string ObjectName::to_string() const {
  return database == DatabaseName() ? name : absl::StrCat(database.to_string(), ".", name);
}

Catalog::Catalog() {
  catalogs_[current_database_.catalog] = {.default_database = current_database_.name,
                                          .options = {{.key = "type", .value = std::string(kInMemory)}}};
  permanent_.try_emplace(current_database_);
}

std::vector<std::string> Catalog::catalogs() const {
  std::vector<std::string> names;
  for (const auto& [name, definition] : catalogs_) {
    names.push_back(name);
  }
  return names;
}

std::vector<std::string> Catalog::databases(const std::string& catalog) const {
  std::vector<std::string> names;
  for (const auto& [database, objects] : permanent_) {
    if (database.catalog == catalog) {
      names.push_back(database.name);
    }
  }
  return names;
}

std::vector<ObjectPtr> Catalog::objects(const DatabaseName& database) const {
  Objects visible;
  for (const Databases* databases : {&temporary_, &permanent_}) {
    if (const auto found = databases->find(database); found != databases->end()) {
      visible.insert_range(found->second);
    }
  }
  std::vector<ObjectPtr> objects;
  for (const auto& [name, object] : visible) {
    objects.push_back(object);
  }
  return objects;
}

ObjectPtr Catalog::look_up(const Databases& databases, const ObjectName& name) {
  const auto database = databases.find(name.database);
  if (database == databases.end()) {
    return nullptr;
  }
  const auto object = database->second.find(name.name);
  return object == database->second.end() ? nullptr : object->second;
}

void Catalog::require_catalog(const std::string& catalog, SourceSpan span) const {
  if (!catalogs_.contains(catalog)) {
    throw_invalid(absl::StrCat("unknown catalog '", catalog, "'", did_you_mean(catalog, catalogs())), span);
  }
}

void Catalog::require_database(const DatabaseName& database, SourceSpan span) const {
  require_catalog(database.catalog, span);
  if (!permanent_.contains(database)) {
    throw_invalid(absl::StrCat("unknown database '", database.to_string(), "'",
                               did_you_mean(database.name, databases(database.catalog))),
                  span);
  }
}

DatabaseName Catalog::qualify_database(const sql::Path& path) const {
  limit_parts(path, 2);
  return {.catalog = path.parts.size() > 1 ? path.parts[0].text : current_database_.catalog,
          .name = path.parts.back().text};
}

DatabaseName Catalog::find_database(const sql::Path& path) const {
  DatabaseName database = path.parts.empty() ? current_database_ : qualify_database(path);
  require_database(database, path.span);
  return database;
}

const std::pair<const std::string, CatalogDefinition>& Catalog::find_catalog(const sql::Path& path) const {
  const std::string& name = path.parts.empty() ? current_database_.catalog : catalog_name(path);
  require_catalog(name, path.span);
  return *catalogs_.find(name);
}

void Catalog::reject_missing(const ObjectName& name, SourceSpan span) const {
  if (!temporary_.contains(name.database)) {
    require_database(name.database, span);
  }
  std::vector<std::string> names;
  for (const ObjectPtr& object : objects(name.database)) {
    names.push_back(object->name.name);
  }
  throw_invalid(absl::StrCat("unknown table or view '", name.to_string(), "'", did_you_mean(name.name, names)), span);
}

ObjectPtr Catalog::find(const sql::Path& path, const DatabaseName& database) const {
  const ObjectName name = qualify(path, database);
  for (const Databases* databases : {&temporary_, &permanent_}) {
    if (ObjectPtr object = look_up(*databases, name)) {
      return object;
    }
  }
  reject_missing(name, path.span);
}

ObjectPtr Catalog::find_to_alter(const sql::Target& target, bool view) const {
  const ObjectName name = qualify(target.path, current_database_);
  if (look_up(temporary_, name)) {
    throw_invalid(absl::StrCat(name.to_string(), " is temporary and cannot be altered; drop it and create it again"),
                  target.path.span);
  }
  ObjectPtr object = look_up(permanent_, name);
  if (object) {
    require_kind(*object, view, target.path.span);
  } else if (!target.lenient) {
    reject_missing(name, target.path.span);
  }
  return object;
}

bool Catalog::create(const sql::Target& target, Definition definition) {
  const ObjectName name = qualify(target.path, current_database_);
  if (!target.temporary) {
    require_database(name.database, target.path.span);
  }
  ObjectPtr& slot = (target.temporary ? temporary_ : permanent_)[name.database][name.name];
  if (!slot) {
    version_ += look_up(permanent_, name) ? 1 : 0;
    slot = std::make_shared<CatalogObject>(name, std::move(definition), target.temporary);
    return true;
  }
  if (!target.lenient) {
    throw_invalid(absl::StrCat(slot->is_view() ? "view " : "table ", name.to_string(),
                               " already exists; drop it first, or write IF NOT EXISTS to keep it"),
                  target.path.span);
  }
  return false;
}

void Catalog::replace(const CatalogObject& object, Definition definition) {
  permanent_[object.name.database][object.name.name] =
      std::make_shared<CatalogObject>(object.name, std::move(definition));
  ++version_;
}

void Catalog::rename(const sql::Rename& statement) {
  if (const ObjectPtr object = find_to_alter(statement.target, statement.view)) {
    sql::Target renamed{.path = statement.new_path};
    const ObjectName name = qualify(renamed.path, object->name.database);
    renamed.path.parts = {{name.database.catalog}, {name.database.name}, {name.name}};
    create(renamed, object->definition);
    drop({.target = statement.target, .view = statement.view});
  }
}

void Catalog::drop(const sql::Drop& statement) {
  const sql::Target& target = statement.target;
  const ObjectName name = qualify(target.path, current_database_);
  if (!target.temporary && look_up(temporary_, name)) {
    throw_invalid(absl::StrCat(name.to_string(), " is temporary; write DROP TEMPORARY"), target.path.span);
  }
  Databases& databases = target.temporary ? temporary_ : permanent_;
  const ObjectPtr object = look_up(databases, name);
  if (target.lenient && (!object || object->is_view() != statement.view)) {
    return;
  }
  if (!object && look_up(permanent_, name)) {
    throw_invalid(absl::StrCat(name.to_string(), " is not temporary; leave out TEMPORARY"), target.path.span);
  }
  if (!object) {
    reject_missing(name, target.path.span);
  }
  require_kind(*object, statement.view, target.path.span);
  databases[name.database].erase(name.name);
  ++version_;
}

void Catalog::create_database(const sql::CreateDatabase& statement) {
  const DatabaseName name = qualify_database(statement.target.path);
  const SourceSpan span = statement.target.path.span;
  require_catalog(name.catalog, span);
  if (!permanent_.try_emplace(name).second && !statement.target.lenient) {
    throw_invalid(absl::StrCat("database ", name.to_string(), " already exists; write IF NOT EXISTS to keep it"), span);
  }
}

void Catalog::drop_database(const sql::DropDatabase& statement) {
  const DatabaseName name = qualify_database(statement.target.path);
  const SourceSpan span = statement.target.path.span;
  if (statement.target.lenient && !permanent_.contains(name)) {
    return;
  }
  require_database(name, span);
  if (name == current_database_) {
    throw_invalid(absl::StrCat("database ", name.to_string(), " is in use; USE another one first"), span);
  }
  if (!statement.cascade && !permanent_[name].empty()) {
    throw_invalid(absl::StrCat("database ", name.to_string(), " is not empty; write CASCADE to drop its tables too"),
                  span);
  }
  permanent_.erase(name);
  ++version_;
}

void Catalog::create_catalog(const sql::CreateCatalog& statement) {
  const std::string& name = catalog_name(statement.target.path);
  const SourceSpan span = statement.target.path.span;
  if (catalogs_.contains(name)) {
    if (!statement.target.lenient) {
      throw_invalid(absl::StrCat("catalog ", name, " already exists; write IF NOT EXISTS to keep it"), span);
    }
    return;
  }
  check_catalog_options(statement.options, span);
  const RawOption* chosen = find_option(statement.options, "default-database");
  const DatabaseName database{.catalog = name, .name = chosen != nullptr ? chosen->value : "default"};
  catalogs_[name] = {.default_database = database.name, .options = statement.options, .comment = statement.comment};
  permanent_.try_emplace(database);
}

void Catalog::alter_catalog(const sql::AlterCatalog& statement) {
  auto [name, altered] = find_catalog(statement.path);
  altered.options.append_range(statement.options);
  for (const sql::Name& key : statement.keys) {
    std::erase_if(altered.options, [&](const RawOption& option) { return option.key == key.text; });
  }
  check_catalog_options(altered.options, statement.path.span);
  altered.comment = statement.comment.value_or(altered.comment);
  if (const RawOption* chosen = find_option(statement.options, "default-database")) {
    altered.default_database = chosen->value;
    permanent_.try_emplace({.catalog = name, .name = chosen->value});
  }
  catalogs_[name] = std::move(altered);
}

void Catalog::drop_catalog(const sql::DropCatalog& statement) {
  const std::string& name = catalog_name(statement.target.path);
  const SourceSpan span = statement.target.path.span;
  if (!statement.target.lenient) {
    require_catalog(name, span);
  }
  if (name == current_database_.catalog) {
    throw_invalid(absl::StrCat("catalog ", name, " is in use; USE another one first"), span);
  }
  catalogs_.erase(name);
  std::erase_if(permanent_, [&](const auto& entry) { return entry.first.catalog == name; });
  ++version_;
}

void Catalog::use(const sql::Use& statement) {
  if (!statement.catalog) {
    current_database_ = find_database(statement.path);
  } else if (const auto& [name, catalog] = find_catalog(statement.path); name != current_database_.catalog) {
    current_database_ = {.catalog = name, .name = catalog.default_database};
  }
}

}  // namespace millrace
