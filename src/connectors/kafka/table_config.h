#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/properties.h"
#include "connectors/registry.h"
#include "core/text/regex.h"

namespace millrace::kafka {

// A table's options, each valid by itself.
struct TableOptions {
  bool upsert = false;  // Whether the connector is upsert-kafka.
  Options options;
  ConnectorRegistry::ChosenFormat value_format;
  std::optional<ConnectorRegistry::ChosenFormat> key_format;
};

TableOptions read_table_options(bool upsert, OptionReader& reader, const ConnectorRegistry& registry);

// A physical column, and its name in the key or value.
struct MessageField {
  size_t column;
  std::string name;
};

// What a table says to sources and sinks alike.
struct TableConfig {
  std::string title;  // For messages.
  bool upsert = false;
  std::vector<std::string> topics;
  std::optional<WholeMatch> pattern;  // Instead of topics.
  std::string subscription;           // Either, for messages.
  Properties properties;
  ConnectorRegistry::ChosenFormat value_format;
  std::optional<ConnectorRegistry::ChosenFormat> key_format;
  std::vector<MessageField> key_fields;
  bool value_holds_key = true;

  const std::string& servers() const { return properties.client.at("bootstrap.servers"); }
  // Such as "Kafka topic orders at host:9092".
  std::string describe() const;
  // Tries once to reach the formats' registries, if they have any.
  void probe_formats() const;
};

TableConfig read_table_config(const TableSpec& spec, const TableOptions& table);

std::vector<MessageField> value_fields(const Schema& columns, const std::vector<MessageField>& key_fields,
                                       bool value_holds_key);
bool is_topic_name(std::string_view name);
// The items of an option's value, without blanks around them.
std::vector<std::string> split_list(std::string_view text, std::string_view separators = ";");

}  // namespace millrace::kafka
