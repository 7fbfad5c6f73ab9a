#include "api/streams.h"

#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/jdbc_query.h"
#include "core/format_value.h"
#include "core/text/suggest.h"
#include "planner/catalog/catalog.h"
#include "planner/logical_plan.h"

namespace millrace::api {
namespace {

using v1::detail::Step;

// In full, so that it holds after USE.
std::string path_of(const std::string& name) {
  return absl::StrCat(kDefaultCatalog, ".", kDefaultDatabase, ".", sql_name(name));
}

std::string column_list(const Schema& columns) {
  return absl::StrJoin(columns, ", ", [](std::string* out, const Field& column) { *out += sql_name(column.name); });
}

// Whether a NULL fits is found row by row, where the row is read.
Type nullable_throughout(const Type& type) {
  Schema fields = type.fields();
  for (Field& field : fields) {
    field.type = nullable_throughout(field.type);
  }
  switch (type.id()) {
    case TypeId::kArray:
      return Type::array(fields[0].type);
    case TypeId::kMap:
      return Type::map(fields[0].type, fields[1].type);
    case TypeId::kRow:
      return Type::row(std::move(fields));
    default:
      return type.with_nullable(true);
  }
}

const Field& column_for(const Field& field, const Schema& given, bool is_struct, std::string_view title) {
  if (!is_struct && given.size() != 1) {
    throw_invalid(absl::StrCat(title, " has ", count_of(given.size(), "column"), ", so its rows need a struct"));
  }
  const std::optional<size_t> found = is_struct ? find_field(given, field.name) : 0;
  if (!found) {
    throw_invalid(absl::StrCat(title, " has no column for the field '", field.name, "' (its columns are ",
                               absl::StrJoin(names_of(given), ", "), ")", did_you_mean(field.name, names_of(given))));
  }
  const Field& column = given[*found];
  if (!fits_user_type(column.type, field.type)) {
    throw_invalid(absl::StrCat("column '", column.name, "' of ", title, " is ",
                               nullable_throughout(column.type).to_string(), ", but its C++ type holds ",
                               nullable_throughout(field.type).to_string(), "; change that type, or add a CAST"));
  }
  return column;
}

}  // namespace

std::string Streams::next_name(std::string_view kind) { return absl::StrCat(kind, " #", ++counts_[std::string(kind)]); }

std::string Streams::select(Id stream) const { return "SELECT * FROM " + streams_[stream].path; }

std::string Streams::create_table(const std::string& name, const Schema& columns, const Options& options) {
  const auto add_column = [](std::string* out, const Field& column) {
    absl::StrAppend(out, sql_name(column.name), " ", column.type.to_string());
  };
  const auto add_option = [](std::string* out, const auto& option) {
    absl::StrAppend(out, sql_string(option.first), " = ", sql_string(option.second));
  };
  script_.add_own(absl::StrCat("CREATE TEMPORARY TABLE ", path_of(name), " (", absl::StrJoin(columns, ", ", add_column),
                               ") WITH (", absl::StrJoin(options, ", ", add_option), ")"));
  return path_of(name);
}

Streams::Id Streams::add_source(const std::string& name, const Type& row, ProgramConnectors::MakeSource make) {
  Schema columns = columns_of_rows(row);
  connectors_.add_table(name, columns, std::move(make));
  std::string path = create_table(name, columns, {{"connector", std::string(ProgramConnectors::kConnector)}});
  streams_.push_back({.path = std::move(path), .columns = std::move(columns), .is_struct = row.id() == TypeId::kRow});
  return streams_.size() - 1;
}

Streams::Id Streams::add_view(const std::string& name, const std::string& query, Schema columns, bool is_struct) {
  script_.add_own(absl::StrCat("CREATE TEMPORARY VIEW ", path_of(name), " AS ", query));
  streams_.push_back({.path = path_of(name), .columns = std::move(columns), .is_struct = is_struct});
  return streams_.size() - 1;
}

Streams::Id Streams::from_indexes(std::string_view kind, std::optional<int64_t> count, v1::detail::Code row_at) {
  const std::string name = next_name(kind);
  if (count.value_or(0) < 0) {
    throw_invalid(absl::StrCat(name, " cannot have ", *count, " rows"));
  }
  const auto function = std::make_shared<UserFunction>(describe_user_function("", std::move(row_at), {}));
  return add_source(name, function->result,
                    [function, count](const SourceSpec& spec) { return make_indexed_source(spec, function, count); });
}

Streams::Id Streams::from_reader(const Type& row, bool bounded, v1::detail::ReaderFactory factory) {
  return add_source(next_name("source"), row, [row, bounded, factory = std::move(factory)](const SourceSpec& spec) {
    return make_user_source(spec, row, bounded, factory);
  });
}

Streams::Id Streams::read_as(const std::string& path, std::string_view title, const Schema& columns, bool is_struct) {
  const Schema given = script_.columns_of("SELECT * FROM " + path);
  std::vector<std::string> items;
  for (const Field& field : columns) {
    items.push_back(absl::StrCat("CAST(", sql_name(column_for(field, given, is_struct, title).name), " AS ",
                                 nullable_throughout(field.type).to_string(), ") AS ", sql_name(field.name)));
  }
  return add_view(next_name("rows"), absl::StrCat("SELECT ", absl::StrJoin(items, ", "), " FROM ", path), columns,
                  is_struct);
}

Streams::Id Streams::from_query(std::string_view query, const Schema& columns, bool is_struct) {
  const std::string path = path_of(next_name("query"));
  script_.add_users_query(path, query);
  return read_as(path, "the query", columns, is_struct);
}

Streams::Id Streams::from_table(std::string_view name, const Schema& columns, bool is_struct) {
  return read_as(sql_path(name), absl::StrCat("table ", name), columns, is_struct);
}

Streams::Id Streams::add_step(Id input, Step step, v1::detail::Code code) {
  constexpr std::array kKinds = {"map", "flat_map", "filter"};
  const Stream from = streams_[input];
  const auto function = std::make_shared<UserFunction>(
      describe_user_function(next_name(kKinds[static_cast<size_t>(step)]), std::move(code), {}));
  // A row with a NULL that its struct cannot hold is to fail, not to be passed over.
  for (Field& parameter : function->parameters) {
    parameter.type = nullable_throughout(parameter.type);
  }
  functions_.add(absl::AsciiStrToUpper(function->name), function);
  const std::string call = absl::StrCat(sql_name(function->name), "(", column_list(from.columns), ")");
  if (step == Step::kFilter) {
    return add_view(function->name, absl::StrCat(select(input), " WHERE ", call), from.columns, from.is_struct);
  }
  const Type& row = function->result.child(0);
  return add_view(function->name, absl::StrCat("SELECT `#`.* FROM ", from.path, ", LATERAL TABLE(", call, ") AS `#`"),
                  columns_of_rows(row), row.id() == TypeId::kRow);
}

void Streams::insert_into(Id stream, std::string_view table) {
  const Stream& from = streams_[stream];
  script_.add_own_insert(absl::StrCat("INSERT INTO ", sql_path(table),
                                      from.is_struct ? absl::StrCat(" (", column_list(from.columns), ") ") : " ",
                                      select(stream)));
}

void Streams::add_sink(Id stream, const std::string& name, const Schema& columns, const Options& options) {
  script_.add_own_insert(absl::StrCat("INSERT INTO ", create_table(name, columns, options), " ", select(stream)));
}

void Streams::add_plain_sink(Id stream, std::string_view connector) {
  add_sink(stream, next_name(connector), streams_[stream].columns, {{"connector", std::string(connector)}});
}

void Streams::add_jdbc_sink(Id stream, const v1::detail::JdbcTarget& target) {
  const JdbcQuery query = parse_jdbc_query(target.query);
  Schema columns = streams_[stream].columns;
  if (query.parameters != columns.size() || (!query.columns.empty() && query.columns.size() != columns.size())) {
    throw_invalid(absl::StrCat("the query of a JdbcSink names ", count_of(query.columns.size(), "column"), " and has ",
                               count_of(query.parameters, "parameter"), ", but the rows have ",
                               count_of(columns.size(), "field"), ": ", absl::StrJoin(names_of(columns), ", ")));
  }
  for (size_t i = 0; i < query.columns.size(); ++i) {
    columns[i].name = query.columns[i];
  }
  Options options = target.options;
  options["connector"] = "jdbc";
  options["table-name"] = query.table;
  try {
    add_sink(stream, next_name(query.table), columns, options);
  } catch (const Error& error) {
    // The program has no SQL to point at.
    throw Error(error.kind(), absl::StrCat("the JdbcSink for ", query.table, ": ", error.what()), error.span());
  }
}

}  // namespace millrace::api
