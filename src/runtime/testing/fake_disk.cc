#include "runtime/testing/fake_disk.h"

#include <random>
#include <utility>

#include "core/error.h"
#include "state/storage/folder_storage.h"

namespace millrace {

class FakeDisk::OpenFile final : public FileWriter {
 public:
  OpenFile(FakeDisk& disk, InodePtr inode) : disk_(disk), inode_(std::move(inode)) {}

  void append(std::string_view bytes) override {
    disk_.before_operation_();
    inode_->bytes += disk_.full_ ? bytes.substr(0, bytes.size() / 2) : bytes;
    if (disk_.full_) {
      throw_failed("no space left on device");
    }
  }
  void finish() override {
    disk_.before_operation_();
    inode_->synced_bytes = inode_->bytes.size();
  }

 private:
  FakeDisk& disk_;
  InodePtr inode_;
};

class FakeDisk::Folder final : public FolderStorage {
 public:
  Folder(FakeDisk& disk, bool locked) : disk_(disk), locked_(locked) {}

  std::string location() const override { return "disk"; }
  bool locked() const override { return locked_; }

  std::string read(const std::string& name) override {
    disk_.before_operation_();
    return disk_.find(name)->bytes;
  }

  size_t read_at(const std::string& name, uint64_t offset, std::span<char> out) override {
    const std::string bytes = read(name);
    return offset < bytes.size() ? bytes.copy(out.data(), out.size(), offset) : 0;
  }

  // By age, since names have random parts and a seed must give the same run each time.
  std::vector<std::string> list() override {
    disk_.before_operation_();
    std::multimap<uint64_t, const std::string*> by_age;
    for (const auto& [name, inode] : disk_.names_) {
      by_age.emplace(inode->number, &name);
    }
    std::vector<std::string> names;
    for (const auto& [number, name] : by_age) {
      names.push_back(*name);
    }
    return names;
  }

 private:
  std::unique_ptr<FileWriter> open_new(const std::string& name) override {
    disk_.before_operation_();
    if (disk_.names_.contains(name)) {
      throw_failed(name + " exists");
    }
    const auto inode = std::make_shared<Inode>(++disk_.inodes_);
    disk_.change({.name = name, .inode = inode});
    return std::make_unique<OpenFile>(disk_, inode);
  }

  bool link(const std::string& from, const std::string& to) override {
    disk_.before_operation_();
    const InodePtr inode = disk_.find(from);
    if (disk_.names_.contains(to)) {
      return false;
    }
    disk_.change({.name = to, .inode = inode});
    return true;
  }

  void unlink(const std::string& name) override {
    disk_.before_operation_();
    disk_.change({.name = name});
  }

  void sync_folder() override {
    disk_.before_operation_();
    for (const Change& change : std::exchange(disk_.unsynced_, {})) {
      change.apply(disk_.synced_names_);
    }
  }

  FakeDisk& disk_;
  bool locked_;
};

std::shared_ptr<Storage> FakeDisk::open(bool locked) { return std::make_shared<Folder>(*this, locked); }

void FakeDisk::cut_power(uint64_t seed) {
  std::mt19937_64 random(seed);
  for (const Change& change : std::exchange(unsynced_, {})) {
    if (random() % 2 == 0) {
      change.apply(synced_names_);
    }
  }
  names_ = synced_names_;
  for (const auto& [name, inode] : names_) {
    const size_t halves_kept = (seed + inode->number) % 3;
    inode->synced_bytes += (inode->bytes.size() - inode->synced_bytes) * halves_kept / 2;
    inode->bytes.resize(inode->synced_bytes);
  }
}

void FakeDisk::Change::apply(Names& names) const {
  if (inode) {
    names[name] = inode;
  } else {
    names.erase(name);
  }
}

void FakeDisk::change(Change change) {
  change.apply(names_);
  unsynced_.push_back(std::move(change));
}

FakeDisk::InodePtr FakeDisk::find(const std::string& name) const {
  const auto found = names_.find(name);
  if (found == names_.end()) {
    throw_failed(name + " does not exist");
  }
  return found->second;
}

}  // namespace millrace
