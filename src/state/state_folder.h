#pragma once

#include <memory>
#include <string>
#include <vector>

#include "state/checkpoint_store.h"

// A state folder, seen from outside its job. `folder` is a path or a URL. A savepoint is a state folder of its own
// under savepoints/, for one process, with its own links to or copies of the rows files, so the job never has to know
// of it.
namespace millrace {

// Throws if the state belongs to another script that still exists. An empty `script` may use any state.
void require_owner(const Checkpoint& state, const std::string& folder, const std::string& script);

uint64_t rows_in_outbox(const Checkpoint& state);

// The last commit, of all workers together. These six take no lock on the folder, and so work while the job runs.
Checkpoint peek_state(const std::string& folder);
// Throws if a file of that commit is damaged. Gives how many bytes it has read.
uint64_t verify_state(const std::string& folder);
Checkpoint save_savepoint(const std::string& folder, const std::string& name);
std::vector<std::string> list_savepoints(const std::string& folder);
void delete_savepoint(const std::string& folder, const std::string& name);
// Throws if there is none of this name.
std::string savepoint_folder(const std::string& folder, const std::string& name);

// These three are refused while a job holds a local folder's lock, and fence a job on HDFS or S3.
std::unique_ptr<CheckpointStore> take_state(const std::string& folder);
// Returns how many undelivered rows went with it.
uint64_t discard_state(const std::string& folder);
// Commits the savepoint's jobs as the next epoch. Its deliveries keep their ids, which name the same rows.
void restore_savepoint(const std::string& folder, const std::string& name);

// The same for a caller that has locked the folder, and opened `store` as fresh.
void restore_savepoint(CheckpointStore& store, const std::string& name);

}  // namespace millrace
