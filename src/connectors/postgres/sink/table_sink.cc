#include "connectors/postgres/sink/table_sink.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "connectors/jdbc/table_drift.h"
#include "connectors/postgres/sink/progress.h"
#include "connectors/postgres/sink/refusal.h"
#include "connectors/postgres/sink/row_checker.h"
#include "connectors/postgres/sink/table_writer.h"
#include "connectors/postgres/sink/transaction_settings.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/system/clock.h"

namespace millrace::postgres {
namespace {

// Bounds the memory for merging narrow rows.
constexpr int64_t kMaxMergedRows = 1'800'000;
// How soon a change of the table is noticed while all goes well.
constexpr int64_t kTableReadMillis = 1000;
constexpr std::string_view kDuplicateKey = "23505";

RowShape shape_of(const SinkSpec& spec, const WriteConfig& config) {
  RowShape shape{.schema = spec.table.columns, .written = spec.listed, .zone = spec.table.zone};
  if (config.mode == WriteMode::kUpsert) {
    shape.key = spec.table.primary_key;
  }
  shape.ignore_nulls = config.ignore_nulls && !shape.key.empty();
  for (const size_t field : shape.key) {
    if (!std::ranges::binary_search(shape.written, field)) {
      throw_invalid(absl::StrCat("the INSERT into ", spec.table.name, " must give a value for its key column ",
                                 shape.schema[field].name),
                    spec.table.span);
    }
  }
  return shape;
}

// The rows may come from before an edit of the job, so a column that has values is sent whatever the job says now.
RowShape shape_of(const Delivery& delivery, const RowShape& current) {
  RowShape shape{.schema = delivery.schema, .ignore_nulls = current.ignore_nulls, .zone = current.zone};
  const bool edited = delivery.schema != current.schema;
  for (size_t field = 0; field < shape.schema.size(); ++field) {
    const size_t now = edited ? find_field(current.schema, shape.schema[field].name).value_or(SIZE_MAX) : field;
    const auto has_values = [&](const Batch& batch) { return std::ranges::contains(batch.column(field).nulls(), 0); };
    if (std::ranges::binary_search(current.written, now) || std::ranges::any_of(delivery.batches, has_values)) {
      shape.written.push_back(field);
    }
    if (std::ranges::contains(current.key, now)) {
      shape.key.push_back(field);
    }
  }
  const auto has_deletes = [](const Batch& batch) { return std::ranges::contains(batch.kinds, RowKind::kDelete); };
  const auto lacks_key = [&](const Batch& batch) {
    return std::ranges::any_of(shape.key, [&](size_t field) { return batch.column(field).has_nulls(); });
  };
  if (shape.key.size() != current.key.size() || std::ranges::any_of(delivery.batches, lacks_key) ||
      (shape.key.empty() && std::ranges::any_of(delivery.batches, has_deletes))) {
    throw_failed(
        "the outbox holds rows that were written under another PRIMARY KEY; undo that edit until they are delivered");
  }
  return shape;
}

// Spells the declaration that makes the job upsert by a key of the table. Empty if the job writes no key whole.
std::string key_declaration(const MappedColumns& columns, const Table& table) {
  for (const UniqueKey& key : table.keys) {
    std::vector<std::string_view> names;
    for (const MappedColumn& column : columns) {
      if (std::ranges::contains(key.columns, table.column(column.stored.name))) {
        names.push_back(column.declared.name);
      }
    }
    if (names.size() == key.columns.size()) {
      return absl::StrCat("PRIMARY KEY (", absl::StrJoin(names, ", "), ") NOT ENFORCED");
    }
  }
  return "";
}

class TableSink final : public OutboxSink {
 public:
  TableSink(const SinkSpec& spec, TableConfig config)
      : config_(std::move(config)),
        shape_(shape_of(spec, config_.write)),
        known_(make_known_target(config_.endpoint, config_.table)),
        connection_(config_.endpoint) {
    if (!shape_.key.empty()) {
      config_.write.flush.max_rows = kMaxMergedRows;
    }
  }

  std::string describe() const override {
    const TableName& name = config_.table;
    return absl::StrCat("table ", name.schema ? name.schema->text + "." : "", name.table.text, " at ",
                        config_.endpoint.describe());
  }
  SinkChanges takes() const override {
    if (config_.write.ignore_deletes) {
      return SinkChanges::kDropsDeletes;
    }
    return shape_.key.empty() ? SinkChanges::kInserts : SinkChanges::kUpserts;
  }
  FlushPolicy flush_policy() const override { return config_.write.flush; }
  std::unique_ptr<RowChecker> make_checker() override { return make_row_checker(shape_, known_); }

  Guarantee open(const std::stop_token& stop) override { return start(stop, true); }
  Guarantee probe(const std::stop_token& stop) override { return start(stop, false); }

  std::optional<Halve> send(const Delivery& delivery, const std::stop_token& stop) override {
    connection_.set_stop(stop);
    if (count_rows(delivery) == 0) {
      return std::nullopt;
    }
    writing_ = false;
    try {
      std::optional<Halve> halve = send_rows(delivery);
      timeouts_.note_progress();
      return halve;
    } catch (const Error& error) {
      if (is_cancellation(error) && writing_ && count_rows(delivery) > 1) {
        log_warning(
            absl::StrCat(describe(), ": ", error.what(), "; sending ", count_rows(delivery), " rows in halves"));
        return Halve();
      }
      timeouts_.note(error, target_.table.describe());
      throw;
    }
  }

  void finish() override {
    if (own_series_.empty()) {
      return;
    }
    try {
      connection_.close();
      Connection brief(impatient(config_.endpoint));
      progress_.forget(brief, own_series_);
    } catch (const Error& error) {
      log_info(absl::StrCat("a row stays in millrace_progress until it expires: ", error.what()));
    }
  }

 private:
  std::optional<Halve> send_rows(const Delivery& delivery) {
    if (monotonic_millis() >= next_read_millis_) {
      reread_table();
    }
    try {
      store(delivery);
      return std::nullopt;
    } catch (const Error& error) {
      next_read_millis_ = 0;
      if (error.kind() == ErrorKind::kOutage) {
        throw;
      }
      const auto* refusal = dynamic_cast<const ServerError*>(&error);
      const bool about_rows =
          refusal != nullptr ? blames_a_row(*refusal, target_) : dynamic_cast<const UnfitRows*>(&error) != nullptr;
      if (about_rows && count_rows(delivery) > 1) {
        return Halve();
      }
    }
    // The table may have just changed, or another writer may have added the key.
    reread_table();
    reopen_progress();
    return store_or_explain(delivery);
  }

  Guarantee start(const std::stop_token& stop, bool may_create) {
    connection_.set_stop(stop);
    connection_.server();  // A refused login is not about the table.
    try {
      adopt(read_target(connection_, config_.table));
      TableWriter(connection_, target_, shape_, config_.write).rehearse();
    } catch (const ServerError& error) {
      timeouts_.note(error, config_.table.to_string());
      throw_unwritable(error);
    }
    timeouts_.note_progress();
    if (const std::string advice = upsert_advice(); !advice.empty()) {
      log_info(absl::StrCat("the job appends to table ", target_.table.describe(), ", which refuses a key that it has",
                            advice));
    }
    zone_name_ = find_zone_name(connection_, shape_.zone);
    progress_ = ProgressTable::open(connection_, target_, may_create);
    return guarantee();
  }

  std::string upsert_advice() const {
    if (!shape_.key.empty() || config_.write.mode != WriteMode::kUpsert) {
      return "";
    }
    const std::string declaration = key_declaration(map_columns(shape_, target_), target_.table);
    return declaration.empty() ? "" : "; to upsert, declare " + declaration;
  }

  [[noreturn]] void throw_unwritable(const ServerError& error) const {
    const std::string_view rights =
        shape_.key.empty() ? "INSERT" : "INSERT, SELECT and UPDATE to upsert, and DELETE to delete";
    const std::string name = target_.table.name.empty() ? config_.table.to_string() : target_.table.describe();
    throw Error(error.kind(),
                absl::StrCat("cannot write to table ", name, ": ", with_remedy(error, config_.endpoint.user, rights)));
  }

  Guarantee guarantee() const {
    if (progress_.usable()) {
      return {.exactly_once = true,
              .detail = absl::StrCat(target_.server.name, " records each flush in ", target_.table.schema,
                                     ".millrace_progress")};
    }
    const std::string remedy = "to record each flush in millrace_progress, run: " + progress_.remedy();
    if (config_.write.requires_exactly_once) {
      throw_failed(absl::StrCat("'sink.delivery-guarantee' asks for exactly once, which the role's rights on ",
                                describe(), " do not allow; ", remedy));
    }
    if (shape_.key.empty()) {
      return {.detail = "a crash or a lost connection may repeat a flush; " + remedy};
    }
    return {.exactly_once = true, .detail = "by key only: a repeated flush writes the same rows again; " + remedy};
  }

  void adopt(Target target) {
    target_ = std::move(target);
    known_->set(target_);
    next_read_millis_ = monotonic_millis() + kTableReadMillis;
    missing_.note_present();
  }

  void reread_table() {
    connection_.server();  // A refused login is final.
    try {
      adopt(read_target(connection_, config_.table));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kOutage) {
        throw;
      }
      throw Error(missing_.note_missing(error.kind()), error.what());
    }
  }

  void reopen_progress() {
    const bool was_usable = std::exchange(progress_, ProgressTable::open(connection_, target_, true)).usable();
    if (was_usable && !progress_.usable()) {
      log_warning(absl::StrCat(describe(), " has lost the use of millrace_progress: ", guarantee().detail));
    }
  }

  RowShape shape_for(const Delivery& delivery) {
    RowShape shape = shape_of(delivery, shape_);
    std::erase_if(shape.written, [&](size_t field) { return was_dropped(shape.schema[field].name); });
    return shape;
  }

  bool was_dropped(const std::string& name) {
    const bool dropped =
        !target_.table.find_column(name) &&
        !std::ranges::binary_search(shape_.written, find_field(shape_.schema, name).value_or(SIZE_MAX));
    if (dropped) {
      dropped_.warn_once(name, describe());
    }
    return dropped;
  }

  void store(const Delivery& delivery) {
    while (!store_unless_altered(delivery)) {
      reread_table();
    }
  }

  // Values that were spelled for a column's former type may have lost digits, so they are not committed.
  bool store_unless_altered(const Delivery& delivery) {
    writing_ = false;
    const RowShape shape = shape_for(delivery);
    TableWriter writer(connection_, target_, shape, config_.write);
    const absl::Cleanup unless_committed = [&] { connection_.rollback(); };
    connection_.begin(end_earlier_attempts_sql(target_.server, delivery) +
                      transaction_settings(target_.server, shape.zone, zone_name_));
    if (delivery.own_series && progress_.usable()) {
      own_series_ = delivery.series;
    }
    if (progress_.usable() && !progress_.claim(connection_, delivery)) {
      return true;
    }
    writing_ = true;
    writer.write(delivery.batches);
    writing_ = false;
    if (!has_same_columns(connection_, target_.table)) {
      return false;
    }
    connection_.commit();
    if (delivery.maybe_sent && shape.key.empty() &&
        (!progress_.usable() || ProgressTable::may_have_forgotten(delivery))) {
      log_warning(absl::StrCat("duplicates are possible: an earlier attempt may already have stored ",
                               count_of(count_rows(delivery), "row"), " in ", describe()));
    }
    return true;
  }

  std::optional<Halve> store_or_explain(const Delivery& delivery) {
    const Batch& first = *std::ranges::find_if(delivery.batches, &Batch::rows);
    const bool alone = count_rows(delivery) == 1;
    RowErrors errors;
    try {
      store(delivery);
      return std::nullopt;
    } catch (const UnfitRows&) {
      check_rows(map_columns(shape_for(delivery), target_), first, errors);
    } catch (const ServerError& error) {
      if (error.kind() == ErrorKind::kOutage) {
        throw;
      }
      if (!blames_a_row(error, target_)) {
        throw_unwritable(error);
      }
      errors.push_back(
          {.origin = first.origins[0],
           .column = find_refused_column(connection_, error, target_.table, map_columns(shape_for(delivery), target_)),
           .reason = absl::StrCat("table ", target_.table.describe(), " refuses the row: ", error.what(),
                                  error.sqlstate() == kDuplicateKey ? upsert_advice() : "")});
    }
    if (!alone) {
      return Halve();
    }
    throw RowRefused(absl::StrCat(millrace::describe(errors.at(0), first),
                                  ". The row is kept: change the table to take it, and run the job again"),
                     errors.at(0));
  }

  TableConfig config_;
  RowShape shape_;
  std::shared_ptr<KnownTarget> known_;

  // The rest belongs to the sender.
  Connection connection_;
  Target target_;
  ProgressTable progress_;
  std::string zone_name_;
  TimeoutCount timeouts_;
  bool writing_ = false;  // The delivery is known not to be stored, and its commit has not begun.
  jdbc::DroppedColumns dropped_;
  int64_t next_read_millis_ = 0;
  jdbc::MissingTable missing_;
  std::string own_series_;  // Once it may have a row in the progress table.
};

}  // namespace

std::unique_ptr<OutboxSink> make_table_sink(const SinkSpec& spec, TableConfig config) {
  return std::make_unique<TableSink>(spec, std::move(config));
}

}  // namespace millrace::postgres
