#include "cli/submit_command.h"

#include "CLI/CLI.hpp"
#include "cli/script_flags.h"
#include "cli/submit_job.h"
#include "cli/usage.h"
#include "core/log.h"
#include "core/share.h"
#include "deploy/cluster.h"
#include "deploy/worker.h"
#include "server/http/http_server.h"

namespace millrace {
namespace {

constexpr const char* kYarnGroup = "YARN";
constexpr const char* kKubernetesGroup = "Kubernetes";

CLI::Validator worker_count() { return CLI::Range(1, Share::kMostWorkers).description(""); }

void add_cluster_flags(CLI::App& command, SubmitArguments& arguments) {
  command.add_option("--to", arguments.to, "The kind of cluster")
      ->check(CLI::IsMember({"yarn", "kubernetes"}).description(""))
      ->envname("MILLRACE_CLUSTER")
      ->type_name("yarn|kubernetes");
  command.add_option("--keytab", arguments.keytab, "A Kerberos login, for this command and for the workers")
      ->type_name("FILE");
  command.add_option("--context", arguments.kubernetes.context, "One of kubectl's contexts")
      ->type_name("NAME")
      ->group(kKubernetesGroup);
  command.add_option("--namespace", arguments.kubernetes.space, "The job's namespace")
      ->type_name("NAME")
      ->group(kKubernetesGroup);
}

void add_job_flags(CLI::App& submit, SubmitArguments& arguments) {
  submit.add_option("job", arguments.job, "A Flink SQL script, or a job program, whose arguments follow --")
      ->type_name("JOB");
  submit.add_option("--name", arguments.name, "The job's name (default: its file's)")->type_name("NAME");
  submit.add_option("-w,--workers", arguments.workers, "Containers that divide the job (default: 1)")
      ->check(worker_count())
      ->type_name("N");
  submit
      .add_option("-p,--parallelism", arguments.parallelism, "Each worker's cores, and a script's threads per source")
      ->check(CLI::Range(1, 256).description(""))
      ->type_name("N");
  const auto is_memory = [](const std::string& bytes) {
    const double number = std::stod(bytes);
    return number >= 0x1p27 && number <= 0x1p42 ? "" : "give a size from 128mb to 4tb, with its unit";
  };
  submit.add_option("--memory", arguments.memory_bytes, "Each worker's memory (default: 1gb)")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(is_memory)
      ->type_name("SIZE");
  add_script_flags(submit, arguments);
  submit.add_option("--state-dir", arguments.state_folder, "The job's state (default on YARN: in your home on HDFS)")
      ->type_name("URL");
  submit.add_flag("--fresh", arguments.fresh, "Discard the state, and start as the job says");
  submit.add_flag("--drop-state", arguments.drop_state, "Drop the state of steps that an edit has removed or changed");
  submit.add_flag("--take-over", arguments.take_over, "Without state, start from the Kafka group's committed offsets");
  submit.add_option("--file", arguments.files, "A file for each worker's working folder, such as a trust store")
      ->type_name("FILE")
      ->allow_extra_args(false);
  submit.add_option("--env", arguments.variables, "An environment variable that the workers get too")
      ->type_name("NAME")
      ->allow_extra_args(false);
  submit.add_flag("--stream", arguments.stream, "The program never ends: start it again whenever it fails");
  submit.add_flag("--installed", arguments.installed, "JOB is the path of a program on the nodes or in the image");
  submit.add_flag("--wait", arguments.wait, "Wait for the job's end, and fail unless it succeeds");
  submit.add_flag("--dry-run", arguments.dry_run, "Only print what the cluster would be told, which holds no secret");

  const auto add = [&](const char* group, const char* name, std::string& value, const char* type, const char* doc) {
    return submit.add_option(name, value, doc)->type_name(type)->group(group);
  };
  add(kYarnGroup, "--queue", arguments.queue, "NAME", "The queue (default: the cluster's)");
  add(kYarnGroup, "--package", arguments.package, "DIR", "The unpacked package to ship (default: this program's)");
  add(kYarnGroup, "--principal", arguments.principal, "USER/HOST@REALM", "Whom the service master logs in as")
      ->needs("--keytab");
  deploy::KubernetesSettings& kubernetes = arguments.kubernetes;
  add(kKubernetesGroup, "--image", kubernetes.image, "IMAGE", "The workers' image, with millrace on its PATH");
  add(kKubernetesGroup, "--service-account", kubernetes.service_account, "NAME", "The pods' service account");
  add(kKubernetesGroup, "--volume-claim", kubernetes.volume_claim, "NAME", "A claim that all pods mount, for the state")
      ->excludes("--state-dir");
}

// What CLI11 cannot say; empty if the flags fit together.
std::string wrong_usage(const CLI::App& submit, const SubmitArguments& arguments) {
  if (arguments.to.empty()) {
    return "say --to yarn or --to kubernetes, or set MILLRACE_CLUSTER";
  }
  if (arguments.action.empty() == arguments.job.empty()) {
    return "name either a script or program to submit, or one of status, logs, scale and stop";
  }
  const std::string other = arguments.to == "yarn" ? kKubernetesGroup : kYarnGroup;
  for (const CLI::App* command : {&submit, arguments.job.empty() ? submit.get_subcommands().front() : &submit}) {
    for (const CLI::Option* option : command->get_options()) {
      if (option->count() > 0 && option->get_group() == other) {
        return option->get_name() + " is only for " + other;
      }
    }
  }
  return "";
}

int run_worker(const std::string& bundle_path) {
  std::atomic<bool> frozen = false;
  const auto answer = [&](const server::HttpRequest& request) -> server::HttpResponse {
    return {.status = request.path != deploy::kHealthPath ? 404 : frozen ? 503 : 200};
  };
  std::optional<server::HttpServer> health;
  return deploy::run_worker(bundle_path, frozen, [&] {
    health.emplace(server::HttpServer::Options{
        .address = "0.0.0.0", .port = deploy::kMetricsPort, .most_body_bytes = 4096, .handle = answer});
  });
}

}  // namespace

SubmitCommands::SubmitCommands(CLI::App& app)
    : arguments_(std::make_unique<SubmitArguments>()),
      submit_(app.add_subcommand("submit", "Run a job on YARN or Kubernetes; show, scale or stop it there")),
      worker_(app.add_subcommand("worker", "Be one worker of a submitted job")->group("")) {
  SubmitArguments& arguments = *arguments_;
  worker_->add_option("bundle", arguments.job)->required();
  submit_->require_subcommand(0, 1);
  add_cluster_flags(*submit_, arguments);
  add_job_flags(*submit_, arguments);
  const auto add_action = [&](const std::string& name, const std::string& description) {
    CLI::App* action = submit_->add_subcommand(name, description);
    action->callback([&arguments, name] { arguments.action = name; });
    action->add_option("name", arguments.name, "The job's name")->type_name("NAME")->required();
    add_cluster_flags(*action, arguments);
    return action;
  };
  add_action("status", "Show a job's workers and their last failures")
      ->add_flag("--wait", arguments.wait, "Wait for the job's end, and fail unless it succeeds");
  add_action("logs", "Show the end of the workers' output")
      ->add_option("--worker", arguments.worker, "Only this worker's, from 0")
      ->check(CLI::Range(0, Share::kMostWorkers - 1).description(""))
      ->type_name("I");
  add_action("scale", "Start a job again with another number of workers")
      ->add_option("workers", arguments.workers, "How many")
      ->check(worker_count())
      ->type_name("N")
      ->required();
  add_action("stop", "Take a job off the cluster, and keep its state");
}

SubmitCommands::~SubmitCommands() = default;

int SubmitCommands::take_program_arguments(int argc, char** argv) {
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  if (dashes == end || argv[1] != submit_->get_name()) {
    return argc;
  }
  arguments_->program_arguments.assign(dashes + 1, end);
  return static_cast<int>(dashes - argv);
}

bool SubmitCommands::parsed() const { return submit_->parsed() || worker_->parsed(); }

int SubmitCommands::run() const {
  if (worker_->parsed()) {
    return run_worker(arguments_->job);
  }
  if (const std::string problem = wrong_usage(*submit_, *arguments_); !problem.empty()) {
    return refuse_usage(problem);
  }
  return submit_command(*arguments_);
}

}  // namespace millrace
