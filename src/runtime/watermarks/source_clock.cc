#include "runtime/watermarks/source_clock.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "connectors/erased_position.h"

namespace millrace {

using enum SplitState;

SourceClock::SourceClock(const EventTime& event_time, std::string prefix, Counters stored, bool alone)
    : event_time_(event_time),
      prefix_(std::move(prefix)),
      stored_(std::move(stored)),
      alone_(alone),
      time_(event_time.time),
      mark_(event_time.watermark) {}

void SourceClock::begin(const Batch& rows, std::span<const SplitState> states) {
  one_stream_ = states.empty();
  if (one_stream_) {
    states_.assign(1, rows.rows() >= kBatchRecords / 2 ? kBehind : kCaughtUp);
  } else {
    states_.assign(states.begin(), states.end());
  }
  states_.resize(std::max(states_.size(), splits_.size()), kNotRead);
  splits_.resize(states_.size());
  if (one_stream_ && splits_[0].label.empty()) {
    relabel({"all rows"});
  } else if (!one_stream_ && rows.split_labels && std::exchange(labels_, rows.split_labels) != rows.split_labels) {
    relabel(*labels_);
  }
  for (size_t i = 0; i < splits_.size(); ++i) {
    splits_[i].state = states_[i] == kNotRead ? splits_[i].state : states_[i];
    splits_[i].idle &= states_[i] != kBehind;
  }
  for (size_t row = 0; row < rows.rows();) {
    const size_t first = row;
    const uint32_t number = split_of(rows.origins[row]);
    while (row < rows.rows() && split_of(rows.origins[row]) == number) {
      ++row;
    }
    ensure(number < splits_.size(), "a reader gives the state of each split that has rows");
    Split& split = splits_[number];
    split.state = split.state == kNotRead ? kBehind : split.state;
    split.rows += row - first;
    split.idle = false;
    silent_millis_ = split.silent_millis = split.quiet_millis = 0;
  }
}

// A reader of files gives each the same number.
void SourceClock::relabel(const SplitLabels& labels) {
  for (size_t i = 0; i < std::min(labels.size(), splits_.size()); ++i) {
    Split& split = splits_[i];
    if (split.label == labels[i]) {
      continue;
    }
    if (std::string key = prefix_ + split.label; stored_.erase(key) > 0) {
      gone_.push_back(std::move(key));
    }
    split = {.label = labels[i]};
    const auto stored = stored_.find(prefix_ + split.label);
    if (int64_t time = 0;
        stored != stored_.end() && (alone_ || !one_stream_) && absl::SimpleAtoi(stored->second, &time)) {
      split.watermark = time;
      highest_ = std::max(highest_, time);
    }
  }
}

void SourceClock::check(const Batch& rows, RowErrors& errors, RowWatermarks* shown) {
  stragglers_.clear();
  trial_.resize(splits_.size());
  std::ranges::transform(splits_, trial_.begin(), &Split::watermark);
  trial_shown_ = shown_;
  if (rows.rows() == 0) {
    return;
  }
  with_time_.columns = rows.columns;
  const ColumnPtr times = with_time_.columns.emplace_back(time_.evaluate(rows, event_time_.column, errors));
  for (size_t row = 0, end = times->has_nulls() ? rows.rows() : 0; row < end; ++row) {
    if (times->is_null(row)) {
      errors.push_back({.origin = rows.origins[row],
                        .column = event_time_.column,
                        .reason = "the value is NULL or missing, but the column is the table's event time"});
    }
  }
  take_row_headers(rows, with_time_);
  trace(rows, *mark_.evaluate(with_time_, event_time_.column, errors), shown);
}

int64_t SourceClock::lowest_trial(size_t except) const {
  int64_t lowest = kEndOfTime;
  for (size_t i = 0; i < splits_.size(); ++i) {
    lowest = i != except && splits_[i].counts() ? std::min(lowest, trial_[i]) : lowest;
  }
  return lowest;
}

// Goes by runs of one split's rows, during which the other splits stand still.
void SourceClock::trace(const Batch& rows, const Column& marks, RowWatermarks* shown) {
  const std::span<const Origin> origins = rows.origins;
  const std::span<const Timestamp> times = with_time_.columns.back()->values<Timestamp>();
  const std::span<const Timestamp> mark_times = marks.values<Timestamp>();
  const bool has_nulls = marks.has_nulls();
  if (shown != nullptr) {
    shown->by_record.resize(origins.back().record + 1);
  }
  int64_t lowest = lowest_trial(SIZE_MAX);
  int64_t told = lowest;
  uint32_t record = UINT32_MAX;
  for (size_t row = 0; row < origins.size();) {
    const uint32_t split = split_of(origins[row]);
    int64_t own = trial_[split];
    const int64_t others = own > lowest ? lowest : lowest_trial(split);
    for (; row < origins.size() && split_of(origins[row]) == split; ++row) {
      // The rows of one record go on together, so none is judged by another's time.
      if (origins[row].record != record) {
        record = origins[row].record;
        lowest = std::min(own, others);
      }
      if ((to_millis(times[row]) <= lowest || suspects_all_) && lowest > told) [[unlikely]] {
        stragglers_.push_back({.record = record, .watermark = told = lowest});
      }
      if (shown != nullptr) {
        shown->by_record[record] = trial_shown_ = std::max(trial_shown_, lowest);
      }
      if (!has_nulls || !marks.is_null(row)) {
        own = std::max(own, to_millis(mark_times[row]));
      }
    }
    trial_[split] = own;
    lowest = std::min(own, others);
  }
  trial_shown_ = std::max(trial_shown_, lowest);
}

std::span<const SourceClock::Straggler> SourceClock::take() {
  for (size_t i = 0; i < splits_.size(); ++i) {
    splits_[i].watermark = trial_[i];
    highest_ = std::max(highest_, trial_[i]);
  }
  shown_ = trial_shown_;
  return stragglers_;
}

void SourceClock::end() {
  for (size_t i = 0; i < splits_.size(); ++i) {
    splits_[i].state = states_[i];
  }
}

void SourceClock::pass_time(int64_t millis) {
  for (Split& split : splits_) {
    const bool quiet = split.state == kCaughtUp && !split.held;
    // The time is added afterwards, so that a split that has just given rows is not idle.
    split.idle = quiet && event_time_.idle_millis > 0 && split.quiet_millis >= event_time_.idle_millis;
    split.quiet_millis = quiet ? split.quiet_millis + millis : 0;
    split.behind_millis = split.state == kBehind ? split.behind_millis + millis : 0;
    split.silent_millis += millis;
  }
  silent_millis_ += millis;
}

void SourceClock::save(Counters& moved) {
  for (const std::string& key : std::exchange(gone_, {})) {
    moved[key] = kErasedPosition;
  }
  for (const Split& split : splits_) {
    if (split.watermark == kNoWatermark || (one_stream_ && !alone_)) {
      continue;
    }
    const std::string key = prefix_ + split.label;
    if (const std::string time = absl::StrCat(split.watermark); std::exchange(stored_[key], time) != time) {
      moved[key] = time;
    }
  }
}

const SourceClock::Split* SourceClock::slowest() const {
  const Split* slowest = nullptr;
  for (const Split& split : splits_) {
    slowest = split.counts() && (slowest == nullptr || split.watermark < slowest->watermark) ? &split : slowest;
  }
  return slowest;
}

bool SourceClock::idle() const {
  return std::ranges::any_of(splits_, &Split::idle) ||
         (event_time_.idle_millis > 0 && silent_millis_ >= event_time_.idle_millis);
}

}  // namespace millrace
