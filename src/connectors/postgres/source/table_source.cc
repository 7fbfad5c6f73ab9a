#include "connectors/postgres/source/table_source.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "connectors/jdbc/options.h"
#include "connectors/postgres/source/scan_reader.h"
#include "connectors/scan_source.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/retry.h"

namespace millrace::postgres {
namespace {

// Beside the splits, positions hold the key that they are in terms of.
constexpr const char* kKeyEntry = "key";

std::string restart_behavior(const ScanPlan& plan) {
  if (plan.key_cells().empty()) {
    return "it has no primary key or unique index on NOT NULL columns that the role may read, so a restart reads an "
           "unfinished scan again from its start and repeats those rows";
  }
  return absl::StrCat("read in the order of (", plan.key_names(), "), so a restart goes on after the last row");
}

// Leaves the share's splits that have rows to read, at their stored positions.
void resume(const ScanPlan& plan, const Share& share, std::vector<ScanSplit>& splits, Positions& positions) {
  Positions first{{kKeyEntry, plan.key_names()}};
  for (const ScanSplit& split : splits) {
    first[split.name] = split.position.to_string();
  }
  const auto is_unread = [](const auto& entry) { return entry.first == kKeyEntry || entry.second == "0"; };
  const auto same_name = [](const auto& a, const auto& b) { return a.first == b.first; };
  // A worker does not know how far the others are.
  if (!share.has_peers() && std::ranges::all_of(positions, is_unread)) {
    positions = first;
  } else if (!std::ranges::equal(positions, first, same_name) || positions[kKeyEntry] != plan.key_names()) {
    throw_failed(absl::StrCat("the unfinished scan cannot go on with ", plan.table_name(),
                              ": the table, its key or 'scan.partition.*' has changed; change it back, or start over "
                              "with --fresh"));
  }
  for (uint64_t number = 0; ScanSplit& split : splits) {
    split.position = share.owns(number++) ? ScanPosition::parse(positions[split.name]) : ScanPosition{.done = true};
    if (plan.key_cells().empty() && !split.position.done && split.position.rows > 0) {
      log_warning(absl::StrCat("table ", split.name, ": starting over, which repeats ",
                               count_of(std::exchange(split.position.rows, 0), "row")));
    }
  }
  std::erase_if(splits, [](const ScanSplit& split) { return split.position.done; });
}

class TableSource final : public ScanSource {
 public:
  TableSource(SourceSpec spec, TableConfig config)
      : spec_(std::move(spec)), config_(std::move(config)), partitions_(jdbc::read_scan_partitions(config_.jdbc)) {
    if (!jdbc::pushes_filters(config_.jdbc) && !spec_.filters.empty()) {
      spec_.filters.clear();
      spec_.limit.reset();
    }
  }

  bool bounded() const override { return true; }
  bool starts_over() const override { return starts_over_; }
  bool divisible() const override { return true; }

  std::string describe() const override {
    return absl::StrCat("table ", config_.table.to_string(), " at ", config_.endpoint.describe(),
                        partitions_ ? absl::StrCat(", in ", count_of(partitions_->ranges.size(), "range")) : "");
  }

  std::string probe() override {
    const Scan scan = prepare({});
    return absl::StrCat(scan.server, "; ", restart_behavior(scan.plan));
  }

  std::vector<std::unique_ptr<SourceReader>> open(const SourceStart& start, Positions& positions) override {
    std::optional<Scan> scan;
    if (start.repeatable) {
      scan = prepare(start.stop);
    } else if (retry_outages(describe(), {}, start.stop, [&] { scan = prepare(start.stop); }) && scan) {
      log_info(absl::StrCat("table ", scan->plan.table_name(), ": ", restart_behavior(scan->plan)));
    } else {
      return {};
    }
    resume(scan->plan, start.share, scan->splits, positions);
    starts_over_ = scan->plan.key_cells().empty() && !scan->splits.empty();
    std::vector<std::vector<ScanSplit>> shares(std::clamp<size_t>(scan->splits.size(), 1, start.parallelism));
    for (size_t i = 0; i < scan->splits.size(); ++i) {
      shares[i % shares.size()].push_back(std::move(scan->splits[i]));
    }
    std::vector<std::unique_ptr<SourceReader>> readers;
    readers.reserve(shares.size());
    for (std::vector<ScanSplit>& share : shares) {
      readers.push_back(make_scan_reader(config_.endpoint, scan->plan, std::move(share), start));
    }
    return readers;
  }

 private:
  struct Scan {
    ScanPlan plan;
    std::vector<ScanSplit> splits;
    std::string server;
  };

  Scan prepare(const std::stop_token& stop) {
    Connection connection(config_.endpoint, stop);
    Table table = find_table(connection, config_.table);
    const ServerInfo server = connection.server();
    // The job need not use the key, so the role may lack the right to read it. Then the next key is tried, or none.
    for (;; table.keys.erase(table.keys.begin())) {
      Scan scan{
          .plan = ScanPlan(spec_, table, server), .splits = make_splits(table, partitions_), .server = server.name};
      try {
        connection.query(scan.plan.query({.condition = "false"}));
        timeouts_.note_progress();
        return scan;
      } catch (const ServerError& error) {
        timeouts_.note(error, table.describe());
        if (!is_denial(error) || table.keys.empty()) {
          throw_unreadable(error, table.describe(), config_.endpoint.user);
        }
      }
    }
  }

  SourceSpec spec_;
  TableConfig config_;
  std::optional<jdbc::ScanPartitions> partitions_;
  TimeoutCount timeouts_;
  bool starts_over_ = false;
};

}  // namespace

std::unique_ptr<Source> make_table_source(SourceSpec spec, TableConfig config) {
  return std::make_unique<TableSource>(std::move(spec), std::move(config));
}

}  // namespace millrace::postgres
