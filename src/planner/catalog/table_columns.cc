#include "planner/catalog/table_columns.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "connectors/logins.h"
#include "connectors/watermark_options.h"
#include "core/format_value.h"
#include "core/text/suggest.h"
#include "planner/binding/expression_binder.h"
#include "planner/binding/watermark_calls.h"

namespace millrace {
namespace {

using Kind = sql::ColumnDefinition::Kind;

// The positions of `names` among a table's physical columns. `clause` is where the names stand.
std::vector<size_t> find_physical(const sql::Names& names, const Schema& physical, std::string_view clause) {
  std::map<std::string, size_t> unused;
  std::vector<std::string> candidates;
  for (const Field& column : physical) {
    unused.emplace(column.name, candidates.size());
    candidates.push_back(column.name);
  }
  std::vector<size_t> positions;
  for (const sql::Name& name : names) {
    const auto column = unused.extract(name.text);
    if (column.empty() && find_field(physical, name.text)) {
      throw_invalid(absl::StrCat(clause, " names '", name.text, "' twice"), name.span);
    }
    if (column.empty()) {
      throw_invalid(absl::StrCat(clause, " names '", name.text, "', which is not a physical column of the table",
                                 did_you_mean(name.text, candidates)),
                    name.span);
    }
    positions.push_back(column.mapped());
  }
  return positions;
}

TableSpec physical_layout(const TableDefinition& table) {
  TableSpec spec{.span = table.span};
  for (const sql::ColumnDefinition& column : table.elements.columns) {
    if (column.kind == Kind::kPhysical) {
      spec.columns.push_back({.name = column.name.text, .type = column.type});
    }
  }
  spec.primary_key = find_physical(table.elements.primary_key, spec.columns, "PRIMARY KEY");
  spec.partition_columns = find_physical(table.partitioned_by, spec.columns, "PARTITIONED BY");
  for (const size_t column : spec.primary_key) {
    spec.columns[column].type = spec.columns[column].type.not_null();
  }
  return spec;
}

void check_names(const TableDefinition& table) {
  std::set<std::string> names;
  std::set<std::string> metadata_keys;
  for (const sql::ColumnDefinition& column : table.elements.columns) {
    if (!names.insert(column.name.text).second) {
      throw_invalid(absl::StrCat("the table already has a column named '", column.name.text, "'"), column.name.span);
    }
    if (column.kind == Kind::kMetadata && !metadata_keys.insert(column.metadata_key.text).second) {
      throw_invalid(absl::StrCat("another column already has the metadata ", quote(column.metadata_key.text),
                                 "; make this one a computed column"),
                    column.metadata_key.span);
    }
  }
}

// The physical columns, then the metadata columns.
Schema stored_columns(const TableDefinition& table) {
  Schema columns = physical_layout(table).columns;
  for (const sql::ColumnDefinition& column : table.elements.columns) {
    if (column.kind == Kind::kMetadata) {
      columns.push_back({.name = column.name.text, .type = column.type});
    }
  }
  return columns;
}

Scope scope_of(const Schema& columns) {
  Scope scope;
  scope.add_table({}, columns);
  return scope;
}

// `stored` holds the physical and metadata columns.
Expression bind_computed(const sql::ColumnDefinition& column, const Scope& stored, const BindContext& context) {
  try {
    return bind_expression(column.expression, stored, context);
  } catch (const Error& error) {
    if (!std::string_view(error.what()).starts_with("unknown column")) {
      throw;
    }
    throw_invalid(absl::StrCat(error.what(), " (a computed column sees the physical and metadata columns)"),
                  error.span());
  }
}

std::vector<Expression> values_over(const TableDefinition& table, const Schema& stored, const BindContext& context) {
  const Scope scope = scope_of(stored);
  std::vector<Expression> values;
  for (const sql::ColumnDefinition& column : table.elements.columns) {
    values.push_back(column.kind == Kind::kComputed ? bind_computed(column, scope, context)
                                                    : scope.resolve({column.name}));
  }
  return values;
}

void require_event_time(const Type& type, std::string_view what, SourceSpan span) {
  if (!type.is_timestamp() || type.precision() > 3) {
    throw_invalid(
        absl::StrCat(what, " must be TIMESTAMP or TIMESTAMP_LTZ with a precision of at most 3, not ", type.to_string()),
        span);
  }
}

Expression bind_watermark(const sql::Watermark& watermark, const Scope& scope, const BindContext& context) {
  const sql::Expr& syntax = watermark.expression;
  if (syntax.kind == sql::Expr::Kind::kCall && syntax.text == "SOURCE_WATERMARK" && syntax.arguments.empty()) {
    return source_watermark(scope.resolve({watermark.column}).type);
  }
  Expression value = bind_expression(syntax, scope, context);
  if (reads_watermark(value)) {
    throw_invalid("a watermark cannot be computed from CURRENT_WATERMARK", syntax.span);
  }
  return value;
}

void check_watermark(const sql::Watermark& watermark, const Schema& columns, const BindContext& context) {
  const Scope scope = scope_of(columns);
  const Type time = scope.resolve({watermark.column}).type;
  require_event_time(time, "a watermark's column", watermark.column.span);
  const Type type = bind_watermark(watermark, scope, context).type;
  require_event_time(type, "a watermark", watermark.expression.span);
  if (type.id() != time.id()) {
    throw_invalid(absl::StrCat("the watermark is ", type.to_string(), " but its column is ", time.to_string()),
                  watermark.expression.span);
  }
}

// The physical and metadata columns in their declared types, over a scan that has `scanned`.
std::vector<Expression> stored_values(const TableDefinition& table, const Schema& scanned, Schema& stored,
                                      const BindContext& context) {
  std::vector<Expression> values;
  for (const Field& field : scanned) {
    values.push_back(column_reference(values.size(), field.type));
  }
  stored = physical_layout(table).columns;
  for (const sql::ColumnDefinition& column : table.elements.columns) {
    if (column.kind == Kind::kMetadata) {
      Expression& value = values[stored.size()];
      value = coerce(std::move(value), column.type, context.settings.functions(), column.name.span);
      stored.push_back({.name = column.name.text, .type = value.type});
    }
  }
  return values;
}

EventTime bind_event_time(const TableDefinition& table, const Schema& scanned, const BindContext& context) {
  const sql::Watermark& watermark = *table.elements.watermark;
  Schema stored;
  const std::vector<Expression> below = stored_values(table, scanned, stored, context);
  std::vector<Expression> values = values_over(table, stored, context);
  Schema declared;
  for (Expression& value : values) {
    context.plan.fill_in(value, 0, below, table.span);
    declared.push_back({.name = table.elements.columns[declared.size()].name.text, .type = value.type});
  }
  Expression& time = values[*find_field(declared, watermark.column.text)];
  EventTime result{.column = watermark.column.text,
                   .time = std::exchange(time, column_reference(scanned.size(), time.type)),
                   .watermark = bind_watermark(watermark, scope_of(declared), context)};
  context.plan.fill_in(result.watermark, 0, values, table.span);
  // A batch job has no late rows.
  if (context.settings.batch_mode()) {
    result.watermark = null_literal(result.time.type.with_nullable(true));
  }
  return result;
}

// The table's options override the settings. The runtime finds in them what is to become of late rows.
void apply_watermark_options(TableSpec& table, EventTime& event_time, const Settings& settings) {
  if (const auto late_rows = settings.given().find("errors.late-rows"); late_rows != settings.given().end()) {
    table.options.insert(table.options.begin(), {.key = WatermarkOptions::kLateRowsKey, .value = late_rows->second});
  }
  const WatermarkOptions options = read_watermark_options(table);
  if (options.sets_late_rows_aside && settings.dead_letter_table().value.empty()) {
    throw_invalid(absl::StrCat("the late rows of table ", table.name,
                               " are to be dead letters; SET 'errors.dead-letter.table' to a table for them"),
                  table.span);
  }
  event_time.idle_millis = options.idle_millis.value_or(settings.idle_millis());
  event_time.alignment_group = options.alignment_group;
  event_time.max_drift_millis = options.max_drift_millis;
}

}  // namespace

void check_table(const TableDefinition& table, const BindContext& context) {
  context.plan.charge(table.elements.columns.size(), table.span);
  check_names(table);
  Schema columns = stored_columns(table);
  const std::optional<sql::Watermark>& watermark = table.elements.watermark;
  const Scope stored = scope_of(columns);
  check_declaration([&] {
    for (const sql::ColumnDefinition& column : table.elements.columns) {
      if (column.kind != Kind::kComputed) {
        continue;
      }
      const Expression value = bind_computed(column, stored, context);
      if (watermark && watermark->column.text == column.name.text && is_proctime(value)) {
        throw_invalid("a watermark is for event time, not for a PROCTIME() column", watermark->column.span);
      }
      columns.push_back({.name = column.name.text, .type = value.type});
    }
    if (watermark) {
      check_watermark(*watermark, columns, context);
    }
  });
}

std::vector<Expression> declared_values(const TableDefinition& table, const BindContext& context) {
  return values_over(table, stored_columns(table), context);
}

TableSpec make_table_spec(const CatalogObject& object, const sql::Hints& hints, const BindContext& context) {
  const auto& table = std::get<TableDefinition>(object.definition);
  TableSpec spec = physical_layout(table);
  spec.name = object.name.to_string();
  spec.zone = context.settings.functions().zone;
  spec.keytab = context.settings.keytab();
  spec.principal = context.settings.principal();
  spec.options = table.options;
  for (const sql::Hint& hint : hints) {
    if (hint.name.text != "OPTIONS") {
      throw_invalid("the only hint after a table's name is OPTIONS", hint.name.span);
    }
    const RawOptions before = spec.options;
    spec.options.append_range(hint.options);
    require_same_login(context.connectors, before, spec.options, hint.name.span);
  }
  return spec;
}

const Field& find_metadata(const sql::ColumnDefinition& column, const Connector& connector, bool for_writing) {
  const Schema& offered = for_writing ? connector.writable_metadata : connector.readable_metadata;
  const sql::Name& key = column.metadata_key;
  if (const std::optional<size_t> found = find_field(offered, key.text)) {
    return offered[*found];
  }
  if (for_writing && find_field(connector.readable_metadata, key.text)) {
    throw_invalid(absl::StrCat("the metadata ", quote(key.text), " cannot be written; declare the column VIRTUAL"),
                  key.span);
  }
  const std::string keys = absl::StrJoin(names_of(offered), ", ");
  throw_invalid(absl::StrCat("the connector '", connector.name, "' has no metadata ", quote(key.text), " to ",
                             for_writing ? "write" : "read", keys.empty() ? "" : "; it has ", keys),
                key.span);
}

NodeId bind_scan(const TableDefinition& table, TableSpec spec, const BindContext& context) {
  const Connector& connector = context.connectors.find(spec);
  LogicalScan scan{.table = std::move(spec)};
  for (const sql::ColumnDefinition& column : table.elements.columns) {
    if (column.kind == Kind::kMetadata) {
      scan.metadata.push_back(find_metadata(column, connector, false));
    }
  }
  Schema schema = scan.table.columns;
  schema.append_range(scan.metadata);
  if (table.elements.watermark) {
    check_declaration([&] { scan.event_time = bind_event_time(table, schema, context); });
  }
  if (scan.event_time) {
    apply_watermark_options(scan.table, *scan.event_time, context.settings);
  }
  return context.plan.add({.operation = std::move(scan), .schema = std::move(schema)}, table.span);
}

NodeId bind_declared_columns(const TableDefinition& table, NodeId scan, const BindContext& context) {
  Schema stored;
  std::vector<Expression> values = stored_values(table, context.plan[scan].schema, stored, context);
  const NodeId node = context.plan.project(scan, std::move(values), names_of(stored), table.span);

  const std::optional<EventTime>& event_time = std::get<LogicalScan>(context.plan[scan].operation).event_time;
  std::vector<std::string> declared;
  std::vector<TimeRole> roles;
  for (const sql::ColumnDefinition& column : table.elements.columns) {
    const bool is_time = event_time && event_time->column == column.name.text;
    roles.push_back({.kind = is_time ? TimeRole::Kind::kEventTime : TimeRole::Kind::kNone});
    declared.push_back(column.name.text);
  }
  return context.plan.project(node, values_over(table, stored, context), std::move(declared), table.span,
                              std::move(roles));
}

}  // namespace millrace
