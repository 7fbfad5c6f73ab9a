#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "connectors/registry.h"
#include "planner/changes.h"
#include "planner/logical_plan.h"
#include "planner/settings/settings.h"

namespace millrace {

// Works out the changes of each node, and fits them to what keyed operations and sinks take.
class Changelogs {
 public:
  Changelogs(LogicalPlan& plan, const ConnectorRegistry& connectors, const Settings& settings)
      : plan_(plan), connectors_(connectors), settings_(settings) {}

  // Gives the sink or result to run in place of `root`. Throws if it cannot take its query's changes.
  NodeId fit(NodeId root, SourceSpan span);

  const Changes& of(NodeId id);
  Changes of_keyed_input(NodeId id);
  // To be called when the logical plan has been emptied.
  void forget_nodes() {
    changes_.clear();
    prepared_.clear();
    with_whole_rows_.clear();
  }

 private:
  Changes derive(const LogicalNode& node);
  Changes scanned(const LogicalScan& scan) const;
  bool is_filtered_scan(NodeId id) const;
  NodeId prepared(NodeId id, SourceSpan span);
  NodeId without_repeats(NodeId scan, SourceSpan span);
  NodeId with_whole_rows(NodeId id, SourceSpan span);
  NodeId add_upserts(NodeId input, std::vector<size_t> key, SourceSpan span);
  std::optional<NodeId> with_upserts_before_lookups(NodeId id, SourceSpan span);
  void check_takes_updates(SinkSpec sink, SourceSpan span) const;
  NodeId fit_to_key(NodeId input, const std::vector<size_t>& key, SourceSpan span);

  LogicalPlan& plan_;
  const ConnectorRegistry& connectors_;
  const Settings& settings_;
  std::map<NodeId, Changes> changes_;
  std::map<std::pair<NodeId, bool>, NodeId> prepared_;  // Also by whether changes may repeat.
  std::map<NodeId, NodeId> with_whole_rows_;
};

}  // namespace millrace
