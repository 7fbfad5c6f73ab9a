#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "state/storage/storage.h"

namespace millrace {

// One folder on a file system that promises as little as POSIX allows.
class FakeDisk {
 public:
  // `before_operation` may throw, to end the process there, or let other processes run.
  explicit FakeDisk(std::function<void()> before_operation) : before_operation_(std::move(before_operation)) {}

  // One process's view, through the real FolderStorage.
  std::shared_ptr<Storage> open(bool locked);
  // Keeps any subset of the unsynced changes of names, and any start of each file's unsynced bytes.
  void cut_power(uint64_t seed);
  // While the disk is full, a write stores half of its bytes and fails.
  void set_full(bool full) { full_ = full; }
  bool full() const { return full_; }
  size_t file_count() const { return names_.size(); }

 private:
  class Folder;
  class OpenFile;
  struct Inode {
    uint64_t number = 0;
    std::string bytes;
    size_t synced_bytes = 0;
  };
  using InodePtr = std::shared_ptr<Inode>;
  using Names = std::map<std::string, InodePtr>;
  struct Change {
    std::string name;
    InodePtr inode;  // Null removes the name.

    void apply(Names& names) const;
  };

  void change(Change change);
  InodePtr find(const std::string& name) const;

  std::function<void()> before_operation_;
  Names names_;
  Names synced_names_;
  std::vector<Change> unsynced_;
  uint64_t inodes_ = 0;
  bool full_ = false;
};

}  // namespace millrace
