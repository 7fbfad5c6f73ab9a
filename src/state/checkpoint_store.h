#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/error.h"
#include "state/checkpoint.h"
#include "state/storage/storage.h"

namespace millrace {

// Says that another process has the state now. This one must not take it back.
class Fenced : public Error {
 public:
  explicit Fenced(const std::string& location, std::string_view why = "");
};

// The highest number among the records in a folder's listing; 0 if there is none.
uint64_t newest_record(const std::vector<std::string>& names);

// A state folder: the newest epoch's record, and the files of rows and keyed state that it names.
//
// Invariants:
// 1. A record appears whole, under a number that nobody else has used, after the files that it names. That is the
//    commit. So of those who read the same record, one commits the next, and the others are fenced.
// 2. The newest record is never removed. A number that was used and removed can be published again, so a commit counts
//    only if the folder then shows no higher one, and still shows the one before.
// 3. A file is removed only after a record that does not name it. A crash leaves spare files, never a broken record.
// 4. Another process's file is removed only if it was seen before a commit of this one, which has fenced its writer.
//
// Threads: the coordinator's; storage(), verify() and the names serve any thread.
// Checked by: checkpoint_store_test.cc and runtime/division_simulation_test.cc.
class CheckpointStore {
 public:
  // Reads the newest record, or with `fresh` ignores its jobs. Throws if the state is damaged.
  CheckpointStore(std::shared_ptr<Storage> storage, bool fresh, int worker = 0);

  Storage& storage() { return *storage_; }
  const std::shared_ptr<Storage>& shared_storage() const { return storage_; }
  // What the next commit writes. Until the first, it is what the last run left.
  Checkpoint& draft() { return draft_; }
  // Rows that the last run had not delivered, and that `fresh` gives up.
  uint64_t discarded_rows() const { return discarded_rows_; }

  // Commits draft() as the next epoch. The first commit claims the folder.
  // After an error, Fenced too, the epoch may or may not be committed, and the store must not be used again.
  void commit();
  // Throws Fenced if another process has committed, or has asked to.
  void verify();
  // Asks the process that has the folder to stop, since one that commits all the time could win every race.
  void ask_for_folder();

  // Copies the files that `jobs` name from another folder into this one, and gives them their new names there.
  void adopt_rows(
      Storage& source, std::map<std::string, JobState>& jobs, const std::function<void()>& after_each = [] {});

  // The size and number of the committed rows files.
  uint64_t outbox_bytes() const { return outbox_bytes_; }
  uint64_t file_bytes(const std::string& file) const;  // 0 until it is committed.
  size_t outbox_files() const { return outbox_files_; }
  bool is_committed(const std::string& file) const { return committed_files_.contains(file); }

  // A name that no start of any job uses again, even after older state is restored: it holds a random part.
  std::string unique_name();
  // Such a name is this part, a hyphen and a number that rises. A worker other than 0 adds a dot and its number.
  const std::string& generation() const { return generation_; }
  std::string new_rows_file();
  std::string new_state_file();

 private:
  void load();
  bool is_asked_to_stop(const std::vector<std::string>& names) const;
  void remove_unused(const std::vector<std::string>& names);

  std::shared_ptr<Storage> storage_;
  Checkpoint draft_;
  uint64_t discarded_rows_ = 0;
  std::string generation_;
  std::atomic<uint64_t> names_given_ = 0;
  std::map<std::string, uint64_t> committed_files_;
  uint64_t outbox_bytes_ = 0;
  size_t outbox_files_ = 0;

  std::mutex mutex_;               // Held during a commit, and guards this group.
  uint64_t last_epoch_ = 0;        // Read or committed.
  bool in_doubt_ = false;          // Whether the record after it may be this store's own.
  std::vector<std::string> seen_;  // The sorted listing that showed that epoch.
};

// The worker that has made a generation.
int worker_of(std::string_view generation);

}  // namespace millrace
