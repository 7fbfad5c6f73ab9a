#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "connectors/lookup/dimension.h"
#include "connectors/registry.h"
#include "planner/plan.h"
#include "runtime/display/results.h"

namespace millrace {

struct JobSource {
  size_t node;
  std::string key;    // In the job's state.
  std::string title;  // For messages, such as "source orders". Empty for what is not a table.
  std::unique_ptr<Source> source;
};

struct JobSink {
  size_t node;
  std::string key;
  std::string title;
  Schema schema;
  std::unique_ptr<Sink> sink;

  // Exactly one of these is not null.
  OutboxSink* outbox() const { return dynamic_cast<OutboxSink*>(sink.get()); }
  DirectSink* direct() const { return dynamic_cast<DirectSink*>(sink.get()); }
};

// A plan's sources, sinks and lookup tables, made but not yet opened. The plan and the registry outlive them.
struct Endpoints {
  Endpoints(const JobPlan& plan, const ConnectorRegistry& connectors, OutputStyle output);

  std::vector<JobSource> sources;
  std::vector<JobSink> sinks;
  std::map<size_t, Dimension> dimensions;  // By node.
};

// Such as "sink orders: ClickHouse table db.t at host:8123: exactly once (...)".
std::string describe_guarantee(const JobSink& sink, const Guarantee& guarantee);

}  // namespace millrace
