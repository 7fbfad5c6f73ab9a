#include "connectors/clickhouse/source/table_scan.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "connectors/clickhouse/source/scan_reader.h"
#include "connectors/scan_source.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/retry.h"

namespace millrace::clickhouse {
namespace {

using Readers = std::vector<std::unique_ptr<SourceReader>>;

// Beside the splits' positions, what these depend on.
constexpr const char* kLayoutEntry = "layout";
constexpr const char* kQueryEntry = "query";
constexpr std::string_view kSplitPrefix = "range ";

std::string describe_restart(const ScanQuery& query) {
  const std::string key = query.key_text();
  return key.empty() ? "a restart reads an unfinished scan again from its beginning, which doubles rows; to resume, "
                       "declare a PRIMARY KEY of columns that are not Nullable in ClickHouse"
                     : absl::StrCat("read in the order of ", key, "; a restart goes on where it stopped");
}

class TableScan final : public ScanSource {
 public:
  TableScan(SourceSpec spec, Location location, std::optional<jdbc::ScanPartitions> partitions)
      : spec_(std::move(spec)), location_(std::move(location)), partitions_(std::move(partitions)) {}

  bool bounded() const override { return true; }
  bool starts_over() const override { return starts_over_; }
  bool divisible() const override { return true; }
  std::string describe() const override { return location_.describe(); }
  std::string probe() override { return describe_restart(plan(true, {})); }

  Readers open(const SourceStart& start, Positions& positions) override {
    if (start.repeatable) {
      return make_readers(plan(false, start.stop), start, {});
    }
    std::optional<ScanQuery> query;
    if (!retry_outages(describe(), {}, start.stop, [&] { query = plan(true, start.stop); })) {
      return {};
    }
    log_info(absl::StrCat(describe(), ": ", describe_restart(*query)));
    check_edits(*query, start, positions);
    starts_over_ = query->key_text().empty() && !unfinished_splits(start, positions).empty();
    return make_readers(*query, start, positions);
  }

 private:
  Readers make_readers(const ScanQuery& query, const SourceStart& start, const Positions& positions) const {
    std::vector<ScanSplit> splits = unfinished_splits(start, positions);
    std::vector<std::vector<ScanSplit>> shares(std::clamp<size_t>(splits.size(), 1, start.parallelism));
    for (size_t i = 0; i < splits.size(); ++i) {
      shares[i % shares.size()].push_back(std::move(splits[i]));
    }
    Readers readers;
    readers.reserve(shares.size());
    for (std::vector<ScanSplit>& share : shares) {
      readers.push_back(make_scan_reader(location_, query, std::move(share), !start.repeatable));
    }
    return readers;
  }

  ScanQuery plan(bool resumable, const std::stop_token& stop) const {
    Client client(location_.url);
    ReadableTable table(client, location_, spec_.table.zone, stop);
    if (partitions_) {
      const ColumnType type = table.type_of(partitions_->column);
      constexpr std::array kNumbers = {TypeKind::kInteger, TypeKind::kDecimal, TypeKind::kFloat};
      if (!std::ranges::contains(kNumbers, value_type(type).kind)) {
        throw_failed(absl::StrCat("'scan.partition.column' must name a numeric column, but ",
                                  quote(partitions_->column), " is ", type.name, " in ", describe()));
      }
    }
    ScanQuery query(std::move(table), spec_);
    if (resumable) {
      const Table stored = read_table(client, location_.table, stop);
      query.find_key(client, stored, spec_.table, stop);
      query.size_blocks(client, stored, stop);
    }
    return query;
  }

  std::string describe_layout(const ScanQuery& query) const {
    const std::string key = query.key_text();
    std::string layout = absl::StrCat(location_.table.shown(), key.empty() ? " without a key" : " by ", key);
    if (partitions_) {
      absl::StrAppend(&layout, ", in ", count_of(partitions_->ranges.size(), "range"), " of ", partitions_->column,
                      " from ", partitions_->ranges.front().first, " to ", partitions_->ranges.back().last);
    }
    return layout;
  }

  void check_edits(const ScanQuery& query, const SourceStart& start, Positions& positions) const {
    const auto is_split = [](const auto& entry) { return entry.first.starts_with(kSplitPrefix); };
    const auto is_midway = [&](const auto& entry) { return is_split(entry) && entry.second != kScanned; };
    const std::string layout = describe_layout(query);
    // A worker does not know how far the others are.
    if ((start.share.has_peers() || std::ranges::any_of(positions, is_split)) && positions[kLayoutEntry] != layout) {
      throw_failed(absl::StrCat("an earlier run began to read ClickHouse table ", positions[kLayoutEntry],
                                ", and this one would read ", layout, "; undo the change, or start anew with --fresh"));
    }
    if (std::ranges::any_of(positions, is_midway) && !query.key_text().empty() &&
        positions[kQueryEntry] != query.fingerprint()) {
      log_warning(absl::StrCat(describe(), " is now read with other columns or filters: if several rows have the key ",
                               "at which the scan stopped, some of these may be missed or doubled"));
    }
    positions[kLayoutEntry] = layout;
    positions[kQueryEntry] = query.fingerprint();
  }

  std::vector<ScanSplit> unfinished_splits(const SourceStart& start, const Positions& positions) const {
    std::vector<ScanSplit> splits;
    for (size_t i = 0; i < (partitions_ ? partitions_->ranges.size() : 1); ++i) {
      if (!start.share.owns(i)) {
        continue;
      }
      ScanSplit split{.name = absl::StrCat(kSplitPrefix, i),
                      .range = partitions_ ? partitions_->ranges[i].condition(quote_name(partitions_->column)) : ""};
      if (const auto stored = positions.find(split.name); stored != positions.end()) {
        if (stored->second == kScanned) {
          continue;
        }
        split.from = ScanPosition::parse(stored->second);
      }
      if (split.from.key.empty() && split.from.rows > 0) {
        log_warning(absl::StrCat(describe(), " is read again from its beginning", split.range.empty() ? "" : " where ",
                                 split.range, ": ", count_of(split.from.rows, "row"), " will come twice"));
        split.from = {};
      }
      splits.push_back(std::move(split));
    }
    return splits;
  }

  SourceSpec spec_;
  Location location_;
  std::optional<jdbc::ScanPartitions> partitions_;
  bool starts_over_ = false;
};

}  // namespace

std::unique_ptr<Source> make_table_scan(SourceSpec spec, Location location,
                                        std::optional<jdbc::ScanPartitions> partitions) {
  return std::make_unique<TableScan>(std::move(spec), std::move(location), std::move(partitions));
}

}  // namespace millrace::clickhouse
