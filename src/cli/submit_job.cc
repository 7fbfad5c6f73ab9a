#include "cli/submit_job.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "cli/planned_script.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/retry.h"
#include "core/system/clock.h"
#include "core/system/file.h"
#include "deploy/access.h"
#include "deploy/yarn.h"
#include "runtime/endpoints.h"
#include "runtime/run_options.h"
#include "state/storage/location.h"

namespace millrace {
namespace {

using deploy::Bundle;
using deploy::Cluster;
using deploy::JobStatus;

bool is_program(const std::string& path) {
  const File file(path, O_RDONLY | O_NONBLOCK);
  if (!std::filesystem::is_regular_file(path)) {
    throw_invalid(path + " is not a plain file; save the job in one");
  }
  std::array<char, 4> start{};
  file.read_at(0, start);
  return start == std::array{'\x7f', 'E', 'L', 'F'};
}

// Submits one job, or acts on one.
class Submission {
 public:
  explicit Submission(const SubmitArguments& arguments)
      : arguments_(arguments),
        name_(arguments.name.empty() ? deploy::default_job_name(arguments.job) : arguments.name),
        keytab_(deploy::use_keytab(arguments.keytab)),
        hadoop_(HadoopConfig::from_environment()) {
    try {
      deploy::check_job_name(name_);
    } catch (const Error& error) {
      throw_invalid(absl::StrCat(error.what(), arguments.name.empty() ? ", after --name" : ""));
    }
  }

  int run() {
    const std::string& action = arguments_.action;
    if (action.empty()) {
      return submit();
    }
    connect();
    if (action == "status") {
      return show_status();
    }
    if (action == "logs") {
      return show_logs();
    }
    if (action == "scale") {
      scale();
    } else if (cluster_->remove(name_)) {
      print_diagnostic(name_ + " is stopped; submit it again to resume");
    } else {
      throw_missing();
    }
    return 0;
  }

 private:
  void connect() {
    cluster_ = arguments_.to == "yarn" ? deploy::open_yarn({.config = hadoop_,
                                                            .queue = arguments_.queue,
                                                            .package = arguments_.package,
                                                            .keytab = keytab_,
                                                            .principal = arguments_.principal})
                                       : deploy::open_kubernetes(arguments_.kubernetes);
  }

  int submit() {
    deployment_ = {.name = name_,
                   .workers = arguments_.workers,
                   .cpus = arguments_.parallelism.value_or(1),
                   .memory_mib = arguments_.memory_bytes >> 20};
    if (arguments_.installed || is_program(arguments_.job)) {
      pack_program();
    } else if (const int status = pack_script(); status != 0) {
      return status;
    }
    pack_surroundings();
    connect();
    const std::string state = state_folder();
    deploy::give_state(bundle_, state, hadoop_);
    if (arguments_.dry_run) {
      write_stdout(cluster_->render(deployment_, bundle_) + "\n");
      return 0;
    }
    cluster_->render(deployment_, bundle_);  // Finds what is wrong before anything is removed.
    make_way(state);
    cluster_->submit(deployment_, std::move(bundle_));
    print_diagnostic(absl::StrCat("submitted ", name_, " with ", count_of(deployment_.workers, "worker"),
                                  " and its state in ", state, "\nsee: millrace submit status ", name_, " --to ",
                                  arguments_.to));
    return arguments_.wait ? show_status() : 0;
  }

  void pack_program() {
    if (!arguments_.settings.empty() || !arguments_.shared_scripts.empty() || arguments_.drop_state ||
        arguments_.take_over) {
      throw_invalid(
          "-D, -i, --drop-state and --take-over are for scripts; a program takes its own arguments, after --");
    }
    if (arguments_.installed && !arguments_.job.starts_with('/')) {
      throw_invalid("with --installed, give the program's whole path on the workers' machines");
    }
    bundle_.program = arguments_.installed ? arguments_.job : "./" + add_file(bundle_, arguments_.job);
    bundle_.endless = arguments_.stream;
    for (const std::string& argument : arguments_.program_arguments) {
      const std::string flag = argument.substr(0, argument.find('='));
      if (flag == "--fresh" || flag == "--state-dir" || flag == "--worker") {
        throw_invalid(absl::StrCat("each start of each worker would get ", flag, "; give it to submit, before --"));
      }
      bundle_.arguments.push_back(fill_in_references(argument));
    }
  }

  // Returns the exit status of planning it.
  int pack_script() {
    if (!arguments_.program_arguments.empty() || arguments_.stream) {
      throw_invalid(arguments_.job + " is a script, which takes no arguments and no --stream; set options with -D");
    }
    std::vector<std::string>& words = bundle_.arguments = {"run", "./" + add_file(bundle_, arguments_.job)};
    for (const std::string& path : arguments_.shared_scripts) {
      words.push_back("--init=./" + add_file(bundle_, path));
    }
    for (const std::string& setting : arguments_.settings) {
      words.insert(words.end(), {"-D", setting});
    }
    if (arguments_.parallelism) {
      words.push_back(absl::StrCat("--parallelism=", *arguments_.parallelism));
    }
    // Every start of a worker gets it, and only the first finds anything to drop: the script stays the same.
    if (arguments_.drop_state) {
      words.emplace_back("--drop-state");
    }
    if (arguments_.take_over) {
      words.emplace_back("--take-over");
    }
    if (arguments_.to == "kubernetes") {
      words.insert(words.end(), {absl::StrCat("--metrics-port=", deploy::kMetricsPort), "--metrics-address=0.0.0.0"});
      deployment_.serves_metrics = true;
    }
    return with_planned_script(arguments_.job, arguments_, [&](const ScriptPlan& plan, const ConnectorRegistry& all) {
      if (plan.jobs.empty()) {
        throw_invalid("a job needs an INSERT");
      }
      for (const JobPlan& job : plan.jobs) {
        const Endpoints endpoints(job, all, OutputStyle::kTable);  // Reads every option, and so every reference.
      }
      deploy::describe_script(plan, deployment_, bundle_);
      deployment_.cpus = arguments_.parallelism.value_or(deployment_.cpus);
      script_state_ = normal_location(default_state_folder(name_, plan).path);
      bundle_.references = used_references();
    });
  }

  void pack_surroundings() {
    for (const std::string& path : arguments_.files) {
      add_file(bundle_, path);
    }
    for (const std::string& name : arguments_.variables) {
      if (name.find_first_of("=}") != std::string::npos) {
        throw_invalid("--env takes only the name of a variable, so that no value is on a command line");
      }
      if (name == kWorkerVariable || name == kStateFolderVariable) {
        throw_invalid(absl::StrCat("submit sets ", name, " itself; use --workers and --state-dir"));
      }
      bundle_.environment[name] = fill_in_references("${env:" + name + "}");
    }
    if (!keytab_.empty()) {
      deploy::give_keytab(bundle_, keytab_);
    }
  }

  std::string state_folder() const {
    std::string chosen = normal_location(arguments_.state_folder);
    if (arguments_.fresh && !arguments_.kubernetes.volume_claim.empty()) {
      throw_invalid(
          "--fresh cannot reach the state on a volume claim; choose another --name, or delete its folder there");
    }
    if (chosen.empty()) {
      const bool scripted = script_state_.contains("://") && arguments_.kubernetes.volume_claim.empty();
      return scripted ? script_state_ : cluster_->default_state(name_);
    }
    // Only YARN's containers see their machines' mounts.
    if (!chosen.contains("://") && !(chosen.starts_with('/') && arguments_.to == "yarn")) {
      throw_invalid(
          "the state must outlast the containers; give --state-dir a URL such as hdfs:///path or s3://bucket/path");
    }
    return chosen;
  }

  // A job that has ended gives up its name.
  void make_way(const std::string& state) {
    const std::optional<JobStatus> earlier = cluster_->status(name_);
    if (earlier && !earlier->has_ended()) {
      throw_failed(absl::StrCat("a job named ", name_, " is ", to_string(earlier->phase),
                                " already; choose another --name, or run: millrace submit stop ", name_, " --to ",
                                arguments_.to));
    }
    cluster_->remove(name_);
    if (arguments_.kubernetes.volume_claim.empty()) {
      deploy::prepare_state(state, arguments_.fresh, bundle_.endless);
    }
  }

  [[noreturn]] void throw_missing() const {
    throw_failed(absl::StrCat("there is no job named ", name_,
                              arguments_.to == "yarn" ? " of this user on YARN" : " in this namespace"));
  }

  JobStatus status() const {
    std::optional<JobStatus> status = cluster_->status(name_);
    if (!status) {
      throw_missing();
    }
    return *std::move(status);
  }

  int show_status() const {
    JobStatus now = status();
    for (std::string shown; arguments_.wait && !now.has_ended();) {
      if (const std::string text = describe(name_, now); text != std::exchange(shown, text)) {
        print_diagnostic(text);
      }
      sleep_millis(1000, {});
      static_cast<void>(retry_outages(name_, {}, {}, [&] { now = status(); }));
    }
    write_stdout(describe(name_, now));
    const bool failed =
        arguments_.wait ? now.phase != JobStatus::Phase::kSucceeded : now.phase == JobStatus::Phase::kFailed;
    return failed ? kExitFailed : 0;
  }

  int show_logs() const {
    const int workers = static_cast<int>(status().workers.size());
    if (arguments_.worker >= workers) {
      throw_invalid(absl::StrCat(name_, " has ", count_of(workers, "worker"), ", numbered from 0"));
    }
    if (arguments_.worker >= 0) {
      write_stdout(cluster_->logs(name_, arguments_.worker));
      return 0;
    }
    int result = 0;
    for (int worker = 0; worker < workers; ++worker) {
      try {
        write_stdout(absl::StrCat("== worker ", worker, "\n", cluster_->logs(name_, worker)));
      } catch (const Error& error) {
        print_diagnostic(absl::StrCat("error: ", error.what()));
        result = kExitFailed;
      }
    }
    return result;
  }

  void scale() const {
    const JobStatus now = status();
    if (now.phase == JobStatus::Phase::kSucceeded) {
      throw_failed(name_ + " has succeeded, so there is nothing left to scale");
    }
    if (now.has_ended() || std::ssize(now.workers) != arguments_.workers) {
      cluster_->scale(name_, arguments_.workers);
    }
    print_diagnostic(absl::StrCat(name_, " now has ", count_of(arguments_.workers, "worker")));
  }

  const SubmitArguments& arguments_;
  const std::string name_;
  const std::string keytab_;
  const HadoopConfig hadoop_;
  std::unique_ptr<Cluster> cluster_;

  deploy::Deployment deployment_;
  Bundle bundle_;
  std::string script_state_;  // Where the script's settings would put it.
};

}  // namespace

int submit_command(const SubmitArguments& arguments) {
  try {
    return Submission(arguments).run();
  } catch (const Error& error) {
    print_diagnostic(absl::StrCat("error: ", error.what()));
    return error.kind() == ErrorKind::kUnsupported ? kExitUnsupported : kExitFailed;
  }
}

}  // namespace millrace
