#include "state/state_folder.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/error.h"
#include "core/format_value.h"
#include "core/text/suggest.h"
#include "state/division.h"
#include "state/verification.h"

namespace millrace {
namespace {

constexpr size_t kLongestName = 100;
constexpr const char* kSavepoints = "savepoints";

// Someone waits for the answer, so a wrong address is reported at once.
std::shared_ptr<Storage> open(const std::string& folder, Lock lock = Lock::kNone) {
  return open_storage(folder, lock, {.first_contact_millis = 0});
}

bool is_valid_name(std::string_view name) {
  return !name.empty() && name.size() <= kLongestName && name[0] != '.' && std::ranges::all_of(name, [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("-_.").contains(c);
  });
}

bool has_record(Storage& folder) { return newest_record(folder.list()) > 0; }

bool is_savepoint(Storage& savepoints, const std::string& name) {
  return is_valid_name(name) && has_record(*savepoints.folder(name));
}

void require_state(const std::string& folder) {
  if (!has_record(*open(folder))) {
    throw_failed(
        absl::StrCat("there is no state in ", folder, "; run the job first, or name its folder with --state-dir"));
  }
}

WholeState take_whole(const std::string& folder, bool fresh) {
  return take_whole_state(open(folder, Lock::kExclusive), fresh, [](const CheckpointStore&) { return true; });
}

void draft_savepoint(CheckpointStore& store, const std::string& name) {
  const std::shared_ptr<Storage> savepoint = open(savepoint_folder(store.storage().location(), name));
  verify_files(savepoint);  // A damaged one must not replace state that is sound.
  Checkpoint saved = peek_whole_state(savepoint, &store);
  store.draft().jobs = std::move(saved.jobs);
  store.draft().finished = saved.finished;
}

}  // namespace

uint64_t rows_in_outbox(const Checkpoint& state) {
  uint64_t rows = 0;
  for (const auto& [job_key, job] : state.jobs) {
    for (const auto& [key, outbox] : job.outboxes) {
      rows += outbox.rows();
    }
  }
  return rows;
}

void require_owner(const Checkpoint& state, const std::string& folder, const std::string& script) {
  if (!script.empty() && state.owner != script && ::access(state.owner.c_str(), F_OK) == 0) {
    throw_failed(
        absl::StrCat("the state in ", folder, " belongs to ", state.owner,
                     ". Rename this script or give it a --state-dir: its own, or that folder to take the job over"));
  }
}

Checkpoint peek_state(const std::string& folder) {
  Checkpoint state = peek_whole_state(open(folder));
  if (state.epoch == 0) {
    require_state(folder);
  }
  return state;
}

uint64_t verify_state(const std::string& folder) {
  peek_state(folder);
  return verify_files(open(folder));
}

Checkpoint save_savepoint(const std::string& folder, const std::string& name) {
  if (!is_valid_name(name)) {
    throw_invalid(absl::StrCat("a savepoint's name has up to ", kLongestName,
                               " letters, digits, '-', '_' and '.', and no '.' first; it cannot be ", quote(name)));
  }
  require_state(folder);
  const std::shared_ptr<Storage> root = open(folder);
  // The savepoint appears with its record, whose commit removes whatever an interrupted try has left.
  CheckpointStore copy(root->folder(kSavepoints)->folder(name), true);
  if (copy.draft().epoch > 0) {
    throw_failed(absl::StrCat("there is already a savepoint ", name, "; choose another name, or delete it first"));
  }
  const Checkpoint state = peek_whole_state(root, &copy);
  copy.draft() = {.epoch = state.epoch - 1, .owner = state.owner, .jobs = state.jobs, .finished = state.finished};
  copy.commit();
  return copy.draft();
}

std::vector<std::string> list_savepoints(const std::string& folder) {
  const std::shared_ptr<Storage> savepoints = open(folder)->folder(kSavepoints);
  std::vector<std::string> names = savepoints->list();
  std::erase_if(names, [&](const std::string& name) { return !is_savepoint(*savepoints, name); });
  std::ranges::sort(names);
  return names;
}

std::string savepoint_folder(const std::string& folder, const std::string& name) {
  if (!is_savepoint(*open(folder)->folder(kSavepoints), name)) {
    throw_failed(absl::StrCat("the state in ", folder, " has no savepoint ", quote(name),
                              did_you_mean(name, list_savepoints(folder))));
  }
  return absl::StrCat(absl::StripSuffix(folder, "/"), "/", kSavepoints, "/", name);
}

void delete_savepoint(const std::string& folder, const std::string& name) {
  {
    const std::shared_ptr<Storage> savepoint = open(savepoint_folder(folder, name));
    for (const std::string& file : savepoint->list()) {
      savepoint->remove(file);
    }
  }
  open(folder)->folder(kSavepoints)->remove(name);
  if (std::ranges::contains(list_savepoints(folder), name)) {
    throw_failed(absl::StrCat("the savepoint ", name, " could not be removed from ", folder, "; try again"));
  }
}

std::unique_ptr<CheckpointStore> take_state(const std::string& folder) {
  require_state(folder);  // Locking a folder that is not there would create it.
  return take_whole(folder, false).store;
}

uint64_t discard_state(const std::string& folder) {
  if (open(folder)->list().empty()) {
    require_state(folder);
  }
  const WholeState whole = take_whole(folder, true);
  whole.store->commit();
  return whole.discarded_rows;
}

void restore_savepoint(const std::string& folder, const std::string& name) {
  savepoint_folder(folder, name);  // Locking a folder that is not there would create it.
  // The old state stays until the one commit that replaces it.
  const WholeState whole = take_whole_state(open(folder, Lock::kExclusive), true, [&](CheckpointStore& store) {
    draft_savepoint(store, name);
    return true;
  });
  whole.store->commit();
}

void restore_savepoint(CheckpointStore& store, const std::string& name) {
  draft_savepoint(store, name);
  store.commit();
}

}  // namespace millrace
