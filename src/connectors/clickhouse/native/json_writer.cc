#include "connectors/clickhouse/native/json_writer.h"

#include <simdjson.h>

#include <algorithm>

#include "core/format_value.h"

namespace millrace::clickhouse {
namespace {

bool has_json_form(const Type& type) {
  if (type.is_binary() || (type.layout() == Layout::kList && type.id() != TypeId::kArray && !type.child(0).is_text())) {
    return false;
  }
  return std::ranges::all_of(type.fields(), [](const Field& field) { return has_json_form(field.type); });
}

// Spells values of the types that has_json_form() accepts. What JSON lacks, NaN or a NULL key, comes out invalid.
class JsonPrinter {
 public:
  explicit JsonPrinter(TimeZone zone) : zone_(std::move(zone)) {}

  std::string_view print(const Column& column, size_t row) {
    json_.clear();
    add(column, row);
    return view(json_);
  }

 private:
  void add(const Column& column, size_t row) {
    const Type& type = column.type();
    if (column.is_null(row)) {
      append(json_, "null");
    } else if (type.layout() == Layout::kStruct) {
      add_fields(column, row);
    } else if (type.layout() == Layout::kList) {
      add_elements(column, row);
    } else if (type.id() == TypeId::kBoolean) {
      append(json_, column.values<uint8_t>()[row] != 0 ? "true" : "false");
    } else if (type.is_numeric()) {
      format_value(column, row, zone_, json_);
    } else {
      text_.clear();
      format_value(column, row, zone_, text_);
      format_json_string(view(text_), json_);
    }
  }

  void add_fields(const Column& column, size_t row) {
    json_.push_back('{');
    for (size_t field = 0; field < column.child_count(); ++field) {
      append(json_, field == 0 ? "" : ",");
      format_json_string(column.type().fields()[field].name, json_);
      json_.push_back(':');
      add(column.child(field), row);
    }
    json_.push_back('}');
  }

  void add_elements(const Column& column, size_t row) {
    const bool is_map = column.child_count() == 2;
    json_.push_back(is_map ? '{' : '[');
    for (size_t element = column.offsets()[row]; element < column.offsets()[row + 1]; ++element) {
      append(json_, element == column.offsets()[row] ? "" : ",");
      add(column.child(0), element);
      if (is_map) {
        json_.push_back(':');
        add(column.child(1), element);
      }
    }
    json_.push_back(is_map ? '}' : ']');
  }

  TimeZone zone_;
  Bytes json_;
  Bytes text_;
};

// The server parses the text. It is parsed here too, because only here is it known which record it came from.
class JsonWriter final : public ValueWriter {
 public:
  JsonWriter(const ColumnType& to, TimeZone zone) : ValueWriter(to, false), printer_(std::move(zone)) {}

  void write_prefix(Bytes& out) const override {
    constexpr uint64_t kSerializedAsText = 1;
    append_uint64(kSerializedAsText, out);
  }

  void write_values(const Column& column, Bytes& out, BadRows& bad) override {
    for (size_t row = 0; row < column.size(); ++row) {
      std::string_view json = "{}";
      if (!column.is_null(row)) {
        json = column.type().is_text() ? column.bytes(row) : printer_.print(column, row);
      }
      if (!parser_.parse(json.data(), json.size()).is_object()) {
        bad.push_back({.row = row, .why = "it is not a valid JSON object"});
      }
      append_string(json, out);
    }
  }

 private:
  JsonPrinter printer_;
  simdjson::dom::parser parser_;
};

}  // namespace

ValueWriterPtr make_json_writer(const Type& from, const ColumnType& to, const WriterContext& context) {
  const bool is_object = from.id() == TypeId::kRow || from.id() == TypeId::kMap;
  if (!from.is_text() && !(is_object && has_json_form(from))) {
    return nullptr;
  }
  return std::make_unique<JsonWriter>(to, context.zone);
}

}  // namespace millrace::clickhouse
