#include "connectors/clickhouse/sink/table_sink.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <unordered_set>

#include "connectors/clickhouse/sink/collapsing.h"
#include "connectors/clickhouse/sink/row_checker.h"
#include "connectors/clickhouse/sink/sink_target.h"
#include "connectors/jdbc/table_drift.h"
#include "core/calendar.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "state/wire.h"

namespace millrace::clickhouse {
namespace {

// A server may cut a longer insert into several blocks, and is then no longer all-or-nothing about refusing it.
constexpr int64_t kMaxInsertRows = 1'000'000;
// In the URL, a statement shows in the logs of proxies; but those limit a URL's length.
constexpr size_t kMaxStatementInUrl = 1500;
constexpr std::string_view kKeptWhole =
    "\nNo row is singled out or set aside, since an earlier attempt, a view or a shard may have stored some of this "
    "flush. Let the table take it, and run the job again";

int64_t age_seconds(const Delivery& delivery) { return Timestamp::now().seconds - (delivery.sealed_at_millis / 1000); }

Share whole_of(const Delivery& delivery) {
  return {.token = delivery.id, .schema = delivery.schema, .batches = delivery.batches};
}

bool is_all_null(const Share& share, size_t column) {
  return std::ranges::none_of(
      share.batches, [&](const Batch& batch) { return std::ranges::contains(batch.column(column).nulls(), 0); });
}

// The columns are read anew before each insert, because the server does not notice every mismatch: it takes the numbers
// of a changed Enum and the digits of a narrowed Decimal as they come, and old versions check even less.
class TableSink final : public OutboxSink {
 public:
  TableSink(const SinkSpec& spec, SinkConfig config)
      : config_(std::move(config)),
        schema_(spec.table.columns),
        absent_(schema_.size(), true),
        zone_(spec.table.zone),
        known_(make_known_layout(config_.url)),
        client_(config_.url),
        body_(config_.url.compresses_requests()),
        target_(config_, feed_, client_) {
    config_.flush.max_rows = kMaxInsertRows;
    for (const size_t column : spec.listed) {
      absent_[column] = false;
      listed_names_.insert(schema_[column].name);
      feed_.columns.push_back(schema_[column].name);
    }
    for (const size_t column : spec.table.primary_key) {
      feed_.key.push_back(schema_[column].name);
    }
    feed_.strategy = config_.strategy;
    if (applies_changes()) {
      deleted_by_ = spec.table.primary_key;
    }
    if (config_.strategy == Strategy::kCollapsing) {
      collapser_.emplace(config_, zone_, feed_.key);
    }
  }

  std::string describe() const override { return config_.describe(); }
  SinkChanges takes() const override { return applies_changes() ? SinkChanges::kUpserts : SinkChanges::kDropsDeletes; }
  FlushPolicy flush_policy() const override { return config_.flush; }
  std::unique_ptr<RowChecker> make_checker() override {
    return make_row_checker(schema_, absent_, deleted_by_, zone_, known_);
  }

  Guarantee open(const std::stop_token& stop) override {
    try {
      read_target(stop);
    } catch (const Refusal& refusal) {
      if (refusal.cause() == Cause::kNoTable) {
        throw_failed(explain_missing(config_.table, refusal));
      }
      throw;
    }
    target_.check_settings(stop);
    const BlockEncoder matches(schema_, absent_, target_.layout(), zone_);
    if (collapser_) {
      collapser_->prepare(schema_, absent_, target_.change_columns(), stop);
    }
    config_.flush.label =
        target_.route().label() + policy().constraints_label + (applies_changes() ? version_label(wall_millis()) : "");
    return policy().guarantee;
  }

  std::optional<Halve> send(const Delivery& delivery, const std::stop_token& stop) override {
    begin_attempt(delivery);
    try {
      std::optional<Halve> halve = send_to_current_table(delivery, stop);
      missing_.note_present();
      return halve;
    } catch (const Refusal& refusal) {
      if (refusal.cause() != Cause::kNoTable) {
        throw;
      }
      throw Error(missing_.note_missing(ErrorKind::kFailed), explain_missing(config_.table, refusal));
    }
  }

 private:
  bool applies_changes() const { return config_.strategy != Strategy::kInsert; }
  const InsertPolicy& policy() const { return target_.policy(); }

  void read_target(const std::stop_token& stop) {
    target_.read(stop);
    known_->set(target_.layout());
  }

  // An attempt that ended before its first insert, as when the server is away, has stored nothing.
  void begin_attempt(const Delivery& delivery) {
    if (std::exchange(sending_id_, delivery.id) != delivery.id) {
      stored_tokens_.clear();
      any_insert_sent_ = delivery.maybe_sent;
    }
    sent_earlier_ = any_insert_sent_;
  }

  std::optional<Halve> send_to_current_table(const Delivery& delivery, const std::stop_token& stop) {
    read_target(stop);
    if (count_rows(delivery) == 0) {
      return std::nullopt;
    }
    warn_if_forgotten(delivery);
    try {
      insert_shares(delivery, stop);
      return std::nullopt;
    } catch (const Error& error) {
      target_.note_failure();
      if (error.kind() == ErrorKind::kOutage) {
        if (!policy().remembers_locally) {
          client_.move_to_next_host();
        }
        throw;
      }
      std::vector<bool> stored = stored_rows(delivery);
      if (!stored.empty() && dynamic_cast<const RowRefused*>(&error) != nullptr) {
        return Halve{.stored = std::move(stored)};
      }
      const auto* refusal = dynamic_cast<const Refusal*>(&error);
      if (refusal == nullptr || refusal->cause() == Cause::kNoTable) {
        throw;
      }
      return answer_refusal(*refusal, delivery, std::move(stored), stop);
    }
  }

  // What is stored is not sent again while another shard is waited for, since its table may forget in the meantime.
  void insert_shares(const Delivery& delivery, const std::stop_token& stop) {
    for (Share& rows : rows_for_engine(delivery, stop)) {
      for (const Share& share : place(std::move(rows), delivery)) {
        if (!stored_tokens_.contains(share.token)) {
          insert(share, delivery, stop);
          stored_tokens_.insert(share.token);
        }
      }
    }
  }

  // The rows that other shards took before one refused its own. Empty if there are none, or if they are changes.
  std::vector<bool> stored_rows(const Delivery& delivery) const {
    if (stored_tokens_.empty() || applies_changes() || !policy().chooses_shards) {
      return {};
    }
    return rows_under(stored_tokens_, whole_of(delivery), route_for(delivery));
  }

  // Whether the rows outside stored_rows() could arrive twice if they went out under new tokens. An earlier attempt
  // may have stored them, unless it would have met the same refusal.
  bool parts_may_double(bool refused_each_time) const {
    const bool by_earlier_attempt = sent_earlier_ && policy().guarantee.exactly_once && !refused_each_time;
    return !policy().merges_repeats && (by_earlier_attempt || (applies_changes() && !stored_tokens_.empty()));
  }

  bool is_refused_each_time(const Refusal& refusal, const Delivery& delivery) const {
    const bool same_constraints =
        !policy().constraints_label.empty() && delivery.label.contains(policy().constraints_label);
    return refusal.cause() == Cause::kTooManyPartitions ||
           (same_constraints && is_repeatable_violation(refusal.what(), feed_));
  }

  std::vector<Share> rows_for_engine(const Delivery& delivery, const std::stop_token& stop) {
    Share changes = whole_of(delivery);
    if (collapser_) {
      return collapser_->as_signed_rows(changes, absent_from(changes), target_.change_columns(), version_of(delivery),
                                        stop);
    }
    if (applies_changes()) {
      return as_versions(changes, feed_.key, target_.change_columns(), version_of(delivery));
    }
    if (has_deletes(changes)) {
      throw_failed(absl::StrCat("deletes from before an edit of the job wait for ", describe(),
                                "; set 'sink.update-strategy' as it was until they are delivered"));
    }
    return {std::move(changes)};
  }

  Route route_for(const Delivery& delivery) const {
    const Route sealed = Route::parse(delivery.label);
    return sealed.fits(target_.route().weights.size()) ? sealed : target_.route();
  }

  std::vector<Share> place(Share rows, const Delivery& delivery) {
    if (const std::optional<Cluster>& cluster = target_.cluster()) {
      const Route sealed = Route::parse(delivery.label);
      const bool holds = policy().chooses_shards ? sealed.fits(target_.route().weights.size())
                                                 : sealed.weights == target_.route().weights;
      if (!holds && policy().guarantee.exactly_once) {
        warn_of_duplicates(delivery, "whose shards have changed since the job that read them started");
      }
      if (policy().chooses_shards) {
        return divide(std::move(rows), route_for(delivery));
      }
      // If the server divides the rows in another way, a shard must not take its new share for the old one.
      absl::StrAppend(&rows.token, "-",
                      stable_hash(Route::make(target_.route().weights, {}).label() + cluster->sharding_key));
    }
    return {std::move(rows)};
  }

  void insert(const Share& share, const Delivery& delivery, const std::stop_token& stop) {
    BlockEncoder encoder(share.schema, absent_from(share), target_.layout(), zone_);
    Settings parameters = policy().settings;
    body_.clear();
    if (encoder.statement().size() <= kMaxStatementInUrl) {
      parameters["query"] = encoder.statement();
    } else {
      append(body_.next_piece(), encoder.statement() + "\n");
    }
    if (const std::optional<std::string> misfit = encoder.encode(share.batches, body_)) {
      const std::string message =
          absl::StrCat(*misfit, "; table ", config_.table.shown(), " has changed since the row was read. ",
                       "The rows are kept: change the column back and run the job again");
      if (count_rows(delivery) > 1 && parts_may_double(false)) {
        throw_failed(message);
      }
      RowErrors errors;
      for (size_t batch = 0; errors.empty(); ++batch) {
        encoder.check(share.batches.at(batch), errors);
      }
      throw RowRefused(message, errors.front());
    }
    if (policy().takes_tokens) {
      parameters[std::string(kTokenSetting)] = policy().guarantee.exactly_once ? share.token : random_name();
    }
    if (share.shard != 0) {
      parameters[std::string(kShardSetting)] = absl::StrCat(share.shard);
    }
    if (config_.url.compresses_requests()) {
      parameters["decompress"] = "1";
    }
    any_insert_sent_ = true;
    client_.insert(std::move(parameters), body_.finish(), stop);
  }

  // The rows may come from before an edit of the job, so a column that has values is sent whatever the job says now,
  // unless both the job and the table have lost it.
  std::vector<bool> absent_from(const Share& share) {
    std::vector<bool> absent;
    for (size_t column = 0; column < share.schema.size(); ++column) {
      const std::string& name = share.schema[column].name;
      absent.push_back(!listed_names_.contains(name) && (is_all_null(share, column) || was_dropped(name)));
    }
    return absent;
  }

  bool was_dropped(const std::string& name) {
    const std::string nested_prefix = name + ".";
    const bool dropped = std::ranges::none_of(target_.layout().columns, [&](const TableColumn& column) {
      return column.name == name || column.name.starts_with(nested_prefix);
    });
    if (dropped) {
      dropped_.warn_once(name, describe());
    }
    return dropped;
  }

  Halve answer_refusal(const Refusal& refusal, const Delivery& delivery, std::vector<bool> stored,
                       const std::stop_token& stop) {
    const Cause cause = refusal.cause();
    const TableLayout used_layout = target_.layout();
    const bool refused_whole = policy().refuses_whole;
    read_target(stop);
    if (target_.layout() != used_layout || policy().refuses_whole != refused_whole) {
      throw_outage(absl::StrCat("table ", config_.table.shown(), " changed during an insert. ", refusal.what()));
    }
    const size_t rows = count_rows(delivery);
    const bool for_its_rows = cause == Cause::kBadRow || cause == Cause::kTooManyPartitions;
    const bool can_part = cause == Cause::kTooLarge || (for_its_rows && (refused_whole || policy().merges_repeats));
    if (can_part && rows > 1 && !parts_may_double(is_refused_each_time(refusal, delivery))) {
      return {
          .order_by = cause == Cause::kTooManyPartitions ? partition_columns(delivery, stop) : std::vector<size_t>(),
          .stored = std::move(stored)};
    }
    const Batch& first = *std::ranges::find_if(delivery.batches, &Batch::rows);
    const std::string origin = first.locate(first.origins[0]);
    if (can_part && rows == 1) {
      throw RowRefused(absl::StrCat(origin, ": ", refusal.what()), {.reason = refusal.what()});
    }
    const std::string place =
        rows == 1 ? origin : absl::StrCat("cannot insert ", rows, " rows, the first from ", origin);
    throw_failed(absl::StrCat(place, ": ", refusal.what(), can_part || for_its_rows ? kKeptWhole : ""));
  }

  std::vector<size_t> partition_columns(const Delivery& delivery, const std::stop_token& stop) {
    const std::optional<Cluster>& cluster = target_.cluster();
    std::vector<size_t> columns;
    for (const std::string& name :
         read_partition_columns(client_, cluster ? cluster->shard_table : config_.table, stop)) {
      const std::optional<size_t> column = find_field(delivery.schema, name);
      if (column && policy().may_sort_by(name)) {
        columns.push_back(*column);
      }
    }
    return columns;
  }

  void warn_if_forgotten(const Delivery& delivery) {
    if (const std::optional<int64_t> seconds = policy().remembers_seconds;
        seconds && age_seconds(delivery) > *seconds) {
      warn_of_duplicates(delivery, absl::StrCat("which remembers inserts for only ", *seconds, " s"));
    }
    // The other workers' inserts take places in the window too. Only a timer limits their rate below an epoch's.
    const FlushPolicy& flush = config_.flush;
    const int64_t spacing_millis = std::max<int64_t>(flush.trigger_rows > 0 ? 0 : flush.interval_millis, 100);
    if (policy().remembers_blocks > 0 &&
        (delivery.workers - 1) * age_seconds(delivery) * 1000 / spacing_millis >= policy().remembers_blocks) {
      warn_of_duplicates(delivery, absl::StrCat("which remembers only its last ", policy().remembers_blocks,
                                                " blocks; the other workers may have inserted more since"));
    }
  }

  void warn_of_duplicates(const Delivery& delivery, std::string_view why) {
    if (sent_earlier_ && std::exchange(warned_id_, delivery.id) != delivery.id) {
      log_warning(absl::StrCat("duplicates are possible: ", count_rows(delivery), " rows from ", age_seconds(delivery),
                               " s ago may already be in ", describe(), ", ", why));
    }
  }

  SinkConfig config_;
  Schema schema_;
  std::vector<bool> absent_;
  std::unordered_set<std::string> listed_names_;
  Feed feed_;
  std::vector<size_t> deleted_by_;  // The columns that a delete is sent with, if not all.
  TimeZone zone_;
  std::shared_ptr<KnownLayout> known_;

  // The rest belongs to the sender.
  Client client_;
  RequestBody body_;
  SinkTarget target_;
  std::optional<Collapser> collapser_;
  std::string sending_id_;
  std::unordered_set<std::string> stored_tokens_;  // Of that delivery.
  bool any_insert_sent_ = false;                   // Likewise, by this run or perhaps by another.
  bool sent_earlier_ = false;                      // The same, before the present attempt.
  jdbc::MissingTable missing_;
  std::string warned_id_;
  jdbc::DroppedColumns dropped_;
};

}  // namespace

std::unique_ptr<OutboxSink> make_table_sink(const SinkSpec& spec, SinkConfig config) {
  return std::make_unique<TableSink>(spec, std::move(config));
}

}  // namespace millrace::clickhouse
