#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <vector>

#include "core/system/clock.h"
#include "runtime/job_context.h"
#include "runtime/keyed/graph.h"
#include "runtime/run_options.h"

namespace millrace {

class Worker;

// Tells the log, the observer and RunOptions::on_progress how a job is doing. It decides nothing.
//
// Threads: the coordinator's.
class JobReport {
 public:
  // All of these outlive it, and it sees them as they are at each call.
  JobReport(const JobContext& context, const JobState& state, const RunOptions& options,
            const std::optional<KeyedGraph>& graph, const std::vector<std::unique_ptr<Worker>>& workers)
      : context_(context), state_(state), options_(options), graph_(graph), workers_(workers) {}

  void started() const;
  // Does nothing if the last one was a moment ago. `uncommitted_rows` are by sink.
  void show_progress(const std::vector<uint64_t>& uncommitted_rows, bool paused);
  void committed(int64_t duration_millis);
  // `failure` may be null.
  void ended(const std::exception_ptr& failure, bool writes_tables) const;
  void warn_of_undelivered_rows() const;

 private:
  static constexpr int64_t kProgressMillis = 250;

  Progress progress(const std::vector<uint64_t>& uncommitted_rows = {}, bool paused = false) const;
  void show_failed_row(const std::exception_ptr& failure) const;

  const JobContext& context_;
  const JobState& state_;
  const RunOptions& options_;
  const std::optional<KeyedGraph>& graph_;
  const std::vector<std::unique_ptr<Worker>>& workers_;
  int64_t started_ = monotonic_millis();
  int64_t next_progress_ = started_ + kProgressMillis;
  uint64_t checkpoints_ = 0;
  uint64_t checkpoint_millis_ = 0;
};

}  // namespace millrace
