#include "runtime/watermarks/watermark_merger.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace millrace {

size_t WatermarkMerger::add_channel() {
  channels_.emplace_back();
  return channels_.size() - 1;
}

// The lowest of the active channels. If all that have not ended are idle, the highest of those.
Watermark WatermarkMerger::combined() const {
  int64_t lowest_active = kEndOfTime;
  std::optional<int64_t> highest_idle;
  for (const Watermark& channel : channels_) {
    if (channel.idle && channel.time != kEndOfTime) {
      highest_idle = std::max(highest_idle.value_or(kNoWatermark), channel.time);
    } else {
      lowest_active = std::min(lowest_active, channel.time);
    }
  }
  const bool idle = lowest_active == kEndOfTime && highest_idle;
  return {.time = std::max(watermark_.time, idle ? *highest_idle : lowest_active), .idle = idle};
}

bool WatermarkMerger::advance(size_t channel, Watermark watermark) {
  const std::scoped_lock lock(mutex_);
  channels_[channel] = watermark;
  const Watermark now = combined();
  return std::exchange(watermark_, now) != now;
}

Watermark WatermarkMerger::watermark() const {
  const std::scoped_lock lock(mutex_);
  return watermark_;
}

bool WatermarkMerger::allow(std::span<const size_t> channels, int64_t time) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(channels,
                             [&](size_t each) { return channels_[each].idle || channels_[each].time >= time; });
}

}  // namespace millrace
