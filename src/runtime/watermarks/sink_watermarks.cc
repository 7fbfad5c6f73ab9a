#include "runtime/watermarks/sink_watermarks.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace millrace {

SinkWatermarks::SinkWatermarks(const Endpoints& endpoints) {
  for (const JobSink& each : endpoints.sinks) {
    if (auto* sink = dynamic_cast<StagingSink*>(each.sink.get()); sink != nullptr && sink->follows_watermark()) {
      followers_[each.node].sink = sink;
      followers_[each.node].key = "watermark at sink " + each.key;
    }
  }
}

WatermarkMerger* SinkWatermarks::merger(size_t node) {
  const auto found = followers_.find(node);
  return found == followers_.end() ? nullptr : &found->second.merger;
}

bool SinkWatermarks::moved() const {
  return std::ranges::any_of(
      followers_, [](const auto& entry) { return entry.second.merger.watermark().time != entry.second.noted; });
}

void SinkWatermarks::cut(Positions& counters) {
  for (auto& [node, follower] : followers_) {
    if (const int64_t time = follower.merger.watermark().time; std::exchange(follower.noted, time) != time) {
      counters[follower.key] = absl::StrCat(time);
    }
  }
}

void SinkWatermarks::delivered(const Positions& counters) {
  for (const auto& [node, follower] : followers_) {
    const auto noted = counters.find(follower.key);
    if (int64_t time = 0; noted != counters.end() && absl::SimpleAtoi(noted->second, &time)) {
      follower.sink->pass_watermark(time);
    }
  }
}

}  // namespace millrace
