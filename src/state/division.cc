#include "state/division.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/log.h"
#include "state/merger.h"
#include "state/wire.h"

namespace millrace {
namespace {

using Jobs = std::map<std::string, JobState>;
using StorePtr = std::unique_ptr<CheckpointStore>;

constexpr std::string_view kWorkerFolder = "worker-";
constexpr int64_t kFirstPollMillis = 20;
constexpr int64_t kLongestPollMillis = 500;
// A preparer that commits nothing for this long is replaced. Each replacement by another worker doubles it, so that a
// step gets done however long it takes.
constexpr int64_t kPreparerPatienceMillis = 3000;
constexpr uint64_t kMostDoublings = 32;  // Against overflow.
constexpr int64_t kSignOfLifeMillis = 1000;
constexpr int kMostPeeks = 20;

// Commits what `change` makes of the folder's last record, however many races that takes. Gives null, and commits
// nothing, if it returns false.
StorePtr claim(const std::shared_ptr<Storage>& folder, bool fresh, int worker,
               const std::function<bool(CheckpointStore&)>& change) {
  for (int losses = 0;; ++losses) {
    auto store = std::make_unique<CheckpointStore>(folder, fresh, worker);
    if (!change(*store)) {
      return nullptr;
    }
    if (losses > 1) {
      store->ask_for_folder();
    }
    try {
      store->commit();
      return store;
    } catch (const Fenced&) {  // NOLINT(bugprone-empty-catch): the winner's record may change the decision.
    }
  }
}

[[noreturn]] void throw_ahead_of_root(const Storage& folder) {
  throw_damaged(folder.location(), "it is newer than the folder that holds it");
}

// Step a, for one worker. Gives its last record.
Checkpoint close_folder(CheckpointStore& root, const std::shared_ptr<Storage>& folder) {
  Checkpoint last;
  claim(folder, false, 0, [&](CheckpointStore& store) {
    Checkpoint& own = store.draft();
    enter_term(root.draft(), own);
    last = own;
    return own.division.term == root.draft().division.term && !std::exchange(own.division.closed, true);
  });
  if (last.division.term != root.draft().division.term) {
    root.verify();
    throw_ahead_of_root(*folder);
  }
  return last;
}

// Empties the workers' folders, whose state the root has gathered or discarded. Returns how many rows they had.
uint64_t empty_folders(CheckpointStore& root, const std::vector<std::string>& names) {
  uint64_t rows = 0;
  for (const std::string& name : names) {
    const StorePtr emptied = claim(root.storage().folder(name), true, 0, [&](CheckpointStore& store) {
      Checkpoint& own = store.draft();
      root.verify();  // So the record that was read is not from a later term.
      own = {.epoch = own.epoch, .division = {.term = root.draft().epoch, .closed = true}};
      return true;
    });
    rows += emptied->discarded_rows();
  }
  return rows;
}

// Turns the failure of a process that has been replaced, such as a file that is gone, into what it is.
template <typename Act>
auto unless_fenced(CheckpointStore& root, Act act) {
  try {
    return act();
  } catch (const Fenced&) {
    throw;
  } catch (const Error&) {
    root.verify();
    throw;
  }
}

// Steps a and b. The root is claimed, and `show_life` may commit it.
void gather(CheckpointStore& root, const std::function<void()>& show_life) {
  Division& division = root.draft().division;
  if (division.workers == 0) {
    return;
  }
  log_info(absl::StrCat("gathering the state of ", count_of(division.workers, "worker")));
  Merger merger(root.draft().jobs);
  std::vector<std::string> with_rows;
  for (uint64_t worker = 0; worker < division.workers; ++worker) {
    const std::shared_ptr<Storage> folder = worker_folder(root.storage(), worker);
    Checkpoint part = close_folder(root, folder);
    if (!files_in_use(part).empty()) {
      with_rows.push_back(absl::StrCat(kWorkerFolder, worker));
    }
    root.adopt_rows(*folder, part.jobs, show_life);
    merger.add(std::move(part.jobs));
    show_life();
  }
  root.draft().jobs = merger.take();
  division.workers = 0;
  root.commit();
  empty_folders(root, with_rows);
}

std::vector<std::string> worker_folders(Storage& root) {
  std::vector<std::string> names = root.list();
  std::erase_if(names, [](std::string_view name) {
    return !name.starts_with(kWorkerFolder) || name.size() == kWorkerFolder.size() ||
           name.find_first_not_of("0123456789", kWorkerFolder.size()) != std::string_view::npos;
  });
  std::erase_if(names, [&](const std::string& name) { return newest_record(root.folder(name)->list()) == 0; });
  return names;
}

// The root's first record comes before any worker's.
void require_root_record(Storage& root, const Checkpoint& state) {
  if (state.epoch == 0 && !worker_folders(root).empty() && newest_record(root.list()) == 0) {
    throw_damaged(root.location(), "it has workers' folders but no epoch's record");
  }
}

std::string terms_of(const Member& member) {
  return absl::StrCat(member.share.count, " ", absl::Hex(checksum(member.layout)));
}

std::string describe_other_terms(std::string_view terms, const Member& member) {
  const std::string_view count = terms.substr(0, terms.find(' '));
  if (count.empty()) {
    return "that is a run without other workers, or a `millrace state` command";
  }
  if (count == absl::StrCat(member.share.count)) {
    return "that one's script has other statements or source tables; give all workers the same script and variables";
  }
  return absl::StrCat(
      "that is one of ", count, " workers, and this is worker ", member.share.text(),
      "; all workers need the same count, and while it changes, MILLRACE_REVISION keeps the old ones out");
}

// One worker's way into a term.
class Joiner {
 public:
  Joiner(std::shared_ptr<Storage> root, const Member& member, uint64_t spent_term)
      : root_(std::move(root)), member_(member), spent_term_(spent_term), has_joined_(spent_term > 0) {}

  Membership run() {
    for (;;) {
      StorePtr claimed = claim(root_, false, 0, [&](CheckpointStore& store) { return decide(store.draft()); });
      if (step_ == Step::kLeave || (step_ == Step::kWait && !wait()) || (claimed && !prepare(claimed))) {
        return {};
      }
      if (StorePtr own = step_ == Step::kEnter ? enter() : nullptr) {
        return {.own = std::move(own), .base = std::move(seen_)};
      }
    }
  }

 private:
  enum class Step : uint8_t { kLeave, kWait, kEnter, kPrepare };

  // Returns whether to claim the root.
  bool decide(Checkpoint& state) {
    if (state.epoch != seen_.epoch) {
      waited_millis_ = 0;
    }
    seen_ = state;
    require_root_record(*root_, state);
    step_ = member_.admit(state) ? choose(state.division) : Step::kLeave;
    if (step_ == Step::kPrepare) {
      Division& division = state.division;
      if (!division.preparer || division.terms != terms_of(member_)) {
        division.replacements = 0;
      } else if (division.preparer != member_.share.index) {
        ++division.replacements;
      }
      division.preparer = member_.share.index;
      division.terms = terms_of(member_);
    }
    return step_ == Step::kPrepare;
  }

  Step choose(const Division& division) {
    if (division.terms != terms_of(member_)) {
      // Only a newcomer overrules the others, or two groups would take turns without end.
      if (has_joined_) {
        throw Fenced(root_->location());
      }
      return Step::kPrepare;
    }
    has_joined_ = true;
    if (!division.preparer) {
      return division.term == spent_term_ ? Step::kPrepare : Step::kEnter;
    }
    if (division.preparer == member_.share.index) {
      if (has_prepared_ && seen_.writer != last_writer_) {
        throw Fenced(root_->location());
      }
      return Step::kPrepare;
    }
    const int64_t patience = kPreparerPatienceMillis << std::min(division.replacements, kMostDoublings);
    return waited_millis_ >= patience ? Step::kPrepare : Step::kWait;
  }

  bool wait() {
    if (!std::exchange(has_waited_, true)) {
      log_info(absl::StrCat("waiting while worker ", seen_.division.preparer.value_or(0), " prepares the state"));
    }
    const int64_t millis = std::exchange(poll_millis_, std::min(poll_millis_ * 3 / 2, kLongestPollMillis));
    waited_millis_ += millis;
    return member_.pause(millis);
  }

  // Returns false if the process is to stop.
  bool prepare(StorePtr& root) {
    has_joined_ = has_prepared_ = true;
    try {
      last_writer_ = root->generation();
      int64_t last_commit = member_.now_millis();
      const auto show_life = [&] {
        if (member_.now_millis() - last_commit >= kSignOfLifeMillis) {
          root->commit();
          last_commit = member_.now_millis();
        }
      };
      unless_fenced(*root, [&] { gather(*root, show_life); });
      if (!member_.prepare(root)) {
        return false;
      }
      Checkpoint& state = root->draft();
      state.division = {
          .term = state.epoch + 1, .workers = static_cast<uint64_t>(member_.share.count), .terms = terms_of(member_)};
      root->commit();
    } catch (const Fenced&) {  // NOLINT(bugprone-empty-catch): the root says by whom, and so whether to go on.
    }
    return true;
  }

  // Null if the term is over.
  StorePtr enter() {
    const std::shared_ptr<Storage> folder = worker_folder(*root_, member_.share.index);
    StorePtr own = claim(folder, false, member_.share.index, [&](CheckpointStore& store) {
      Checkpoint& state = store.draft();
      enter_term(seen_, state);
      return state.division.term == seen_.division.term && !state.division.closed && member_.admit(state);
    });
    // Whoever discards the state closes only the folders that it finds, and this one may be newer.
    if (newest_record(root_->list()) != seen_.epoch) {
      return nullptr;
    }
    if (!own) {
      throw_ahead_of_root(*folder);
    }
    return own;
  }

  std::shared_ptr<Storage> root_;
  const Member& member_;
  uint64_t spent_term_;
  Checkpoint seen_;  // The root, at the last look.
  Step step_ = Step::kLeave;
  bool has_joined_;  // Whether the root has been on this worker's terms.
  bool has_prepared_ = false;
  std::string last_writer_;  // The generation under which it has.
  bool has_waited_ = false;
  int64_t poll_millis_ = kFirstPollMillis;
  int64_t waited_millis_ = 0;  // Since the root's last commit.
};

// A running job removes an epoch's files after its next commit, so a failure may only mean that there is a newer one.
Checkpoint read_while_it_moves(Storage& folder, const std::function<Checkpoint()>& read) {
  for (int peeks = 1;; ++peeks) {
    const uint64_t epoch = newest_record(folder.list());
    try {
      return read();
    } catch (const Error&) {
      if (peeks == kMostPeeks || newest_record(folder.list()) == epoch) {
        throw;
      }
    }
  }
}

Checkpoint peek_once(const std::shared_ptr<Storage>& root, CheckpointStore* copy_to) {
  const auto copy_rows = [&](Storage& folder, Jobs& jobs) {
    if (copy_to != nullptr) {
      copy_to->adopt_rows(folder, jobs);
    }
  };
  Checkpoint whole = CheckpointStore(root, false).draft();
  copy_rows(*root, whole.jobs);
  if (whole.division.workers == 0) {
    return whole;
  }
  Merger merger(whole.jobs);
  for (uint64_t worker = 0; worker < whole.division.workers; ++worker) {
    const std::shared_ptr<Storage> folder = worker_folder(*root, worker);
    Checkpoint part = read_while_it_moves(*folder, [&] {
      Checkpoint last = CheckpointStore(folder, false).draft();
      enter_term(whole, last);
      copy_rows(*folder, last.jobs);
      return last;
    });
    if (part.division.term != whole.division.term) {
      throw_ahead_of_root(*folder);
    }
    merger.add(std::move(part.jobs));
  }
  whole.jobs = merger.take();
  return whole;
}

}  // namespace

std::shared_ptr<Storage> worker_folder(Storage& root, uint64_t worker) {
  return root.folder(absl::StrCat(kWorkerFolder, worker));
}

Membership join_workers(const std::shared_ptr<Storage>& root, const Member& member, uint64_t spent_term) {
  return Joiner(root, member, spent_term).run();
}

void require_same_terms(const std::shared_ptr<Storage>& root, const Member& member) {
  if (const std::string terms = CheckpointStore(root, false).draft().division.terms; terms != terms_of(member)) {
    throw Fenced(root->location(), describe_other_terms(terms, member));
  }
}

// Only worker 0 looks at the others, and then begins the next term.
bool wait_for_workers(const std::shared_ptr<Storage>& root, const Member& member, CheckpointStore& own,
                      const std::function<bool(const Checkpoint&)>& done) {
  const uint64_t term = own.draft().division.term;
  const auto is_over = [&] { return newest_record(root->list()) != term; };
  const auto is_done = [&](int worker) {
    CheckpointStore other(worker_folder(*root, worker), false);
    return other.draft().division.term == term && done(other.draft());
  };
  int awaited = 1;
  for (int64_t millis = kFirstPollMillis; !is_over(); millis = std::min(2 * millis, kLongestPollMillis)) {
    try {
      own.verify();
    } catch (const Fenced&) {
      if (!is_over()) {
        throw;
      }
    }
    while (member.share.index == 0 && awaited < member.share.count && is_done(awaited)) {
      ++awaited;
    }
    if (awaited == member.share.count) {
      break;
    }
    if (!member.pause(millis)) {
      return false;
    }
  }
  return true;
}

WholeState take_whole_state(const std::shared_ptr<Storage>& root, bool fresh,
                            const std::function<bool(CheckpointStore&)>& admit) {
  WholeState whole;
  const auto discarded = [&] { return fresh ? worker_folders(*root) : std::vector<std::string>(); };
  const auto take = [&](CheckpointStore& store) {
    Checkpoint& state = store.draft();
    if (!fresh) {
      require_root_record(*root, state);
    }
    // Workers see other terms than theirs, and so neither wait nor enter.
    state.division = {.term = state.division.term, .workers = fresh ? 0 : state.division.workers};
    whole.gathered = state.division.workers > 0;
    return admit(store);
  };
  if (root->locked() && discarded().empty()) {
    whole.store = std::make_unique<CheckpointStore>(root, fresh);
    if (!take(*whole.store)) {
      return {};
    }
    if (whole.gathered) {
      whole.store->commit();
    }
  } else {
    whole.store = claim(root, fresh, 0, take);
  }
  if (whole.store) {
    CheckpointStore& store = *whole.store;
    unless_fenced(store, [&] { gather(store, [] {}); });
    // The folders are listed after the claim, which a worker that enters later sees for itself.
    whole.discarded_rows = store.discarded_rows() + empty_folders(store, discarded());
  }
  return whole;
}

Checkpoint peek_whole_state(const std::shared_ptr<Storage>& root, CheckpointStore* copy_to) {
  return read_while_it_moves(*root, [&] { return peek_once(root, copy_to); });
}

}  // namespace millrace
