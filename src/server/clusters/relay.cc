#include "server/clusters/relay.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "core/system/file.h"
#include "deploy/access.h"
#include "deploy/kubernetes.h"
#include "deploy/report.h"
#include "deploy/yarn.h"
#include "nlohmann/json.hpp"
#include "runtime/run_options.h"
#include "server/clusters/summed_status.h"
#include "server/hosted/actions.h"
#include "server/hosted/request_codec.h"
#include "server/json.h"
#include "server/store/files.h"
#include "server/store/vault.h"

namespace millrace::hosted {
namespace {

using server::Json;
using server::to_text;

constexpr int64_t kPollMillis = 1000;
constexpr int64_t kClusterPollMillis = 10'000;
constexpr int64_t kSilentMillis = 30'000;  // A worker that reports nothing new for this long is taken for lost.
constexpr int64_t kRemovalMillis = 3'600'000;

struct Worker {
  deploy::Report report;
  Json status;
  int64_t heard_at = 0;
  int64_t logged = 0;  // Of report.printed.
};

class Relay {
 public:
  Relay(Workspace& workspace, std::stop_token stop)
      : workspace_(workspace),
        request_(workspace.request()),
        settings_(Json::parse(request_.cluster)),
        name_(settings_.at("job").get<std::string>()),
        marker_(request_.run_folder + kOnClusterFile),
        stop_(std::move(stop)),
        workers_(settings_.at("workers").get<size_t>()) {
    const Json environment = settings_.at("environment");
    settings_.erase("environment");
    for (const auto& [name, value] : environment.items()) {
      setenv(name.c_str(), value.get<std::string>().c_str(), 1);  // NOLINT(concurrency-mt-unsafe): none reads it yet.
    }
  }

  bool run(const std::function<void()>& started) {
    if (settings_.contains("remove_only")) {
      started();
      const int64_t deadline = monotonic_millis() + kRemovalMillis;
      while (!remove() && monotonic_millis() < deadline && sleep_millis(kClusterPollMillis, stop_)) {
      }
      return true;
    }
    write(sum());
    started();
    Json status;
    try {
      submit();
      status = follow();
    } catch (const std::exception& failure) {
      const auto* error = dynamic_cast<const Error*>(&failure);
      status = sum();
      status["state"] = "failed";
      status["problem"] = workspace_.problem(error != nullptr ? *error : Error(ErrorKind::kFailed, failure.what()));
      print_diagnostic("error: " + status["problem"].value("message", ""));
    }
    write(status);  // First, or a kill in between would have a job that has finished submitted again.
    if (!remove() && !status.contains("problem")) {
      const std::string message = absl::StrCat("the job may still be on the cluster, as ", deploy::object_name(name_));
      status["problem"] = {{"kind", "outage"}, {"message", message + "; its log says why"}};
      write(status);
    }
    return status.at("state") != "failed";
  }

 private:
  std::string setting(const char* key) const { return settings_.value(key, ""); }

  deploy::Cluster& cluster() {
    if (!cluster_) {
      keytab_ = deploy::use_keytab(setting("keytab"));
      cluster_ = setting("kind") == "yarn" ? deploy::open_yarn({.config = HadoopConfig::from_environment(),
                                                                .queue = setting("queue"),
                                                                .package = setting("package"),
                                                                .keytab = keytab_,
                                                                .principal = setting("principal")})
                                           : deploy::open_kubernetes({.context = setting("context"),
                                                                      .space = setting("namespace"),
                                                                      .image = setting("image"),
                                                                      .service_account = setting("service_account")});
    }
    return *cluster_;
  }

  // Each worker gets the same request as a job on the server, and so the same sandbox. Gives a digest of it that a
  // relay which comes back arrives at too.
  std::string add_request(deploy::Bundle& bundle) const {
    Request request = request_;
    request.cluster.clear();
    request.is_worker = true;
    request.fresh = false;
    request.run_folder = "../run";
    request.state_folder = bundle.environment.at(kStateFolderVariable);
    request.libraries.clear();
    for (const std::string& path : request_.libraries) {
      if (request.sql.contains(path.substr(path.rfind('/') + 1))) {
        request.libraries.push_back("./" + add_file(bundle, path));
      }
    }
    bundle.arguments = {"hosted"};
    bundle.input = encode_request(request);
    bundle.status_file = RunFolder(request.run_folder).status_path();
    bundle.reports = request.state_folder + ".reports";
    request.drop_state = false;
    return server::sha256_hex(encode_request(request));
  }

  void submit() {
    const ScriptPlan& plan = workspace_.plan();
    if (plan.jobs.empty()) {
      throw_invalid(kNothingToRun);
    }
    deploy::Deployment deployment{.name = name_,
                                  .workers = static_cast<int>(workers_.size()),
                                  .memory_mib = settings_.at("memory_mb").get<int64_t>()};
    deploy::Bundle bundle;
    deploy::describe_script(plan, deployment, bundle);
    graph_ = workspace_.graph();
    const std::string base = setting("state_url");
    const std::string state = base.empty() ? cluster().default_state(name_) : absl::StrCat(base, "/", name_);
    // A relay that was killed as it submitted has left one without workers.
    const std::optional<deploy::JobStatus> earlier = cluster().status(name_);
    const bool is_there = earlier && earlier->phase != deploy::JobStatus::Phase::kStopped;
    deploy::give_state(bundle, state, HadoopConfig::from_environment());
    if (!keytab_.empty()) {
      deploy::give_keytab(bundle, keytab_);
    }
    settings_["digest"] = add_request(bundle);
    reports_.emplace(bundle.reports);
    if (is_there && !request_.fresh && !request_.drop_state && has_marker() &&
        File(marker_, O_RDONLY).read_rest(SIZE_MAX) == settings_.dump()) {
      log_info(absl::StrCat("watching ", deploy::object_name(name_), " again"));
      return;
    }
    cluster().render(deployment, bundle);  // Finds what is wrong before anything is discarded.
    cluster().remove(name_);
    deploy::prepare_state(state, request_.fresh, bundle.endless);
    reports_->clear();
    server::replace_file(marker_, settings_.dump());
    log_info(absl::StrCat("submitting ", deploy::object_name(name_), ", with its state in ", state));
    cluster().submit(deployment, std::move(bundle));
  }

  // Returns the last status.
  Json follow() {
    std::optional<deploy::JobStatus> job = deploy::JobStatus();
    int64_t ask_at = 0;
    std::string trouble;
    while (sleep_millis(kPollMillis, stop_)) {
      try {
        if (monotonic_millis() >= ask_at) {
          ask_at = monotonic_millis() + kClusterPollMillis;
          job = cluster().status(name_);
          log_changes(job);
        }
        read_reports();
      } catch (const Error& error) {
        if (std::exchange(trouble, error.what()) != error.what()) {
          log_warning(trouble);
        }
      }
      Json status = sum();
      if (job && job->phase == deploy::JobStatus::Phase::kSucceeded) {
        status["state"] = "finished";
      }
      if (status.at("state") == "finished" || status.at("state") == "failed") {
        return status;
      }
      if (!job || job->has_ended()) {
        throw_failed(job ? "the cluster has ended the job: " + describe(name_, *job)
                         : "someone else has taken the job off the cluster");
      }
      write(status);
      trim_log();
    }
    Json status = sum();
    status["state"] = "stopped";
    return status;
  }

  void log_changes(const std::optional<deploy::JobStatus>& job) {
    if (const std::string text = job ? describe(name_, *job) : described_; std::exchange(described_, text) != text) {
      log_info(text);
    }
  }

  void read_reports() {
    for (size_t index = 0; index < workers_.size() && !stop_.stop_requested(); ++index) {
      std::optional<deploy::Report> report = reports_->read(static_cast<int>(index));
      Worker& worker = workers_[index];
      if (!report) {
        continue;
      }
      if (Json status = Json::parse(report->status, nullptr, false); status.is_object() && status != worker.status) {
        worker.status = std::move(status);
        worker.heard_at = monotonic_millis();
      }
      worker.logged = report->started == worker.report.started ? worker.logged : 0;
      worker.report = *std::move(report);
      log_output(index, worker);
    }
  }

  // Only whole lines.
  static void log_output(size_t index, Worker& worker) {
    std::string_view text = worker.report.output;
    const int64_t unseen = std::max<int64_t>(worker.report.printed - worker.logged, 0);
    if (unseen > std::ssize(text)) {
      print_diagnostic(absl::StrCat("worker ", index, ": (", unseen - std::ssize(text), " bytes are left out)"));
    }
    text.remove_prefix(text.size() - std::min<size_t>(unseen, text.size()));
    const size_t whole = text.rfind('\n') + 1;
    worker.logged = worker.report.printed - static_cast<int64_t>(text.size() - whole);
    for (const std::string_view line : absl::StrSplit(text.substr(0, whole), '\n', absl::SkipEmpty())) {
      print_diagnostic(absl::StrCat("worker ", index, ": ", line));
    }
  }

  Json sum() const {
    std::vector<Json> statuses;
    for (const Worker& worker : workers_) {
      Json& status = statuses.emplace_back(worker.status);
      if (status.is_null()) {
        continue;
      }
      // An end counts once the worker has confirmed it: a process that was replaced fails too.
      const std::string state = status.at("state");
      const bool confirmed = worker.report.finished || (state == "failed" && !worker.report.failure.empty());
      if (!confirmed && monotonic_millis() - worker.heard_at > kSilentMillis) {
        status["state"] = "restarting";
        status["problem"] = {{"kind", "outage"}, {"message", "it has stopped reporting; the cluster is to replace it"}};
        status["counters"].update({{"read_per_second", 0}, {"written_per_second", 0}});
      } else if (!confirmed && (state == "failed" || state == "finished")) {
        status["state"] = "running";
      }
    }
    return sum_statuses(statuses, graph_);
  }

  void write(Json status) const {
    status.update({{"time", wall_millis()}, {"started_at", started_at_}});
    server::replace_file(RunFolder(request_.run_folder).status_path(), to_text(status));
  }

  bool has_marker() const { return access(marker_.c_str(), F_OK) == 0; }

  // Returns whether the job is off the cluster.
  bool remove() {
    try {
      if (has_marker()) {
        cluster().remove(name_);
        server::remove_tree(marker_);
        log_info(deploy::object_name(name_) + " is off the cluster");
      }
      if (reports_) {
        reports_->clear();
      }
    } catch (const Error& error) {
      log_warning(absl::StrCat("cannot clear ", deploy::object_name(name_), " away: ", error.what()));
    }
    return !has_marker();
  }

  Workspace& workspace_;
  const Request& request_;
  Json settings_;
  const std::string name_;
  const std::string marker_;
  const std::stop_token stop_;
  const int64_t started_at_ = wall_millis();

  std::string keytab_;
  std::unique_ptr<deploy::Cluster> cluster_;
  std::optional<deploy::Reports> reports_;
  std::vector<Worker> workers_;
  Json graph_ = Json::array();
  std::string described_;
};

}  // namespace

bool relay(Workspace& workspace, const std::stop_token& stop, const std::function<void()>& started) {
  lock_folder(workspace.request().run_folder);
  return Relay(workspace, stop).run(started);
}

}  // namespace millrace::hosted
