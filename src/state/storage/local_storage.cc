#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/system/file.h"
#include "state/storage/folder_storage.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;

// A folder's name must be durable, or a power cut could take it with all that was synced inside it. So a parent is
// synced before anything is put into its child, and only an empty folder can be one whose maker was killed in between.
void make_folder(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored)) {
    make_folder(folder.parent_path());
    if (::mkdir(folder.c_str(), 0777) != 0 && (errno != EEXIST || !fs::is_directory(folder, ignored))) {
      throw_file_error("create the state folder", folder.native());
    }
  }
  // A parent that others own may be closed to reading.
  if (const fs::path parent = folder / ".."; fs::is_empty(folder, ignored) && ::access(parent.c_str(), R_OK) == 0) {
    File(parent, O_RDONLY | O_DIRECTORY).sync();
  }
}

class LocalWriter final : public FileWriter {
 public:
  explicit LocalWriter(std::string path) : file_(std::move(path), O_WRONLY | O_CREAT | O_EXCL) {}

  void append(std::string_view bytes) override {
    try {
      file_.write(bytes);
    } catch (const Error& error) {
      throw_failed(absl::StrCat(error.what(),
                                ". Nothing is lost: make room, lower 'outbox.max-size' or move the folder "
                                "and name it with --state-dir, then run the job again"));
    }
  }
  void finish() override { file_.sync(); }

 private:
  File file_;
};

class LocalStorage final : public FolderStorage {
 public:
  LocalStorage(std::string path, Lock lock) : path_(std::move(path)), locked_(lock == Lock::kExclusive) {
    if (lock == Lock::kNone) {
      return;
    }
    ensure_folder();
    lock_.emplace(path_, O_RDONLY | O_DIRECTORY);
    if (::flock(lock_->descriptor(), (locked_ ? LOCK_EX : LOCK_SH) | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) {
        throw_file_error("lock", path_);
      }
      throw_failed(absl::StrCat("another process is already running this job: its state folder ", path_,
                                " is in use. Stop it first, or give this one its own --state-dir"));
    }
  }

  std::string location() const override { return path_; }
  bool locked() const override { return locked_; }

  std::shared_ptr<Storage> folder(const std::string& name) override {
    return std::make_shared<LocalStorage>(path_of(name), Lock::kNone);
  }

  void copy(Storage& source, const std::string& from, const std::string& to) override {
    const auto* local = dynamic_cast<const LocalStorage*>(&source);
    ensure_folder();
    if (local == nullptr || ::link(local->path_of(from).c_str(), path_of(to).c_str()) != 0) {
      Storage::copy(source, from, to);
    }
    sync_folder();
  }

  std::string read(const std::string& name) override { return File(path_of(name), O_RDONLY).read_rest(SIZE_MAX); }

  size_t read_at(const std::string& name, uint64_t offset, std::span<char> out) override {
    return File(path_of(name), O_RDONLY).read_at(offset, out);
  }

  std::vector<std::string> list() override {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator entry(path_, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory) {
      throw_failed(absl::StrCat("cannot list ", path_, ": ", error.message()));
    }
    return names;
  }

 private:
  std::unique_ptr<FileWriter> open_new(const std::string& name) override {
    ensure_folder();
    return std::make_unique<LocalWriter>(path_of(name));
  }

  bool link(const std::string& from, const std::string& to) override {
    const bool linked = ::link(path_of(from).c_str(), path_of(to).c_str()) == 0;
    if (!linked && errno != EEXIST && errno != ENOENT) {
      throw_file_error("create", path_of(to));
    }
    return linked;
  }

  void unlink(const std::string& name) override {
    if (std::remove(path_of(name).c_str()) != 0 && errno != ENOENT) {
      throw_file_error("remove", path_of(name));
    }
  }

  void sync_folder() override {
    if (exists_ || ::access(path_.c_str(), F_OK) == 0) {
      File(path_, O_RDONLY | O_DIRECTORY).sync();
    }
  }

  void ensure_folder() {
    if (exists_) {
      return;
    }
    try {
      make_folder(fs::absolute(path_));
    } catch (const Error& error) {
      throw_failed(absl::StrCat(error.what(), "; choose another folder with --state-dir"));
    }
    exists_ = true;
  }

  std::string path_of(std::string_view name) const { return absl::StrCat(path_, "/", name); }

  std::string path_;
  bool locked_;
  std::optional<File> lock_;
  std::atomic<bool> exists_ = false;
};

}  // namespace

std::unique_ptr<Storage> open_local_storage(const std::string& folder, Lock lock) {
  return std::make_unique<LocalStorage>(folder, lock);
}

}  // namespace millrace
