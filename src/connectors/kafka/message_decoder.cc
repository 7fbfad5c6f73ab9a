#include "connectors/kafka/message_decoder.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/calendar.h"
#include "core/format_value.h"
#include "core/text/utf8.h"

namespace millrace::kafka {
namespace {

using Message = rd_kafka_message_t;

constexpr std::string_view kValuePrefix = "value.";

bool is_tombstone(const Record& value) { return value.bytes.data() == nullptr; }

void append_headers(const Message& message, Column& out) {
  // Of several headers with one name, the last counts, as in Flink.
  std::vector<std::pair<std::string_view, std::optional<std::string_view>>> entries;
  std::map<std::string_view, size_t> places;
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    for (size_t i = 0; rd_kafka_header_get_all(headers, i, &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR; ++i) {
      const auto [place, is_new] = places.emplace(name, entries.size());
      if (is_new) {
        entries.emplace_back(name, std::nullopt);
      }
      entries[place->second].second =
          value != nullptr ? std::optional(std::string_view(static_cast<const char*>(value), size)) : std::nullopt;
    }
  }
  for (const auto& [name, value] : entries) {
    out.child(0).append_bytes(is_utf8(name) ? std::string(name) : escape_controls(name));
    value ? out.child(1).append_bytes(*value) : out.child(1).append_null();
  }
  out.finish_nested();
}

void append_leader_epoch(const Message& message, Column& out) {
  const int32_t epoch = rd_kafka_message_leader_epoch(&message);
  epoch < 0 ? out.append_null() : out.append(epoch);
}

void append_timestamp_type(const Message& message, Column& out) {
  rd_kafka_timestamp_type_t type{};
  rd_kafka_message_timestamp(&message, &type);
  const std::string_view known = type == RD_KAFKA_TIMESTAMP_CREATE_TIME ? "CreateTime" : "LogAppendTime";
  out.append_bytes(type == RD_KAFKA_TIMESTAMP_NOT_AVAILABLE ? "NoTimestampType" : known);
}

struct Metadata {
  Field field;
  void (*append)(const Message& message, Column& out);
};

const std::vector<Metadata>& metadata_table() {
  static const std::vector<Metadata> kTable = {
      {{"topic", Type::string().not_null()},
       [](const Message& m, Column& out) { out.append_bytes(rd_kafka_topic_name(m.rkt)); }},
      {{"partition", Type::integer().not_null()}, [](const Message& m, Column& out) { out.append(m.partition); }},
      {{"offset", Type::bigint().not_null()}, [](const Message& m, Column& out) { out.append(m.offset); }},
      {{"timestamp", Type::timestamp_ltz(3).not_null()},
       [](const Message& m, Column& out) {
         out.append(Timestamp::from_millis(rd_kafka_message_timestamp(&m, nullptr)));
       }},
      {{"timestamp-type", Type::string().not_null()}, append_timestamp_type},
      {{"headers", Type::map(Type::string(), Type::bytes()).not_null()}, append_headers},
      {{"leader-epoch", Type::integer()}, append_leader_epoch},
  };
  return kTable;
}

Schema metadata_of(const Format& format) {
  return format.readable_metadata != nullptr ? format.readable_metadata() : Schema();
}

// `wanted` maps the table's columns to the batch's, which go on with `metadata`.
MessageLayout::Part lay_out_part(const ConnectorRegistry::ChosenFormat& format, const std::vector<MessageField>& fields,
                                 const Schema& table, const std::map<size_t, size_t>& wanted,
                                 const Schema& metadata = {}) {
  MessageLayout::Part part;
  DecodeColumns columns;
  for (const auto& [column, name] : fields) {
    columns.all.push_back({.name = name, .type = table[column].type});
    if (const auto output = wanted.find(column); output != wanted.end()) {
      columns.wanted.push_back(columns.all.size() - 1);
      part.schema.push_back(columns.all.back());
      part.outputs.push_back(output->second);
    }
  }
  for (size_t i = 0; i < metadata.size(); ++i) {
    if (!metadata[i].name.starts_with(kValuePrefix)) {
      continue;
    }
    columns.metadata.push_back({.name = metadata[i].name.substr(kValuePrefix.size()), .type = metadata[i].type});
    if (!find_field(metadata_of(*format.format), columns.metadata.back().name)) {
      throw_invalid(absl::StrCat("the format '", format.format->name, "' has no metadata ", quote(metadata[i].name)),
                    format.options.span({}));
    }
    part.schema.push_back(metadata[i]);
    part.outputs.push_back(wanted.size() + i);
  }
  part.make_decoder = format.format->prepare_decoder(format.options, columns);
  return part;
}

}  // namespace

const Schema& readable_metadata() {
  static const Schema kSchema = [] {
    Schema schema;
    for (const Metadata& metadata : metadata_table()) {
      schema.push_back(metadata.field);
    }
    for (const Format* format : builtin_formats()) {
      for (Field& field : metadata_of(*format)) {
        field.name.insert(0, kValuePrefix);
        if (!find_field(schema, field.name)) {
          schema.push_back(std::move(field));
        }
      }
    }
    return schema;
  }();
  return kSchema;
}

MessageLayout lay_out_messages(const SourceSpec& spec, const TableConfig& config) {
  const Schema& table = spec.table.columns;
  std::map<size_t, size_t> wanted;
  for (const size_t column : spec.wanted) {
    wanted.emplace(column, wanted.size());
  }
  const std::vector<MessageField> fields = value_fields(table, config.key_fields, config.value_holds_key);
  MessageLayout layout{.value = lay_out_part(config.value_format, fields, table, wanted, spec.metadata),
                       .upsert = config.upsert,
                       .value_holds_key = config.value_holds_key};
  for (size_t i = 0; i < spec.metadata.size(); ++i) {
    if (const std::string& key = spec.metadata[i].name; !key.starts_with(kValuePrefix)) {
      layout.metadata.emplace_back(wanted.size() + i, find_field(readable_metadata(), key).value_or(0));
    }
  }
  if (config.key_format) {
    // A column that both hold takes the value's word for it, as in Flink.
    const bool unused = config.value_holds_key && !config.upsert;
    layout.key = lay_out_part(*config.key_format, config.key_fields, table, unused ? decltype(wanted)() : wanted);
  }
  return layout;
}

MessageDecoder::MessageDecoder(const MessageLayout& layout)
    : layout_(layout),
      value_decoder_(layout.value.make_decoder()),
      key_decoder_(layout.key.outputs.empty() ? nullptr : layout.key.make_decoder()),
      value_rows_(layout.value.schema),
      key_rows_(layout.key.schema) {}

void MessageDecoder::decode(std::span<const Message* const> messages, std::span<const Record> values, Batch& out,
                            DecodeReport& report) {
  const bool has_tombstones = layout_.upsert && std::ranges::any_of(values, is_tombstone);
  std::vector<Record> present;
  if (has_tombstones) {
    std::ranges::remove_copy_if(values, std::back_inserter(present), is_tombstone);
  }
  value_rows_.clear();
  value_decoder_->decode(has_tombstones ? present : values, value_rows_, report);
  if (layout_.upsert) {
    std::ranges::fill(value_rows_.kinds, RowKind::kUpdateAfter);
  }
  if (key_decoder_ && (has_tombstones || !layout_.value_holds_key)) {
    decode_keys(messages, values, report);
    join_keys(values, out);
  } else {
    for (size_t i = 0; i < layout_.value.outputs.size(); ++i) {
      std::swap(*out.columns[layout_.value.outputs[i]], *value_rows_.columns[i]);
    }
    out.kinds.swap(value_rows_.kinds);
    out.origins.swap(value_rows_.origins);
  }
  for (const auto& [column, index] : layout_.metadata) {
    const Metadata& metadata = metadata_table()[index];
    for (const Origin& origin : out.origins) {
      metadata.append(*messages[origin.record], *out.columns[column]);
    }
  }
}

void MessageDecoder::decode_keys(std::span<const Message* const> messages, std::span<const Record> values,
                                 DecodeReport& report) {
  std::vector<Record> keys;
  for (size_t i = 0; i < messages.size(); ++i) {
    if (layout_.value_holds_key && !is_tombstone(values[i])) {
      continue;
    }
    if (messages[i]->key != nullptr) {
      keys.push_back(
          {.bytes = {static_cast<const char*>(messages[i]->key), messages[i]->key_len}, .origin = values[i].origin});
    } else if (layout_.upsert) {
      report.errors.push_back(
          {.origin = values[i].origin, .reason = "the record has no key, which upsert-kafka needs"});
    }
  }
  const size_t value_errors = report.errors.size();
  key_rows_.clear();
  key_decoder_->decode(keys, key_rows_, report);
  for (RowError& error : std::span(report.errors).subspan(value_errors)) {
    error.reason = "in the key: " + error.reason;
  }
}

void MessageDecoder::join_keys(std::span<const Record> values, Batch& out) {
  // Each part gets a last row of NULLs, for the messages that lack it.
  const auto no_key = static_cast<uint32_t>(key_rows_.rows());
  const auto no_value = static_cast<uint32_t>(value_rows_.rows());
  for (const Batch* part : {&key_rows_, &value_rows_}) {
    std::ranges::for_each(part->columns, &Column::append_null);
  }
  PodVector<uint32_t> from_value;
  PodVector<uint32_t> from_key;
  const auto add_row = [&](Origin origin, RowKind kind, uint32_t value, uint32_t key) {
    from_value.push_back(value);
    from_key.push_back(key);
    out.finish_row(origin, kind);
  };
  uint32_t value = 0;
  uint32_t keys_end = 0;
  for (const Record& message : values) {
    const Origin origin = message.origin;
    const uint32_t first_key = keys_end;
    while (keys_end < no_key && key_rows_.origins[keys_end].record == origin.record) {
      ++keys_end;
    }
    for (uint32_t key = first_key; key < keys_end && layout_.upsert && is_tombstone(message); ++key) {
      add_row(origin, RowKind::kDelete, no_value, key);
    }
    for (; value < no_value && value_rows_.origins[value].record == origin.record; ++value) {
      if (first_key == keys_end) {
        add_row(origin, value_rows_.kinds[value], value, no_key);
      }
      for (uint32_t key = first_key; key < keys_end; ++key) {
        add_row(origin, value_rows_.kinds[value], value, key);
      }
    }
  }
  gather(from_value, from_key, out);
}

void MessageDecoder::gather(std::span<const uint32_t> from_value, std::span<uint32_t> from_key, Batch& out) {
  for (size_t i = 0; i < layout_.value.outputs.size(); ++i) {
    out.columns[layout_.value.outputs[i]]->append_rows(value_rows_.column(i), from_value);
  }
  // A key column that the values have filled too is picked from the keys' rows, followed by its own.
  const auto key_rows = static_cast<uint32_t>(key_rows_.column(0).size());
  for (uint32_t row = 0; layout_.value_holds_key && row < out.rows(); ++row) {
    from_key[row] = out.kinds[row] == RowKind::kDelete ? from_key[row] : key_rows + row;
  }
  for (size_t i = 0; i < layout_.key.outputs.size(); ++i) {
    Column& column = *out.columns[layout_.key.outputs[i]];
    key_rows_.columns[i]->append_range(column, 0, column.size());
    column.clear();
    column.append_rows(key_rows_.column(i), from_key);
  }
}

}  // namespace millrace::kafka
