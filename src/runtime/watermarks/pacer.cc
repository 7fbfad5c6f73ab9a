#include "runtime/watermarks/pacer.h"

#include <algorithm>
#include <utility>

namespace millrace {
namespace {

// A live stream is behind for moments, which is no backlog.
constexpr int64_t kBacklogMillis = 1000;
// Longer than Kafka's partitions take to get their turn.
constexpr int64_t kStuckMillis = 2000;
constexpr uint64_t kMilestones = 16;

bool is_beyond(int64_t time, int64_t lowest, int64_t drift) {
  return time > lowest && (lowest == kNoWatermark || time - lowest > drift);
}

}  // namespace

WatermarkBoard::Standing Pacer::standing_of(SourceClock& clock) {
  const SourceClock::Split* slowest = clock.slowest();
  WatermarkBoard::Standing standing{
      .active = slowest != nullptr, .source_highest = clock.highest(), .related_highest = clock.highest()};
  // Waiting would not bring a row from an empty partition, nor begin the next file.
  const auto can_catch_up = [](const SourceClock::Split& split) {
    return split.state == SplitState::kBehind && !split.label.empty();
  };
  for (const SourceClock::Split& split : clock.splits()) {
    if (split.counts() && (split.watermark != kNoWatermark || can_catch_up(split))) {
      standing.group_lowest = std::min(standing.group_lowest, split.watermark);
    }
  }
  if (slowest != nullptr && can_catch_up(*slowest) && slowest->behind_millis >= kBacklogMillis &&
      slowest->silent_millis < kStuckMillis) {
    standing.pace = slowest->watermark;
  }
  return standing;
}

void Pacer::hold(std::span<SourceClock::Split> splits, const WatermarkBoard::Standing& all, bool state_is_large) {
  leads_.resize(splits.size());
  for (size_t i = 0; i < splits.size(); ++i) {
    SourceClock::Split& split = splits[i];
    measure(leads_[i], split, state_is_large ? all.pace : kEndOfTime);
    split.held =
        split.counts() && (leads_[i].too_long || is_beyond(split.watermark, all.group_lowest, max_drift_millis_));
  }
}

// A split goes on when half of its lead is gone, so that it seldom stops and starts.
void Pacer::measure(Lead& lead, const SourceClock::Split& split, int64_t pace) const {
  std::deque<Milestone>& milestones = lead.milestones;
  if (split.watermark <= pace || (!milestones.empty() && split.rows < milestones.back().rows)) {
    milestones.clear();
  } else if (milestones.empty() || split.rows > milestones.back().rows + (most_rows_ahead_ / kMilestones)) {
    milestones.push_back({.watermark = split.watermark, .rows = split.rows});
  }
  while (!milestones.empty() && milestones.front().watermark <= pace) {
    milestones.pop_front();
  }
  const uint64_t rows = milestones.empty() ? 0 : split.rows - milestones.front().rows;
  lead.too_long = rows > (lead.too_long ? most_rows_ahead_ / 2 : most_rows_ahead_);
}

bool Pacer::steer(std::span<const SourceClock::Split> splits, SourceReader& reader) {
  const auto can_be_read = [](const SourceClock::Split& split) {
    return !split.held && split.state != SplitState::kNotRead && !split.label.empty();
  };
  if (std::ranges::any_of(splits, &SourceClock::Split::held) && std::ranges::none_of(splits, can_be_read)) {
    return false;
  }
  for (uint32_t i = 0; i < leads_.size(); ++i) {
    if (std::exchange(leads_[i].paused, splits[i].held) != splits[i].held) {
      reader.pause(i, splits[i].held);
    }
  }
  return true;
}

}  // namespace millrace
