#include "state/storage/folder_storage.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "state/wire.h"

namespace millrace {

class FolderStorage::Writer final : public FileWriter {
 public:
  Writer(std::unique_ptr<FileWriter> file, std::atomic<bool>& folder_changed)
      : file_(std::move(file)), folder_changed_(folder_changed) {}

  void append(std::string_view bytes) override { file_->append(bytes); }
  void finish() override {
    file_->finish();
    folder_changed_ = true;
  }

 private:
  std::unique_ptr<FileWriter> file_;
  std::atomic<bool>& folder_changed_;
};

std::unique_ptr<FileWriter> FolderStorage::create(const std::string& name) {
  return std::make_unique<Writer>(open_new(name), folder_changed_);
}

bool FolderStorage::publish(const std::string& name, std::string_view bytes) {
  const std::string draft_name = absl::StrCat(random_name(), kDraftSuffix);
  const std::unique_ptr<FileWriter> draft = open_new(draft_name);
  draft->append(bytes);
  draft->finish();
  if (folder_changed_.exchange(false)) {
    sync_folder();
  }
  // Unlike rename, link refuses a name that is taken, also over NFS.
  const bool linked = link(draft_name, name);
  unlink(draft_name);
  sync_folder();
  folder_synced_ = true;
  return linked;
}

void FolderStorage::remove(const std::string& name) {
  // The record that makes this file spare may be from a process that was killed before it synced the name.
  if (!folder_synced_) {
    sync_folder();
    folder_synced_ = true;
  }
  unlink(name);
}

}  // namespace millrace
