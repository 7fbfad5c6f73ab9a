#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "state/storage/storage.h"

namespace millrace {

// Keeps Storage's promises on a file system, where a power cut may undo any write or change of a name that has not been
// synced. This class has the order of the calls, and a subclass makes them.
//
// Checked by: runtime/simulation_test.cc.
class FolderStorage : public Storage {
 public:
  std::unique_ptr<FileWriter> create(const std::string& name) final;
  bool publish(const std::string& name, std::string_view bytes) final;
  void remove(const std::string& name) final;

 private:
  class Writer;

  // The writer's finish() syncs the file's bytes, but not its name.
  virtual std::unique_ptr<FileWriter> open_new(const std::string& name) = 0;
  // Returns false if `to` is taken, or if the process that took it has removed `from`.
  virtual bool link(const std::string& from, const std::string& to) = 0;
  virtual void unlink(const std::string& name) = 0;
  virtual void sync_folder() = 0;

  std::atomic<bool> folder_changed_ = false;  // A finished file's name is not yet synced.
  std::atomic<bool> folder_synced_ = false;   // At least once.
};

}  // namespace millrace
