#include <algorithm>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "connectors/lookup/cache.h"
#include "connectors/lookup/key_index.h"
#include "connectors/query_limit.h"
#include "connectors/registry.h"
#include "core/calendar.h"
#include "core/system/clock.h"

namespace millrace {
namespace {

// The table at one time. It never changes, so a batch keeps using it while the next one is loaded.
struct Snapshot {
  KeyIndex index;
  GroupedRows rows;
};

SourceSpec scan_for(const LookupSpec& spec) {
  SourceSpec scan{.table = spec.table};
  std::ranges::set_union(spec.keys, spec.wanted, std::back_inserter(scan.wanted));
  return scan;
}

ColumnPtr without_padding(const Column& texts) {
  auto trimmed = std::make_shared<Column>(texts.type());
  for (size_t row = 0; row < texts.size(); ++row) {
    const std::string_view text = texts.bytes(row);
    texts.is_null(row) ? trimmed->append_null() : trimmed->append_bytes(text.substr(0, text.find_last_not_of(' ') + 1));
  }
  return trimmed;
}

class FullCache final : public LookupCache {
 public:
  FullCache(const LookupSpec& spec, const LookupTable& table, std::string title, const ConnectorRegistry& connectors)
      : spec_(spec),
        table_(table),
        scan_(scan_for(spec)),
        policy_(std::get<FullCachePolicy>(table.policy().cache)),
        retries_(table.policy().max_retries),
        title_(std::move(title)),
        connectors_(connectors) {
    if (!connectors.make_source(scan_)->bounded()) {
      throw_invalid(absl::StrCat("table ", spec.table.name, " never ends, so a FULL cache cannot hold it"),
                    spec.table.span);
    }
  }

  bool open(const std::stop_token& stop) override {
    const int64_t began = wall_millis();
    if (!load(stop)) {
      return false;
    }
    const LoadTimes first{.began = began, .ended = wall_millis(), .was_first = true};
    reloader_ = std::jthread([this, first](const std::stop_token& closing) { keep_reloading(first, closing); });
    return true;
  }

  std::unique_ptr<Fetcher> make_fetcher(std::unique_ptr<Fetcher> table) override;

  // The keys as the table itself would compare them.
  std::vector<ColumnPtr> comparable(std::vector<ColumnPtr> keys) const {
    for (size_t key = 0; key < keys.size(); ++key) {
      if (table_.ignores_padding(key)) {
        keys[key] = without_padding(*keys[key]);
      }
    }
    return keys;
  }

  std::shared_ptr<const Snapshot> latest() {
    const std::scoped_lock lock(mutex_);
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    return snapshot_;
  }

 private:
  void keep_reloading(LoadTimes last, const std::stop_token& stop) {
    try {
      while (sleep_millis(millis_to_reload(policy_, spec_.table.zone, last), stop)) {
        const int64_t began = wall_millis();
        load(stop);
        last = {.began = began, .ended = wall_millis()};
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
    }
  }

  bool load(const std::stop_token& stop) {
    Batch table;
    QueryLimitCount limits;
    const auto attempt = [&] {
      try {
        table = scan(stop);
      } catch (const QueryLimit& limit) {
        limits.note(limit);
        throw;
      }
    };
    // A scan that was stopped may look like one that ended.
    if (!retry_lookup(title_, retries_, stop, attempt) || stop.stop_requested()) {
      return false;
    }
    auto snapshot = std::make_shared<Snapshot>(KeyIndex(), GroupedRows(wanted_schema(spec_)));
    KeyIndex::Numbers numbers;
    snapshot->index.build(comparable(pick(table, spec_.keys)), numbers);
    snapshot->rows.add_all(pick(table, spec_.wanted), numbers.of_row);
    snapshot->rows.group(snapshot->index.first_rows().size());
    const std::scoped_lock lock(mutex_);
    snapshot_.swap(snapshot);
    return true;
  }

  // Fills only the columns.
  Batch scan(const std::stop_token& stop) const {
    Batch table(batch_schema(scan_));
    Batch part(batch_schema(scan_));
    Positions positions;
    const std::unique_ptr<Source> source = connectors_.make_source(scan_);
    for (const std::unique_ptr<SourceReader>& reader : source->open({.repeatable = true, .stop = stop}, positions)) {
      for (DecodeReport report; !stop.stop_requested() && reader->read(part, report); part.clear()) {
        if (!report.errors.empty()) {
          throw_failed(describe(report.errors.front(), part));
        }
        for (size_t i = 0; i < part.columns.size(); ++i) {
          table.columns[i]->append_range(part.column(i), 0, part.rows());
        }
        reader->advance(std::nullopt, positions);
      }
    }
    return table;
  }

  std::vector<ColumnPtr> pick(const Batch& scanned, const std::vector<size_t>& physical) const {
    std::vector<ColumnPtr> columns;
    columns.reserve(physical.size());
    for (const size_t column : physical) {
      columns.push_back(scanned.columns[std::ranges::lower_bound(scan_.wanted, column) - scan_.wanted.begin()]);
    }
    return columns;
  }

  LookupSpec spec_;
  const LookupTable& table_;
  SourceSpec scan_;
  FullCachePolicy policy_;
  std::optional<int64_t> retries_;
  std::string title_;
  const ConnectorRegistry& connectors_;

  std::mutex mutex_;
  std::shared_ptr<Snapshot> snapshot_;  // Under the mutex.
  std::exception_ptr failure_;          // Under the mutex.
  std::jthread reloader_;
};

class FullFetcher final : public Fetcher {
 public:
  explicit FullFetcher(FullCache& cache) : cache_(cache) {}

  void ask(const Batch& keys) override { keys_ = &keys; }

  const Matches& collect(bool /*may_refuse*/) override {
    snapshot_ = cache_.latest();
    snapshot_->index.find(cache_.comparable(keys_->columns), numbers_);
    matches_.table = &snapshot_->rows;
    matches_.of_key.clear();
    for (const uint32_t key : numbers_.of_row) {
      matches_.of_key.push_back(key == kNoKey ? RowList() : snapshot_->rows.rows_of(key));
    }
    return matches_;
  }

 private:
  FullCache& cache_;
  const Batch* keys_ = nullptr;
  std::shared_ptr<const Snapshot> snapshot_;
  KeyIndex::Numbers numbers_;
  Matches matches_;
};

std::unique_ptr<Fetcher> FullCache::make_fetcher(std::unique_ptr<Fetcher> /*table*/) {
  return std::make_unique<FullFetcher>(*this);
}

}  // namespace

std::unique_ptr<LookupCache> make_full_cache(const LookupSpec& spec, const LookupTable& table, std::string title,
                                             const ConnectorRegistry& connectors) {
  return std::make_unique<FullCache>(spec, table, std::move(title), connectors);
}

int64_t millis_to_reload(const FullCachePolicy& policy, const TimeZone& zone, const LoadTimes& load) {
  if (policy.reload == FullCachePolicy::Reload::kFixedDelay) {
    return policy.interval_millis;
  }
  int64_t due = load.began + policy.interval_millis;
  if (policy.reload == FullCachePolicy::Reload::kTimed) {
    constexpr int64_t kDay = kSecondsPerDay * 1000;
    const int64_t second = floor_div(load.began, 1000);
    const int64_t offset = policy.offset_millis.value_or((zone.to_wall(second) - second) * 1000);
    // A later load began at about the time of day, so it is the nearest such time that counts, not the next.
    const int64_t earliest = load.was_first ? load.began : due - (kDay / 2);
    due = earliest + floor_mod(policy.millis_of_day - offset - earliest, kDay);
  }
  return std::max<int64_t>(due - load.ended, 0);
}

}  // namespace millrace
