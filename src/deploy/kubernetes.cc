#include "deploy/kubernetes.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/error.h"
#include "core/format_value.h"
#include "core/system/environment.h"
#include "deploy/manifests.h"
#include "deploy/reply.h"
#include "deploy/subprocess.h"

namespace millrace::deploy {
namespace {

using Json = nlohmann::json;
using Phase = JobStatus::Phase;

// On the Secret, which outlasts scaling: the workload as it was rendered, and whether it can be divided.
constexpr const char* kRecord = "millrace/record";

constexpr auto kAdvice = std::to_array<Advice>({
    {"logged in", "log in to the cluster, or choose another --context"},
    {"Unauthorized", "log in to the cluster, or choose another --context"},
    {"getting credentials", "log in to the cluster, or choose another --context"},
    {"x509: ", "check the certificates in KUBECONFIG, and --context"},
    {" cannot ",
     "this user needs to create, get, list, watch and delete secrets, statefulsets and jobs, and to get and list "
     "pods and pods/log, in this --namespace"},
    {"namespaces \"", "create that namespace, or choose another --namespace"},
    {"refused", "check KUBECONFIG and --context"},
});

// kubectl exits with status 1 for every failure, so only its words tell that one may pass.
bool may_pass(std::string_view reason) {
  constexpr std::string_view kWords[] = {"Unable to connect to the server",
                                         "The connection to the server",
                                         "dial tcp",
                                         "connection reset",
                                         "unexpected EOF",
                                         "deadline exceeded",
                                         "(ServiceUnavailable)",
                                         "(InternalError)",
                                         "Timeout)",
                                         "(TooManyRequests)",
                                         "etcdserver: "};
  // These too follow "Unable to connect to the server", but only the user can mend them.
  constexpr std::string_view kLasting[] = {"x509: ", "getting credentials"};
  const auto is_said = [&](std::string_view words) { return reason.contains(words); };
  return std::ranges::any_of(kWords, is_said) && std::ranges::none_of(kLasting, is_said);
}

int index_of(const Json& pod) {
  const Json labels = pod.value("/metadata/labels"_json_pointer, Json::object());
  int index = -1;
  return absl::SimpleAtoi(labels.value(kWorkerIndexLabel, labels.value(kJobIndexLabel, "")), &index) ? index : -1;
}

// A Job keeps the pods that have failed, so this is called for each of a worker's pods, the oldest first.
void read_pod(const Json& pod, WorkerStatus& worker) {
  const std::string phase = pod.value("/status/phase"_json_pointer, "Pending");
  const Json container = pod.value("/status/containerStatuses/0"_json_pointer, Json::object());
  worker.host = pod.value("/spec/nodeName"_json_pointer, "");
  worker.state = phase == "Pending" ? "waiting" : phase == "Succeeded" ? "finished" : absl::AsciiStrToLower(phase);
  std::string obstacle = container.value("/state/waiting/reason"_json_pointer, "");
  for (const Json& condition : pod.value("/status/conditions"_json_pointer, Json::array())) {
    if (condition.value("type", "") == "PodScheduled" && condition.value("status", "") == "False") {
      obstacle = condition.value("message", "");
    }
  }
  if (!obstacle.empty()) {
    worker.state = absl::StrCat("waiting (", obstacle, ")");
  }
  const Json end = container.value("/state/terminated"_json_pointer,
                                   container.value("/lastState/terminated"_json_pointer, Json::object()));
  if (end.value("exitCode", 0) != 0) {
    const std::string reason = end.value("reason", "");
    worker.last_failure = absl::StrCat(
        "failure ", std::max(container.value("restartCount", 0), 1), ", at ", end.value("finishedAt", ""), ": ",
        reason == "OOMKilled" ? "out of memory; raise --memory" : last_error(end.value("message", reason)));
  }
  // A pod that its node has evicted or turned away has the cause itself, and its container none or a wrong one.
  if (const std::string reason = pod.value("/status/reason"_json_pointer, ""); phase == "Failed" && !reason.empty()) {
    worker.last_failure = absl::StrCat(reason, ": ", pod.value("/status/message"_json_pointer, ""));
  }
}

class Kubernetes final : public Cluster {
 public:
  explicit Kubernetes(KubernetesSettings settings) : settings_(std::move(settings)) {}

  std::string default_state(const std::string& name) override {
    if (settings_.volume_claim.empty()) {
      throw_invalid(
          "a pod's files end with it; keep the state with --state-dir s3://... or hdfs://..., or with "
          "--volume-claim");
    }
    return absl::StrCat(kClaimFolder, "/", name);
  }

  std::string render(const Deployment& deployment, const Bundle& bundle) override {
    Json workload = make_workload(deployment, settings_, bundle.endless);
    if (!settings_.space.empty()) {
      workload["metadata"]["namespace"] = settings_.space;
    }
    return workload.dump(2);
  }

  void submit(const Deployment& deployment, Bundle bundle) override {
    const Json workload = make_workload(deployment, settings_, bundle.endless);
    bundle.serves_health = !deployment.serves_metrics;
    Json secret = make_secret(deployment.name, bundle);
    secret["metadata"]["annotations"][kRecord] =
        Json{{"workload", workload}, {"why_one_worker", deployment.why_one_worker}}.dump();
    create(secret);
    try {
      create(workload);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kOutage) {  // Or else it may be there, and its pods need the Secret.
        delete_secret(deployment.name);
      }
      throw;
    }
  }

  std::optional<JobStatus> status(const std::string& name) override {
    const std::vector<Json> found = list("statefulsets,jobs,pods", name);
    const auto workload = std::ranges::find_if(found, [](const Json& each) { return each.at("kind") != "Pod"; });
    if (workload == found.end()) {
      if (list("secrets", name).empty()) {
        return std::nullopt;
      }
      return JobStatus{.phase = Phase::kStopped,
                       .id = "secret/" + object_name(name),
                       .remark = "it has no StatefulSet or Job; scale it to start it again"};
    }
    const Json& spec = workload->at("spec");
    JobStatus status{.id = absl::StrCat(absl::AsciiStrToLower(workload->value("kind", "")), "/", object_name(name)),
                     .workers = std::vector<WorkerStatus>(spec.value("replicas", spec.value("completions", 0)))};
    for (const Json& pod : found) {
      if (const int index = index_of(pod); index >= 0 && index < std::ssize(status.workers)) {
        read_pod(pod, status.workers[index]);
      }
    }
    if (std::ranges::none_of(status.workers,
                             [](const WorkerStatus& each) { return each.state.starts_with("waiting"); })) {
      status.phase = status.workers.empty() ? Phase::kStopped : Phase::kRunning;
    }
    for (const Json& condition : workload->value("/status/conditions"_json_pointer, Json::array())) {
      const std::string type = condition.value("status", "") == "True" ? condition.value("type", "") : "";
      if (type == "Complete") {
        status.phase = Phase::kSucceeded;
      } else if (type == "Failed") {
        status.phase = Phase::kFailed;
        status.remark = condition.value("message", "");
        for (WorkerStatus& worker : status.workers) {
          worker.state = worker.state == "waiting" ? "ended" : worker.state;  // The Job has deleted its pod.
        }
      }
    }
    return status;
  }

  std::string logs(const std::string& name, int worker) override {
    std::string newest;
    for (const Json& pod : list("pods", name)) {
      if (index_of(pod) == worker && pod.value("/status/phase"_json_pointer, "Pending") != "Pending") {
        newest = pod.at("/metadata/name"_json_pointer);
      }
    }
    if (newest.empty()) {
      throw_failed(absl::StrCat("worker ", worker, " has not started; `kubectl get events` may say why"));
    }
    return kubectl({"logs", "--container=worker", "--tail=500", "pod/" + newest});
  }

  // A rolling update would run workers with the old number and the new one side by side.
  void scale(const std::string& name, int workers) override {
    const std::vector<Json> secrets = list("secrets", name);
    if (secrets.empty()) {
      throw_failed(absl::StrCat("the Secret ", object_name(name), " is gone; stop the job and submit it again"));
    }
    Json record = Json::parse(secrets[0].at("metadata").at("annotations").at(kRecord).get<std::string>());
    check_workers(record.at("why_one_worker"), workers);
    set_workers(record.at("workload"), workers);
    delete_workload(name);
    restart_scaled(name, [&] { create(record.at("workload")); });
  }

  bool remove(const std::string& name) override {
    const bool had_workload = delete_workload(name);
    return delete_secret(name) || had_workload;
  }

 private:
  std::string kubectl(std::vector<std::string> command, std::string_view input = "") const {
    command.insert(command.begin(), "kubectl");
    // In a pod, this flag would make kubectl ignore the pod's service account and ask localhost.
    if (first_variable({"KUBERNETES_SERVICE_HOST"}).empty()) {
      command.emplace_back("--request-timeout=120s");
    }
    if (!settings_.context.empty()) {
      command.push_back("--context=" + settings_.context);
    }
    if (!settings_.space.empty()) {
      command.push_back("--namespace=" + settings_.space);
    }
    Outcome outcome;
    try {
      outcome = run_program(command, input);
    } catch (const Error& error) {
      throw_failed(absl::StrCat(error.what(), "; install it, and put it on PATH"));
    }
    if (outcome.status != 0) {
      const std::string reason = last_error(outcome.errors);
      throw Error(may_pass(reason) ? ErrorKind::kOutage : ErrorKind::kFailed,
                  absl::StrCat("kubectl ", command[1], ": ", escape_controls(absl::StripPrefix(reason, "error: ")),
                               advice_for(reason, kAdvice)));
    }
    return std::move(outcome.output);
  }

  // Unlike `apply`, this never overwrites another's object, and puts no copy of a Secret into an annotation.
  void create(const Json& object) const { kubectl({"create", "--filename=-"}, object.dump()); }

  // The oldest first.
  std::vector<Json> list(const std::string& kinds, const std::string& name) const {
    std::vector<Json> items = parse_reply(kubectl({"get", kinds, selector(name), "--output=json"})).at("items");
    std::ranges::stable_sort(
        items, {}, [](const Json& each) { return each.value("/metadata/creationTimestamp"_json_pointer, ""); });
    return items;
  }

  // These two return false if there was none. The first waits until the pods are gone.
  bool delete_workload(const std::string& name) const { return delete_all("statefulsets,jobs", name, "foreground"); }
  bool delete_secret(const std::string& name) const { return delete_all("secrets", name, "background"); }
  bool delete_all(const std::string& kinds, const std::string& name, const std::string& cascade) const {
    return kubectl({"delete", kinds, selector(name), "--cascade=" + cascade, "--timeout=300s", "--output=name"})
        .contains(object_name(name));
  }

  const KubernetesSettings settings_;
};

}  // namespace

std::unique_ptr<Cluster> open_kubernetes(KubernetesSettings settings) {
  return std::make_unique<Kubernetes>(std::move(settings));
}

}  // namespace millrace::deploy
