#include "connectors/clickhouse/sink/sink_target.h"

#include <absl/strings/str_cat.h>

#include <utility>

#include "core/format_value.h"
#include "core/log.h"
#include "core/system/clock.h"

namespace millrace::clickhouse {
namespace {

// How soon a change of the table's engine, settings or views is noticed while all goes well.
constexpr int64_t kEngineReadMillis = 1000;
// The same for a Distributed table, where each shard is asked.
constexpr int64_t kClusterReadMillis = 10'000;

}  // namespace

void SinkTarget::read(const std::stop_token& stop) {
  const bool was_trusted = std::exchange(trusted_, false);
  const std::string earlier_host = client_.host();
  TableColumns columns = read_columns(client_, config_.table, stop);
  const bool same_server = was_trusted && client_.host() == earlier_host;
  if (!same_server) {
    server_ = read_server(client_, settings_of_interest(config_.url), stop);
  }
  if (!same_server || columns != layout_.columns || monotonic_millis() >= next_engine_read_millis_) {
    read_engine(columns, stop);
  }
  layout_ = {.name = config_.table, .columns = std::move(columns), .traits = type_traits(server_.version)};
  trusted_ = true;
}

void SinkTarget::read_engine(const TableColumns& columns, const std::stop_token& stop) {
  const Table table = read_table(client_, config_.table, stop);
  if (table.engine.empty()) {
    throw_outage(absl::StrCat(config_.describe(), " is being replaced, or is not listed in system.tables"));
  }
  cluster_ = read_cluster(client_, table, stop);
  if (cluster_ && !config_.per_shard_option.empty()) {
    ignore_sharding_key(*cluster_);
  }
  route_ = cluster_ ? Route::make(cluster_->weights, config_.shard_by.empty() ? feed_.key : config_.shard_by) : Route();
  adopt(cluster_ ? choose_policy(config_.url, server_, *cluster_, feed_)
                 : choose_policy(config_.url, server_, config_.table, table, feed_));
  if (feed_.strategy != Strategy::kInsert) {
    change_columns_ = find_change_columns(feed_, config_.table, columns, table, cluster_, policy_);
  }
  next_engine_read_millis_ = monotonic_millis() + (cluster_ ? kClusterReadMillis : kEngineReadMillis);
}

// Naming the shard through the Distributed table does what a connection to each shard would.
void SinkTarget::ignore_sharding_key(Cluster& cluster) const {
  const std::string what = absl::StrCat("writing to each shard ('", config_.per_shard_option, "' = 'true')");
  if (!server_.settings.contains(kShardSetting)) {
    throw_unsupported(absl::StrCat(what, " before ClickHouse 21.3"));
  }
  if (cluster.weights.empty()) {
    throw_failed(absl::StrCat(what, " needs the shards of cluster ", quote(cluster.name),
                              "; grant the user SELECT on system.clusters and system.macros"));
  }
  cluster.sharding_key = "rand()";
}

void SinkTarget::adopt(InsertPolicy policy) {
  if (config_.requires_exactly_once && !policy.guarantee.exactly_once) {
    throw_failed(absl::StrCat("'sink.delivery-guarantee' asks for exactly once, which ", config_.describe(),
                              " cannot give: ", policy.guarantee.detail));
  }
  if (policy_.guarantee.exactly_once && !policy.guarantee.exactly_once) {
    log_warning(absl::StrCat(config_.describe(), " now gets rows at least once: ", policy.guarantee.detail));
  }
  policy_ = std::move(policy);
}

void SinkTarget::check_settings(const std::stop_token& stop) {
  if (const auto readonly = server_.settings.find("readonly");
      readonly != server_.settings.end() && readonly->second != "0") {
    throw_failed(absl::StrCat("the user may not write to ", config_.describe(), ": its profile sets readonly"));
  }
  reject_unknown_settings(client_, config_.url, server_, stop);
  for (const auto& [name, value] : config_.url.settings) {
    const auto used = policy_.settings.find(name);
    if (is_overridden(name) && (used == policy_.settings.end() || used->second != value)) {
      log_warning(absl::StrCat("the URL's ", name, " is ignored: with it, rows could be lost, doubled or changed"));
    }
  }
}

}  // namespace millrace::clickhouse
