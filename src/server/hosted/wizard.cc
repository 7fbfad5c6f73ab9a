#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/format_value.h"
#include "core/text/sql_quoting.h"
#include "nlohmann/json.hpp"
#include "server/hosted/actions.h"
#include "server/hosted/browse.h"
#include "server/sql/connections.h"
#include "server/sql/script_text.h"
#include "sql/parser.h"

// The actions on saved connections: testing one, and writing the SQL for what is behind it.
namespace millrace::hosted {
namespace {

using Json = nlohmann::json;
using server::quote_name;

constexpr size_t kShownRecords = 10;
constexpr size_t kLongestShownRecord = 2048;

const SavedConnection& find_connection(const Request& request, const Place& place) {
  const auto found = std::ranges::find(request.connections, place.connection, &SavedConnection::name);
  if (found == request.connections.end()) {
    throw_invalid(absl::StrCat("there is no saved connection ", quote(place.connection)));
  }
  return *found;
}

std::unique_ptr<Browser> browse(Workspace& workspace, const Place& place) {
  return hosted::browse(find_connection(workspace.request(), place), workspace.connectors());
}

// Of the letters that a saved table's name may have, and any that are not ASCII.
std::string table_name(const Place& place, bool is_topic) {
  std::string name = place.object.substr(is_topic ? 0 : place.object.rfind('.') + 1);
  std::erase_if(name, [](char c) { return c == '"' || c == '`'; });
  std::ranges::replace_if(name, [](unsigned char c) { return c < 0x80 && !absl::ascii_isalnum(c); }, '_');
  return name.empty() ? "t" : name;
}

std::string join_names(const std::vector<std::string>& names) {
  return absl::StrJoin(names, ", ", [](std::string* out, const std::string& name) { *out += quote_name(name); });
}

// A CREATE TABLE in the making.
struct Table : Contents {
  Table(const Request& request, const Place& where, Contents contents)
      : Contents(std::move(contents)),
        place(where),
        kind(find_connection(request, where).kind),
        name(table_name(where, is_topic())) {}

  bool is_topic() const { return kind == "kafka"; }

  std::string ddl(bool is_source) const {
    std::vector<std::string> elements;
    for (const Field& column : columns) {
      elements.push_back(absl::StrCat(quote_name(column.name), " ", column.type.to_string()));
    }
    if (!primary_key.empty() && !is_topic()) {
      elements.push_back(absl::StrCat("PRIMARY KEY (", join_names(primary_key), ") NOT ENFORCED"));
    }
    std::vector<std::string> pairs;
    const auto add = [&](std::string_view key, std::string_view value) {
      pairs.push_back(absl::StrCat(sql_string(key), " = ", sql_string(value)));
    };
    add("connector", server::connector_name(kind));
    add("connection", place.connection);
    add(is_topic() ? "topic" : "table-name", place.object);
    if (is_topic()) {
      if (is_source) {
        add("scan.startup.mode", "earliest-offset");
      }
      add("format", format.empty() ? "json" : format);
    }
    for (const RawOption& option : options) {
      add(option.key, option.value);
    }
    return absl::StrCat("CREATE TABLE ", quote_name(name), " (\n  ", absl::StrJoin(elements, ",\n  "), "\n) WITH (\n  ",
                        absl::StrJoin(pairs, ",\n  "), "\n);\n");
  }

  const Place& place;
  std::string kind;
  std::string name;
};

// The text is the user's, and must be a type and nothing more.
Type parse_type(const NamedType& column) {
  const std::string title = absl::StrCat("the type of column ", quote(column.name));
  std::vector<sql::Statement> parsed;
  try {
    parsed = sql::parse_script(absl::StrCat("CREATE TABLE t (c ", column.type, "\n)"), 0);
  } catch (const Error& error) {
    throw_invalid(absl::StrCat(title, ": ", error.what()));
  }
  const auto* table = parsed.size() == 1 ? std::get_if<sql::CreateTable>(&parsed[0].body) : nullptr;
  if (table == nullptr || table->elements.columns.size() != 1 ||
      table->elements.columns[0].kind != sql::ColumnDefinition::Kind::kPhysical) {
    throw_invalid(title + " must be one SQL type, such as BIGINT");
  }
  return table->elements.columns[0].type;
}

Table chosen_table(Workspace& workspace, const Place& place) {
  Table table(workspace.request(), place, {{.format = place.format}, place.primary_key});
  for (const NamedType& column : place.columns) {
    table.columns.push_back({.name = column.name, .type = parse_type(column)});
  }
  return table;
}

// For each of the target's columns, the source's that fills it, or null: by name, else in any case, and by position if
// no name is shared and the counts agree.
std::vector<const Field*> match_columns(const Schema& source, const Schema& target, std::vector<std::string>& notes) {
  std::map<std::string, const Field*> by_name;
  for (const Field& column : source) {
    by_name.try_emplace(absl::AsciiStrToLower(column.name), &column);
  }
  for (const Field& column : source) {
    by_name[column.name] = &column;
  }
  std::vector<const Field*> matches;
  for (const Field& column : target) {
    const auto exact = by_name.find(column.name);
    matches.push_back(exact != by_name.end() && exact->second != nullptr ? exact->second
                                                                         : by_name[absl::AsciiStrToLower(column.name)]);
  }
  if (std::ranges::count(matches, nullptr) == std::ssize(target)) {
    if (source.size() != target.size()) {
      throw_invalid("the source and the target share no column's name; rename the source's columns to the target's");
    }
    std::ranges::transform(source, matches.begin(), [](const Field& column) { return &column; });
    notes.emplace_back("no names match, so the columns are paired by position");
  }
  return matches;
}

// Leaves the target only the columns that are filled, so that the others get their defaults. Gives their values.
std::vector<std::string> fit_target(const Table& source, Table& target, std::vector<std::string>& notes) {
  const Schema all = std::exchange(target.columns, {});
  const std::vector<const Field*> matches = match_columns(source.columns, all, notes);
  std::vector<std::string> values;
  for (size_t i = 0; i < all.size(); ++i) {
    if (matches[i] == nullptr) {
      notes.push_back(absl::StrCat("the source has no column for ", quote(all[i].name), ", which gets its default"));
      if (std::ranges::contains(target.primary_key, all[i].name)) {
        target.primary_key.clear();
      }
      continue;
    }
    target.columns.push_back(all[i]);
    const std::string value = quote_name(matches[i]->name);
    values.push_back(can_cast_implicitly(matches[i]->type, all[i].type)
                         ? value
                         : absl::StrCat("CAST(", value, " AS ", all[i].type.with_nullable(true).to_string(), ")"));
  }
  const std::set<const Field*> used(matches.begin(), matches.end());
  for (const Field& column : source.columns) {
    if (!used.contains(&column)) {
      notes.push_back(absl::StrCat("the target has no column for ", quote(column.name), ", which is not written"));
    }
  }
  return values;
}

}  // namespace

Json test_connection(Workspace& workspace) {
  const Place& place = workspace.request().source;
  const SavedConnection& connection = find_connection(workspace.request(), place);
  server::check_connection(connection.kind, connection.options);
  const Listing listing = browse(workspace, place)->list();
  const std::string count = count_of(listing.objects.size(), connection.kind == "kafka" ? "topic" : "table");
  return {{"ok", true},
          {"message", absl::StrCat("reached ", listing.server, ", with ", count)},
          {"objects", listing.objects}};
}

Json inspect(Workspace& workspace) {
  const Place& place = workspace.request().source;
  const Table table(workspace.request(), place, browse(workspace, place)->read(place));
  // An empty topic has no columns to tell, but may be a job's target.
  Json sample = {
      {"columns", Json::array()}, {"records", Json::array()}, {"ddl", table.columns.empty() ? "" : table.ddl(true)}};
  for (const Field& column : table.columns) {
    sample["columns"].push_back({{"name", column.name}, {"type", column.type.to_string()}});
  }
  for (size_t i = 0; i < std::min(table.records.size(), kShownRecords); ++i) {
    sample["records"].push_back(shortened(table.records[i], kLongestShownRecord));
  }
  if (table.is_topic()) {
    sample["format"] = table.format;
  } else {
    sample["primary_key"] = table.primary_key;
  }
  return sample;
}

Json compose(Workspace& workspace) {
  std::vector<std::string> notes;
  Table source = chosen_table(workspace, workspace.request().source);
  Table target = chosen_table(workspace, workspace.request().target);
  if (source.columns.empty()) {
    throw_invalid("the source has no columns; add one, or sample a topic that has records");
  }
  if (source.is_topic()) {
    try {
      // The records say how their timestamps and delimiters are spelled.
      const Contents sampled = browse(workspace, source.place)->read(source.place);
      source.format = sampled.format;
      source.options = sampled.options;
    } catch (const Error& error) {
      notes.push_back(workspace.presentable(absl::StrCat("the format has its default options: ", error.what())));
    }
  }
  if (target.columns.empty()) {
    target.columns = source.columns;
  }
  if (source.name == target.name) {
    source.name += "_source";
  }
  const std::vector<std::string> values = fit_target(source, target, notes);
  return {
      {"sql", absl::StrCat(source.ddl(true), "\n", target.ddl(false), "\nINSERT INTO ", quote_name(target.name),
                           "\nSELECT\n  ", absl::StrJoin(values, ",\n  "), "\nFROM ", quote_name(source.name), ";\n")},
      {"notes", notes}};
}

}  // namespace millrace::hosted
