#include "runtime/job_report.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/log.h"
#include "runtime/keyed/replay.h"
#include "runtime/worker.h"

namespace millrace {

void JobReport::started() const {
  if (options_.observer != nullptr) {
    options_.observer->job_started(context_.plan);
  }
  // An earlier run's rows are to be seen while the job waits for their target.
  if (const Progress first = progress(); options_.on_progress && first.rows_in_outbox > 0) {
    options_.on_progress(first);
  }
}

void JobReport::show_progress(const std::vector<uint64_t>& uncommitted_rows, bool paused) {
  if (options_.on_progress && monotonic_millis() >= next_progress_) {
    options_.on_progress(progress(uncommitted_rows, paused));
    next_progress_ = monotonic_millis() + kProgressMillis;
  }
}

void JobReport::committed(int64_t duration_millis) {
  ++checkpoints_;
  checkpoint_millis_ += duration_millis;
  if (options_.observer != nullptr) {
    options_.observer->committed(context_.store.draft().epoch, duration_millis, progress());
  }
}

void JobReport::ended(const std::exception_ptr& failure, bool writes_tables) const {
  const Progress last = progress();
  if (options_.observer != nullptr) {
    show_failed_row(failure);
    options_.observer->job_ended(last);
  }
  if (options_.worker && options_.worker->prepares()) {
    if (last.rows_written > 0) {
      log_info(absl::StrCat("delivered ", count_of(last.rows_written, "row"), " that earlier runs had left"));
    }
  } else if (writes_tables || last.skipped_records + last.nulled_values > 0) {
    const std::string_view unless_failed = state_.finished ? "finished" : "stopped";
    log_info(absl::StrCat(failure ? "failed" : unless_failed, " after ",
                          static_cast<double>(last.elapsed_millis) / 1000, " s: ", describe_counts(last)));
  }
}

void JobReport::show_failed_row(const std::exception_ptr& failure) const {
  try {
    if (failure) {
      std::rethrow_exception(failure);
    }
  } catch (const KeyedRowFailure& keyed) {
    options_.observer->stopped_at(keyed.row());
  } catch (...) {  // NOLINT(bugprone-empty-catch): the job throws it.
  }
}

void JobReport::warn_of_undelivered_rows() const {
  for (const JobSink& sink : context_.endpoints.sinks) {
    const auto outbox = state_.outboxes.find(sink.key);
    if (outbox != state_.outboxes.end() && !outbox->second.empty()) {
      log_warning(
          absl::StrCat(sink.title, ": the outbox in ", context_.store.storage().location(), " keeps ",
                       count_of(outbox->second.rows(), "row"),
                       " for the next run; edits to the query do not change them. If the target can never take them, "
                       "`millrace state divert` moves them to a file"));
    }
  }
}

Progress JobReport::progress(const std::vector<uint64_t>& uncommitted_rows, bool paused) const {
  const Metrics& metrics = context_.metrics;
  Progress progress{.elapsed_millis = monotonic_millis() - started_,
                    .rows_read = metrics.rows_read,
                    .bytes_read = metrics.bytes_read,
                    .rows_written = metrics.rows_written,
                    .delivered_bytes = metrics.delivered_bytes,
                    .rows_in_outbox = std::ranges::fold_left(uncommitted_rows, uint64_t{0}, std::plus()),
                    .outbox_bytes = context_.store.outbox_bytes(),
                    .skipped_records = metrics.skipped_records,
                    .nulled_values = metrics.nulled_values,
                    .dropped_deletes = metrics.dropped_deletes,
                    .dead_letters = metrics.dead_letters,
                    .late_rows = metrics.late_rows,
                    .checkpoints = checkpoints_,
                    .checkpoint_millis = checkpoint_millis_,
                    .paused = paused,
                    .node_rows = {context_.shared.node_rows.begin(), context_.shared.node_rows.end()}};
  if (graph_) {
    progress.operators = graph_->progress();
  }
  for (const auto& [key, outbox] : state_.outboxes) {
    progress.rows_in_outbox += outbox.rows();
  }
  for (const auto& worker : workers_) {
    if (const std::optional<int64_t> lag = worker->lag()) {
      progress.lag = progress.lag.value_or(0) + *lag;
    }
  }
  return progress;
}

}  // namespace millrace
