#include "connectors/kafka/sink/message_encoder.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"

namespace millrace::kafka {
namespace {

// The most that Kafka adds to a record that travels alone, and to each of its headers.
constexpr size_t kRecordOverhead = 97;
constexpr size_t kHeaderOverhead = 10;

// Stored rows do not say where their metadata start, so an edited job tells them by name and type.
size_t count_physical(const SinkConfig& config, const Schema& schema) {
  if (schema == config.schema) {
    return config.physical_columns;
  }
  const auto physical = std::span(config.schema).first(config.physical_columns);
  size_t count = schema.size();
  while (count > 0 && std::ranges::contains(writable_metadata(), schema[count - 1]) &&
         !std::ranges::contains(physical, schema[count - 1].name, &Field::name)) {
    --count;
  }
  return count;
}

void throw_first(const RowErrors& errors, const Batch& batch) {
  if (!errors.empty()) {
    throw RowRefused(absl::StrCat("a row that waited in the outbox cannot be written with the table's new options: ",
                                  describe(errors[0], batch)),
                     errors[0]);
  }
}

}  // namespace

const Schema& writable_metadata() {
  static const Schema kSchema = {{"topic", Type::string()},
                                 {"headers", Type::map(Type::string(), Type::bytes())},
                                 {"timestamp", Type::timestamp_ltz(3)}};
  return kSchema;
}

int64_t Messages::millis(size_t row) const {
  const Timestamp time = timestamps->values<Timestamp>()[row];
  return to_millis(time);
}

MessageEncoder::MessageEncoder(const SinkConfig& config, Schema schema, SizeLimit limit)
    : config_(config), schema_(std::move(schema)), physical_columns_(count_physical(config, schema_)), limit_(limit) {
  const Schema physical(schema_.begin(), schema_.begin() + static_cast<std::ptrdiff_t>(physical_columns_));
  std::vector<MessageField> key_fields = config.key_fields;
  for (MessageField& field : key_fields) {
    const std::string& name = config.schema[field.column].name;
    const std::optional<size_t> column = find_field(physical, name);
    if (!column) {
      throw_failed(absl::StrCat("rows that wait in the outbox lack the key column ", name,
                                "; run the earlier script until they are delivered"));
    }
    field.column = *column;
  }
  if (config.key_format) {
    key_ = make_part(*config.key_format, key_fields, "key");
  }
  value_ = make_part(config.value_format, value_fields(physical, key_fields, config.value_holds_key), "value");
}

MessageEncoder::Part MessageEncoder::make_part(const ConnectorRegistry::ChosenFormat& format,
                                               const std::vector<MessageField>& fields, std::string_view role) const {
  if (format.format->make_encoder == nullptr) {
    throw_unsupported(absl::StrCat("writing the format '", format.format->name, "'"));
  }
  Part part;
  Schema schema;
  for (const auto& [column, name] : fields) {
    schema.push_back({.name = name, .type = schema_[column].type});
    part.places.push_back(column);
  }
  part.encoder = format.format->make_encoder(format.options, schema);
  part.encoder->suggest_subject(config_.topics.size() == 1 ? absl::StrCat(config_.topics[0], "-", role) : "");
  return part;
}

EncodeColumns MessageEncoder::Part::pick(const Batch& batch) {
  columns.clear();
  for (const size_t place : places) {
    columns.push_back(&batch.column(place));
  }
  return columns;
}

void MessageEncoder::point_at_metadata(const Batch& batch) {
  const auto find = [&](std::string_view key) -> const Column* {
    const auto metadata = std::span(schema_).subspan(physical_columns_);
    const auto found = std::ranges::find(metadata, key, &Field::name);
    return found == metadata.end() ? nullptr : &batch.column(physical_columns_ + (found - metadata.begin()));
  };
  messages_.topics = find("topic");
  messages_.headers = find("headers");
  messages_.timestamps = find("timestamp");
}

const Messages& MessageEncoder::encode_keys(const Batch& batch) {
  RowErrors errors;
  point_at_metadata(batch);
  messages_.keys.clear();
  key_.encoder->encode(key_.pick(batch), batch.origins, messages_.keys, errors);
  throw_first(errors, batch);
  return messages_;
}

void MessageEncoder::encode(const Batch& batch, RowErrors& errors) {
  messages_.keys.clear();
  messages_.values.clear();
  if (key_.encoder) {
    key_.encoder->encode(key_.pick(batch), batch.origins, messages_.keys, errors);
  }
  value_.encoder->encode_changes(value_.pick(batch), batch.kinds, batch.origins, messages_.values, errors);
  if (config_.upsert) {
    for (size_t row = 0; row < batch.rows(); ++row) {
      messages_.values.nulls()[row] |= batch.kinds[row] == RowKind::kDelete ? 1 : 0;  // A tombstone.
    }
  }
}

const Messages& MessageEncoder::encode(const Batch& batch) {
  RowErrors errors;
  point_at_metadata(batch);
  if (config_.topics.size() != 1 && messages_.topics == nullptr) {
    throw_failed("rows that wait in the outbox name no topic; run the earlier script until they are delivered");
  }
  encode(batch, errors);
  throw_first(errors, batch);
  return messages_;
}

std::string_view MessageEncoder::topic_of(const Messages& messages, size_t row) const {
  return config_.topics.size() == 1 ? config_.topics[0] : messages.topics->bytes(row);
}

size_t MessageEncoder::header_bytes(size_t row) const {
  size_t bytes = 0;
  if (messages_.headers != nullptr) {
    messages_.visit_headers(row, [&](auto name, auto value) { bytes += kHeaderOverhead + name.size() + value.size(); });
  }
  return bytes;
}

void MessageEncoder::check(const Batch& batch, RowErrors& errors) {
  point_at_metadata(batch);
  check_metadata(batch, errors);
  size_t most = kRecordOverhead;
  for (size_t row = 0; messages_.headers != nullptr && row < batch.rows(); ++row) {
    most = std::max(most, kRecordOverhead + header_bytes(row));
  }
  for (Part* part : {&key_, &value_}) {
    most += part->encoder ? std::min(part->encoder->most_bytes(part->pick(batch)), limit_.bytes) : 0;
  }
  if (most <= limit_.bytes) {
    return;
  }
  encode(batch, errors);
  for (size_t row = 0; row < batch.rows(); ++row) {
    const size_t bytes = kRecordOverhead + header_bytes(row) +
                         (messages_.has_key(row) ? messages_.keys.bytes(row).size() : 0) +
                         (messages_.values.is_null(row) ? 0 : messages_.values.bytes(row).size());
    if (bytes > limit_.bytes) {
      errors.push_back({.origin = batch.origins[row],
                        .reason = absl::StrCat("the Kafka record would take ", with_commas(bytes), " bytes, but ",
                                               limit_.setting, " allows ", with_commas(limit_.bytes))});
    }
  }
}

bool MessageEncoder::allows_topic(std::string_view name) const {
  return config_.pattern ? is_topic_name(name) && (*config_.pattern)(name)
                         : std::ranges::contains(config_.topics, name);
}

void MessageEncoder::check_metadata(const Batch& batch, RowErrors& errors) const {
  const Column* topics = messages_.topics;
  std::optional<std::string_view> allowed;
  for (size_t row = 0; topics != nullptr && row < batch.rows(); ++row) {
    if (topics->is_null(row) ? config_.topics.size() == 1 : topics->bytes(row) == allowed) {
      continue;
    }
    if (!topics->is_null(row) && allows_topic(topics->bytes(row))) {
      allowed = topics->bytes(row);
    } else {
      errors.push_back({batch.origins[row], "topic",
                        absl::StrCat(show_value(*topics, row), " is not among the table's ", config_.subscription)});
    }
  }
  for (size_t row = 0; messages_.timestamps != nullptr && row < batch.rows(); ++row) {
    // Kafka has no earlier times, and librdkafka would replace a zero with the present.
    if (messages_.has_timestamp(row) && messages_.millis(row) <= 0) {
      errors.push_back({batch.origins[row], "timestamp",
                        absl::StrCat(show_value(*messages_.timestamps, row),
                                     " cannot be a Kafka record's time, which must be after 1970-01-01 00:00:00 UTC")});
    }
  }
}

}  // namespace millrace::kafka
