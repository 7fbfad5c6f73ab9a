#include "deploy/yarn.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/log.h"
#include "deploy/package.h"
#include "deploy/report.h"
#include "deploy/resource_manager.h"
#include "state/storage/webhdfs.h"

namespace millrace::deploy {
namespace {

using Json = nlohmann::json;
using Phase = JobStatus::Phase;

constexpr const char* kServices = "/app/v1/services";
constexpr const char* kNoLimit = "2000000000";

// The service master's own restarts would come without a pause, and end at its limits.
Json service_properties(bool endless) {
  return {
      // A container that is started again in place has lost its files.
      {"yarn.service.container-failure.retry.max", "0"},
      // A job's failure is rarely its node's, and a service that has barred every node waits for ever.
      {"yarn.service.node-blacklist.threshold", kNoLimit},
      {"yarn.service.container-failure-per-component.threshold", kNoLimit},
      {"yarn.service.default-readiness-check.enabled", "false"},
      // A new master waits this long for its predecessor's containers. One that turns up later is fenced.
      {"yarn.service.container-recovery.timeout.ms", endless ? "30000" : "5000"},
      // A master that gives up counts as one that has crashed, and the next one tries all over again.
      {"yarn.service.am-restart.max-attempts", endless ? "20" : "2"},
      {"yarn.service.am-failure.validity-interval-ms", endless ? "600000" : "-1"},
  };
}

void set_workers(Json& record, int workers) {
  Json& service = record.at("service");
  Json& component = service.at("components").at(0);
  component["number_of_containers"] = workers;
  component["configuration"]["env"]["MILLRACE_WORKER"] = absl::StrCat("${COMPONENT_ID}/", workers);
  component["configuration"]["env"][kRevisionVariable] = new_revision();
  if (!record.at("endless").get<bool>()) {
    service["configuration"]["properties"]["yarn.service.container-failure-per-component.threshold"] =
        absl::StrCat(workers + 1);
  }
}

Phase phase_of(const Json& application) {
  const std::string state = application.value("state", "KILLED");
  const std::string result = application.value("finalStatus", "");
  if (result == "SUCCEEDED") {
    return Phase::kSucceeded;
  }
  if (result == "FAILED" || state == "FAILED") {
    return Phase::kFailed;
  }
  return state == "FINISHED" || state == "KILLED" ? Phase::kStopped : Phase::kStarting;
}

// Null if the worker has none now.
Json container_of(const Json& service, int worker) {
  for (const Json& container : service.value("/components/0/containers"_json_pointer, Json::array())) {
    if (container.value("component_instance_name", "") == absl::StrCat("worker-", worker)) {
      return container;
    }
  }
  return nullptr;
}

class Yarn final : public Cluster {
 public:
  explicit Yarn(YarnSettings settings)
      : settings_(std::move(settings)), manager_(settings_.config), hdfs_("hdfs:///", settings_.config) {}

  std::string default_state(const std::string& name) override {
    return absl::StrCat(hdfs_.direct_url(), root(), "/state/", name);
  }

  std::string render(const Deployment& deployment, const Bundle& bundle) override {
    return make_record(deployment, bundle, package_path(Package(settings_.package))).at("service").dump(2);
  }

  void submit(const Deployment& deployment, Bundle bundle) override {
    const std::string folder = folder_of(deployment.name);
    const Package package(settings_.package);
    const std::string archive = package_path(package);
    const Json record = make_record(deployment, bundle, archive);
    bundle.restarts = bundle.endless;
    bundle.reports = bundle.reports.empty() ? reports_url(deployment.name) : bundle.reports;
    bundle.environment["HADOOP_USER_NAME"] = hadoop_user();
    hdfs_.make_folders(root());
    upload(package, archive);
    hdfs_.make_folders(folder);
    if (!hdfs_.create(folder + "/record", record.dump(), {})) {
      throw_failed(absl::StrCat("someone else is submitting ", deployment.name, " right now"));
    }
    try {
      hdfs_.create(folder + "/bundle", encode(bundle), {});
      if (record.at("service").contains("kerberos_principal")) {
        hdfs_.create(folder + "/keytab", settings_.keytab, {});
      }
      start(record);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kOutage) {  // Or else YARN may have started it.
        hdfs_.remove(folder);
      }
      throw;
    }
  }

  std::optional<JobStatus> status(const std::string& name) override {
    const Json service = find_service(name);
    const std::optional<Json> record = read_record(name);
    if (!record) {
      return std::nullopt;
    }
    JobStatus status{.id = service.value("id", "no application")};
    const Json application = find_application(service);
    status.phase = phase_of(application);
    status.remark = summarize_diagnostics(application.value("diagnostics", ""));
    const int workers = record->at("/service/components/0/number_of_containers"_json_pointer);
    for (int worker = 0; worker < workers; ++worker) {
      status.workers.push_back(worker_status(name, service, worker, status.has_ended()));
    }
    // A resource manager keeps only so many ended applications, and without recovery none across a restart.
    if (service.contains("id") && application.empty()) {
      status.remark = "the resource manager no longer knows this application";
      if (std::ranges::all_of(status.workers, [](const WorkerStatus& each) { return each.state == "finished"; })) {
        status.phase = Phase::kSucceeded;
      }
    }
    if (!status.has_ended() &&
        std::ranges::none_of(status.workers, [](const WorkerStatus& each) { return each.state == "waiting"; })) {
      status.phase = Phase::kRunning;
    }
    return status;
  }

  std::string logs(const std::string& name, int worker) override {
    const Json service = find_service(name);
    if (const Json container = container_of(service, worker); !container.is_null()) {
      if (auto text = manager_.container_log(container.value("bare_host", ""), container.value("id", ""))) {
        return *std::move(text);
      }
    }
    if (std::optional<Report> report = Reports(reports_url(name)).read(worker)) {
      return std::move(report->output);
    }
    throw_failed(absl::StrCat("worker ", worker, " does not run and has left no report; `yarn logs -applicationId ",
                              service.value("id", "ID"), "` shows what YARN has kept"));
  }

  void scale(const std::string& name, int workers) override {
    Json record = read_record(name).value();
    check_workers(record.at("why_one_worker"), workers);
    set_workers(record, workers);
    delete_service(name);
    const std::string folder = folder_of(name);
    restart_scaled(name, [&] {
      hdfs_.remove(folder + "/reports");
      hdfs_.create(folder + "/record", record.dump(), {.overwrite = true});
      start(record);
    });
  }

  bool remove(const std::string& name) override {
    const bool found = delete_service(name) || hdfs_.status(folder_of(name));
    hdfs_.remove(folder_of(name));
    return found;
  }

 private:
  const std::string& root() {
    if (root_.empty()) {
      root_ = hdfs_.home_folder() + "/.millrace";
    }
    return root_;
  }
  std::string folder_of(const std::string& name) { return absl::StrCat(root(), "/jobs/", name); }
  std::string reports_url(const std::string& name) { return hdfs_.direct_url() + folder_of(name) + "/reports"; }
  std::string package_path(const Package& package) {
    return absl::StrCat(root(), "/packages/", package.checksum(), ".tar");
  }

  // A package that is there is never replaced: YARN refuses a file whose time has changed under a running job.
  void upload(const Package& package, const std::string& path) {
    if (hdfs_.status(path)) {
      return;
    }
    log_info("uploading the package to " + path);
    const std::string partial = absl::StrCat(path, ".", std::random_device()());
    hdfs_.create(partial, package.archive(), {.overwrite = true});
    if (!hdfs_.rename(partial, path)) {
      hdfs_.remove(partial);
    }
  }

  // What scaling needs to know, with the service's description.
  Json make_record(const Deployment& deployment, const Bundle& bundle, const std::string& archive) {
    const std::string folder = folder_of(deployment.name);
    // A node keeps a user's private files from one application to the next, and an application's own only as long.
    const Json files = Json::array({
        {{"type", "ARCHIVE"}, {"src_file", archive}, {"dest_file", "package"}, {"visibility", "PRIVATE"}},
        {{"type", "STATIC"}, {"src_file", folder + "/bundle"}, {"dest_file", "bundle"}, {"visibility", "APPLICATION"}},
    });
    const Json component = {
        {"name", "worker"},
        {"launch_command", "exec package/bin/millrace worker bundle"},
        {"restart_policy", bundle.endless ? "ALWAYS" : "ON_FAILURE"},
        {"resource", {{"cpus", deployment.cpus}, {"memory", absl::StrCat(deployment.memory_mib)}}},
        {"configuration", {{"files", files}}},
    };
    Json service = {{"name", object_name(deployment.name)},
                    {"version", "1"},
                    {"configuration", {{"properties", service_properties(bundle.endless)}}},
                    {"components", Json::array({component})}};
    if (!settings_.queue.empty()) {
      service["queue"] = settings_.queue;
    }
    if (master_logs_in()) {
      service["kerberos_principal"] = {{"principal_name", settings_.principal},
                                       {"keytab", "hdfs://" + percent_encode_path(folder) + "/keytab"}};
    }
    Json record = {{"service", service}, {"endless", bundle.endless}, {"why_one_worker", deployment.why_one_worker}};
    set_workers(record, deployment.workers);
    return record;
  }

  bool master_logs_in() const {
    if (!settings_.config.uses_kerberos()) {
      return false;
    }
    if (settings_.keytab.empty()) {
      throw_invalid("this cluster uses Kerberos, and workers cannot use your ticket; give them a login with --keytab");
    }
    // YARN puts the principal on a shell's command line as it is.
    const auto is_plain = [](char each) {
      return absl::ascii_isalnum(each) || std::string_view("._-/@").contains(each);
    };
    if (!std::ranges::all_of(settings_.principal, is_plain)) {
      throw_invalid(absl::StrCat("the principal ", quote(settings_.principal),
                                 " has a character other than letters, digits and . _ - / @"));
    }
    // Without one, the resource manager cannot connect to the master, and so cannot show the job.
    if (!settings_.principal.contains('/')) {
      throw_invalid(
          "this cluster uses Kerberos, where a service master needs a principal with a host part; name one from the "
          "keytab with --principal USER/HOST@REALM");
    }
    return true;
  }

  void start(const Json& record) {
    Json service = record.at("service");
    // These refuse the field, which they do not know. They keep each file only as long as its application.
    if (const std::string& version = manager_.version(); version.starts_with("3.1.") || version.starts_with("3.2.")) {
      for (Json& file : service.at("/components/0/configuration/files"_json_pointer)) {
        file.erase("visibility");
      }
    }
    manager_.call("start the job", "POST", kServices, service.dump());
  }

  bool delete_service(const std::string& name) {
    try {
      if (find_service(name).empty()) {
        return false;
      }
    } catch (const Error& error) {
      // Only its master can show a service, but YARN can kill one whose master does not answer.
      if (error.kind() != ErrorKind::kOutage) {
        throw;
      }
    }
    return manager_.call("stop the job", "DELETE", absl::StrCat(kServices, "/", object_name(name))).has_value();
  }

  // These two are empty if YARN knows of none.
  Json find_service(const std::string& name) {
    // A request that meets a service master's end hangs for minutes, while a new one gets its answer.
    for (int tries = 1;; ++tries) {
      try {
        return manager_.call("show the job", "GET", absl::StrCat(kServices, "/", object_name(name)))
            .value_or(Json::object());
      } catch (const TransportError& error) {
        if (error.reason() != TransportError::Reason::kSilent || tries == 4) {
          throw;
        }
      }
    }
  }
  Json find_application(const Json& service) {
    if (!service.contains("id")) {
      return Json::object();
    }
    return manager_.call("show the job", "GET", "/ws/v1/cluster/apps/" + percent_encode(service.value("id", "")))
        .value_or(Json::object())
        .value("app", Json::object());
  }

  // Nothing also if a submission was cut short while it wrote this.
  std::optional<Json> read_record(const std::string& name) {
    Json record = Json::parse(hdfs_.read(folder_of(name) + "/record").value_or(""), nullptr, false);
    return record.is_object() ? std::optional(std::move(record)) : std::nullopt;
  }

  WorkerStatus worker_status(const std::string& name, const Json& service, int worker, bool ended) {
    const Report report = Reports(reports_url(name)).read(worker).value_or(Report());
    WorkerStatus status{.state = ended ? "ended" : "waiting", .last_failure = report.failure};
    const Json container = container_of(service, worker);
    if (report.finished) {
      status.state = "finished";
    } else if (!ended && !container.is_null() && container.value("state", "").ends_with("READY")) {
      status.state = "running";
      status.host = container.value("bare_host", "");
    }
    return status;
  }

  const YarnSettings settings_;
  ResourceManager manager_;
  WebHdfs hdfs_;
  std::string root_;
};

}  // namespace

std::unique_ptr<Cluster> open_yarn(YarnSettings settings) { return std::make_unique<Yarn>(std::move(settings)); }

}  // namespace millrace::deploy
