#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/pod_vector.h"
#include "state/checkpoint_store.h"

namespace millrace {

// The durable form of a job's keyed state: every change, in checksummed blocks, in files that an epoch's record lists.
//
// A *sweep* keeps the log short. Once it is twice the size of the state, each epoch also writes a share of the
// unchanged entries, in proportion to its changes. When all have been written, the files from before are dropped. So a
// checkpoint costs what changed, and a restore what is stored.
//
// Threads: append() serves any; the rest is the coordinator's.
// Checked by: table_test.cc.
class ChangeLog {
 public:
  struct Block {
    uint64_t operator_id = 0;
    std::string_view table;
    std::string_view records;
  };
  // Of the entries' positions.
  struct Range {
    uint64_t begin = 0;
    uint64_t end = 0;
  };

  struct Limits {
    // A log this much larger than twice the state is not worth a sweep, and no sweep goes slower.
    uint64_t slack_bytes;
    // Every record lists all files, so past this number some small ones are joined.
    size_t most_files;
    size_t joined_files;
  };
  static constexpr Limits kLimits{.slack_bytes = uint64_t{256} << 10, .most_files = 48, .joined_files = 16};

  // `files` is what the last epoch left.
  ChangeLog(CheckpointStore& store, std::vector<StateFile> files, Limits limits = kLimits);

  // Each gives the blocks oldest first, with the file's location, and throws at one that is damaged.
  using Apply = std::function<void(const Block&, const std::string&)>;
  static void read(Storage& storage, const StateFile& file, const Apply& apply);
  void replay(const Apply& apply) const;

  void append(const Block& block);

  // An epoch takes these steps. Nothing may change the state from the first until cut() returns.
  // Gives the entries to be written again. `live_bytes` is the size of the state.
  Range begin_epoch(uint64_t live_bytes);
  void cut();
  // Makes what came before the cut durable with the next commit, and gives the files that then hold the state.
  const std::vector<StateFile>& finish_epoch();

 private:
  struct OpenFile {
    StateFile file;
    std::unique_ptr<FileWriter> writer;
  };

  OpenFile create();
  void join_small_files();

  CheckpointStore& store_;
  Limits limits_;
  std::vector<StateFile> files_;
  std::vector<OpenFile> cut_;

  bool sweeping_ = false;
  uint64_t swept_ = 0;  // The position that the sweep has reached.
  size_t files_before_sweep_ = 0;
  uint64_t swept_bytes_ = 0;    // By the last epoch, roughly.
  uint64_t changed_bytes_ = 0;  // Likewise.

  std::mutex mutex_;
  std::vector<OpenFile> open_;  // Under the mutex. Only the last may still have its writer.
  Bytes head_;                  // Under the mutex.
};

}  // namespace millrace
