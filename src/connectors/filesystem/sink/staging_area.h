#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <set>

#include "connectors/filesystem/sink/stage.h"
#include "connectors/sink.h"
#include "core/system/file.h"

namespace millrace::files {

// A table's stages, at .staging/SERIES/OWNER/. A process takes one by renaming OWNER to its own name, which makes
// every later step of the last owner fail. An owner that lives holds a lock on .staging/.OWNER.
//
// Threads: any.
class StagingArea {
 public:
  // `replaced` are owners whose stages may be taken even if they live.
  StagingArea(std::string table, std::string owner, std::vector<std::string> replaced, std::string prefix,
              RollingPolicy policy);

  // Has `append` add the rows, unless the delivery is a repeat. If `apart`, no later rows join their files.
  void deliver(const Delivery& delivery, bool apart, const std::function<void(Stage&)>& append);
  // Also for the stages that others have left.
  void publish(Stage::Roll roll);
  // Every row from before it has been delivered.
  void pass_watermark(int64_t watermark) { watermark_ = watermark; }
  // No delivery that came will come again.
  void close();

 private:
  Stage& claim(const std::string& series, const Delivery& delivery);
  Stage& load(const std::string& series);
  bool is_gone(const std::string& owner) const;
  void adopt_abandoned();

  std::atomic<int64_t> watermark_ = INT64_MIN;
  std::mutex mutex_;
  std::string table_;
  std::string folder_;
  std::string owner_;
  std::vector<std::string> replaced_;
  std::string prefix_;
  RollingPolicy policy_;
  std::optional<File> lock_;
  std::map<std::string, Stage> stages_;
  std::set<std::string> delivered_;
};

}  // namespace millrace::files
