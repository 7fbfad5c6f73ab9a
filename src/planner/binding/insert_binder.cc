#include "planner/binding/insert_binder.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "connectors/overwrite.h"
#include "core/format_value.h"
#include "core/text/suggest.h"
#include "planner/binding/expression_binder.h"
#include "planner/catalog/table_columns.h"

namespace millrace {
namespace {

using Kind = sql::ColumnDefinition::Kind;

// A column that the table stores, and what the statement puts there.
struct Slot {
  const sql::ColumnDefinition* column = nullptr;
  std::optional<Expression> value;
  bool taken = false;
};

class InsertBinder {
 public:
  InsertBinder(const sql::Insert& insert, const CatalogObject& object, const BindContext& context)
      : insert_(insert),
        context_(context),
        table_(std::get<TableDefinition>(object.definition)),
        spec_{.table = make_table_spec(object, insert.hints, context)},
        connector_(context.connectors.find(spec_.table)) {
    for (const sql::ColumnDefinition& column : table_.elements.columns) {
      if (column.kind != Kind::kComputed && !column.is_virtual) {
        positions_.emplace(column.name.text, slots_.size());
        slots_.push_back({.column = &column});
      }
    }
  }

  NodeId bind(NodeId query) && {
    fill_static_partitions();
    if (insert_.overwrite) {
      ask_to_overwrite();
    }
    fill_from_query(query);
    std::vector<Expression> columns = take_physical_columns();
    take_metadata(columns);

    Schema schema = batch_schema(spec_);
    const NodeId all = context_.plan.project(query, std::move(columns), names_of(schema), span());
    const NodeId input = context_.settings.drops_null_rows() ? drop_null_rows(all) : all;
    return context_.plan.add({.operation = SinkNode{.sink = std::move(spec_), .drops_null_rows = input != all},
                              .inputs = {input},
                              .schema = std::move(schema)},
                             span());
  }

 private:
  SourceSpan span() const { return insert_.table.span; }
  const FunctionContext& settings() const { return context_.settings.functions(); }

  Slot& take_slot(const sql::Name& name) {
    const auto position = positions_.find(name.text);
    if (position == positions_.end()) {
      std::vector<std::string> names;
      for (const sql::ColumnDefinition& column : table_.elements.columns) {
        names.push_back(column.name.text);
      }
      throw_invalid(std::ranges::contains(names, name.text)
                        ? absl::StrCat("column '", name.text, "' is computed or VIRTUAL, so it cannot be written")
                        : absl::StrCat("table ", spec_.table.name, " has no column '", name.text, "'",
                                       did_you_mean(name.text, names)),
                    name.span);
    }
    Slot& slot = slots_[position->second];
    if (std::exchange(slot.taken, true)) {
      throw_invalid(absl::StrCat("column '", name.text, "' is given twice"), name.span);
    }
    return slot;
  }

  void fill_static_partitions() {
    for (const sql::SelectItem& item : insert_.partition) {
      const sql::Name name = item.alias.value_or(sql::Name());
      Slot& slot = take_slot(name);
      if (!std::ranges::contains(table_.partitioned_by, name.text, &sql::Name::text)) {
        throw_invalid(absl::StrCat("column '", name.text, "' is not in the table's PARTITIONED BY"), name.span);
      }
      slot.value =
          coerce(bind_expression(item.value, Scope(), context_), slot.column->type, settings(), item.value.span);
    }
  }

  void ask_to_overwrite() {
    if (find_declaration(connector_.options, kOverwrite.key) == nullptr) {
      throw_unsupported(absl::StrCat("INSERT OVERWRITE with the connector '", connector_.name, "'"), span());
    }
    spec_.table.options.push_back({std::string(kOverwrite.key), "true", span(), span()});
    for (const Slot& slot : slots_) {
      if (!slot.value || !slot.value->literal) {
        continue;
      }
      Bytes text;
      if (!slot.value->literal->is_null(0)) {
        format_value(*slot.value->literal, 0, spec_.table.zone, text);
      }
      const std::string key = absl::StrCat(kOverwrite.key, ".partition.", slot.column->name.text);
      spec_.table.options.push_back({key, absl::BytesToHexString(view(text)), span(), span()});
    }
  }

  // The slots that the query's columns go to, by position.
  std::vector<Slot*> take_query_slots() {
    std::vector<Slot*> targets;
    for (const sql::Name& name : insert_.columns) {
      targets.push_back(&take_slot(name));
    }
    for (Slot& slot : slots_) {
      if (insert_.columns.empty() && !slot.taken) {
        targets.push_back(&slot);
      }
    }
    return targets;
  }

  void fill_from_query(NodeId query) {
    const std::vector<Slot*> targets = take_query_slots();
    const Schema& given = context_.plan[query].schema;
    if (given.size() != targets.size()) {
      const std::string first_odd =
          given.size() < targets.size()
              ? absl::StrCat("nothing is left for '", targets[given.size()]->column->name.text)
              : absl::StrCat("there is no place for '", given[targets.size()].name);
      throw_invalid(absl::StrCat("the query gives ", given.size(), " columns but ",
                                 insert_.columns.empty() ? "table " + spec_.table.name : "the column list", " takes ",
                                 targets.size(), "; they are matched by position, and ", first_odd, "'"),
                    span());
    }
    for (size_t i = 0; i < given.size(); ++i) {
      const sql::ColumnDefinition& column = *targets[i]->column;
      if (!can_cast_implicitly(given[i].type, column.type)) {
        throw_invalid(
            absl::StrCat("column '", column.name.text, "' of table ", spec_.table.name, " is ",
                         column.type.with_nullable(true).to_string(), ", but the query's column ", i + 1, " ('",
                         given[i].name, "') is ", given[i].type.with_nullable(true).to_string(), "; add a CAST"),
            insert_.columns.empty() ? span() : insert_.columns[i].span);
      }
      targets[i]->value = coerce(column_reference(i, given[i].type), column.type, settings(), span());
    }
  }

  std::vector<Expression> take_physical_columns() {
    std::vector<Expression> columns;
    for (const Field& field : spec_.table.columns) {
      std::optional<Expression>& value = slots_[positions_.at(field.name)].value;
      if (value) {
        spec_.listed.push_back(columns.size());
      } else if (!field.type.nullable()) {
        throw_invalid(absl::StrCat("column '", field.name, "' is NOT NULL, so the column list must name it"), span());
      }
      columns.push_back(value ? std::move(*value) : null_literal(field.type));
    }
    return columns;
  }

  void take_metadata(std::vector<Expression>& columns) {
    for (Slot& slot : slots_) {
      if (slot.column->kind != Kind::kMetadata) {
        continue;
      }
      const Field& metadata = find_metadata(*slot.column, connector_, true);
      if (slot.value) {
        spec_.metadata.push_back(metadata);
        columns.push_back(coerce(std::move(*slot.value), metadata.type, settings(), slot.column->name.span));
      }
    }
  }

  NodeId drop_null_rows(NodeId input) const {
    const Schema& given = context_.plan[input].schema;
    std::vector<Expression> tests;
    for (size_t i = 0; i < spec_.table.columns.size(); ++i) {
      if (given[i].type.nullable() && !spec_.table.columns[i].type.nullable()) {
        tests.push_back(
            context_.functions.resolve("IS NOT NULL", {column_reference(i, given[i].type)}, settings(), span()));
      }
    }
    if (tests.empty()) {
      return input;
    }
    return context_.plan.filter(
        input, tests.size() == 1 ? tests[0] : context_.functions.resolve("AND", std::move(tests), settings(), span()),
        span());
  }

  const sql::Insert& insert_;
  const BindContext& context_;
  const TableDefinition& table_;
  SinkSpec spec_;
  const Connector& connector_;
  std::vector<Slot> slots_;  // In the order of their declaration.
  std::map<std::string, size_t> positions_;
};

ObjectPtr find_target(const sql::Insert& insert, const BindContext& context) {
  ObjectPtr object = context.catalog.find(insert.table, context.catalog.current_database());
  if (object->is_view()) {
    throw_invalid(absl::StrCat(object->name.to_string(), " is a view; INSERT needs a table"), insert.table.span);
  }
  return object;
}

}  // namespace

NodeId bind_insert(const sql::Insert& insert, QueryBinder& queries, const BindContext& context) {
  find_target(insert, context);  // Its faults come before the query's, as in the text.
  return bind_insert(insert, queries.bind(*insert.query), context);
}

NodeId bind_insert(const sql::Insert& insert, NodeId query, const BindContext& context) {
  return InsertBinder(insert, *find_target(insert, context), context).bind(query);
}

}  // namespace millrace
