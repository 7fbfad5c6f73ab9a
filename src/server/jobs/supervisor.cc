#include "server/jobs/supervisor.h"

#include <atomic>

#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "nlohmann/json.hpp"
#include "server/api/refusal.h"
#include "server/clusters/cluster_requests.h"
#include "server/jobs/drafts.h"
#include "server/store/files.h"

namespace millrace::server {
namespace {

constexpr int64_t kTickMillis = 100;
constexpr int64_t kSteadyPollMillis = 1000;
constexpr int64_t kQuickStartSeconds = 10;
constexpr int64_t kSaveHistoryMillis = 60'000;
// A process that keeps being killed, say for its memory, is given up. A run this long clears the count.
constexpr int kMostDeaths = 5;
constexpr int64_t kSoundRunMillis = 600'000;
constexpr int64_t kRevivalPauseMillis = 500;  // Doubles with each death.
constexpr int64_t kRestartEventMillis = 300'000;

std::string problem_of(const Json& status) {
  return status.contains("problem") ? status.at("problem").value("message", "") : "";
}

}  // namespace

bool is_active(const Json& state) {
  return state == "starting" || state == "running" || state == "restarting" || state == "stopping";
}

struct Supervisor::Watch {
  std::atomic<int64_t> poll_at = INT64_MAX;  // By the monotonic clock, as all times here.

  std::mutex turn;
  int64_t launched_at = 0;  // 0 if an earlier server did that.
  int64_t revive_at = 0;
  int64_t quiet_until = 0;
  int64_t restarts = 0;
  int deaths = 0;

  // Under the supervisor's mutex, so that a list never waits for a turn.
  Json counters;
  bool stalled = false;
};

Supervisor::Supervisor(Store& store, History& history, Webhooks& webhooks)
    : store_(store), history_(history), webhooks_(webhooks) {
  for (const Json& job : store_.database().all("SELECT id, state FROM jobs")) {
    if (is_active(job.at("state"))) {
      watch_of(job.at("id"))->poll_at = 0;
    }
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { watch_all(stop); });
}

std::shared_ptr<Supervisor::Watch> Supervisor::watch_of(int64_t job) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Watch>& watch = watches_[job];
  if (!watch) {
    watch = std::make_shared<Watch>();
  }
  return watch;
}

std::unique_ptr<JobProcess> Supervisor::process(const Json& job) {
  return job_process(store_.job_folder(job.at("id")));
}

void Supervisor::start(int64_t id, const Json& start, const std::string& user, bool restart) {
  const std::shared_ptr<Watch> watch = watch_of(id);
  const std::scoped_lock turn(watch->turn);
  const Json job = job_row(store_.database(), id);
  if (is_active(job.at("state")) && !restart) {
    refuse_conflict(absl::StrCat("the job is ", job.value("state", ""), "; stop or restart it"));
  }
  Json chosen = start;
  if (start.contains("version")) {
    read_script(store_, job, start.at("version"));
  } else {
    chosen["version"] = job.at("draft_changed") == true ? Json(keep_version(store_, id, "", user)) : job.at("version");
  }
  const Json placement = read_script(store_, job, chosen.at("version")).at("settings").at("placement");
  if (job.contains("placement") && cluster_of(job.at("placement")) != cluster_of(placement) &&
      !start.value("fresh", false)) {
    refuse_conflict(
        "the job's state stays where the job last ran; to move the job, discard the state as you start it, and take "
        "over the Kafka group's offsets to go on from there");
  }
  watch->deaths = 0;
  if (const auto running = process(job); running->running()) {
    store_.database().run("UPDATE jobs SET state = 'stopping', next_start = ? WHERE id = ?", {chosen, id});
    watch->poll_at = 0;
    running->stop(false);
  } else {
    launch(*watch, job, chosen);
  }
}

void Supervisor::stop(int64_t id, bool force) {
  const std::shared_ptr<Watch> watch = watch_of(id);
  const std::scoped_lock turn(watch->turn);
  if (const Json job = job_row(store_.database(), id); is_active(job.at("state"))) {
    store_.database().run("UPDATE jobs SET state = 'stopping', next_start = NULL WHERE id = ?", {id});
    watch->poll_at = 0;
    process(job)->stop(force);
  }
}

void Supervisor::in_turn(int64_t id, const std::function<void()>& work) {
  const std::shared_ptr<Watch> watch = watch_of(id);
  const std::scoped_lock turn(watch->turn);
  job_row(store_.database(), id);  // It may have been deleted meanwhile.
  work();
}

void Supervisor::while_idle(int64_t id, const std::function<void()>& work) {
  in_turn(id, [&] {
    if (const Json job = job_row(store_.database(), id); is_active(job.at("state"))) {
      refuse_conflict(absl::StrCat("the job is ", job.value("state", ""), "; stop it first"));
    }
    work();
  });
}

void Supervisor::remove(int64_t id) {
  while_idle(id, [&] {
    store_.database().run("DELETE FROM jobs WHERE id = ?", {id});  // Its id is never used again.
    remove_tree(store_.job_folder(id));
  });
  history_.forget(id);
  const std::scoped_lock lock(mutex_);
  watches_.erase(id);
}

void Supervisor::add_live_fields(Json& summary) {
  const std::scoped_lock lock(mutex_);
  const auto found = watches_.find(summary.at("id").get<int64_t>());
  summary["stalled"] = found != watches_.end() && found->second->stalled;
  if (found != watches_.end() && !found->second->counters.is_null()) {
    summary["counters"] = found->second->counters;
  }
}

void Supervisor::watch_all(const std::stop_token& stop) {
  const auto attempt = [](const std::string& what, const std::function<void()>& work) {
    try {
      work();
    } catch (const std::exception& error) {
      log_warning(absl::StrCat("cannot ", what, ": ", error.what()));
    }
  };
  const auto save_history = [&] { attempt("save the charts' points", [&] { history_.save(wall_millis()); }); };
  int64_t save_at = monotonic_millis() + kSaveHistoryMillis;
  do {
    const int64_t now = monotonic_millis();
    std::map<int64_t, std::shared_ptr<Watch>> due;
    {
      const std::scoped_lock lock(mutex_);
      std::ranges::copy_if(watches_, std::inserter(due, due.end()),
                           [&](const auto& entry) { return entry.second->poll_at <= now; });
    }
    for (const auto& [id, watch] : due) {
      const std::unique_lock turn(watch->turn, std::try_to_lock);
      if (turn.owns_lock() && !stop.stop_requested()) {
        watch->poll_at = now + kSteadyPollMillis;
        attempt(absl::StrCat("watch job ", id), [&] { poll(*watch, job_row(store_.database(), id)); });
      }
    }
    if (now >= save_at) {
      save_at = now + kSaveHistoryMillis;
      save_history();
    }
  } while (sleep_millis(kTickMillis, stop));
  save_history();
}

void Supervisor::launch(Watch& watch, const Json& job, const Json& start) {
  const int64_t id = job.at("id");
  const Json script = read_script(store_, job, start.at("version"));
  const Json& placement = script.at("settings").at("placement");
  hosted::Request request = store_.request_for(hosted::Action::kRun, job.at("application"), script);
  request.state_folder = store_.state_folder(id);
  // These two are not stored: a job that comes back must resume with all its state.
  request.fresh = start.value("fresh", false);
  request.drop_state = start.value("drop_state", false);
  request.take_over = start.value("take_over", false);
  store_.database().run(
      "UPDATE jobs SET state = 'starting', started_version = ?, started_at = ?, placement = ?, take_over = ?, "
      "ended_at = NULL, next_start = NULL, counters = NULL, error = NULL WHERE id = ?",
      {start.at("version"), wall_millis(), placement, request.take_over, id});
  watch.launched_at = monotonic_millis();
  watch.revive_at = watch.restarts = 0;
  watch.poll_at = 0;
  {
    const std::scoped_lock lock(mutex_);
    watch.counters = nullptr;
    watch.stalled = false;
  }
  try {
    make_folder(store_.job_folder(id));
    request.cluster = cluster_of(placement).empty() ? "" : cluster_request(store_, job, placement);
    job_process(store_.job_folder(id))->start(std::move(request));
  } catch (const Error& error) {
    end(watch, job, "failed", error.what());
  }
}

void Supervisor::poll(Watch& watch, const Json& job) {
  if (!is_active(job.at("state"))) {  // It has ended since it was found due.
    watch.poll_at = INT64_MAX;
    return;
  }
  const auto watched = process(job);
  const bool running = watched->running();  // First, so that the status of a process that has ended is its last.
  const Json status = watched->status();
  if (status.contains("counters")) {
    history_.add(job.at("id"), status.at("time"), status.at("counters"));
    const std::scoped_lock lock(mutex_);
    watch.counters = status.at("counters");
  }
  if (!running) {
    settle(watch, job, status);
    return;
  }
  if (job.at("state") == "stopping") {
    if (watch.launched_at == 0) {
      watched->stop(false);  // The earlier server may have ended before it could ask.
    }
    watch.poll_at = 0;
  } else if (!status.is_null()) {
    follow(watch, job, status);
  }
}

void Supervisor::follow(Watch& watch, const Json& job, const Json& status) {
  const Json& state = status.at("state");
  if (state != "running" && state != "restarting") {
    // It is on its way up or out, which is quick unless a source or target is away.
    if (status.value("seconds_since_progress", int64_t{0}) < kQuickStartSeconds) {
      watch.poll_at = 0;
    }
    if (state == "starting") {
      note_stall(watch, job, status);
    }
    return;
  }
  if (state != job.at("state")) {
    store_.database().run("UPDATE jobs SET state = ?, error = NULLIF(?, '') WHERE id = ?",
                          {state, state == "running" ? "" : problem_of(status), job.at("id")});
  }
  // A quick restart may fall between two polls.
  const int64_t restarts = status.value("restarts", int64_t{0});
  if (std::exchange(watch.restarts, restarts) < restarts && watch.launched_at != 0) {
    note_restart(watch, job, status.contains("problem") ? problem_of(status) : "it failed; its log says why");
  }
  note_stall(watch, job, status);
}

void Supervisor::note_stall(Watch& watch, const Json& job, const Json& status) {
  const int64_t seconds = status.value("seconds_since_progress", int64_t{0});
  const bool stalled = seconds > 0 && seconds >= store_.database()
                                                     .one("SELECT stall_seconds FROM applications WHERE name = ?",
                                                          {job.at("application")})
                                                     .value("stall_seconds", INT64_MAX);
  std::unique_lock lock(mutex_);
  if (!std::exchange(watch.stalled, stalled) && stalled) {
    lock.unlock();
    webhooks_.announce("stalled", job,
                       status.at("state") == "starting"
                           ? absl::StrCat("it has been starting for ", seconds, " s; its log says what it waits for")
                           : absl::StrCat("rows wait, and none has moved for ", seconds, " s"));
  }
}

void Supervisor::settle(Watch& watch, const Json& job, const Json& status) {
  const std::string last = status.is_null() ? "" : status.at("state");
  if (job.contains("next_start")) {
    launch(watch, job, job.at("next_start"));
  } else if (job.at("state") == "starting" &&
             (status.is_null() || status.value("time", int64_t{0}) < job.at("started_at"))) {
    end(watch, job, "failed", "the server ended while it started the job; start it again");
  } else if (last == "finished") {
    end(watch, job, last, "");
  } else if (job.at("state") == "stopping") {
    end(watch, job, "stopped", problem_of(status));
  } else if (last == "failed" && !status.value("asked_to_stop", false)) {  // At a shutdown, its target may go first.
    end(watch, job, last, problem_of(status));
  } else {
    revive(watch, job);
  }
}

void Supervisor::revive(Watch& watch, const Json& job) {
  const int64_t now = monotonic_millis();
  if (watch.launched_at != 0 && watch.revive_at == 0) {
    watch.deaths = now - watch.launched_at > kSoundRunMillis ? 1 : watch.deaths + 1;
    const std::string why = "its process was killed, or stopped from outside the server";
    if (watch.deaths >= kMostDeaths) {
      end(watch, job, "failed", absl::StrCat(why, ", ", watch.deaths, " times in a row; it may lack memory"));
      return;
    }
    // The pause also lets a machine that is shutting down end the server first.
    watch.revive_at = now + (kRevivalPauseMillis << watch.deaths);
    store_.database().run("UPDATE jobs SET state = 'restarting', error = ? WHERE id = ?", {why, job.at("id")});
    note_restart(watch, job, why);
  }
  if (now >= watch.revive_at) {
    launch(watch, job, {{"version", job.at("started_version")}, {"take_over", job.at("take_over")}});
  }
}

void Supervisor::note_restart(Watch& watch, const Json& job, const std::string& why) {
  if (const int64_t now = monotonic_millis(); now >= watch.quiet_until) {
    watch.quiet_until = now + kRestartEventMillis;
    webhooks_.announce("restarting", job, why);
  }
}

void Supervisor::end(Watch& watch, const Json& job, const std::string& state, const std::string& error) {
  Json counters;
  {
    const std::scoped_lock lock(mutex_);
    if (!watch.counters.is_null()) {
      watch.counters.update({{"read_per_second", 0}, {"written_per_second", 0}});
    }
    counters = watch.counters;
    watch.stalled = false;
  }
  store_.database().run("UPDATE jobs SET state = ?, ended_at = ?, counters = ?, error = NULLIF(?, '') WHERE id = ?",
                        {state, wall_millis(), counters, error, job.at("id")});
  watch.poll_at = INT64_MAX;
  if (state == "failed") {
    webhooks_.announce(state, job, error);
  }
  process(job)->tidy();
}

}  // namespace millrace::server
