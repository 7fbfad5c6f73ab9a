#pragma once

#include <optional>
#include <string>

#include "core/system/file.h"

namespace millrace {

// A new folder that only its owner can enter, and that is removed with this object. It is locked until then, so one
// without a lock was left by a crash.
//
// Checked by: spill_folder_test.cc.
class SpillFolder {
 public:
  explicit SpillFolder(const std::string& parent);
  SpillFolder(const SpillFolder&) = delete;
  SpillFolder& operator=(const SpillFolder&) = delete;
  ~SpillFolder();

  const std::string& path() const { return path_; }

  // Removes those of this user that crashes have left in `parent`.
  static void remove_abandoned(const std::string& parent);

 private:
  std::string path_;
  std::optional<File> lock_;
};

// Says what failed, and how to spill elsewhere.
[[noreturn]] void throw_cannot_spill(const std::string& folder, const std::string& reason);

}  // namespace millrace
