#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <mutex>
#include <thread>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "core/system/environment.h"
#include "core/system/file.h"
#include "core/text/utf8.h"
#include "nlohmann/json.hpp"
#include "runtime/endpoints.h"
#include "runtime/observer.h"
#include "runtime/script/script.h"
#include "server/hosted/actions.h"
#include "server/json.h"

namespace millrace::hosted {
namespace {

using server::Json;
using server::to_text;

constexpr int64_t kStatusMillis = 1000;
constexpr size_t kRecentCheckpoints = 30;
constexpr size_t kRecentDeadLetters = 50;
constexpr size_t kLongestPayload = 2048;
constexpr int64_t kKeptLogBytes = int64_t{8} << 20;

// A count over all jobs and restarts of one run, and its rate between two statuses.
class Total {
 public:
  // Of the present job.
  void set(uint64_t count) { present_ = count; }
  void start_over() { earlier_ += std::exchange(present_, 0); }
  uint64_t value() const { return earlier_ + present_; }

  double take_rate(int64_t millis) {
    const auto added = static_cast<double>(value() - std::exchange(reported_, value()));
    return millis > 0 ? std::round(added * 10'000 / static_cast<double>(millis)) / 10 : 0;
  }

 private:
  uint64_t earlier_ = 0;
  uint64_t present_ = 0;
  uint64_t reported_ = 0;
};

Json describe_row(const BadRow& row) {
  const std::string payload = shortened(row.payload, kLongestPayload);
  Json described = {{"reason", shortened(row.reason, kLongestPayload)}, {"column", row.column}};
  if (!row.source.empty()) {
    described.update({{"source", row.source},
                      {"partition", row.partition},
                      {"offset", row.offset},
                      {"payload", is_utf8(payload) ? payload : escape_controls(payload)}});
  }
  return described;
}

Json describe_state(const Progress::Operator& keyed) {
  Json state = {{"entries", keyed.entries}, {"bytes", keyed.state_bytes}, {"memory_bytes", keyed.memory_bytes}};
  if (keyed.watermark) {
    state["watermark"] = *keyed.watermark;
  }
  return state;
}

// Gathers what the job does, and writes it down.
class Status final : public JobObserver {
 public:
  Status(const Workspace& workspace, std::stop_token stop)
      : workspace_(workspace), folder_(workspace.request().run_folder), stop_(std::move(stop)) {}

  void planned(const ScriptPlan& script) {
    Json graph = workspace_.graph();
    const std::scoped_lock lock(mutex_);
    script_ = &script;
    graph_ = std::move(graph);
    nodes_.resize(graph_.size());
  }

  void advanced(const Progress& progress) {
    const std::scoped_lock lock(mutex_);
    state_ = "running";
    problem_ = nullptr;
    take(progress);
  }

  void ended(std::string_view state, const Error* failure = nullptr) {
    const std::scoped_lock lock(mutex_);
    state_ = state;
    ended_ = true;
    problem_ = failure != nullptr ? locate(*failure) : Json();
  }

  void job_started(const JobPlan& plan) override {
    const std::scoped_lock lock(mutex_);
    job_ = &plan;
    first_node_ = 0;
    for (const JobPlan* earlier = script_->jobs.data(); earlier != job_; ++earlier) {
      first_node_ += earlier->nodes.size();
    }
    for (Total* total : {&read_, &written_, &set_aside_, &late_}) {
      total->start_over();
    }
    std::ranges::for_each(nodes_, &Total::start_over);
    failing_row_ = nullptr;
  }

  void sink_opened(const JobSink& sink, const Guarantee& guarantee) override {
    const std::scoped_lock lock(mutex_);
    guarantees_[first_node_ + sink.node] =
        describe_sink(std::get<SinkNode>(job_->nodes[sink.node].operation).sink.table.name,
                      describe_guarantee(sink, guarantee), guarantee.exactly_once);
  }

  void committed(uint64_t epoch, int64_t duration_millis, const Progress& progress) override {
    const std::scoped_lock lock(mutex_);
    checkpoints_.push_front({{"epoch", epoch},
                             {"time", wall_millis()},
                             {"duration_ms", duration_millis},
                             {"outbox_rows", progress.rows_in_outbox},
                             {"outbox_bytes", progress.outbox_bytes}});
    checkpoints_.resize(std::min(checkpoints_.size(), kRecentCheckpoints));
  }

  void set_aside(BadRow row) override {
    row.payload.resize(std::min(row.payload.size(), kLongestPayload + 1));
    row.payload.shrink_to_fit();
    const std::scoped_lock lock(mutex_);
    dead_letters_.emplace_front(wall_millis(), std::move(row));
    dead_letters_.resize(std::min(dead_letters_.size(), kRecentDeadLetters));
  }

  void stopped_at(BadRow row) override {
    const std::scoped_lock lock(mutex_);
    failing_row_ = failing_row_.is_null() ? describe_row(row) : failing_row_;
  }

  void job_ended(const Progress& last) override {
    const std::scoped_lock lock(mutex_);
    take(last);
  }

  void restarting(const Error& cause) override {
    const std::scoped_lock lock(mutex_);
    state_ = "restarting";
    problem_ = locate(cause);
    ++restarts_;
  }

  // A reader finds the old status or the new one, whole. Threads: one at a time.
  void write() {
    const std::string path = folder_.status_path();
    const std::string draft = path + ".new";
    const File file(draft, O_WRONLY | O_CREAT | O_TRUNC);
    file.write(to_text(describe()));
    if (ended_) {
      file.sync();
    }
    if (std::rename(draft.c_str(), path.c_str()) != 0) {
      throw_file_error("replace", path);
    }
  }

 private:
  void take(const Progress& progress) {
    const int64_t now = monotonic_millis();
    const bool has_read = progress.rows_read != last_.rows_read;
    const bool has_delivered = progress.delivered_bytes != last_.delivered_bytes;
    reading_moved_ = has_read || progress.lag.value_or(0) == 0 ? now : reading_moved_;
    writing_moved_ = has_delivered || progress.rows_in_outbox == 0 ? now : writing_moved_;
    last_ = progress;
    read_.set(progress.rows_read);
    written_.set(progress.rows_written);
    set_aside_.set(progress.dead_letters);
    late_.set(progress.late_rows);
    for (const Progress::Operator& keyed : progress.operators) {
      graph_[first_node_ + keyed.node]["state"] = describe_state(keyed);
    }
    for (size_t node = 0; node < progress.node_rows.size(); ++node) {
      nodes_[first_node_ + node].set(progress.node_rows[node]);
    }
  }

  // A failure at run time has no place of its own. It is shown at the table that its message starts with, at the
  // declaration of the only source for a bad row, or nowhere.
  Json locate(const Error& error) const {
    if (error.span().known() || job_ == nullptr) {
      return workspace_.problem(error);
    }
    const std::string_view message = error.what();
    std::vector<SourceSpan> spans;
    for (const PlanNode& node : job_->nodes) {
      if (const auto* sink = std::get_if<SinkNode>(&node.operation)) {
        if (message.starts_with(absl::StrCat("sink ", sink->sink.table.name, ":"))) {
          return workspace_.problem({error.kind(), error.what(), sink->sink.table.span});
        }
      } else if (const auto* scan = std::get_if<ScanNode>(&node.operation)) {
        if (failing_row_.contains("source") ||
            message.starts_with(absl::StrCat("source ", scan->source.table.name, ":"))) {
          spans.push_back(scan->source.table.span);
        }
      }
    }
    return workspace_.problem({error.kind(), error.what(), spans.size() == 1 ? spans[0] : SourceSpan()});
  }

  Json counters(int64_t millis) {
    Json counters = {{"rows_read", read_.value()},
                     {"rows_written", written_.value()},
                     {"read_per_second", read_.take_rate(millis)},
                     {"written_per_second", written_.take_rate(millis)},
                     {"outbox_rows", last_.rows_in_outbox},
                     {"outbox_bytes", last_.outbox_bytes},
                     {"dead_letters", set_aside_.value()},
                     {"late_rows", late_.value()},
                     {"paused", last_.paused}};
    for (const Progress::Operator& keyed : last_.operators) {
      counters["state_bytes"] = counters.value("state_bytes", uint64_t{0}) + keyed.state_bytes;
    }
    if (last_.lag) {
      counters["lag"] = *last_.lag;
    }
    return counters;
  }

  Json describe() {
    const std::scoped_lock lock(mutex_);
    const int64_t now = monotonic_millis();
    const int64_t millis = ended_ ? 0 : now - std::exchange(described_, now);
    for (size_t node = 0; node < nodes_.size(); ++node) {
      graph_[node]["rows"] = nodes_[node].value();
      graph_[node]["rows_per_second"] = nodes_[node].take_rate(millis);
    }
    Json status = {{"state", !ended_ && stop_.stop_requested() ? "stopping" : state_},
                   {"time", wall_millis()},
                   {"started_at", started_at_},
                   {"asked_to_stop", stop_.stop_requested()},
                   {"seconds_since_progress", ended_ ? 0 : (now - std::min(reading_moved_, writing_moved_)) / 1000},
                   {"restarts", restarts_},
                   {"counters", counters(millis)},
                   {"plan", graph_},
                   {"guarantees", Json::array()},
                   {"checkpoints", checkpoints_},
                   {"dead_letters", Json::array()}};
    for (const auto& [node, guarantee] : guarantees_) {
      status["guarantees"].push_back(guarantee);
    }
    for (const auto& [time, row] : dead_letters_) {
      status["dead_letters"].push_back(
          {{"time", time}, {"source", ""}, {"partition", -1}, {"offset", 0}, {"payload", ""}});
      status["dead_letters"].back().update(describe_row(row));
    }
    if (!problem_.is_null()) {
      status["problem"] = problem_;
      if (!failing_row_.is_null()) {
        status["failing_row"] = failing_row_;
      }
    }
    return status;
  }

  const Workspace& workspace_;
  const RunFolder folder_;
  const std::stop_token stop_;
  const int64_t started_at_ = wall_millis();

  std::mutex mutex_;
  std::string_view state_ = "starting";
  bool ended_ = false;
  const ScriptPlan* script_ = nullptr;
  const JobPlan* job_ = nullptr;
  size_t first_node_ = 0;  // Of that job, in the graph.
  Json graph_ = Json::array();
  std::vector<Total> nodes_;
  Total read_;
  Total written_;
  Total set_aside_;
  Total late_;
  Progress last_;
  int64_t described_ = monotonic_millis();
  // When each side last moved, or had nothing to do.
  int64_t reading_moved_ = described_;
  int64_t writing_moved_ = described_;
  uint64_t restarts_ = 0;
  std::map<size_t, Json> guarantees_;
  std::deque<Json> checkpoints_;  // These two have the newest first.
  std::deque<std::pair<int64_t, BadRow>> dead_letters_;
  Json problem_;
  Json failing_row_;
};

// A full disk must not end the job here: its state has the say on that.
void keep_writing(Status& status, const std::stop_token& done) {
  for (bool warned = false; sleep_millis(kStatusMillis, done);) {
    trim_log();
    try {
      status.write();
    } catch (const Error& error) {
      if (!std::exchange(warned, true)) {
        log_warning(error.what());
      }
    }
  }
}

void run_planned(Workspace& workspace, Status& status, const std::stop_token& stop) {
  const Request& request = workspace.request();
  const ScriptPlan& script = workspace.plan();
  if (script.jobs.empty()) {
    throw_invalid(kNothingToRun);
  }
  const auto worker = request.is_worker ? std::optional(parse_share(first_variable({kWorkerVariable}))) : std::nullopt;
  status.planned(script);
  const std::jthread writer([&](const std::stop_token& done) { keep_writing(status, done); });
  run_script(script, workspace.connectors(),
             {.state_folder = request.state_folder,
              .fresh = request.fresh,
              .drop_state = request.drop_state,
              .take_over = request.take_over,
              .worker = worker,
              .stop = stop,
              .on_progress = [&](const Progress& progress) { status.advanced(progress); },
              .observer = &status});
}

}  // namespace

void lock_folder(const std::string& path) {
  std::error_code ignored;  // Opening the lock says what is wrong.
  std::filesystem::create_directories(path, ignored);
  const int descriptor = open(RunFolder(path).lock_path().c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor < 0) {
    throw_file_error("open", RunFolder(path).lock_path());
  }
  if (struct flock lock{.l_type = F_WRLCK}; fcntl(descriptor, F_SETLK, &lock) != 0) {
    throw_failed("the job is already running");
  }
}

void trim_log() {
  struct stat facts{};
  constexpr int64_t kBlockBytes = 512;
  if (fstat(STDERR_FILENO, &facts) == 0 && facts.st_blocks * kBlockBytes > 2 * kKeptLogBytes) {
    std::ignore =
        fallocate(STDERR_FILENO, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, facts.st_size - kKeptLogBytes);
  }
}

bool run(Workspace& workspace, const std::stop_token& stop, const std::function<void()>& started) {
  lock_folder(workspace.request().run_folder);
  Status status(workspace, stop);
  status.write();
  started();
  std::optional<Error> failure;
  try {
    run_planned(workspace, status, stop);
  } catch (const Error& error) {
    failure = error;
  } catch (const std::exception& error) {
    failure.emplace(ErrorKind::kFailed, error.what());
  }
  if (failure) {
    print_diagnostic(absl::StrCat("error: ", workspace.problem(*failure)["message"].get<std::string>()));
    status.ended("failed", &*failure);
  } else {
    status.ended(stop.stop_requested() ? "stopped" : "finished");
  }
  status.write();
  return !failure;
}

}  // namespace millrace::hosted
