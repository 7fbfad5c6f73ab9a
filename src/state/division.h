#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "core/share.h"
#include "core/system/clock.h"
#include "state/checkpoint_store.h"

// How workers share a job's state, with nothing between them but the folder.
//
// The folder itself, the root, is a CheckpointStore, and so is each folder worker-I in it. The root is in one of three
// phases. WHOLE: it has all the state, for one process. DIVIDED: it has the positions from which N workers began a
// term, and they commit in their own folders. PREPARING: one worker has claimed it to begin the next term, and the
// others wait. The preparer
//   a. closes each worker's folder, by committing its last record again with `closed` set;
//   b. gathers those records and copies of their rows into the root, which one commit makes whole;
//   c. delivers the outbox, and fixes where new splits start;
//   d. commits the root as divided, under a term higher than any before.
// Whoever claims the root goes on from its last commit, so the preparer may die, or freeze and wake, at any step.
//
// Invariants:
// 1. A worker's folder goes only from an older term to a newer, and from open to closed. Its newest record stays for
//    good, and every step is a commit. So a process that was replaced, however long ago, is fenced at its next.
// 2. A term is gathered only when all its N folders are closed, also those whose worker never started. So the commits
//    that count for a split are those of one folder, in one line, and each is gathered once.
// 3. Within a term a split has one owner, which alone changes its position. So the whole is the root with each
//    worker's changes.
// 4. A term begins only when the last one's rows are delivered. So a key's rows stay in order as its split changes
//    hands, and a repeat is not pushed out of the target's memory by new rows.
// 5. Gathered deliveries keep their ids and each worker's order, and those that may have been sent come first.
//
// Checked by: division_test.cc and runtime/division_simulation_test.cc.
namespace millrace {

std::shared_ptr<Storage> worker_folder(Storage& root, uint64_t worker);

// What a worker brings to a job's state.
struct Member {
  Share share;
  // What decides the splits. Workers of one term agree on it, and a newcomer that does not begins another.
  std::string layout;
  // Sees the root before anything is changed, and may throw. Returns false if there is nothing to do.
  std::function<bool(Checkpoint&)> admit;
  // Step c. Returns false if it was stopped.
  std::function<bool(std::unique_ptr<CheckpointStore>& root)> prepare;
  // Sleeps. Returns false if the process is to stop.
  std::function<bool(int64_t millis)> pause;
  std::function<int64_t()> now_millis = monotonic_millis;
};

struct Membership {
  std::unique_ptr<CheckpointStore> own;  // Claimed. Null if the worker is not admitted, or is to stop.
  Checkpoint base;                       // The root, as the term began.
};
// A term that is spent is not joined again. Throws Fenced if a newer process takes the worker's place meanwhile.
Membership join_workers(const std::shared_ptr<Storage>& root, const Member& member, uint64_t spent_term = 0);

// For a worker that was fenced: throws a Fenced that says how the others differ from it, if they do.
void require_same_terms(const std::shared_ptr<Storage>& root, const Member& member);

// Waits until every worker's record in the term of `own` is `done`, or the next term is prepared. Returns false if the
// process is to stop.
bool wait_for_workers(const std::shared_ptr<Storage>& root, const Member& member, CheckpointStore& own,
                      const std::function<bool(const Checkpoint&)>& done);

struct WholeState {
  std::unique_ptr<CheckpointStore> store;  // Null if it was not admitted.
  bool gathered = false;                   // Whether workers had it.
  uint64_t discarded_rows = 0;
};
// Takes all the state for one process, and fences any other. `admit` is as a Member's, and may fill the draft. With
// `fresh`, the draft starts empty; if nobody else could be at work, that takes effect only with the caller's first
// commit.
WholeState take_whole_state(const std::shared_ptr<Storage>& root, bool fresh,
                            const std::function<bool(CheckpointStore&)>& admit);

// The state as one process would take it, without disturbing those at work. With `copy_to`, its rows are copied there.
Checkpoint peek_whole_state(const std::shared_ptr<Storage>& root, CheckpointStore* copy_to = nullptr);

}  // namespace millrace
