#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nlohmann/json_fwd.hpp"

// The server never plans or runs an editor's SQL itself. It starts `millrace hosted` with a clean environment, and
// hands it one request on standard input, so that no secret is in a command line, the environment or a file.
// The answers' shapes are in src/server/openapi.json.
//
// Threads: any.
namespace millrace::hosted {

struct SavedTable {
  std::string name;
  std::string sql;         // Its CREATE TABLE, with passwords.
  std::string connection;  // Empty, or a saved one whose options it takes.
};

// A table takes its options with 'connection' = 'NAME'.
struct SavedConnection {
  std::string name;
  std::string kind;                            // One of server/sql/connections.h.
  std::map<std::string, std::string> options;  // With passwords.
};

// A file that an administrator has uploaded. The child keeps it in memory only.
struct Credential {
  std::string name;
  std::string kind;  // "keytab", "krb5_conf", "trust_store" or "key_store". It serves jobs that name no such file.
  std::string bytes;
  std::string principal;  // Of a keytab; empty for its first.
  std::string password;   // Of a store.
};

struct NamedType {
  std::string name;
  std::string type;  // As SQL.
};

// A table that exists, or is to be written, behind a saved connection.
struct Place {
  std::string connection;  // By name.
  std::string object;      // The topic or table.
  std::string format;      // Of a topic; empty to tell by its records.
  // For kCompose.
  std::vector<NamedType> columns;
  std::vector<std::string> primary_key;
};

// Each gives the API's schema of the name in its comment.
enum class Action : uint8_t {
  kRun,  // For start().
  // For stream(). Each line is a part of a Preview: first {"outputs"}, then any number of {"rows"}, and at last
  // {"state"}, with a "problem" if that is "failed". A script that cannot be planned gives only the last.
  kPreview,
  kCheck,    // The rest are for ask(). CheckResult.
  kTest,     // ConnectionResult, for source.connection.
  kInspect,  // Sample, for `source`.
  kCompose,  // WizardResult, from `source` to `target`.
};

struct Request {
  Action action = Action::kCheck;

  // The application's.
  std::vector<SavedTable> tables;
  std::vector<SavedConnection> connections;
  std::vector<Credential> credentials;
  std::vector<std::string> libraries;  // Paths of the only shared libraries that CREATE FUNCTION may load.

  // For kRun, kCheck and kPreview.
  std::string sql;        // With passwords.
  std::string shown_sql;  // As the editor has it, for the places of errors; empty if all passwords are blank there.
  std::map<std::string, std::string> settings;  // As for -D.

  bool offline = false;  // For kCheck: only plan.

  // For kPreview.
  int64_t max_rows = 100;  // Of each result.
  int64_t max_millis = 30'000;

  // For kRun.
  std::string run_folder;    // See RunFolder.
  std::string state_folder;  // For savepoints, see state/state_folder.h.
  bool fresh = false;
  bool drop_state = false;
  bool take_over = false;
  std::string cluster;     // JSON, for a job that runs on one; see clusters/relay.h.
  bool is_worker = false;  // It is there, and a cluster and not the server has started it.

  Place source;
  Place target;
};

// Gives the child's one answer. Throws an Error with a message for the user if kInspect or kCompose fails, or if the
// child cannot be started, dies or takes too long.
nlohmann::json ask(const Request& request);

// Calls `on_line` with each line of JSON, without its line break, and with an empty one after each second of silence.
// Returning false ends the child. Throws as ask() does.
void stream(const Request& request, const std::function<bool(std::string_view line)>& on_line);

// Starts a job that outlives this process and is not its child. On return the job holds the folder's lock and has
// written a status. Throws an Error if it cannot be started, or if a job already runs there.
void start(const Request& request);

// Where a job's process shows itself. The folder is made by start(), and serves one run after another.
class RunFolder {
 public:
  explicit RunFolder(std::string path) : path_(std::move(path)) {}

  // The process that holds the lock. The kernel drops a lock when its process ends, so this is never stale.
  std::optional<int> pid() const;
  bool running() const { return pid().has_value(); }
  // Asks the job to commit, deliver and end; it gives up on a target after 30 s. Each returns at once, and false if
  // nothing runs.
  bool stop() const;
  bool kill() const;

  // What the job wrote last: about once a second, and at its end. Null if there is nothing. It has JobStatus's "state",
  // "counters", "plan", "guarantees", "restarts" and perhaps "problem" and "failing_row"; and besides "time",
  // "started_at", "asked_to_stop", "seconds_since_progress" (0 unless records or rows wait), "checkpoints" and
  // "dead_letters". Ask running() first: if that is false and the state is not "finished", "stopped" or "failed", the
  // process was killed or the machine went down.
  nlohmann::json status() const;
  // A Log: the lines from the offset `after` on, or the last ones. Offsets rise from run to run.
  nlohmann::json log(std::optional<int64_t> after) const;

  std::string lock_path() const { return path_ + "/lock"; }
  std::string status_path() const { return path_ + "/status.json"; }
  std::string log_path() const { return path_ + "/log"; }

 private:
  bool signal(int number) const;

  std::string path_;
};

}  // namespace millrace::hosted
