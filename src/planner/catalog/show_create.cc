#include "planner/catalog/show_create.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/text/sql_quoting.h"
#include "planner/catalog/table_columns.h"
#include "sql/lexer.h"
#include "sql/masking.h"

namespace millrace {
namespace {

using ColumnKind = sql::ColumnDefinition::Kind;

std::string as_names(const sql::Names& names) {
  return absl::StrJoin(names, ", ", [](std::string* out, const sql::Name& name) { *out += sql_name(name.text); });
}

std::string heading(const CatalogObject& object) {
  const auto& [database, name] = object.name;
  return absl::StrCat("CREATE ", object.temporary ? "TEMPORARY " : "", object.is_view() ? "VIEW " : "TABLE ",
                      sql_name(database.catalog), ".", sql_name(database.name), ".", sql_name(name));
}

std::string indented_list(const std::vector<std::string>& items) {
  return absl::StrCat("(\n  ", absl::StrJoin(items, ",\n  "), "\n)\n");
}

std::string comment_line(const std::string& comment) {
  return comment.empty() ? "" : absl::StrCat("COMMENT ", sql_string(comment), "\n");
}

std::string with_clause(const RawOptions& options, OptionTable declared) {
  std::map<std::string, std::string> values;
  for (const RawOption& option : options) {
    values[option.key] = show_option_value(option, declared);
  }
  std::vector<std::string> lines;
  for (const auto& [key, value] : values) {
    lines.push_back(absl::StrCat(sql_string(key), " = ", sql_string(value)));
  }
  return lines.empty() ? "" : "WITH " + indented_list(lines);
}

// Also those of the connector that it extends. A table may be declared with a connector that does not exist.
std::vector<Option> declared_options(const CatalogObject& object, const BindContext& context) {
  std::vector<Option> declared;
  try {
    const TableSpec spec = make_table_spec(object, {}, context);
    const Connector& connector = context.connectors.find(spec);
    for (const Connector& other : context.connectors.connectors()) {
      if (&other == &connector || other.title == connector.extends) {
        declared.append_range(other.options);
      }
    }
  } catch (const Error&) {
    return {};
  }
  return declared;
}

// Flink writes the standard's names here, in place of its own short ones.
std::string long_spelling(const Type& type) {
  const std::string text = type.to_string();
  std::string spelled;
  size_t copied = 0;
  bool local_zone = false;
  for (const sql::Token& token : sql::tokenize(text)) {
    std::string_view longer;
    if (token.is("STRING") || token.is("BYTES")) {
      longer = token.is("STRING") ? "VARCHAR(2147483647)" : "VARBINARY(2147483647)";
    } else if (token.is("TIMESTAMP_LTZ")) {
      longer = "TIMESTAMP";
      local_zone = true;
    } else if (token.is(")") && std::exchange(local_zone, false)) {
      longer = ") WITH LOCAL TIME ZONE";
    } else {
      continue;
    }
    absl::StrAppend(&spelled, text.substr(copied, token.begin - copied), longer);
    copied = token.end;
  }
  return spelled + text.substr(copied);
}

std::string show_column(const sql::ColumnDefinition& column) {
  const std::string extras = show_extras(column);
  return absl::StrCat(
      sql_name(column.name.text), column.kind == ColumnKind::kComputed ? "" : " " + long_spelling(column.type),
      extras.empty() ? "" : " ", extras, column.comment.empty() ? "" : " COMMENT " + sql_string(column.comment));
}

bool is_reference(std::string_view value) {
  return (value.starts_with("${env:") || value.starts_with("${file:")) && value.find('}') == value.size() - 1;
}

}  // namespace

std::string show_option_value(const RawOption& option, OptionTable declared) {
  const auto found = std::ranges::find(declared, option.key, &Option::key);
  if (found != declared.end() && found->type == OptionType::kUrl && !is_reference(option.value)) {
    return mask_url(option.value);
  }
  const bool plain = found == declared.end()
                         ? sql::is_harmless_value(option.key, option.value)
                         : found->type != OptionType::kSecret && !sql::may_embed_secret(option.value);
  return plain || is_reference(option.value) ? option.value : "******";
}

std::string show_extras(const sql::ColumnDefinition& column) {
  if (column.kind == ColumnKind::kMetadata) {
    const bool renamed = column.metadata_key.text != column.name.text;
    return absl::StrCat("METADATA", renamed ? " FROM " + sql_string(column.metadata_key.text) : "",
                        column.is_virtual ? " VIRTUAL" : "");
  }
  return column.kind == ColumnKind::kComputed ? "AS " + column.expression_text : "";
}

std::string show_create_table(const CatalogObject& object, const BindContext& context) {
  const auto& table = std::get<TableDefinition>(object.definition);
  const sql::TableElements& elements = table.elements;
  const Schema physical = make_table_spec(object, {}, context).columns;
  auto next_physical = physical.begin();
  std::vector<std::string> lines;
  for (sql::ColumnDefinition column : elements.columns) {
    if (column.kind == ColumnKind::kPhysical) {
      column.type = next_physical++->type;  // A key's columns are NOT NULL.
    }
    lines.push_back(show_column(column));
  }
  if (elements.watermark) {
    lines.push_back(
        absl::StrCat("WATERMARK FOR ", sql_name(elements.watermark->column.text), " AS ", elements.watermark->text));
  }
  if (!elements.primary_key.empty()) {
    lines.push_back(absl::StrCat("CONSTRAINT ", sql_name(elements.primary_key_name), " PRIMARY KEY (",
                                 as_names(elements.primary_key), ") NOT ENFORCED"));
  }
  return absl::StrCat(
      heading(object), lines.empty() ? "\n" : " " + indented_list(lines), comment_line(table.comment),
      table.partitioned_by.empty() ? "" : absl::StrCat("PARTITIONED BY (", as_names(table.partitioned_by), ")\n"),
      with_clause(table.options, declared_options(object, context)));
}

std::string show_create_view(const CatalogObject& object, const Schema& columns) {
  const auto& view = std::get<ViewDefinition>(object.definition);
  std::vector<std::string> names;
  for (const Field& column : columns) {
    names.push_back(sql_name(column.name));
  }
  return absl::StrCat(heading(object), names.empty() ? "\n" : " " + indented_list(names), comment_line(view.comment),
                      "AS ", sql::mask_secrets(view.text), "\n");
}

std::string show_create_catalog(const std::string& name, const CatalogDefinition& catalog) {
  return absl::StrCat("CREATE CATALOG ", sql_name(name), "\n", comment_line(catalog.comment),
                      with_clause(catalog.options, {}));
}

}  // namespace millrace
