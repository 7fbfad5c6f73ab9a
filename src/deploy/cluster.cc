#include "deploy/cluster.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/error.h"
#include "core/format_value.h"
#include "core/system/clock.h"
#include "runtime/script/script.h"

namespace millrace::deploy {
namespace {

// With its prefix and the hash that Kubernetes appends, a name must fit a label of 63 characters.
constexpr size_t kLongestName = 40;

bool is_name_character(char each) { return absl::ascii_islower(each) || absl::ascii_isdigit(each) || each == '-'; }

}  // namespace

void check_job_name(const std::string& name) {
  if (name.empty() || name.size() > kLongestName || name.starts_with('-') || name.ends_with('-') ||
      !std::ranges::all_of(name, is_name_character)) {
    throw_invalid(absl::StrCat(quote(name), " cannot name a job on a cluster: use up to ", kLongestName,
                               " lower-case letters and digits, with hyphens between them"));
  }
}

std::string default_job_name(const std::string& path) {
  const std::string file = path.substr(path.rfind('/') + 1);
  const std::string stem = absl::AsciiStrToLower(file.substr(0, file.rfind('.')));
  return absl::StrJoin(absl::StrSplit(stem, absl::ByAnyChar("-_. "), absl::SkipEmpty()), "-");
}

std::string object_name(const std::string& name) { return "millrace-" + name; }

void describe_script(const ScriptPlan& plan, Deployment& deployment, Bundle& bundle) {
  for (const JobPlan& job : plan.jobs) {
    bundle.endless |= !job.bounded;
    deployment.cpus = std::max(deployment.cpus, job.settings.parallelism);
  }
  try {
    require_divisible(plan);
  } catch (const Error& error) {
    if (deployment.workers > 1) {
      throw;
    }
    deployment.why_one_worker = error.what();
  }
}

std::string new_revision() { return absl::StrCat(wall_millis()); }

void check_workers(const std::string& why_one_worker, int workers) {
  if (workers > 1 && !why_one_worker.empty()) {
    throw Error(ErrorKind::kUnsupported, why_one_worker);
  }
}

void restart_scaled(const std::string& name, const std::function<void()>& start) {
  try {
    start();
  } catch (const Error& error) {
    throw_failed(absl::StrCat(error.what(), "\nthe old workers of ", name, " have ended; scale it again to start it"));
  }
}

std::string_view to_string(JobStatus::Phase phase) {
  constexpr std::array kWords = {"starting", "running", "succeeded", "failed", "stopped"};
  return kWords.at(static_cast<size_t>(phase));
}

std::string describe(const std::string& name, const JobStatus& status) {
  std::string text = absl::StrCat(name, ": ", to_string(status.phase), " (", status.id, ")\n");
  if (!status.remark.empty()) {
    absl::StrAppend(&text, "  ", escape_controls(status.remark), "\n");
  }
  for (size_t index = 0; index < status.workers.size(); ++index) {
    const WorkerStatus& worker = status.workers[index];
    absl::StrAppend(&text, "worker ", index, ": ", escape_controls(worker.state), worker.host.empty() ? "" : " on ",
                    escape_controls(worker.host), "\n");
    if (!worker.last_failure.empty()) {
      absl::StrAppend(&text, "  ", escape_controls(worker.last_failure), "\n");
    }
  }
  return text;
}

std::string last_error(std::string_view output) {
  std::string_view found;
  for (const std::string_view line : absl::StrSplit(output, '\n', absl::SkipWhitespace())) {
    if (line.starts_with("error: ") || !found.starts_with("error: ")) {
      found = line;
    }
  }
  return std::string(found);
}

}  // namespace millrace::deploy
