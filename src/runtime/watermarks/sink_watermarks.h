#pragma once

#include <map>
#include <string>

#include "connectors/staging_sink.h"
#include "runtime/endpoints.h"
#include "runtime/watermarks/watermark_merger.h"

namespace millrace {

// Brings watermarks to the sinks that follow them. Each epoch notes them among its counters, and a sink is told once
// all rows of that epoch are delivered.
//
// Threads: the coordinator's. Producers use the mergers.
class SinkWatermarks {
 public:
  explicit SinkWatermarks(const Endpoints& endpoints);

  // Null unless that node is such a sink.
  WatermarkMerger* merger(size_t node);
  // Whether one has moved since the last cut().
  bool moved() const;
  // Requires a closed gate.
  void cut(Positions& counters);
  void delivered(const Positions& counters);

 private:
  struct Follower {
    StagingSink* sink = nullptr;
    std::string key;
    WatermarkMerger merger;
    int64_t noted = kNoWatermark;
  };

  std::map<size_t, Follower> followers_;  // By node.
};

}  // namespace millrace
