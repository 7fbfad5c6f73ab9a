#include "planner/binding/dead_letter_binder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "planner/catalog/table_columns.h"

namespace millrace {
namespace {

// Names with dots between them; a dot between backticks is part of a name.
sql::Path parse_path(const RawOption& setting) {
  sql::Path path{.parts = {{.span = setting.value_span}}, .span = setting.value_span};
  bool quoted = false;
  for (const char c : setting.value) {
    if (c == '`') {
      quoted = !quoted;
    } else if (c == '.' && !quoted) {
      path.parts.push_back({.span = setting.value_span});
    } else {
      path.parts.back().text += c;
    }
  }
  if (quoted || path.parts.size() > 3) {
    throw_invalid("'errors.dead-letter.table' must name a table, such as bad_rows or db.bad_rows", path.span);
  }
  return path;
}

void check_column(const TableSpec& table, const Field& column) {
  const auto& [name, type] = column;
  const auto require = [&](bool fits, std::string_view types) {
    if (!fits) {
      throw_invalid(absl::StrCat("column '", name, "' of the dead-letter table ", table.name, " must be ", types,
                                 ", not ", type.to_string()),
                    table.span);
    }
  };
  if (name == "reason" || name == "source" || name == "column") {
    require(type.is_text(), "STRING");
  } else if (name == "payload") {
    require(type.is_text() || type.is_binary(), "STRING or BYTES");
  } else if (name == "partition") {
    require(type.id() == TypeId::kInt || type.id() == TypeId::kBigInt, "INT or BIGINT");
  } else if (name == "offset") {
    require(type.id() == TypeId::kBigInt, "BIGINT");
  } else if (name == "failed_at") {
    require(type.is_timestamp(), "TIMESTAMP or TIMESTAMP_LTZ");
  } else {
    throw_invalid(
        absl::StrCat("the dead-letter table ", table.name, " cannot have a column '", name,
                     "'; declare any of reason, payload, source, `partition`, `offset`, `column` and failed_at"),
        table.span);
  }
}

// Under any other key, one record's dead letter would replace another's.
void check_key(const TableSpec& table) {
  const auto in_key = [&](std::string_view name) {
    return std::ranges::any_of(table.primary_key, [&](size_t column) { return table.columns[column].name == name; });
  };
  const bool names_a_record = in_key("source") && in_key("partition") && in_key("offset");
  if (!table.primary_key.empty() && !names_a_record) {
    throw_invalid(absl::StrCat("the primary key of the dead-letter table ", table.name,
                               " must include source, `partition` and `offset`, or rows would replace each other"),
                  table.span);
  }
}

}  // namespace

std::optional<SinkNode> bind_dead_letters(const BindContext& context) {
  const RawOption& setting = context.settings.dead_letter_table();
  if (setting.value.empty()) {
    return std::nullopt;
  }
  const ObjectPtr object = context.catalog.find(parse_path(setting), context.catalog.current_database());
  if (object->is_view()) {
    throw_invalid(absl::StrCat(object->name.to_string(), " is a view; dead letters need a table"), setting.value_span);
  }
  SinkSpec spec{.table = make_table_spec(*object, {}, context)};
  for (const Field& column : spec.table.columns) {
    check_column(spec.table, column);
    spec.listed.push_back(spec.listed.size());
  }
  if (spec.listed.empty()) {
    throw_invalid(absl::StrCat("the dead-letter table ", spec.table.name, " needs a column, such as payload"),
                  spec.table.span);
  }
  check_key(spec.table);
  context.connectors.make_sink(spec);
  return SinkNode{.sink = std::move(spec), .state_key = kDeadLettersKey};
}

}  // namespace millrace
