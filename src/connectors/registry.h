#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "connectors/lookup.h"
#include "connectors/sink.h"
#include "connectors/source.h"
#include "connectors/table.h"
#include "formats/format.h"

namespace millrace {

class ConnectorRegistry;

// Everything that the planner, the runtime and the reference page know about one connector.
struct Connector {
  std::string_view name;  // The value of 'connector'.
  // Connectors that share a name, as the JDBC dialects do, are told apart by how 'url' starts.
  std::vector<std::string_view> url_prefixes;
  std::string_view title;    // For the reference page.
  OptionTable options;       // Without 'connector' itself.
  std::string_view extends;  // The title of a connector whose options it takes too.
  OptionAliases aliases;     // A vendor's names for them.
  Schema readable_metadata;
  Schema writable_metadata;

  // Null where the connector cannot be one. Each reads its options from `options`, and calls reject_unknown().
  std::unique_ptr<Source> (*make_source)(const SourceSpec& spec, OptionReader& options,
                                         const ConnectorRegistry& registry) = nullptr;
  std::unique_ptr<Sink> (*make_sink)(const SinkSpec& spec, OptionReader& options,
                                     const ConnectorRegistry& registry) = nullptr;
  std::unique_ptr<LookupTable> (*make_lookup)(const LookupSpec& spec, OptionReader& options,
                                              const ConnectorRegistry& registry) = nullptr;
  // Whether a script in a sandbox may use it: it touches nothing on this machine but what Options::sandbox() gives.
  bool sandboxed = false;
};

// The connectors and formats that a job may use. Lookups throw an Error that suggests a name.
class ConnectorRegistry {
 public:
  void add(Connector connector);
  void add(const Format& format);

  // From now on, the planner and all tables keep within `sandbox`, which must outlive them.
  void confine(const Sandbox& sandbox) { sandbox_ = &sandbox; }
  // Null if there is none.
  const Sandbox* sandbox() const { return sandbox_; }

  const Connector& find(const TableSpec& table) const;
  std::unique_ptr<Source> make_source(const SourceSpec& spec) const;
  std::unique_ptr<Sink> make_sink(const SinkSpec& spec) const;
  std::unique_ptr<LookupTable> make_lookup(const LookupSpec& spec) const;

  // Finds the format that `option` names, and reads its options, whose keys are `prefix`, the name and a dot.
  struct ChosenFormat {
    const Format* format;
    Options options;
  };
  ChosenFormat read_format(const Options& table_options, const Option& option, std::string_view prefix,
                           OptionReader& reader) const;

  // A connector's own, those that it extends, and those of lookup joins.
  std::vector<OptionTable> option_tables(const Connector& connector) const;

  std::span<const Connector> connectors() const { return connectors_; }
  std::span<const Format* const> formats() const { return formats_; }

 private:
  const Connector& find_unconfined(const TableSpec& table) const;

  const Sandbox* sandbox_ = nullptr;
  std::vector<Connector> connectors_;
  std::vector<const Format*> formats_;
};

// A registry with all that ships with Millrace.
ConnectorRegistry builtin_connectors();

}  // namespace millrace
