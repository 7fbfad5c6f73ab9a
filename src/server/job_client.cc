#include "server/job_client.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/calendar.h"
#include "core/error.h"
#include "core/format_value.h"
#include "core/http/http_client.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "core/system/file.h"
#include "core/text/suggest.h"
#include "core/text/utf8.h"
#include "nlohmann/json.hpp"
#include "server/jobs/supervisor.h"
#include "server/json.h"
#include "sql/source_files.h"

namespace millrace::server {
namespace {

constexpr size_t kMostBytes = size_t{64} << 20;
constexpr int64_t kPollMillis = 200;

using Row = std::vector<std::string>;

void print_table(const std::vector<Row>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    std::ranges::transform(row, widths, widths.begin(),
                           [](const std::string& cell, size_t width) { return std::max(width, display_width(cell)); });
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      absl::StrAppend(&line, row[column], std::string(widths[column] - display_width(row[column]) + 2, ' '));
    }
    write_stdout(absl::StrCat(absl::StripTrailingAsciiWhitespace(line), "\n"));
  }
}

// Empty if the object has no such field.
std::string cell(const Json& object, const char* pointer) {
  const Json value = object.value(Json::json_pointer(pointer), Json(""));
  return escape_controls(value.is_string() ? value.get<std::string>() : value.dump());
}

std::string show_watermark(int64_t millis) {
  Column time(Type::timestamp(3));
  time.append(Timestamp::from_millis(millis));
  return show_value(time, 0);
}

std::string read_script_file(const std::string& path) {
  SourceFiles files;
  return std::string(files.text(files.add(path, File(path, O_RDONLY).read_rest(SourceFiles::kMaxBytes))));
}

std::string read_token(const std::string& file) {
  const char* variable = std::getenv("MILLRACE_TOKEN");
  const std::string text = !file.empty() ? File(file, O_RDONLY).read_rest(4096) : variable != nullptr ? variable : "";
  const std::string_view token = absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF"));
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    throw_failed(
        "set MILLRACE_TOKEN to an API token from the console or from `millrace job login`, or name a file that holds "
        "one with --token-file");
  }
  return std::string(token);
}

// From the terminal, unseen, or else the next line of standard input.
std::string read_password(const std::string& what) {
  std::string line;
  if (isatty(STDIN_FILENO) != 0) {
    const char* typed = getpass(absl::StrCat("Type ", what, ": ").c_str());
    line = typed != nullptr ? typed : "";
  } else {
    std::getline(std::cin, line);
  }
  const std::string_view password = absl::StripSuffix(absl::StripPrefix(line, "\xEF\xBB\xBF"), "\r");
  if (password.empty() || !is_utf8(password)) {
    throw_failed(absl::StrCat("expected ", what, ", as a line of UTF-8 from the terminal or standard input"));
  }
  return std::string(password);
}

class Client {
 public:
  explicit Client(const JobCommand& command) : command_(command), application_(percent_encode(command.application)) {}

  void run() {
    const std::string& action = command_.action;
    if (action == "login") {
      log_in();
      return;
    }
    login_header_ = "Authorization: Bearer " + read_token(command_.token_file);
    if (action == "list") {
      show_jobs(jobs());
    } else if (action == "submit") {
      submit();
    } else if (action == "export") {
      const std::string only = command_.job.empty() ? "" : "?job=" + find_job().at("id").dump();
      write_stdout(get(absl::StrCat("/applications/", application_, "/export", only)).dump(2) + "\n");
    } else if (action == "import") {
      import_file();
    } else {
      act_on("/jobs/" + find_job().at("id").dump());
    }
  }

 private:
  // `cookie` gets the one that the answer sets.
  Json send(const std::string& method, const std::string& path, const Json& body, std::string* cookie = nullptr) const {
    HttpClient client({.peer = "the Millrace server",
                       .headers = {login_header_, "Content-Type: application/json", "X-Requested-With: millrace"},
                       .root_certificate = command_.ca_file,
                       .advice = {.untrusted = "name its authority with --ca-file", .root_certificate = "--ca-file"}});
    const std::string text = body.is_null() ? "" : to_text(body);
    const HttpReply answer = client.send({.method = method,
                                          .url = absl::StrCat(absl::StripSuffix(command_.server, "/"), "/api/v1", path),
                                          .body = text});
    Json json = Json::parse(answer.body.empty() ? "{}" : answer.body, nullptr, false);
    const bool refused = !answer.is_success();
    if (json.is_discarded() || (refused && !json.contains("error"))) {
      throw_failed(absl::StrCat(command_.server, " is no Millrace server: it answers with status ", answer.status));
    }
    if (refused) {
      throw_failed(cell(json, "/error/message"));
    }
    if (cookie != nullptr) {
      const std::string_view header = answer.header("set-cookie");
      *cookie = header.substr(0, header.find(';'));
    }
    return json;
  }

  void log_in() {
    const std::string password = read_password("the password");
    std::string cookie;
    const Json session = send("POST", "/session", {{"user", command_.user}, {"password", password}}, &cookie);
    login_header_ = "Cookie: " + cookie;
    if (session.value("must_change_password", false)) {
      const std::string chosen = read_password("a new password in place of the one-time one");
      if (isatty(STDIN_FILENO) != 0 && read_password("it again") != chosen) {
        throw_failed("the two new passwords differ");
      }
      send("PUT", "/session/password", {{"current_password", password}, {"new_password", chosen}});
    }
    Json fields = {{"name", "millrace job login"}, {"role", command_.role.value_or(session.value("role", ""))}};
    if (command_.days) {
      fields["expires_in_days"] = *command_.days;
    }
    const Json token = send("POST", "/tokens", fields);
    write_stdout((command_.json ? token.dump(2) : token.value("secret", "")) + "\n");
    send("DELETE", "/session", nullptr);
  }

  Json get(const std::string& path) const { return send("GET", path, nullptr); }
  Json jobs() const { return get("/jobs?application=" + application_); }

  Json find_job() const {
    std::vector<std::string> names;
    for (const Json& job : jobs()) {
      if (names.emplace_back(job.at("name")) == command_.job) {
        return job;
      }
    }
    throw_failed(absl::StrCat("application ", command_.application, " has no job ", quote(command_.job),
                              did_you_mean(command_.job, names)));
  }

  // `columns` are pointers into an object, under their headings.
  void show(const Json& objects, const std::vector<std::pair<const char*, const char*>>& columns) const {
    if (command_.json) {
      write_stdout(objects.dump(2) + "\n");
      return;
    }
    const Json list = objects.is_array() ? objects : Json::array({objects});
    std::vector<Row> rows(list.size() + 1);
    for (const auto& [heading, pointer] : columns) {
      rows[0].emplace_back(heading);
      for (size_t index = 0; index < list.size(); ++index) {
        rows[index + 1].push_back(cell(list[index], pointer));
      }
    }
    print_table(rows);
  }

  void show_jobs(const Json& jobs) const {
    show(jobs, {{"NAME", "/name"},
                {"STATE", "/state"},
                {"VERSION", "/started_version"},
                {"READ", "/counters/rows_read"},
                {"WRITTEN", "/counters/rows_written"},
                {"LAG", "/counters/lag"},
                {"ERROR", "/error"}});
  }

  void show_state(const std::string& path) const {
    std::vector<Row> rows = {{"NODE", "OPERATOR", "ENTRIES", "BYTES", "IN MEMORY", "WATERMARK"}};
    const Json status = get(path + "/status");
    for (const Json& node : status.at("plan")) {
      if (node.contains("state")) {
        const Json& state = node.at("state");
        rows.push_back({cell(node, "/id"), cell(node, "/title"), cell(state, "/entries"), cell(state, "/bytes"),
                        cell(state, "/memory_bytes"),
                        state.contains("watermark") ? show_watermark(state.at("watermark")) : ""});
      }
    }
    if (rows.size() > 1) {
      write_stdout("\n");
      print_table(rows);
      write_stdout(absl::StrCat("late rows: ", cell(status, "/counters/late_rows"), "\n"));
    }
  }

  // Waits until the job has come to rest, or with `until_end` until it has ended.
  void await(const std::string& path, bool until_end) const {
    Json job = get(path);
    while (job.at("state") == "starting" || job.at("state") == "stopping" ||
           (until_end && is_active(job.at("state")))) {
      if (!until_end && job.at("state") == "starting" && job.at("stalled") == true) {
        throw_failed("the job is still starting, and keeps trying; `millrace job log` says what it waits for");
      }
      sleep_millis(kPollMillis, {});
      job = get(path);
    }
    show_jobs(job);
    if (job.contains("error")) {
      throw_failed(cell(job, "/error"));
    }
  }

  void start(const std::string& path, const std::string& verb) const {
    Json body = {{"fresh", command_.fresh}, {"drop_state", command_.drop_state}, {"take_over", command_.take_over}};
    if (command_.version) {
      body["version"] = *command_.version;
    }
    send("POST", absl::StrCat(path, "/", verb), body);
    await(path, command_.wait);
  }

  void submit() const {
    const std::string_view file = std::string_view(command_.file).substr(command_.file.rfind('/') + 1);
    const std::string name = command_.job.empty() ? std::string(absl::StripSuffix(file, ".sql")) : command_.job;
    if (!is_utf8(name)) {
      throw_failed("the job's name is not UTF-8; give another with --name");
    }
    Json fields = {{"sql", read_script_file(command_.file)}, {"settings", Json::object()}};
    std::string path;
    for (const Json& job : jobs()) {
      if (job.at("name") == name) {
        path = "/jobs/" + job.at("id").dump();
        fields["settings"] = get(path).at("settings");
      }
    }
    add_settings(fields);
    if (path.empty()) {
      fields.update({{"application", command_.application}, {"name", name}});
    }
    const Json job = path.empty() ? send("POST", "/jobs", fields) : send("PATCH", path, fields);
    for (const std::string warning : job.value("warnings", Json::array())) {
      print_diagnostic("warning: " + escape_controls(warning));
    }
    command_.start ? start("/jobs/" + job.at("id").dump(), "restart") : show_jobs(job);
  }

  void add_settings(Json& fields) const {
    Json& settings = fields["settings"];
    if (command_.kind) {
      fields["kind"] = *command_.kind;
    }
    if (command_.parallelism) {
      settings["parallelism"] = *command_.parallelism;
    }
    if (command_.restart_policy) {
      settings["restart_policy"] = *command_.restart_policy;
    }
    if (command_.checkpoint_millis) {
      settings["checkpoint_enabled"] = *command_.checkpoint_millis != 0;
      if (*command_.checkpoint_millis != 0) {
        settings["checkpoint_interval_ms"] = *command_.checkpoint_millis;
      }
    }
  }

  void import_file() const {
    const Json bundle = Json::parse(File(command_.file, O_RDONLY).read_rest(kMostBytes), nullptr, false);
    if (!bundle.contains("millrace_export")) {
      throw_failed(command_.file + " is not what `millrace job export` writes: JSON in UTF-8");
    }
    const Json result = send("POST", absl::StrCat("/applications/", application_, "/import"), bundle);
    if (command_.json) {
      write_stdout(result.dump(2) + "\n");
      return;
    }
    for (const auto& [outcome, things] : result.items()) {
      for (const std::string thing : things) {
        write_stdout(absl::StrCat(outcome, " ", escape_controls(thing), "\n"));
      }
    }
  }

  void print_log(const std::string& path) const {
    std::string query;
    for (bool more = true; more;) {
      more = command_.follow && is_active(get(path).at("state"));
      const Json log = get(absl::StrCat(path, "/log", query));
      if (log.at("skipped") == true) {
        print_diagnostic("(earlier lines are left out)");
      }
      const std::string text = log.at("text");
      for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
        write_stdout(escape_controls(line) + "\n");
      }
      query = "?after=" + log.at("next").dump();
      sleep_millis(more ? kPollMillis : 0, {});
    }
  }

  void act_on(const std::string& path) const {
    const std::string& action = command_.action;
    if (action == "show") {
      const Json job = get(path);
      show_jobs(job);
      if (!command_.json) {
        show_state(path);
        write_stdout(absl::StrCat("\n", absl::StripSuffix(job.value("sql", ""), "\n"), "\n"));
      }
    } else if (action == "start" || action == "restart") {
      start(path, action);
    } else if (action == "stop") {
      send("POST", path + "/stop", {{"force", command_.force}});
      await(path, true);
    } else if (action == "delete") {
      send("DELETE", path, nullptr);
    } else if (action == "log") {
      print_log(path);
    } else if (action == "restore") {
      show_jobs(
          send("POST", absl::StrCat(path, "/savepoints/", percent_encode(command_.savepoint), "/restore"), nullptr));
    } else {
      const Json named = command_.savepoint.empty() ? Json::object() : Json{{"name", command_.savepoint}};
      show(action == "savepoint" ? send("POST", path + "/savepoints", named) : get(path + "/savepoints"),
           {{"SAVEPOINT", "/name"}, {"EPOCH", "/epoch"}, {"OUTBOX ROWS", "/outbox_rows"}, {"DAMAGED", "/damaged"}});
    }
  }

  const JobCommand& command_;
  std::string login_header_ = "Cookie:";  // Without a value, it is not sent.
  std::string application_;
};

}  // namespace

void run_job_command(const JobCommand& command) { Client(command).run(); }

}  // namespace millrace::server
