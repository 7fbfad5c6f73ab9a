#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace millrace::server {

struct JobCommand {
  std::string action;
  std::string server = "http://127.0.0.1:8080";
  std::string token_file;  // Else the token is in MILLRACE_TOKEN.
  std::string ca_file;
  std::string application = "default";
  bool json = false;

  std::string user;
  std::optional<std::string> role;
  std::optional<int> days;

  std::string job;  // Its name.
  std::string file;
  std::string savepoint;
  std::optional<int64_t> version;
  std::optional<std::string> kind;
  std::optional<int> parallelism;
  std::optional<int64_t> checkpoint_millis;
  std::optional<std::string> restart_policy;
  bool start = false;
  bool fresh = false;
  bool drop_state = false;
  bool take_over = false;
  bool force = false;
  bool wait = false;
  bool follow = false;
};

// Does one `millrace job` command through a server's API. Throws an Error if that, or the job, fails.
void run_job_command(const JobCommand& command);

}  // namespace millrace::server
