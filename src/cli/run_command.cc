#include "absl/strings/str_cat.h"
#include "cli/commands.h"
#include "cli/metrics_endpoint.h"
#include "cli/planned_script.h"
#include "core/log.h"
#include "runtime/display/progress_display.h"
#include "runtime/script/script.h"
#include "runtime/stop_signals.h"

namespace millrace {

#ifdef __SANITIZE_ADDRESS__
constexpr bool kLooksForLeaks = true;
#else
constexpr bool kLooksForLeaks = false;
#endif

int run_command(const RunArguments& arguments) {
  std::optional<Share> worker;
  try {
    worker = arguments.worker.empty() ? std::nullopt : std::optional(parse_share(arguments.worker));
  } catch (const Error& error) {
    print_diagnostic(std::string("error: --worker: ") + error.what());
    return kExitUsage;
  }
  if (arguments.fresh && worker && worker->count > 1) {
    print_diagnostic(absl::StrCat("error: ", kFreshWithWorkers));
    return kExitUsage;
  }
  const std::stop_token stop = watch_stop_signals();
  return with_planned_script(
      arguments.script, arguments, [&](const ScriptPlan& plan, const ConnectorRegistry& connectors) {
        ProgressDisplay display;
        std::optional<MetricsEndpoint> metrics;
        if (arguments.metrics_port) {
          metrics.emplace(arguments.metrics_address, *arguments.metrics_port);
        }
        const auto report = [&](const Progress& progress) {
          display.update(progress);
          if (metrics) {
            metrics->update(progress);
          }
        };
        const StateFolder folder = arguments.state_folder.empty() ? default_state_folder(arguments.script, plan)
                                                                  : StateFolder{.path = arguments.state_folder};
        run_script(plan, connectors,
                   {.state_folder = folder.path,
                    .owner = folder.owner,
                    .fresh = arguments.fresh,
                    .drop_state = arguments.drop_state,
                    .take_over = arguments.take_over,
                    .ends_process = !kLooksForLeaks,
                    .parallelism = arguments.parallelism,
                    .worker = worker,
                    .output = arguments.output == "jsonl" ? OutputStyle::kJsonLines : OutputStyle::kTable,
                    .stop = stop,
                    .on_progress = report});
      });
}

}  // namespace millrace
