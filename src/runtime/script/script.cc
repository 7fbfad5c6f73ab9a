#include "runtime/script/script.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "core/system/environment.h"
#include "planner/keyed/keyed_operation.h"
#include "runtime/job.h"
#include "runtime/keyed/replay.h"
#include "runtime/observer.h"
#include "runtime/script/restarts.h"
#include "runtime/script/script_jobs.h"
#include "state/division.h"
#include "state/state_folder.h"

namespace millrace {
namespace {

using StorePtr = std::unique_ptr<CheckpointStore>;

double draw_chance() {
  std::random_device random;
  return std::uniform_real_distribution(-1.0, 1.0)(random);
}

// A restarted worker of the last deployment looks just like the first of the next. Unless they are numbered, two that
// overlap take the state from each other in turns.
void admit_revision(Checkpoint& state, const std::string& folder) {
  const std::string text = first_variable({"MILLRACE_REVISION"});
  uint64_t revision = state.revision;
  if (!text.empty() && !absl::SimpleAtoi(text, &revision)) {
    throw_invalid(
        absl::StrCat("MILLRACE_REVISION is a whole number that rises with each deployment, not ", quote(text)));
  }
  if (revision < state.revision) {
    throw_failed(absl::StrCat("revision ", state.revision, " has the state in ", folder,
                              ", so this process of revision ", revision,
                              " stops; to go back to it, give it a higher MILLRACE_REVISION"));
  }
  state.revision = revision;
}

bool has_finished(const Checkpoint& state, const std::string& job_key) {
  const auto job = state.jobs.find(job_key);
  return job != state.jobs.end() && job->second.finished;
}

// Until something is committed, the folder does not show what --fresh has discarded.
void return_to_last_commit(StorePtr& store, Checkpoint before) {
  if (store->draft().epoch != before.epoch) {
    auto last = std::make_unique<CheckpointStore>(store->shared_storage(), false, worker_of(store->generation()));
    if (last->draft().epoch != before.epoch && last->draft().writer != store->generation()) {
      throw Fenced(store->storage().location());
    }
    store = std::move(last);
  }
  if (store->draft().epoch == before.epoch) {
    store->draft() = std::move(before);
  }
}

class ScriptRun {
 public:
  ScriptRun(const ScriptPlan& script, const ConnectorRegistry& connectors, const RunOptions& options)
      : connectors_(connectors), options_(options), jobs_(make_jobs(script, connectors, options.output)) {}

  void run() {
    if (!std::ranges::contains(jobs_, kMainJob, &ScriptJob::key)) {
      for (auto job = jobs_.begin(); job != jobs_.end() && run_select(*job);) {
        ++job;
      }
      return;
    }
    root_ = open_storage(options_.state_folder, options_.worker ? Lock::kShared : Lock::kExclusive,
                         {.stop = options_.stop, .after_stop_millis = options_.patience_millis});
    if (options_.worker && options_.worker->count > 1) {
      run_share(*options_.worker);
    } else {
      run_whole();
    }
    if (root_->requests() > 0) {
      log_info(absl::StrCat("sent ", count_of(root_->requests(), "request"), " for the state in ", root_->location()));
    }
  }

 private:
  bool admit(Checkpoint& state) const {
    require_owner(state, options_.state_folder, options_.owner);
    state.owner = options_.owner;
    admit_revision(state, options_.state_folder);
    if (state.finished && options_.worker) {
      log_finished();
      return false;
    }
    check_state_fits(state, options_.state_folder, jobs_, options_.drop_state);
    return true;
  }

  void log_finished() const {
    log_info(absl::StrCat("the job in ", options_.state_folder,
                          " has finished; to run it anew, first run `millrace state discard`"));
  }

  void run_whole() {
    WholeState whole =
        take_whole_state(root_, options_.fresh, [&](CheckpointStore& store) { return admit(store.draft()); });
    if (!whole.store) {
      return;
    }
    begin(whole);
    for (const ScriptJob& job : jobs_) {
      if (!(job.key.empty() ? run_select(job) : run_with_restarts(job, whole.store, options_))) {
        return;
      }
    }
    // The very last act: a run that is killed before it is completed by the next one, not repeated.
    whole.store->draft().jobs.clear();
    whole.store->draft().finished = true;
    whole.store->commit();
  }

  void begin(const WholeState& whole) const {
    Checkpoint& state = whole.store->draft();
    if (whole.discarded_rows > 0) {
      log_warning(absl::StrCat("--fresh discards ", count_of(whole.discarded_rows, "undelivered row")));
    }
    if (state.finished || (whole.gathered && has_finished(state, kMainJob) && !options_.worker)) {
      log_info("the last run of this script finished, so this one starts anew");
      state.jobs.clear();
      state.finished = false;
    }
    check_state_fits(state, options_.state_folder, jobs_, options_.drop_state);
    log_info(state.jobs.empty() ? absl::StrCat("starting, with state in ", options_.state_folder)
                                : absl::StrCat("resuming from epoch ", state.epoch, " in ", options_.state_folder));
  }

  // Each job of the script has a term of its own, so that it starts when all workers have finished the one before.
  void run_share(Share share) {
    const Member member{.share = share,
                        .layout = describe_layout(jobs_),
                        .admit = [&](Checkpoint& state) { return admit(state); },
                        .prepare = [&](StorePtr& root) { return prepare(root, share.count); },
                        .pause = [&](int64_t millis) { return sleep_millis(millis, options_.stop); }};
    try {
      run_terms(member);
    } catch (const Fenced&) {
      require_same_terms(root_, member);
      throw;
    }
  }

  void run_terms(const Member& member) {
    for (uint64_t spent_term = 0;;) {
      auto [own, base] = join_workers(root_, member, spent_term);
      if (!own) {
        return;
      }
      const ScriptJob& job = first_unfinished(base);
      if (job.key == kMainJob && has_finished(own->draft(), job.key)) {
        log_finished();
        return;
      }
      log_info(absl::StrCat("running as worker ", member.share.text(), ", with state in ", own->storage().location()));
      if (!run_own_part(job, own) || job.key == kMainJob) {
        return;
      }
      log_info(absl::StrCat("waiting for the other workers to finish the INSERT into ", job.key));
      const auto is_done = [&](const Checkpoint& other) { return has_finished(other, job.key); };
      if (!wait_for_workers(root_, member, *own, is_done)) {
        return;
      }
      spent_term = own->draft().division.term;
    }
  }

  // The next term may close a worker's folder in the very moment of its last commit.
  bool run_own_part(const ScriptJob& job, StorePtr& own) const {
    try {
      return run_with_restarts(job, own, options_);
    } catch (const Fenced&) {
      if (job.key == kMainJob || !has_finished(own->draft(), job.key)) {
        throw;
      }
      return true;  // wait_for_workers() tells that from a replacement.
    }
  }

  const ScriptJob& first_unfinished(const Checkpoint& state) const {
    return *std::ranges::find_if(
        jobs_, [&](const ScriptJob& job) { return job.key == kMainJob || !has_finished(state, job.key); });
  }

  bool prepare(StorePtr& root, int workers) const {
    check_state_fits(root->draft(), options_.state_folder, jobs_, options_.drop_state);
    log_info(absl::StrCat("dividing the state in ", options_.state_folder, " among ", workers, " workers"));
    RunOptions options = options_;
    options.observer = nullptr;  // To those who watch, the job has not begun.
    options.worker = {.index = Share::kNobody, .count = workers};
    if (const ScriptJob& job = first_unfinished(root->draft()); !has_finished(root->draft(), job.key)) {
      run_with_restarts(job, root, options);
    }
    return !options.stop.stop_requested();
  }

  // A SELECT has no state to go on from, and a restart would show its rows twice.
  bool run_select(const ScriptJob& job) const {
    CheckpointStore passing(make_memory_storage(), false);
    return run_once(job, passing, options_);
  }

  // That of jobs which have finished or are no longer in the script. The next job's first commit frees its files.
  void drop_idle_keyed_state(Checkpoint& state) const {
    for (auto& [key, job] : state.jobs) {
      if (job.finished || !std::ranges::contains(jobs_, key, &ScriptJob::key)) {
        job.keyed = {};
      }
    }
  }

  bool run_once(const ScriptJob& job, CheckpointStore& store, const RunOptions& options,
                Replay* replay = nullptr) const {
    JobState& state = store.draft().jobs[job.key];
    if (state.finished) {
      log_info(absl::StrCat("skipping the INSERT into ", job.key, ", which an earlier run finished"));
      if (const std::string was = stored_fingerprint(state); !was.empty() && was != job.fingerprint) {
        log_warning(
            "that INSERT or its tables have been edited since; to run it as it is now, use a script of its own");
      }
      return true;
    }
    state.descriptions[kFingerprintKey] = job.fingerprint;
    drop_idle_keyed_state(store.draft());
    carry_keyed_state_over(*job.plan, state);
    RunOptions own = options;
    own.ends_process &= &job == &jobs_.back();
    return run_job(*job.plan, Endpoints(*job.plan, connectors_, options.output), store, state, own, replay);
  }

  // After a bad row behind a keyed node, runs the job again until it has delivered what came before that row.
  bool run_with_replays(const ScriptJob& job, StorePtr& store, const RunOptions& options) const {
    for (Replay replay;; replay.begin_again()) {
      Checkpoint before = store->draft();
      try {
        return run_once(job, *store, options, &replay);
      } catch (const KeyedRowFailure& failure) {
        if (!replay.has_lead() || options.stop.stop_requested()) {
          throw;
        }
        log_info(
            absl::StrCat("reading again from the last epoch, up to the record that leads to this: ", failure.cause()));
      }
      return_to_last_commit(store, std::move(before));
    }
  }

  bool run_with_restarts(const ScriptJob& job, StorePtr& store, const RunOptions& options) const {
    Restarts restarts(job.plan->settings.restart, monotonic_millis());
    for (uint64_t number = 1;; ++number) {
      Checkpoint before = store->draft();
      try {
        return run_with_replays(job, store, options);
      } catch (const Fenced&) {
        throw;
      } catch (const Error& error) {
        if (options.stop.stop_requested()) {
          throw;
        }
        store->verify();  // A successor removes files and takes over targets, which shows as other errors.
        const bool may_pass = error.kind() == ErrorKind::kFailed || error.kind() == ErrorKind::kOutage;
        const std::optional<int64_t> delay = restarts.after_failure(monotonic_millis(), draw_chance());
        if (!may_pass || !delay) {
          throw;
        }
        log_warning(
            absl::StrCat("restart ", number, " in ", static_cast<double>(*delay) / 1000, " s, after: ", error.what()));
        if (options.observer != nullptr) {
          options.observer->restarting(error);
        }
        if (!sleep_millis(*delay, options.stop)) {
          throw;
        }
      }
      return_to_last_commit(store, std::move(before));
    }
  }

  const ConnectorRegistry& connectors_;
  const RunOptions& options_;
  std::vector<ScriptJob> jobs_;
  std::shared_ptr<Storage> root_;  // Keeps the folder locked between restarts.
};

}  // namespace

void require_divisible(const ScriptPlan& script) {
  for (const JobPlan& job : script.jobs) {
    for (const PlanNode& node : job.nodes) {
      if (const auto* limit = std::get_if<LimitNode>(&node.operation)) {
        throw_unsupported("LIMIT on more than one worker", limit->span);
      }
      if (const auto* keyed = std::get_if<KeyedNode>(&node.operation)) {
        throw_unsupported(
            absl::StrCat("a step with state by key (", keyed->operation->name(), ") on more than one worker"),
            keyed->span);
      }
      if (std::holds_alternative<ResultNode>(node.operation)) {
        throw_unsupported("a SELECT on more than one worker");
      }
    }
  }
}

void run_script(const ScriptPlan& script, const ConnectorRegistry& connectors, const RunOptions& options) {
  if (options.worker && options.worker->count > 1) {
    require_divisible(script);
    if (options.fresh) {
      throw_invalid(kFreshWithWorkers);
    }
  }
  ScriptRun(script, connectors, options).run();
}

}  // namespace millrace
