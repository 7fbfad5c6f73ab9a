#include "connectors/postgres/source/scan_reader.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "core/format_value.h"
#include "core/log.h"
#include "core/system/clock.h"

namespace millrace::postgres {
namespace {

constexpr int64_t kWaitMillis = 100;
constexpr int64_t kLongestPauseMillis = 10'000;

class ScanReader final : public SourceReader {
 public:
  ScanReader(const Endpoint& endpoint, ScanPlan plan, std::vector<ScanSplit> splits, const SourceStart& start)
      : plan_(std::move(plan)),
        splits_(std::move(splits)),
        stop_(start.stop),
        repeatable_(start.repeatable),
        connection_(endpoint, start.stop),
        cells_(plan_.width()) {
    SplitLabels labels;
    for (const ScanSplit& split : splits_) {
      labels.push_back(absl::StrCat("table ", split.name, ", row"));
    }
    labels_ = std::make_shared<const SplitLabels>(std::move(labels));
  }

  bool read(Batch& out, DecodeReport& report) override {
    if (current_ == splits_.size()) {
      return false;
    }
    out.split_labels = labels_;
    records_ = 0;
    keys_.clear();
    if (const int64_t left = next_try_millis_ - monotonic_millis(); left > 0) {
      sleep_millis(std::min(left, kWaitMillis), stop_);
      return true;
    }
    try {
      fill(out, report);
    } catch (const Error& error) {
      recover_from(error);
    }
    return true;
  }

  void advance(std::optional<uint32_t> stop_at, Positions& moved) override {
    ScanSplit& split = splits_[current_];
    const uint32_t taken = stop_at.value_or(records_);
    if (taken > 0) {
      split.position.rows += taken;
      split.position.last_key = key_of(taken - 1);
    }
    split.position.done = std::exchange(ended_, false) && !stop_at;
    if (taken > 0 || split.position.done) {
      moved[split.name] = split.position.to_string();
    }
    current_ += split.position.done ? 1 : 0;
  }

  // The last state stands for the ranges after the current one.
  void split_states(std::vector<SplitState>& states) override {
    states.assign(splits_.size() + 1, SplitState::kNotRead);
    states[current_] = SplitState::kBehind;
    states.back() = current_ + 1 < splits_.size() ? SplitState::kBehind : SplitState::kNotRead;
  }

 private:
  void fill(Batch& out, DecodeReport& report) {
    const ScanSplit& split = splits_[current_];
    if (!streaming_) {
      connection_.start(plan_.query(split), Parameters(split.position.last_key.begin(), split.position.last_key.end()));
      streaming_ = true;
    }
    const int64_t deadline = monotonic_millis() + kWaitMillis;
    for (size_t bytes = 0; records_ < kBatchRecords && bytes < kBatchBytes; ++records_) {
      if (const Fetched fetched = connection_.fetch(cells_, deadline); fetched != Fetched::kRow) {
        ended_ = fetched == Fetched::kEnd;
        streaming_ = !ended_;
        break;
      }
      for (const Cell& cell : cells_) {
        bytes += cell.size;
      }
      take_row({.record = records_, .split = current_, .offset = split.position.rows + records_ + 1}, out, report);
    }
    if (records_ > 0 || ended_) {
      timeouts_.note_progress();
    }
    if (records_ > 0 && std::exchange(pause_millis_, 0) > 0) {
      log_info(absl::StrCat("table ", split.name, ": reading again"));
    }
  }

  void take_row(Origin origin, Batch& out, DecodeReport& report) {
    for (const size_t cell : plan_.key_cells()) {
      keys_.append_bytes({cells_[cell].data, cells_[cell].size});
    }
    std::optional<RowError> error = plan_.row_reader().read(cells_, out.columns);
    if (!error) [[likely]] {
      out.finish_row(origin);
      return;
    }
    out.truncate(out.rows());
    error->origin = origin;
    if (!plan_.key_cells().empty()) {
      const auto add_quoted = [](std::string* text, const std::string& value) { *text += quote(value); };
      absl::StrAppend(&error->reason, " (where ", plan_.key_names(), " is ",
                      absl::StrJoin(key_of(origin.record), ", ", add_quoted), ")");
    }
    report.errors.push_back(std::move(*error));
  }

  std::vector<std::string> key_of(uint32_t record) const {
    std::vector<std::string> key(plan_.key_cells().size());
    for (size_t i = 0; i < key.size(); ++i) {
      key[i] = keys_.bytes((record * key.size()) + i);
    }
    return key;
  }

  // The rows read so far stay in the batch.
  void recover_from(const Error& error) {
    const ScanSplit& split = splits_[current_];
    const std::string problem =
        absl::StrCat("table ", split.name, ": ", with_remedy(error, connection_.endpoint().user, "SELECT"));
    if (repeatable_ && is_cancellation(error)) {
      throw as_query_limit(error, split.name);
    }
    if (error.kind() != ErrorKind::kOutage || repeatable_) {
      throw Error(error.kind(), problem);
    }
    if (records_ > 0) {
      timeouts_.note_progress();
    }
    timeouts_.note(error, split.name);
    streaming_ = false;
    pause_millis_ = std::clamp(2 * pause_millis_, 2 * kWaitMillis, kLongestPauseMillis);
    next_try_millis_ = monotonic_millis() + pause_millis_;
    if (stop_.stop_requested()) {
      next_try_millis_ = INT64_MAX;
    } else if (plan_.key_cells().empty() && split.position.rows + records_ > 0) {
      throw_failed(absl::StrCat(problem, "; without a primary key the scan cannot go on where it stopped, and running ",
                                "the job again repeats the rows read so far"));
    } else {
      log_warning(absl::StrCat(problem, " (trying again)"));
    }
  }

  ScanPlan plan_;
  std::vector<ScanSplit> splits_;
  std::stop_token stop_;
  bool repeatable_;
  Connection connection_;
  std::shared_ptr<const SplitLabels> labels_;
  std::vector<Cell> cells_;
  uint32_t current_ = 0;
  bool streaming_ = false;
  TimeoutCount timeouts_;
  int64_t pause_millis_ = 0;
  int64_t next_try_millis_ = 0;

  // Of the last read().
  uint32_t records_ = 0;
  Column keys_{Type::bytes()};  // Each record's values in turn.
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<SourceReader> make_scan_reader(const Endpoint& endpoint, const ScanPlan& plan,
                                               std::vector<ScanSplit> splits, const SourceStart& start) {
  return std::make_unique<ScanReader>(endpoint, plan, std::move(splits), start);
}

}  // namespace millrace::postgres
