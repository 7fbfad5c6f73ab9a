#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/check_summary.h"
#include "cli/commands.h"
#include "cli/planned_script.h"
#include "core/log.h"
#include "core/system/file.h"
#include "planner/planner.h"
#include "runtime/endpoints.h"
#include "runtime/script/default_folder.h"
#include "runtime/script/script_jobs.h"
#include "state/division.h"
#include "state/state_folder.h"
#include "state/verification.h"

namespace millrace {
namespace {

// Tries every table, so that one run names all that is wrong. Returns how many failed.
size_t test_connections(const Endpoints& endpoints) {
  size_t failures = 0;
  const auto test = [&](const std::string& title, const std::function<std::string()>& probe) {
    try {
      write_stdout(title.empty() ? "" : probe() + "\n");
    } catch (const Error& error) {
      print_diagnostic(absl::StrCat("error: ", title, ": ", error.what()));
      ++failures;
    }
  };
  for (const JobSource& source : endpoints.sources) {
    test(source.title,
         [&] { return absl::StrCat(source.title, ": ", source.source->describe(), ": ", source.source->probe()); });
  }
  for (const auto& [node, dimension] : endpoints.dimensions) {
    test(dimension.title(),
         [&] { return absl::StrCat(dimension.title(), ": ", dimension.describe(), ": ", dimension.probe()); });
  }
  for (const JobSink& sink : endpoints.sinks) {
    test(sink.title, [&] { return describe_guarantee(sink, sink.sink->probe({})); });
  }
  return failures;
}

// Throws as `run` would if the script cannot resume from its state.
void test_state(const StateFolder& folder, const ScriptPlan& plan, const ConnectorRegistry& connectors) {
  const std::vector<ScriptJob> jobs = make_jobs(plan, connectors, OutputStyle::kTable);
  if (!std::ranges::contains(jobs, kMainJob, &ScriptJob::key)) {
    return;
  }
  const std::shared_ptr<Storage> root = open_storage(folder.path, Lock::kNone, {.first_contact_millis = 0});
  const Checkpoint state = peek_whole_state(root);
  require_owner(state, folder.path, folder.owner);
  if (!state.jobs.empty() && !state.finished) {
    check_state_fits(state, folder.path, jobs, false);
    verify_files(root);
    write_stdout(absl::StrCat("state in ", folder.path, ": fits; the job resumes from epoch ", state.epoch, "\n"));
  }
}

int check_script(const std::string& path, const CheckArguments& arguments, CheckSummary& summary) {
  size_t failures = 0;
  const auto note_fault = [&](const Error& error, const SourceFiles& files) {
    if (arguments.offline) {
      summary.add_blocked(path, error, files);
    }
  };
  const int status = with_planned_script(
      path, arguments,
      [&](const ScriptPlan& plan, const ConnectorRegistry& connectors) {
        for (const JobPlan& job : plan.jobs) {
          write_stdout(explain(job, connectors));
          failures += arguments.offline ? 0 : test_connections(Endpoints(job, connectors, OutputStyle::kTable));
        }
        if (!arguments.offline) {
          test_state(arguments.state_folder.empty() ? default_state_folder(path, plan)
                                                    : StateFolder{.path = arguments.state_folder},
                     plan, connectors);
        }
        if (!plan.settings_without_effect.empty()) {
          write_stdout(absl::StrCat(
              "settings that have no effect here: ", absl::StrJoin(plan.settings_without_effect, ", "), "\n"));
        }
        if (failures == 0) {
          write_stdout(absl::StrCat(path, arguments.offline ? ": ok (connections not tested)\n" : ": ok\n"));
        }
      },
      note_fault);
  if (status == 0) {
    summary.add_runnable(path);
  }
  return failures > 0 ? kExitFailed : status;
}

}  // namespace

int check_command(const CheckArguments& arguments) {
  int worst = 0;
  CheckSummary summary(parse_settings(arguments.settings));
  for (const std::string& path : arguments.scripts) {
    const int status = check_script(path, arguments, summary);
    worst = worst == kExitFailed || status == 0 ? worst : status;  // A wrong script outweighs an unsupported one.
  }
  if (arguments.offline && (arguments.scripts.size() > 1 || worst != 0)) {
    write_stdout(summary.finish());
  }
  return worst;
}

}  // namespace millrace
