#include <csignal>
#include <exception>

#include "CLI/CLI.hpp"
#include "cli/commands.h"
#include "cli/completions_command.h"
#include "cli/script_flags.h"
#include "cli/server_commands.h"
#include "cli/sql_command.h"
#include "cli/submit_command.h"
#include "cli/usage.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/system/environment.h"
#include "core/system/handover.h"
#include "core/text/suggest.h"
#include "runtime/allocator_settings.h"
#include "runtime/run_options.h"
#include "runtime/stop_signals.h"
#include "server/hosted/host.h"

namespace {

using millrace::CheckArguments;
using millrace::RunArguments;
using millrace::StateArguments;

void add_output_flag(CLI::App& command, std::string& output) {
  command.add_option("--output", output, "How a SELECT shows its rows (default: table)")
      ->check(CLI::IsMember({"table", "jsonl"}).description(""))
      ->type_name("table|jsonl");
}

CLI::App* add_run(CLI::App& app, RunArguments& arguments) {
  CLI::App* run = app.add_subcommand("run", "Run a script; run it again to resume");
  run->add_option("script", arguments.script, "The Flink SQL script")->type_name("JOB.sql")->required();
  add_script_flags(*run, arguments);
  run->add_option("-p,--parallelism", arguments.parallelism, "Threads per source (default: parallelism.default, or 1)")
      ->check(CLI::Range(1, 256).description(""))
      ->type_name("N");
  run->add_option("--state-dir", arguments.state_folder, "The job's state (default: .millrace/JOB beside the script)")
      ->envname(millrace::kStateFolderVariable)
      ->type_name("DIR|URL");
  run->add_option("--worker", arguments.worker, "Be worker I, from 0, of N that share the state and divide the job")
      ->envname(millrace::kWorkerVariable)
      ->type_name("I/N");
  run->add_flag("--fresh", arguments.fresh, "Discard the state, and start as the script says");
  run->add_flag("--drop-state", arguments.drop_state, "Drop the state of steps that an edit has removed or changed");
  run->add_flag("--take-over", arguments.take_over, "Without state, start from the Kafka group's committed offsets");
  add_output_flag(*run, arguments.output);
  CLI::Option* port = run->add_option("--metrics-port", arguments.metrics_port, "Serve Prometheus metrics at /metrics")
                          ->check(CLI::Range(1, 65535).description(""))
                          ->type_name("PORT");
  run->add_option("--metrics-address", arguments.metrics_address, "Where to serve them (default: 127.0.0.1)")
      ->check([](const std::string& text) { return text.empty() ? "the address is empty" : ""; })
      ->needs(port)
      ->type_name("ADDRESS");
  return run;
}

CLI::App* add_sql(CLI::App& app, millrace::SqlArguments& arguments) {
  CLI::App* sql = app.add_subcommand("sql", "A shell for SQL; it also reads statements from a pipe");
  add_script_flags(*sql, arguments);
  add_output_flag(*sql, arguments.output);
  return sql;
}

CLI::App* add_check(CLI::App& app, CheckArguments& arguments) {
  CLI::App* check = app.add_subcommand("check", "Plan scripts and test their connections, without moving a row");
  check->add_option("scripts", arguments.scripts, "The Flink SQL scripts")->type_name("JOB.sql")->required();
  add_script_flags(*check, arguments);
  CLI::Option* offline = check->add_flag("--offline", arguments.offline, "Only plan");
  check->add_option("--state-dir", arguments.state_folder, "The state that the script must fit (default: as for run)")
      ->excludes(offline)
      ->type_name("DIR|URL");
  // Not through envname(), under which the variable would rule out --offline.
  arguments.state_folder = millrace::first_variable({millrace::kStateFolderVariable});
  return check;
}

CLI::App* add_state(CLI::App& app, StateArguments& arguments) {
  CLI::App* state = app.add_subcommand("state", "Show, save and repair a job's state")->require_subcommand(1);
  const auto add_action = [&](const std::string& name, const std::string& description, bool names_savepoint) {
    CLI::App* action = state->add_subcommand(name, description);
    action->callback([&arguments, name] { arguments.action = name; });
    if (names_savepoint) {
      action->add_option("name", arguments.savepoint, "The savepoint")->type_name("NAME")->required();
    }
    action->add_option("script", arguments.script, "The job's script")->type_name("JOB.sql");
    action->add_option("--state-dir", arguments.state_folder, "The job's state, in place of its script")
        ->envname(millrace::kStateFolderVariable)
        ->type_name("DIR|URL");
    add_script_flags(*action, arguments);
    return action;
  };
  add_action("show", "Show the positions, the state by key and the outbox", false);
  add_action("verify", "Read all of the state, and test its checksums", false);
  add_action("save", "Keep the present state as a savepoint", true);
  add_action("list", "List the savepoints", false);
  add_action("restore", "Take a stopped job back to a savepoint", true);
  add_action("delete", "Delete a savepoint", true);
  add_action("discard", "Discard a stopped job's state, so that it starts as its script says", false);
  CLI::App* divert = add_action("divert", "Move a stopped job's stuck delivery into a file", false);
  divert->add_option("--to", arguments.file, "A new file, for a line of JSON per row")->type_name("FILE")->required();
  divert->add_option("--sink", arguments.sink, "Whose delivery, if several sinks have rows")->type_name("NAME");
  divert->add_flag("--all", arguments.all, "All of the sink's rows, not just its first delivery");
  return state;
}

int refuse_unknown_command(const CLI::App& app, std::string_view word) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) {
    names.push_back(command->get_name());
  }
  const std::string hint =
      word.ends_with(".sql") ? "; put `run` or `check` before a script" : millrace::did_you_mean(word, names);
  return millrace::refuse_usage("unknown command " + millrace::quote(word) + hint);
}

int dispatch(int argc, char** argv) {
  // Only the job server starts this one.
  if (argc == 2 && std::string_view(argv[1]) == "hosted") {
    return millrace::hosted::serve_request(millrace::watch_stop_signals);
  }
  CLI::App app("Millrace runs Flink SQL jobs, as one native program.", "millrace");
  app.set_version_flag("--version", "millrace " MILLRACE_VERSION);
  app.require_subcommand(0, 1);
  RunArguments run_arguments;
  CheckArguments check_arguments;
  StateArguments state_arguments;
  std::string page;
  const CLI::App* run = add_run(app, run_arguments);
  const CLI::App* check = add_check(app, check_arguments);
  millrace::SqlArguments sql_arguments;
  const CLI::App* sql = add_sql(app, sql_arguments);
  const CLI::App* state = add_state(app, state_arguments);
  millrace::ServerCommands server_commands(app, MILLRACE_VERSION);
  millrace::SubmitCommands submit(app);
  CLI::App* reference = app.add_subcommand("reference", "Print a reference page");
  reference->add_option("page", page)->check(CLI::IsMember({"options", "functions"}))->required();
  const CLI::App* completions = millrace::add_completions(app);
  if (argc > 1 && argv[1] == millrace::kCompleteWord) {
    return millrace::complete_command(app, {argv + 2, argv + argc});
  }
  // Before parsing, since CLI11 takes `job.sql` for the command `job` with the argument `sql`.
  if (argc > 1 && argv[1][0] != '-' && app.get_subcommand_no_throw(argv[1]) == nullptr) {
    return refuse_unknown_command(app, argv[1]);
  }
  try {
    app.parse(submit.take_program_arguments(argc, argv), argv);
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : millrace::refuse_usage(error.what());
  }
  if (run->parsed()) {
    return millrace::run_command(run_arguments);
  }
  if (check->parsed()) {
    return millrace::check_command(check_arguments);
  }
  if (sql->parsed()) {
    return millrace::sql_command(sql_arguments);
  }
  if (state->parsed()) {
    return millrace::state_command(state_arguments);
  }
  if (completions->parsed()) {
    return millrace::completions_command(*completions);
  }
  if (server_commands.run()) {
    return 0;
  }
  if (submit.parsed()) {
    return submit.run();
  }
  if (reference->parsed()) {
    return millrace::reference_command(page);
  }
  millrace::print_diagnostic(app.help());
  return millrace::kExitUsage;
}

}  // namespace

int main(int argc, char** argv) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // A closed pipe or socket is an error to report, not a death.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));  // So is a file that outgrows `ulimit -f`.
  try {
    millrace::take_handover(argc, argv);
    return dispatch(argc, argv);
  } catch (const std::exception& error) {
    millrace::print_diagnostic(std::string("error: ") + error.what());
    return millrace::kExitFailed;
  }
}
