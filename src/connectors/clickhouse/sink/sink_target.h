#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>

#include "connectors/clickhouse/native/block_encoder.h"
#include "connectors/clickhouse/sink/changes.h"
#include "connectors/clickhouse/sink/insert_policy.h"
#include "connectors/clickhouse/sink/route.h"
#include "connectors/clickhouse/sink/sink_config.h"

namespace millrace::clickhouse {

// What a sink knows of its table, and how rows may go into it.
//
// Threads: one at a time.
class SinkTarget {
 public:
  // All three must outlive it.
  SinkTarget(const SinkConfig& config, const Feed& feed, Client& client)
      : config_(config), feed_(feed), client_(client) {}

  // The columns are always read; the rest only if it is old, or if anything has failed or changed.
  void read(const std::stop_token& stop);
  void note_failure() { trusted_ = false; }
  // Of the user's profile and of the URL. Requires an earlier read(), as the rest does.
  void check_settings(const std::stop_token& stop);

  const TableLayout& layout() const { return layout_; }
  const InsertPolicy& policy() const { return policy_; }
  const std::optional<Cluster>& cluster() const { return cluster_; }
  // As the cluster is now.
  const Route& route() const { return route_; }
  const ChangeColumns& change_columns() const { return change_columns_; }

 private:
  void read_engine(const TableColumns& columns, const std::stop_token& stop);
  void ignore_sharding_key(Cluster& cluster) const;
  void adopt(InsertPolicy policy);

  const SinkConfig& config_;
  const Feed& feed_;
  Client& client_;

  Server server_;
  TableLayout layout_;
  InsertPolicy policy_;
  std::optional<Cluster> cluster_;
  Route route_;
  ChangeColumns change_columns_;
  bool trusted_ = false;  // Whether nothing has failed since these were read.
  int64_t next_engine_read_millis_ = 0;
};

}  // namespace millrace::clickhouse
