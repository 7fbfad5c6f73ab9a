#include "runtime/keyed/inlet.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "planner/keyed/keyed_operation.h"
#include "runtime/keyed/graph.h"
#include "runtime/keyed/replay.h"

namespace millrace {
namespace {

// A longer gap was spent waiting for something other than the source, so it says nothing about idleness.
constexpr int64_t kLongestBeatMillis = 250;
constexpr int64_t kLookAtStateMillis = 100;
// State is large from this part of its memory. A split may then lead by one row for so many bytes of that memory.
constexpr int64_t kLargeStateShare = 8;
constexpr int64_t kBytesPerRowAhead = 4096;
constexpr int64_t kLeastRowsAhead = 2 * kBatchRecords;
// A partition is worth a warning when it has been silent for this long, and is this far behind in event time.
constexpr int64_t kSilenceMillis = 10'000;
constexpr int64_t kHeldBackMillis = 60'000;

bool uses_event_time(const PlanNode& node) {
  const auto* keyed = std::get_if<KeyedNode>(&node.operation);
  return keyed != nullptr && keyed->operation->uses_event_time();
}

bool reads_any(const PlanNode& node, const std::vector<bool>& nodes) {
  return std::ranges::any_of(node.inputs, [&](size_t input) { return nodes[input]; });
}

struct UsesOfEventTime {
  std::optional<size_t> last;
  // Whether a window reads the changes of a keyed node, in which a record of any time may retract an old row.
  bool of_made_changes = false;
};

UsesOfEventTime find_uses_of_event_time(const JobPlan& plan, size_t source) {
  UsesOfEventTime uses;
  std::vector<bool> reached(plan.nodes.size());
  std::vector<bool> from_state(plan.nodes.size());
  reached[source] = true;
  for (size_t id = source + 1; id < plan.nodes.size(); ++id) {
    const PlanNode& node = plan.nodes[id];
    const auto* keyed = std::get_if<KeyedNode>(&node.operation);
    reached[id] = reads_any(node, reached);
    from_state[id] = reads_any(node, from_state);
    if (reached[id] && keyed != nullptr) {
      if (uses_event_time(node)) {
        uses.last = id;
        uses.of_made_changes |= from_state[id] && keyed->inputs.size() == 1 && keyed->inputs[0].updates;
      }
      from_state[id] = true;
    }
  }
  return uses;
}

}  // namespace

const EventTime* event_time_of(const PlanNode& node) {
  const auto* scan = std::get_if<ScanNode>(&node.operation);
  return scan != nullptr && scan->event_time ? &*scan->event_time : nullptr;
}

Inlet::Inlet(KeyedGraph& graph, Common& common, const JobSource& source, const Counters& stored, bool alone)
    : graph_(graph),
      common_(common),
      source_(source),
      exchange_(graph, source.node),
      late_rows_(graph.job(), source.node),
      parts_(graph.job().plan),
      event_time_(event_time_of(graph.job().plan.nodes[source.node])),
      pacer_(event_time_ != nullptr ? event_time_->max_drift_millis : 0,
             std::max(graph.job().plan.settings.state_memory_bytes / kBytesPerRowAhead, kLeastRowsAhead)),
      last_beat_(monotonic_millis()) {
  ++common.unended;
  if (event_time_ != nullptr) {
    clock_.emplace(*event_time_, absl::StrCat("watermark of ", source.key, ", "), stored, alone);
    const UsesOfEventTime uses = find_uses_of_event_time(graph.job().plan, source.node);
    if (uses.of_made_changes) {
      clock_->suspect_all();
    }
    seat_ = common.board.add(
        {.source = source.node, .meeting = uses.last, .alignment_group = event_time_->alignment_group});
  }
}

bool Inlet::steer(SourceReader& reader) { return !clock_ || pacer_.steer(clock_->splits(), reader); }

// A LIMIT's count is shared by all that reach it, before or after a keyed node, so such a job runs a batch at a time.
Inlet::Pass Inlet::enter() {
  SharedState& shared = graph_.job().shared;
  Pass pass{.gate = std::unique_lock(graph_.gate())};
  if (!shared.limits.empty()) {
    pass.turn = std::unique_lock(shared.limits_mutex);
  }
  return pass;
}

// A split that wakes must hold the watermark before its rows arrive.
void Inlet::begin(const Batch& rows, std::span<const SplitState> states) {
  if (clock_) {
    clock_->begin(rows, states);
    tell_slowest(*clock_);
  }
}

void Inlet::tell_slowest(const SourceClock& clock) {
  if (const SourceClock::Split* slowest = clock.slowest()) {
    exchange_.advance({.time = slowest->watermark});
  }
}

void Inlet::check(const Batch& rows, RowErrors& errors, RowWatermarks* shown) {
  if (clock_) {
    clock_->check(rows, errors, shown);
  }
}

template <typename Call>
void Inlet::blame_on(const Batch& rows, Call call) {
  try {
    call();
    graph_.settle();
  } catch (const KeyedRowFailure& failure) {
    if (Replay* replay = graph_.job().replay) {
      replay->blame(source_.key, rows, failure);
    }
    throw;
  }
}

void Inlet::push(const Batch& rows, std::span<const Pipeline::Output> outputs) {
  pushed_.assign(outputs.size(), 0);
  blame_on(rows, [&] { clock_ ? push_with_watermarks(*clock_, outputs) : push_before(UINT32_MAX, outputs); });
  if (rows.rows() > 0) {
    last_record_.clear();
    last_record_.finish_row(rows.origins.back());
    last_record_.split_labels = rows.split_labels;
  }
}

void Inlet::push_with_watermarks(SourceClock& clock, std::span<const Pipeline::Output> outputs) {
  int64_t of_interest = kNoWatermark;
  for (const auto& [record, watermark] : clock.take()) {
    of_interest = watermark >= of_interest ? exchange_.next_of_interest() : of_interest;
    if (watermark >= of_interest) {
      push_before(record, outputs);
      exchange_.advance({.time = watermark});
    }
  }
  push_before(UINT32_MAX, outputs);
  tell_slowest(clock);
}

// Operators keep the order of records.
void Inlet::push_before(uint32_t record, std::span<const Pipeline::Output> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [node, batch, input] = outputs[i];
    if (input && record == UINT32_MAX && pushed_[i] == 0) {
      exchange_.push(outputs[i], *batch);
      continue;
    }
    some_.clear();
    while (input && pushed_[i] < batch->rows() && batch->origins[pushed_[i]].record < record) {
      some_.push_back(static_cast<uint32_t>(pushed_[i]++));
    }
    if (!some_.empty()) {
      exchange_.push(outputs[i], parts_.gather(node, *input, *batch, some_));
    }
  }
}

void Inlet::report_late(const Batch& rows, std::function<std::string(uint32_t record)> payload, SinkLanes& lanes) {
  const auto time = [&](uint32_t record) {
    const size_t row = std::ranges::lower_bound(rows.origins, record, {}, &Origin::record) - rows.origins.begin();
    return clock_ ? std::optional(clock_->time_of(row)) : std::nullopt;
  };
  if (!exchange_.late().empty()) {
    late_rows_.report(exchange_.late(), {.batch = rows, .time = time, .payload = std::move(payload)}, lanes);
  }
}

void Inlet::break_off() { graph_.break_off(); }

void Inlet::beat() {
  if (clock_) {
    const Pass pass = enter();
    // The watermark may leap when a split ends.
    blame_on(last_record_, [&] { keep_time(*clock_); });
  }
  if (graph_.take_tick()) {
    const Pass pass = enter();
    graph_.tick();
    graph_.settle();
  }
}

// The stages hear that a reader is active before the board does, so that a source never seems idle by mistake.
void Inlet::keep_time(SourceClock& clock) {
  const int64_t now = monotonic_millis();
  clock.end();
  clock.pass_time(std::min(now - std::exchange(last_beat_, now), kLongestBeatMillis));
  tell_slowest(clock);
  const WatermarkBoard::Standing all = common_.board.post(seat_, Pacer::standing_of(clock));
  if (const SourceClock::Split* slowest = clock.slowest()) {
    warn_of_silence(*slowest, all.related_highest);
  } else {
    // A reader without splits gives way to the source's others. If none has any, as between files, it stands in.
    exchange_.advance({.time = all.source_highest, .idle = all.active || clock.idle()});
  }
  pacer_.hold(clock.splits(), all, all.pace != kEndOfTime && state_is_large(now));
}

bool Inlet::state_is_large(int64_t now) {
  if (now >= next_look_at_state_) {
    const JobPlan& plan = graph_.job().plan;
    uint64_t bytes = 0;
    for (const Progress::Operator& each : graph_.progress()) {
      bytes += uses_event_time(plan.nodes[each.node]) ? std::max(each.state_bytes, each.memory_bytes) : 0;
    }
    state_is_large_ = std::cmp_greater(bytes, plan.settings.state_memory_bytes / kLargeStateShare);
    next_look_at_state_ = now + kLookAtStateMillis;
  }
  return state_is_large_;
}

void Inlet::warn_of_silence(const SourceClock::Split& slowest, int64_t highest) {
  if (event_time_->idle_millis > 0 || slowest.quiet_millis < kSilenceMillis || highest == kNoWatermark ||
      slowest.watermark > highest - kHeldBackMillis || !common_.board.take_warning()) {
    return;
  }
  const size_t unit = slowest.label.rfind(", ");
  log_warning(absl::StrCat(
      source_.title, unit == std::string::npos ? "" : ": " + slowest.label.substr(0, unit), " has had no row for ",
      slowest.quiet_millis / 1000, " s and holds the watermark ",
      slowest.watermark == kNoWatermark ? "back" : "at " + show_time(slowest.watermark), ", while others have reached ",
      show_time(highest),
      "; their rows wait in the state. To go on without silent partitions, SET 'table.exec.source.idle-timeout' = '1 "
      "min'"));
}

void Inlet::end() {
  const Pass pass = enter();
  Replay* replay = graph_.job().replay;
  const size_t left = --common_.unended;
  if (replay != nullptr) {
    replay->check_end(left);
  }
  try {
    exchange_.advance({.time = kEndOfTime});
    graph_.settle();
  } catch (const KeyedRowFailure& failure) {
    if (replay != nullptr) {
      replay->blame_end(common_.unended, failure);
    }
    throw;
  }
  if (clock_) {
    common_.board.post(seat_, {.source_highest = clock_->highest(), .related_highest = clock_->highest()});
  }
}

void Inlet::save(Counters& moved) {
  if (clock_) {
    clock_->save(moved);
  }
}

}  // namespace millrace
