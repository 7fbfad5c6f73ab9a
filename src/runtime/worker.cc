#include "runtime/worker.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/system/clock.h"
#include "runtime/display/row_json.h"

namespace millrace {
namespace {

constexpr int64_t kLagMillis = 250;
// How often a reader that is held back looks whether it may go on.
constexpr int64_t kHeldMillis = 5;

uint64_t count_bytes(std::span<const Record> records) {
  uint64_t bytes = 0;
  for (const Record& record : records) {
    bytes += record.bytes.size();
  }
  return bytes;
}

}  // namespace

Worker::Worker(const JobContext& job, const JobSource& source, std::unique_ptr<SourceReader> reader,
               std::unique_ptr<Inlet> inlet)
    : job_(job),
      source_(source),
      reader_(std::move(reader)),
      dead_letters_(DeadLetters::make(job.plan, job.endpoints)),
      stage_(make_stage()),
      ahead_(stage_->pipeline.can_overlap() ? make_stage() : nullptr),
      slice_(job.plan.nodes[source.node].schema),
      lanes_(job),
      inlet_(std::move(inlet)),
      spool_(std::make_unique<Spool>(job.store, job.endpoints.sinks.size())),
      harvested_spool_(std::make_unique<Spool>(job.store, job.endpoints.sinks.size())) {
  thread_ = std::jthread([this] { run(); });
}

std::unique_ptr<Worker::Stage> Worker::make_stage() const {
  return std::make_unique<Stage>(Pipeline(job_.plan, source_.node, job_.shared),
                                 Batch(job_.plan.nodes[source_.node].schema));
}

void Worker::run() {
  try {
    work();
  } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): the next run reads the batch again.
  } catch (...) {
    job_.control.fail();
  }
  running_ = false;
  job_.control.wake_coordinator();
  // Here, so that their connections close while the rows are delivered.
  stage_.reset();
  ahead_.reset();
  reader_.reset();
}

void Worker::work() {
  bool has_batch = false;
  while (!stage_->pipeline.exhausted()) {
    if (!has_batch && !job_.control.wait_while_paused()) {
      return;
    }
    if (!has_batch && inlet_ && !inlet_->steer(*reader_)) {
      sleep_millis(kHeldMillis, job_.control.reading_stop());
      inlet_->beat();
      continue;
    }
    if (!has_batch && !read(*stage_)) {
      break;
    }
    has_batch = read_ahead();
    complete(*stage_);
    if (inlet_) {
      inlet_->beat();
    }
    if (read_failure_) {
      std::rethrow_exception(read_failure_);
    }
    if (has_batch) {
      std::swap(stage_, ahead_);
    }
    if (const int64_t now = monotonic_millis(); now >= next_lag_millis_ && !input_ended_) {
      lag_ = reader_->lag().value_or(-1);
      next_lag_millis_ = now + kLagMillis;
    }
  }
  has_read_all_ = true;
  if (inlet_) {
    inlet_->end();
  }
  lag_ = lag_ < 0 ? -1 : 0;
  finished_ = true;
}

bool Worker::read(Stage& stage) {
  stage.batch.clear();
  stage.report = {};
  stage.advance = nullptr;
  stage.one_by_one = false;
  input_ended_ = input_ended_ || !reader_->read(stage.batch, stage.report);
  if (!input_ended_) {
    job_.metrics.bytes_read += count_bytes(reader_->records());
  }
  if (!input_ended_ && inlet_ && inlet_->has_clock()) {
    reader_->split_states(stage.split_states);
  }
  stage.started = ahead_ && !input_ended_ && stage.report.errors.empty() && stage.batch.rows() <= slice_rows_;
  if (stage.started) {
    stage.pipeline.start(stage.batch, stage.report.errors);
  }
  return !input_ended_;
}

bool Worker::read_ahead() {
  if (!stage_->started || !stage_->report.errors.empty() || !job_.control.may_read() ||
      (inlet_ && !inlet_->steer(*reader_))) {
    return false;
  }
  if (dead_letters_ && dead_letters_->wants_payload()) {
    stage_->payloads.clear();
    for (const Record& record : reader_->records()) {
      record.bytes.data() == nullptr ? stage_->payloads.append_null() : stage_->payloads.append_bytes(record.bytes);
    }
  }
  try {
    stage_->advance = reader_->postpone_advance();
    return stage_->advance && read(*ahead_);
  } catch (const Error&) {
    read_failure_ = std::current_exception();
    return false;
  }
}

void Worker::complete(Stage& stage) {
  const Inlet::Pass pass = inlet_ ? inlet_->enter() : Inlet::Pass();
  const std::unique_lock turn = stage.pipeline.take_turn();
  if (inlet_) {
    inlet_->begin(stage.batch, stage.split_states);
    follow_replay(stage);
  }
  std::optional<uint32_t> next_record;
  try {
    deliver_slices(stage, next_record);
  } catch (...) {
    stage.pipeline.roll_back();
    const std::scoped_lock lock(mutex_);
    if (next_record && !spool_broken_) {
      advance(stage, next_record);
    }
    throw;
  }
  job_.metrics.rows_read += stage.batch.rows();
  job_.metrics.skipped_records += stage.report.skipped_records;
  job_.metrics.nulled_values += stage.report.nulled_values;
  // A bad record after the last one that a LIMIT needs is not part of the job.
  if (stage.failure && !stage.pipeline.exhausted()) {
    fail_at(stage, *stage.failure);
  }
  slice_rows_ = std::min(kAnyRows, slice_rows_ + 1 + (slice_rows_ / 16));
}

void Worker::follow_replay(Stage& stage) const {
  if (job_.replay == nullptr || !job_.replay->under_way() || !job_.replay->suspects(source_.key, stage.batch)) {
    return;
  }
  stage.one_by_one = true;
  stage.started = false;
  stage.culprit = job_.replay->first_culprit(source_.key, stage.batch);
  if (stage.culprit) {
    RowErrors cut = {{.origin = stage.culprit->origin}};
    const uint32_t record = cut_at_first(cut, stage);
    std::erase_if(stage.report.errors, [&](const RowError& error) { return error.origin.record > record; });
  }
}

void Worker::fail_at(Stage& stage, const RowError& failure) const {
  if (stage.culprit && stage.culprit->origin.record == failure.origin.record) {
    throw KeyedRowFailure(stage.culprit->failure);
  }
  if (job_.observer != nullptr) {
    job_.observer->stopped_at(make_bad_row(failure, stage.batch, std::move(stage.failed_payload)));
  }
  const bool has_tables = !job_.endpoints.sinks.front().title.empty();
  throw_failed(absl::StrCat(describe(failure, stage.batch), has_tables && !dead_letters_ ? kDeadLettersHint : ""));
}

// A slice is the whole batch, unless that has too many matches. `next_record` follows the slices that were delivered.
void Worker::deliver_slices(Stage& stage, std::optional<uint32_t>& next_record) {
  Batch& batch = stage.batch;
  RowErrors& errors = stage.report.errors;
  take_errors(stage, true);
  // The batch is cut, or its bad records are left out, until the rest passes through every operator and sink.
  for (size_t first = 0;; take_errors(stage, stage.one_by_one)) {
    const size_t end = slice_end(stage, first);
    const Batch& rows = slice(stage, first, end);
    if (inlet_) {
      inlet_->check(rows, errors, stage.pipeline.watermarks());
    }
    if (!std::exchange(stage.started, false) || &rows != &batch) {
      stage.pipeline.start(rows, errors);
    }
    const uint32_t end_record = end == batch.rows() ? UINT32_MAX : batch.origins[end].record;
    if (!errors.empty() || !compute(stage, rows) || !add_dead_letters(stage, end_record)) {
      continue;
    }
    first = end;
    deliver(stage, rows, first == batch.rows());
    if (first == batch.rows()) {
      return;
    }
    next_record = end_record;
  }
}

// Errors are `certain` if no other record of the slice can have caused them.
void Worker::take_errors(Stage& stage, bool certain) {
  RowErrors& errors = stage.report.errors;
  if (errors.empty()) {
    return;
  }
  stage.started = false;
  if (!dead_letters_) {
    cut_at_first(errors, stage);
    return;
  }
  if (certain || !stage.pipeline.has_memory()) {
    for (RowError& error : errors) {
      const uint32_t record = error.origin.record;
      stage.aside.try_emplace(record, std::move(error));
    }
  } else {
    stage.one_by_one = true;
  }
  errors.clear();
}

// After about slice_rows_ rows, with all of the last one's record.
size_t Worker::slice_end(const Stage& stage, size_t first) const {
  const Batch& batch = stage.batch;
  size_t end = std::min(batch.rows(), first + (stage.one_by_one ? 1 : slice_rows_));
  while (end < batch.rows() && batch.origins[end].record == batch.origins[end - 1].record) {
    ++end;
  }
  return end;
}

// Without the records that are set aside.
const Batch& Worker::slice(const Stage& stage, size_t first, size_t end) {
  if (end - first == stage.batch.rows() && stage.aside.empty()) {
    return stage.batch;
  }
  PodVector<uint32_t> rows;
  for (auto row = static_cast<uint32_t>(first); row < end; ++row) {
    if (!stage.aside.contains(stage.batch.origins[row].record)) {
      rows.push_back(row);
    }
  }
  slice_.assign_rows(stage.batch, rows);
  return slice_;
}

// Adds to the lanes the dead letters before `end_record`. If their table cannot hold one, cuts the batch before its
// record instead, and returns false.
bool Worker::add_dead_letters(Stage& stage, uint32_t end_record) {
  const auto end = stage.aside.lower_bound(end_record);
  if (end == stage.aside.begin()) [[likely]] {
    return true;
  }
  const Batch& batch = stage.batch;
  dead_letters_->clear();
  for (auto entry = stage.aside.begin(); entry != end; ++entry) {
    const auto& [record, error] = *entry;
    const std::optional<std::string_view> bytes = original_bytes(stage, record);
    if (bytes || !dead_letters_->wants_payload()) {
      dead_letters_->add(error, batch, bytes.value_or(""));
    } else {
      dead_letters_->add(error, batch, payload(stage, record));
    }
  }
  if (RowErrors misfits = dead_letters_->check(job_.control.reading_stop()); !misfits.empty()) {
    stage.aside.erase(stage.aside.find(cut_at_first(misfits, stage)), stage.aside.end());
    return false;
  }
  for (auto entry = stage.aside.begin(); job_.observer != nullptr && entry != end; ++entry) {
    job_.observer->set_aside(make_bad_row(entry->second, batch, payload(stage, entry->first)));
  }
  stage.aside.erase(stage.aside.begin(), end);
  lanes_.add(dead_letters_->sink(), dead_letters_->rows());
  job_.metrics.dead_letters += dead_letters_->rows().rows();
  return true;
}

std::optional<std::string_view> Worker::original_bytes(const Stage& stage, uint32_t record) const {
  if (stage.advance) {
    const bool kept = record < stage.payloads.size() && !stage.payloads.is_null(record);
    return kept ? std::optional(stage.payloads.bytes(record)) : std::nullopt;
  }
  const std::span<const Record> records = reader_->records();
  const bool kept = record < records.size() && records[record].bytes.data() != nullptr;
  return kept ? std::optional(records[record].bytes) : std::nullopt;
}

// The record's bytes, or else its first row as JSON.
std::string Worker::payload(const Stage& stage, uint32_t record) const {
  if (const std::optional<std::string_view> bytes = original_bytes(stage, record)) {
    return std::string(*bytes);
  }
  const Batch& batch = stage.batch;
  const Origin* origin = std::ranges::lower_bound(batch.origins, record, {}, &Origin::record);
  if (origin == batch.origins.end() || origin->record != record) {
    return "";
  }
  return row_as_json(batch, job_.plan.nodes[source_.node].schema,
                     static_cast<uint32_t>(origin - batch.origins.begin()));
}

// Cuts the batch before the first bad record, makes its error the stage's failure, and gives its number.
uint32_t Worker::cut_at_first(RowErrors& errors, Stage& stage) const {
  RowError first = *std::ranges::min_element(errors, {}, [](const RowError& error) { return error.origin.record; });
  const uint32_t record = first.origin.record;
  stage.failure = std::move(first);
  stage.failed_payload = job_.observer != nullptr ? payload(stage, record) : "";
  Batch& batch = stage.batch;
  batch.truncate(std::ranges::lower_bound(batch.origins, record, {}, &Origin::record) - batch.origins.begin());
  errors.clear();
  return record;
}

// Returns false if the rows have errors or too many matches.
bool Worker::compute(Stage& stage, const Batch& rows) {
  RowErrors& errors = stage.report.errors;
  try {
    outputs_ = stage.pipeline.finish(errors);
  } catch (const BatchTooLarge&) {
    slice_rows_ = std::max<size_t>(std::min(slice_rows_, rows.rows()) / 2, 1);
    return false;
  }
  lanes_.check(outputs_, errors);
  return errors.empty();
}

void Worker::deliver(Stage& stage, const Batch& rows, bool ends_batch) {
  absl::Cleanup unless_noted = [this] {
    if (inlet_) {
      inlet_->break_off();
    }
  };
  if (inlet_) {
    inlet_->push(rows, outputs_);
    inlet_->report_late(rows, [&](uint32_t record) { return payload(stage, record); }, lanes_);
  }
  lanes_.write_direct();
  const std::scoped_lock lock(mutex_);
  spool_broken_ = true;  // Stays so if the disk fails halfway.
  lanes_.add_to(*spool_);
  stage.pipeline.commit(counters_);
  if (ends_batch) {
    advance(stage, stage.failure ? std::optional(stage.failure->origin.record) : std::nullopt);
  } else {
    mid_batch_ = true;
  }
  spool_broken_ = false;
  std::move(unless_noted).Cancel();
}

// Under the mutex.
void Worker::advance(Stage& stage, std::optional<uint32_t> stop_at) {
  const bool was_idle = moved_.empty() || mid_batch_;
  if (stage.advance) {
    stage.advance(stop_at, moved_);
  } else {
    reader_->advance(stop_at, moved_);
  }
  mid_batch_ = false;
  if (was_idle && !moved_.empty()) {
    job_.control.wake_coordinator();
  }
}

void Worker::add_backlog(Ledger::Backlog& backlog) {
  const std::scoped_lock lock(mutex_);
  if (spool_broken_ || mid_batch_) {
    return;
  }
  backlog.moved |= !moved_.empty();
  backlog.add(*spool_);
}

void Worker::cut() {
  const std::scoped_lock lock(mutex_);
  if (spool_broken_ || mid_batch_) {
    return;  // A later harvest has its rows, or the next run reads them again.
  }
  std::swap(spool_, harvested_spool_);
  std::swap(moved_, cut_.moved);
  std::swap(counters_, cut_.counters);
  if (inlet_) {
    inlet_->save(cut_.counters);
  }
}

void Worker::cut_rows() {
  const std::scoped_lock lock(mutex_);
  if (!spool_broken_) {
    std::swap(spool_, harvested_spool_);
  }
}

Harvest Worker::harvest() {
  cut_.source = source_.key;
  cut_.pieces = harvested_spool_->finish();
  return std::exchange(cut_, {});
}

std::optional<int64_t> Worker::lag() const {
  const int64_t lag = lag_;
  return lag < 0 ? std::nullopt : std::optional(lag);
}

}  // namespace millrace
