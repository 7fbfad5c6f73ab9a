#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "cli/commands.h"
#include "cli/planned_script.h"
#include "cli/usage.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "core/system/file.h"
#include "runtime/keyed/fingerprint.h"
#include "runtime/outbox/divert.h"
#include "runtime/outbox/ledger.h"
#include "state/state_folder.h"

namespace millrace {
namespace {

void print(std::string_view line) { write_stdout(escape_controls(line) + "\n"); }

std::string summarize(const Checkpoint& state) {
  return absl::StrCat("epoch ", state.epoch, ", ", count_of(rows_in_outbox(state), "row"), " in the outbox");
}

// By a name such as "source orders, orders/2".
std::map<std::string, std::string> positions_of(const Checkpoint& state) {
  std::map<std::string, std::string> all;
  for (const auto& [job_key, job] : state.jobs) {
    const std::string prefix = state.jobs.size() > 1 ? absl::StrCat("job ", job_key, ", ") : "";
    for (const auto& [source, positions] : job.sources) {
      for (const auto& [split, position] : positions) {
        all[source == kCountersKey ? prefix + split : absl::StrCat(prefix, "source ", source, ", ", split)] = position;
      }
    }
  }
  return all;
}

void show_keyed(const KeyedState& keyed) {
  uint64_t bytes = 0;
  for (const StateFile& file : keyed.log) {
    bytes += file.bytes;
  }
  if (!keyed.operators.empty()) {
    print(absl::StrCat("state by key: ", count_of(bytes, "byte"), " in ", count_of(keyed.log.size(), "file")));
  }
  for (const auto& [key, step] : keyed.operators) {
    std::string line = "  " + Fingerprint::from_text(step.fingerprint).facts[0];
    if (step.watermark == INT64_MAX) {
      line += "; its input has ended";
    } else if (step.watermark != INT64_MIN) {
      line += absl::FormatTime("; watermark %F %H:%M:%E3S", absl::FromUnixMillis(step.watermark), absl::UTCTimeZone());
    }
    print(line);
  }
}

void show(const std::string& folder) {
  const Checkpoint state = peek_state(folder);
  print(absl::StrCat("state in ", folder, ": ", summarize(state)));
  if (state.division.workers > 0) {
    print(absl::StrCat("divided among ", count_of(state.division.workers, "worker")));
  }
  if (state.division.preparer) {
    print(absl::StrCat("worker ", *state.division.preparer, " is preparing it for a new start"));
  }
  if (state.finished) {
    print("the script has finished");
  }
  for (const auto& [name, position] : positions_of(state)) {
    print(absl::StrCat(name, ": ", position));
  }
  for (const auto& [job_key, job] : state.jobs) {
    if (job.finished) {
      print(absl::StrCat("job ", job_key, " has finished"));
      continue;
    }
    show_keyed(job.keyed);
    for (const auto& [sink, outbox] : job.outboxes) {
      print(absl::StrCat("sink ", sink, ": ", count_of(outbox.rows(), "row"), " in the outbox"));
      for (const SealedDelivery& delivery : outbox.deliveries) {
        if (delivery.id.empty()) {
          continue;
        }
        print(absl::StrCat("  delivery ", delivery.id, ": ", count_of(count_rows(delivery.pieces), "row"), ", sealed ",
                           (wall_millis() - delivery.sealed_at_millis) / 1000, " s ago"));
      }
    }
  }
}

void list(const std::string& folder) {
  const std::vector<std::string> names = list_savepoints(folder);
  if (names.empty()) {
    print_diagnostic(absl::StrCat("there are no savepoints in ", folder));
  }
  for (const std::string& name : names) {
    try {
      print(absl::StrCat(name, ": ", summarize(peek_state(savepoint_folder(folder, name)))));
    } catch (const Error& error) {
      print(absl::StrCat(name, ": ", error.what()));
    }
  }
}

// Empty if it is damaged or missing, which a savepoint mends.
Checkpoint peek_if_whole(const std::string& folder) {
  try {
    return peek_state(folder);
  } catch (const Error&) {
    return {};
  }
}

void restore(const std::string& folder, const std::string& name) {
  savepoint_folder(folder, name);
  const Checkpoint replaced = peek_if_whole(folder);
  std::map<std::string, std::string> before = positions_of(replaced);
  restore_savepoint(folder, name);
  const Checkpoint restored = peek_state(folder);
  print(absl::StrCat("restored savepoint ", name));
  for (const auto& [split, position] : positions_of(restored)) {
    if (const std::string& was = before[split]; was != position) {
      print(absl::StrCat(split, ": goes ", was.empty() ? "" : "from ", was, was.empty() ? "" : " ", "to ", position));
    }
  }
  print("the next run reads again what was read since the savepoint, and its targets get those rows a second time");
  if (const uint64_t rows = rows_in_outbox(restored); rows > 0) {
    print(absl::StrCat("it also sends the ", count_of(rows, "row"),
                       " in the savepoint's outbox, which they may have too"));
  }
  if (const uint64_t rows = rows_in_outbox(replaced); rows > 0) {
    print(absl::StrCat("dropped the outbox of the replaced state, with ", count_of(rows, "row")));
  }
}

void act(const StateArguments& arguments, const std::string& folder) {
  const std::string& action = arguments.action;
  const std::string& name = arguments.savepoint;
  if (action == "show") {
    show(folder);
  } else if (action == "verify") {
    print(absl::StrCat("state in ", folder, ": sound; read ", count_of(verify_state(folder), "byte"),
                       " of rows and state by key"));
  } else if (action == "save") {
    print(absl::StrCat("saved ", name, ": ", summarize(save_savepoint(folder, name))));
  } else if (action == "list") {
    list(folder);
  } else if (action == "restore") {
    restore(folder, name);
  } else if (action == "delete") {
    delete_savepoint(folder, name);
    print(absl::StrCat("deleted savepoint ", name));
  } else if (action == "discard") {
    const uint64_t rows = discard_state(folder);
    print(absl::StrCat("discarded the state in ", folder, ", with ", count_of(rows, "undelivered row")));
  } else {
    const std::unique_ptr<CheckpointStore> store = take_state(folder);
    const uint64_t rows = divert(*store, arguments.sink, arguments.all, arguments.file);
    print(
        absl::StrCat("moved ", count_of(rows, "row"), " to ", arguments.file, "; now at ", summarize(store->draft())));
  }
}

}  // namespace

int state_command(const StateArguments& arguments) {
  if (!arguments.state_folder.empty()) {
    act(arguments, arguments.state_folder);
    return 0;
  }
  if (arguments.script.empty()) {
    return refuse_usage("name the job by its script or with --state-dir");
  }
  return with_planned_script(arguments.script, arguments, [&](const ScriptPlan& plan, const ConnectorRegistry&) {
    const StateFolder folder = default_state_folder(arguments.script, plan);
    require_owner(peek_if_whole(folder.path), folder.path, folder.owner);
    act(arguments, folder.path);
  });
}

}  // namespace millrace
