#include "planner/catalog/listing.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "functions/function.h"
#include "planner/catalog/show_create.h"
#include "planner/catalog/table_columns.h"
#include "planner/planner.h"
#include "sql/characters.h"

namespace millrace {
namespace {

using Kind = sql::Show::Kind;

Schema text_columns(std::initializer_list<const char*> names) {
  Schema schema;
  for (const char* name : names) {
    schema.push_back({.name = name, .type = Type::string()});
  }
  return schema;
}

Listing list_names(const char* column, const std::vector<std::string>& names) {
  Listing listing{.schema = text_columns({column})};
  for (const std::string& name : names) {
    listing.rows.push_back({name});
  }
  return listing;
}

std::optional<std::string> null_if_empty(std::string text) {
  return text.empty() ? std::nullopt : std::optional(std::move(text));
}

// SQL's LIKE, where a backslash makes the next character plain. A mismatch goes back only to the last %.
bool is_like(std::string_view name, std::string_view pattern) {
  const auto skip_character = [](std::string_view& text) { text.remove_prefix(sql::first_character(text).size); };
  std::optional<std::pair<std::string_view, std::string_view>> retry;
  while (!name.empty()) {
    const size_t escape = pattern.size() > 1 && pattern[0] == '\\' ? 1 : 0;
    if (pattern.starts_with('%')) {
      pattern.remove_prefix(1);
      retry = {name, pattern};
    } else if (pattern.starts_with('_')) {
      pattern.remove_prefix(1);
      skip_character(name);
    } else if (!pattern.empty() && pattern[escape] == name[0]) {
      pattern.remove_prefix(escape + 1);
      name.remove_prefix(1);
    } else if (retry) {
      skip_character(retry->first);
      std::tie(name, pattern) = *retry;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('%') == pattern.npos;
}

bool matches(const std::string& name, const sql::NamePattern& pattern) {
  return pattern.negated != (pattern.ignores_case
                                 ? is_like(absl::AsciiStrToLower(name), absl::AsciiStrToLower(pattern.text))
                                 : is_like(name, pattern.text));
}

// A row of DESCRIBE.
struct ColumnFacts {
  Field field;
  std::string time_attribute;
  std::string key;
  std::string extras;
  std::string watermark;
  std::string comment;
};

Listing list_columns(const std::vector<ColumnFacts>& columns) {
  Listing listing{.schema = text_columns({"name", "type", "null", "key", "extras", "watermark", "comment"})};
  listing.schema[2].type = Type::boolean();
  if (std::ranges::all_of(columns, [](const ColumnFacts& column) { return column.comment.empty(); })) {
    listing.schema.pop_back();
  }
  for (const ColumnFacts& column : columns) {
    const Type& type = column.field.type;
    listing.rows.push_back({column.field.name, type.with_nullable(true).to_string() + column.time_attribute,
                            type.nullable() ? "TRUE" : "FALSE", null_if_empty(column.key), null_if_empty(column.extras),
                            null_if_empty(column.watermark), null_if_empty(column.comment)});
    listing.rows.back().resize(listing.schema.size());
  }
  return listing;
}

std::vector<ColumnFacts> facts_of(const TableDefinition& table, const BindContext& context) {
  const sql::TableElements& elements = table.elements;
  const auto add_name = [](std::string* out, const sql::Name& name) { *out += name.text; };
  const std::string key = absl::StrCat("PRI(", absl::StrJoin(elements.primary_key, ", ", add_name), ")");
  std::set<std::string> key_columns;
  for (const sql::Name& name : elements.primary_key) {
    key_columns.insert(name.text);
  }
  std::vector<ColumnFacts> facts;
  for (const Expression& value : declared_values(table, context)) {
    const sql::ColumnDefinition& column = elements.columns[facts.size()];
    const std::string& name = column.name.text;
    facts.push_back({.field = {.name = name, .type = value.type},
                     .time_attribute = is_proctime(value) ? " *PROCTIME*" : "",
                     .key = key_columns.contains(name) ? key : "",
                     .extras = show_extras(column),
                     .comment = column.comment});
    context.plan.charge(facts.back().key.size(), table.span);
    if (elements.watermark && elements.watermark->column.text == name) {
      facts.back().time_attribute = " *ROWTIME*";
      facts.back().watermark = elements.watermark->text;
    }
  }
  return facts;
}

class Lister {
 public:
  Lister(const sql::Show& show, QueryBinder& queries, const BindContext& context)
      : show_(show), queries_(queries), context_(context), catalog_(context.catalog) {}

  Listing list() const {
    switch (show_.kind) {
      case Kind::kCatalogs:
        return list_names("catalog name", catalog_.catalogs());
      case Kind::kCurrentCatalog:
        return list_names("current catalog name", {catalog_.current_database().catalog});
      case Kind::kDatabases:
        return list_names("database name", catalog_.databases(catalog_.find_catalog(show_.path).first));
      case Kind::kCurrentDatabase:
        return list_names("current database name", {catalog_.current_database().name});
      case Kind::kTables:
        return list_names("table name", object_names());
      case Kind::kViews:
        return list_names("view name", object_names());
      case Kind::kColumns:
        return columns();
      case Kind::kFunctions:
      case Kind::kUserFunctions:
        return in_database(list_names("function name", function_names()));
      case Kind::kProcedures:
        return in_database(list_names("procedure name", {}));
      case Kind::kModels:
        return in_database(list_names("model name", {}));
      case Kind::kMaterializedTables:
        return in_database(list_names("materialized table name", {}));
      case Kind::kModules:
        return list_names("module name", {"core"});
      case Kind::kFullModules:
        return {.schema = {{"module name", Type::string()}, {"used", Type::boolean()}}, .rows = {{"core", "TRUE"}}};
      case Kind::kJars:
        return list_names("jars", {});
      case Kind::kCreateTable:
        return make_document(show_create_table(*object_of_kind(false), context_));
      case Kind::kCreateView:
        return create_view();
      case Kind::kCreateCatalog:
        return make_document(std::apply(show_create_catalog, catalog_.find_catalog(show_.path)));
      case Kind::kCatalog:
        return catalog();
      case Kind::kFunction:
        return function();
      case Kind::kSettings:
        return settings();
    }
    crash("every kind of SHOW is listed");
  }

 private:
  ObjectPtr object() const { return catalog_.find(show_.path, catalog_.current_database()); }

  ObjectPtr object_of_kind(bool view) const {
    ObjectPtr found = object();
    if (found->is_view() != view) {
      throw_invalid(absl::StrCat(found->name.to_string(),
                                 view ? " is a table; write SHOW CREATE TABLE" : " is a view; write SHOW CREATE VIEW"),
                    show_.path.span);
    }
    return found;
  }

  Listing in_database(Listing listing) const {
    catalog_.find_database(show_.path);
    return listing;
  }

  std::vector<std::string> object_names() const {
    std::vector<std::string> names;
    for (const ObjectPtr& each : catalog_.objects(catalog_.find_database(show_.path))) {
      if (show_.kind == Kind::kTables || each->is_view()) {
        names.push_back(each->name.name);
      }
    }
    return names;
  }

  // Operators such as + are registered as functions too.
  std::vector<std::string> function_names() const {
    std::set<std::string> names;
    for (const auto& [name, listed] : catalog_.functions().list()) {
      names.insert(name);
    }
    for (const FunctionDefinition* definition : context_.functions.definitions()) {
      for (const std::string_view name : absl::StrSplit(definition->names, ',')) {
        if (show_.kind == Kind::kFunctions && absl::ascii_isalpha(name[0]) && !name.contains(' ')) {
          names.emplace(name);
        }
      }
    }
    return {names.begin(), names.end()};
  }

  const Schema& view_columns() const {
    return context_.plan[queries_.bind(*sql::select_all({.span = show_.path.span, .path = show_.path}))].schema;
  }

  Listing columns() const {
    const ObjectPtr found = object();
    if (!found->is_view()) {
      return list_columns(facts_of(std::get<TableDefinition>(found->definition), context_));
    }
    std::vector<ColumnFacts> facts;
    for (const Field& field : view_columns()) {
      facts.push_back({.field = field});
    }
    return list_columns(facts);
  }

  Listing create_view() const {
    const ObjectPtr view = object_of_kind(true);
    Schema columns;
    for (const sql::Name& name : std::get<ViewDefinition>(view->definition).query.columns) {
      columns.push_back({.name = name.text, .type = Type()});
    }
    check_declaration([&] { columns = view_columns(); });
    return make_document(show_create_view(*view, columns));
  }

  Listing catalog() const {
    const auto& [name, definition] = catalog_.find_catalog(show_.path);
    Listing listing{
        .schema = text_columns({"info name", "info value"}),
        .rows = {{"name", name}, {"type", "generic_in_memory"}, {"comment", null_if_empty(definition.comment)}}};
    for (const RawOption& option : definition.options) {
      if (show_.extended && option.key != "type" && find_option(definition.options, option.key) == &option) {
        listing.rows.push_back({"option:" + option.key, show_option_value(option, {})});
      }
    }
    return listing;
  }

  Listing function() const {
    const std::string name = absl::AsciiStrToUpper(show_.path.parts.back().text);
    if (const auto own = catalog_.functions().list(); own.contains(name)) {
      const auto text = [](bool fact) { return std::string(fact ? "true" : "false"); };
      return {.schema = text_columns({"info name", "info value"}),
              .rows = {{"system function", text(own.at(name).system)}, {"temporary", text(own.at(name).temporary)}}};
    }
    context_.functions.require(name, show_.path.span);
    Listing listing{.schema = text_columns({"info name", "info value"}),
                    .rows = {{"system function", "true"}, {"temporary", "false"}}};
    for (const FunctionDefinition* definition : context_.functions.definitions()) {
      const std::set<std::string_view> names = absl::StrSplit(definition->names, ',');
      if (show_.extended && names.contains(name)) {
        listing.rows.push_back({"signature", std::string(definition->syntax)});
        listing.rows.push_back({"description", std::string(definition->doc)});
      }
    }
    return listing;
  }

  Listing settings() const {
    Listing listing{.schema = text_columns({"key", "value"})};
    for (const auto& [key, value] : context_.settings.given()) {
      listing.rows.push_back({key, show_option_value({.key = key, .value = value}, job_setting_table())});
    }
    return listing;
  }

  const sql::Show& show_;
  QueryBinder& queries_;
  const BindContext& context_;
  const Catalog& catalog_;
};

}  // namespace

Listing list(const sql::Show& show, QueryBinder& queries, const BindContext& context) {
  Listing listing = Lister(show, queries, context).list();
  if (show.pattern) {
    std::erase_if(listing.rows, [&](const Listing::Row& row) { return !matches(row[0].value_or(""), *show.pattern); });
  }
  return listing;
}

Listing make_document(std::string text) {
  return {.schema = text_columns({"result"}), .rows = {{std::move(text)}}, .is_document = true};
}

JobPlan show_as_job(const Listing& listing, const BindContext& context, SourceSpan span) {
  const FunctionContext& settings = context.settings.functions();
  context.plan.charge(listing.rows.size() * listing.schema.size(), span);
  ValuesNode values;
  for (const Listing::Row& row : listing.rows) {
    std::vector<Expression>& cells = values.rows.emplace_back();
    for (const std::optional<std::string>& cell : row) {
      const Type& type = listing.schema[cells.size()].type;
      cells.push_back(cell ? coerce(text_literal(*cell), type, settings, span) : null_literal(type));
    }
  }
  const ResultNode result{.zone = settings.zone, .is_document = listing.is_document};
  return {.nodes = {{.operation = std::move(values), .schema = listing.schema},
                    {.operation = result, .inputs = {0}, .schema = listing.schema}}};
}

}  // namespace millrace
