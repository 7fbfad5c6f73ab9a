#include "server/hosted/host.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "core/system/clock.h"
#include "core/system/file.h"
#include "nlohmann/json.hpp"
#include "runtime/endpoints.h"
#include "server/clusters/relay.h"
#include "server/hosted/actions.h"
#include "server/hosted/request_codec.h"
#include "server/json.h"
#include "server/sql/completion.h"

namespace millrace::hosted {
namespace {

using server::Json;
using server::to_text;

constexpr int64_t kMostMemoryBytes = int64_t{512} << 20;

// A job must not keep the server's port or its clients' connections open.
void close_inherited_files() {
  DIR* folder = opendir("/proc/self/fd");
  if (folder == nullptr) {
    throw_file_error("list", "/proc/self/fd");
  }
  while (const dirent* entry = readdir(folder)) {  // NOLINT(concurrency-mt-unsafe): there is one thread.
    const auto descriptor = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    if (descriptor > STDERR_FILENO && descriptor != dirfd(folder)) {
      close(descriptor);
    }
  }
  closedir(folder);
}

std::string read_request() {
  std::string text;
  std::array<char, 1 << 16> buffer{};
  for (ssize_t size = 0; (size = read(STDIN_FILENO, buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), size);
  }
  return text;
}

// The last line of an action that cannot go on.
Json give_up(Action action, const Json& problem) {
  switch (action) {
    case Action::kPreview:
      return {{"state", "failed"}, {"problem", problem}};
    case Action::kCheck:
      return {{"ok", false},
              {"problems", Json::array({problem})},
              {"plan", Json::array()},
              {"guarantees", Json::array()},
              {"notes", Json::array()}};
    case Action::kTest:
      return {{"ok", false}, {"message", problem["message"]}};
    default:
      return {{"error", problem}};
  }
}

int64_t resident_bytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

// Ends the process when it is too slow or too large, or when the server has gone.
void watch_limits(const Request& request) {
  std::thread([action = request.action, millis = time_limit_millis(request)] {
    const int64_t deadline = monotonic_millis() + millis;
    for (pollfd server{.fd = STDOUT_FILENO}; poll(&server, 1, 20) <= 0;) {
      const bool late = monotonic_millis() > deadline;
      if (late || resident_bytes() > kMostMemoryBytes) {
        const std::string message =
            late
                ? absl::StrCat("there was no answer within ", millis / 1000, " s; check the hosts and ports")
                : absl::StrCat("this takes more than ", kMostMemoryBytes >> 20, " MiB of memory, which only a job may");
        answer(give_up(action, {{"kind", late ? "outage" : "failed"}, {"message", message}}));
        break;
      }
    }
    std::_Exit(1);
  }).detach();
}

void probe_tables(Workspace& workspace, const JobPlan& job, Json& result) {
  const Endpoints endpoints(job, workspace.connectors(), OutputStyle::kTable);
  const auto probe = [&](const std::string& title, const TableSpec& table, const std::function<void()>& attempt) {
    try {
      attempt();
    } catch (const Error& error) {
      const SourceSpan span = error.span().known() ? error.span() : table.span;
      result["problems"].push_back(workspace.problem({error.kind(), absl::StrCat(title, ": ", error.what()), span}));
    }
  };
  const auto note = [&](const std::string& title, auto& table) {
    result["notes"].push_back(workspace.presentable(absl::StrCat(title, ": ", table.describe(), ": ", table.probe())));
  };
  for (const JobSource& source : endpoints.sources) {
    if (const auto* scan = std::get_if<ScanNode>(&job.nodes[source.node].operation)) {
      probe(source.title, scan->source.table, [&] { note(source.title, *source.source); });
    }
  }
  for (const auto& [node, dimension] : endpoints.dimensions) {
    probe(dimension.title(), std::get<LookupNode>(job.nodes[node].operation).lookup.table,
          [&] { note(dimension.title(), dimension); });
  }
  for (const JobSink& sink : endpoints.sinks) {
    if (const auto* node = std::get_if<SinkNode>(&job.nodes[sink.node].operation)) {
      probe(sink.title, node->sink.table, [&] {
        const Guarantee guarantee = sink.sink->probe({});
        result["guarantees"].push_back(
            describe_sink(node->sink.table.name, describe_guarantee(sink, guarantee), guarantee.exactly_once));
      });
    }
  }
}

// The server waits for its child, and the job is that child's child.
bool run_detached(Workspace& workspace, std::stop_token (*watch_stop_signals)()) {
  const pid_t job = fork();
  if (job < 0) {
    throw_file_error("start", "a process for the job");
  }
  if (job > 0) {
    std::_Exit(0);
  }
  return (workspace.request().cluster.empty() ? run : relay)(workspace, watch_stop_signals(), [&] {
    const File log(RunFolder(workspace.request().run_folder).log_path(), O_WRONLY | O_CREAT | O_APPEND);
    const File nothing("/dev/null", O_RDONLY);
    answer({{"pid", getpid()}});
    dup2(nothing.descriptor(), STDIN_FILENO);
    dup2(log.descriptor(), STDOUT_FILENO);
    dup2(log.descriptor(), STDERR_FILENO);
  });
}

void act(Workspace& workspace) {
  switch (workspace.request().action) {
    case Action::kPreview:
      return preview(workspace);
    case Action::kTest:
      return answer(test_connection(workspace));
    case Action::kInspect:
      return answer(inspect(workspace));
    case Action::kCompose:
      return answer(compose(workspace));
    default:
      return answer(check(workspace));
  }
}

}  // namespace

void answer(const Json& line) { write_stdout(to_text(line) + "\n"); }

Json check(Workspace& workspace) {
  const Request& request = workspace.request();
  Json result = {{"problems", Json::array()},
                 {"plan", Json::array()},
                 {"guarantees", Json::array()},
                 {"notes", Json::array()},
                 {"tables", server::declared_tables(request.sql)}};
  try {
    const ScriptPlan& plan = workspace.plan();
    result["plan"] = workspace.graph();
    for (size_t job = 0; job < plan.jobs.size() && !request.offline; ++job) {
      probe_tables(workspace, plan.jobs[job], result);
    }
    for (const std::string& key : plan.settings_without_effect) {
      result["notes"].push_back(absl::StrCat("the setting '", key, "' has no effect here"));
    }
    result["ok"] = result["problems"].empty();
    if (plan.jobs.empty()) {
      result["problems"].push_back({{"kind", "warning"}, {"message", kNothingToRun}});
    }
  } catch (const Error& error) {
    result["ok"] = false;
    result["problems"].push_back(workspace.problem(error));
  }
  return result;
}

int serve_request(std::stop_token (*watch_stop_signals)()) {
  close_inherited_files();
  prctl(PR_SET_NAME, "millrace");
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);  // It would hold the passwords.
  const Request request = decode_request(read_request());
  Workspace workspace(request);
  try {
    if (request.is_worker) {
      return run(workspace, watch_stop_signals(), [] {}) ? 0 : 1;
    }
    if (request.action == Action::kRun) {
      return run_detached(workspace, watch_stop_signals) ? 0 : 1;
    }
    watch_limits(request);
    act(workspace);
  } catch (const Error& error) {
    answer(give_up(request.action, workspace.problem(error)));
  }
  return 0;
}

}  // namespace millrace::hosted
