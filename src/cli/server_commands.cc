#include "cli/server_commands.h"

#include "CLI/CLI.hpp"
#include "runtime/stop_signals.h"

namespace millrace {
namespace {

CLI::App* add_server(CLI::App& app, server::ServerOptions& options) {
  CLI::App* server = app.add_subcommand("server", "Run jobs behind a web console and a REST API");
  const auto filled = [](const std::string& text) { return text.empty() ? "the value is empty" : ""; };
  const auto add = [&](const std::string& flag, std::string& value, const std::string& type, const std::string& help) {
    return server->add_option(flag, value, help)->type_name(type)->check(filled);
  };
  add("--data-dir", options.data_folder, "DIR", "Its database, and the jobs' state and logs")->required();
  server->add_option("--port", options.port, "Where to listen (default: 8080)")
      ->check(CLI::Range(1, 65535).description(""))
      ->type_name("PORT");
  add("--address", options.address, "ADDRESS", "Where to listen (default: 127.0.0.1)");
  server->add_option("--host-name", options.host_names, "A name that browsers use for it, as through a proxy")
      ->type_name("NAME")
      ->allow_extra_args(false);
  CLI::Option* certificate =
      add("--tls-certificate", options.tls_certificate, "FILE", "Serve HTTPS with this PEM chain");
  certificate->needs(add("--tls-key", options.tls_key, "FILE", "Its PEM key")->needs(certificate));
  add("--key-file", options.key_file, "FILE", "The key that encrypts secrets (default: DIR/secret.key)");
  add("--reset-password", options.reset_user, "USER", "At the start, print a new one-time password for this user");
  return server;
}

void add_start_flags(CLI::App& action, server::JobCommand& command) {
  action.add_flag("--fresh", command.fresh, "Discard the state, and start as the script says");
  action.add_flag("--drop-state", command.drop_state, "Drop the state of steps that an edit has removed or changed");
  action.add_flag("--take-over", command.take_over, "Without state, start from the Kafka group's committed offsets");
  action.add_flag("--wait", command.wait, "Wait until the job ends, not just until it runs");
}

void add_submit_flags(CLI::App& submit, server::JobCommand& command) {
  submit.add_option("script", command.file, "The Flink SQL script")->type_name("JOB.sql")->required();
  submit.add_option("--name", command.job, "The job (default: JOB)")->type_name("NAME");
  submit.add_option("--kind", command.kind, "Its kind (default: stream)")->type_name("stream|batch");
  submit.add_option("-p,--parallelism", command.parallelism, "Threads per source")->type_name("N");
  submit.add_option("--checkpoint-interval", command.checkpoint_millis, "0 turns it off")->type_name("MS");
  submit.add_option("--restart-policy", command.restart_policy, "none, fixed-delay, failure-rate or exponential-delay")
      ->type_name("POLICY");
  CLI::Option* start = submit.add_flag("--start", command.start, "Then start or restart it");
  add_start_flags(submit, command);
  for (const char* flag : {"--fresh", "--drop-state", "--take-over", "--wait"}) {
    submit.get_option(flag)->needs(start);
  }
}

void add_job(CLI::App& app, server::JobCommand& command) {
  CLI::App* job = app.add_subcommand("job", "Manage a server's jobs")->require_subcommand(1)->fallthrough();
  job->add_option("--server", command.server, "Its URL (default: http://127.0.0.1:8080)")
      ->envname("MILLRACE_SERVER")
      ->type_name("URL");
  job->add_option("--token-file", command.token_file, "Holds an API token (default: $MILLRACE_TOKEN)")
      ->type_name("FILE");
  job->add_option("--ca-file", command.ca_file, "The authority to trust for HTTPS")->type_name("FILE");
  job->add_option("-a,--application", command.application, "The jobs' application (default: default)")
      ->envname("MILLRACE_APPLICATION")
      ->type_name("NAME");
  job->add_flag("--json", command.json, "Print the API's JSON");
  const auto add = [&](const std::string& name, const std::string& description) {
    return job->add_subcommand(name, description)->callback([&command, name] { command.action = name; });
  };
  const auto add_for_job = [&](const std::string& name, const std::string& description) {
    CLI::App* action = add(name, description);
    action->add_option("job", command.job, "The job's name")->type_name("NAME")->required();
    return action;
  };
  CLI::App* login = add("login", "Read a password from the terminal or standard input, and print a new API token");
  login->add_option("user", command.user, "The user's name")->type_name("USER")->required();
  login->add_option("--role", command.role, "The token's role (default: the user's)")->type_name("ROLE");
  login->add_option("--days", command.days, "When the token expires (default: never)")->type_name("N");
  add("list", "List the jobs");
  add_submit_flags(*add("submit", "Save a script as a job's draft"), command);
  add_for_job("show", "Show a job's state and SQL");
  for (CLI::App* action : {add_for_job("start", "Start a job"), add_for_job("restart", "Stop a job, then start it")}) {
    action->add_option("--job-version", command.version, "Run this version, not the draft")->type_name("N");
    add_start_flags(*action, command);
  }
  add_for_job("stop", "Stop a job")->add_flag("--force", command.force, "Kill it; waiting rows stay in its outbox");
  add_for_job("delete", "Delete a stopped job, with its state");
  add_for_job("log", "Print a job's log")->add_flag("-f,--follow", command.follow, "Go on until the job ends");
  add_for_job("savepoint", "Keep a job's state")->add_option("savepoint", command.savepoint, "A name for it");
  add_for_job("savepoints", "List a job's savepoints");
  add_for_job("restore", "Take a stopped job back to a savepoint")
      ->add_option("savepoint", command.savepoint, "The savepoint")
      ->required();
  add("export", "Print jobs, without secrets")->add_option("job", command.job, "Only this job")->type_name("NAME");
  add("import", "Add exported jobs")->add_option("file", command.file, "The export")->type_name("FILE")->required();
}

}  // namespace

ServerCommands::ServerCommands(CLI::App& app, const std::string& version)
    : options_{.version = version}, server_(add_server(app, options_)) {
  add_job(app, job_);
}

bool ServerCommands::run() const {
  if (server_->parsed()) {
    server::serve(options_, watch_stop_signals_saying("stopping: the jobs run on"));
  } else if (!job_.action.empty()) {
    server::run_job_command(job_);
  }
  return server_->parsed() || !job_.action.empty();
}

}  // namespace millrace
