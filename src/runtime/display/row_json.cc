#include "runtime/display/row_json.h"

#include <algorithm>
#include <deque>

#include "core/format_value.h"
#include "formats/json/json_encoder.h"

namespace millrace {
namespace {

bool has_json_form(const Type& type) {
  const TypeId id = type.id();
  if (id == TypeId::kIntervalYearMonth || id == TypeId::kIntervalDayTime ||
      ((id == TypeId::kMap || id == TypeId::kMultiset) && !type.child(0).is_text())) {
    return false;
  }
  return std::ranges::all_of(type.fields(), has_json_form, &Field::type);
}

Column as_text(const Column& values) {
  Column text(Type::string());
  for (size_t row = 0; row < values.size(); ++row) {
    if (values.is_null(row)) {
      text.append_null();
    } else {
      format_value(values, row, TimeZone(), text.data());
      text.finish_bytes();
    }
  }
  return text;
}

}  // namespace

Column rows_as_json(const Batch& batch, const Schema& schema) {
  Schema fields = schema;
  std::deque<Column> converted;
  std::vector<const Column*> columns;
  for (Field& field : fields) {
    const Column& column = batch.column(columns.size());
    columns.push_back(has_json_form(field.type) ? &column : &converted.emplace_back(as_text(column)));
    field.type = columns.back()->type();
  }
  Column objects(Type::bytes());
  RowErrors none;
  json::make_encoder(fields, {.fail_on_null_keys = false, .null_key = "null"})
      ->encode(columns, batch.origins, objects, none);
  return objects;
}

std::string row_as_json(const Batch& batch, const Schema& schema, uint32_t row) {
  Batch alone(schema);
  alone.assign_rows(batch, {&row, 1});
  return std::string(rows_as_json(alone, schema).bytes(0));
}

}  // namespace millrace
