#include "runtime/script/script_jobs.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/format_value.h"
#include "core/log.h"
#include "planner/planner.h"
#include "runtime/keyed/matching.h"
#include "runtime/outbox/ledger.h"
#include "state/wire.h"

namespace millrace {
namespace {

template <typename Endpoint>
std::set<std::string> keys_of(const std::vector<Endpoint>& endpoints) {
  std::set<std::string> keys;
  for (const Endpoint& endpoint : endpoints) {
    keys.insert(endpoint.key);
  }
  return keys;
}

std::string fingerprint(const JobPlan& plan, const ConnectorRegistry& connectors) {
  std::string text = explain(plan, connectors);
  for (const PlanNode& node : plan.nodes) {
    if (const auto* values = std::get_if<ValuesNode>(&node.operation)) {
      for (const std::vector<Expression>& row : values->rows) {
        for (const Expression& value : row) {
          absl::StrAppend(&text, to_string(value, {}), ",");
        }
      }
    }
  }
  return absl::StrCat(checksum(text));
}

// Jobs that write to the same tables are known by their order. One that has moved would run again from its start, and
// the one in its place would be skipped, or start midway.
bool has_moved(const Checkpoint& state, const std::string& key, const std::vector<ScriptJob>& jobs) {
  const std::string was = stored_fingerprint(state.jobs.at(key));
  bool elsewhere = false;
  for (const ScriptJob& job : jobs) {
    if (job.key.empty() || job.fingerprint != was) {
      continue;
    }
    if (job.key == key) {
      return false;
    }
    elsewhere |= !state.jobs.contains(job.key) || stored_fingerprint(state.jobs.at(job.key)) != was;
  }
  return elsewhere;
}

// How the script has changed in a way that a job's state does not survive; empty if it has not.
// Resuming a renamed source would read it from the start again, and resuming into other sinks would leave out rows.
std::string find_misfit(const JobState& stored, const ScriptJob* job) {
  const std::set<std::string> sinks = job != nullptr ? keys_of(job->endpoints->sinks) : std::set<std::string>();
  std::vector<std::string> lost_sinks;
  for (const auto& [key, outbox] : stored.outboxes) {
    if (!sinks.contains(key) && !outbox.empty()) {
      return absl::StrCat("its outbox holds ", count_of(outbox.rows(), "row"), " for ", key,
                          ", which the script no longer writes (`millrace state divert` moves them to a file)");
    }
    if (!sinks.contains(key) && key != kDeadLettersKey) {
      lost_sinks.push_back(key);
    }
  }
  if (job == nullptr) {
    return "";
  }
  if (!lost_sinks.empty() && lost_sinks.size() == stored.outboxes.size() - stored.outboxes.count(kDeadLettersKey)) {
    return absl::StrCat("it wrote to ", absl::StrJoin(lost_sinks, ", "), ", and the script writes to ",
                        absl::StrJoin(sinks, ", "));
  }
  const std::set<std::string> sources = keys_of(job->endpoints->sources);
  const auto added =
      std::ranges::find_if(sources, [&](const std::string& key) { return !stored.sources.contains(key); });
  for (const auto& [key, positions] : stored.sources) {
    if (key != kCountersKey && !sources.contains(key) && added != sources.end()) {
      return absl::StrCat("it read from ", key, ", and the script reads from ", *added, " instead");
    }
  }
  return "";
}

void require_keyed_state_kept(const JobState& stored, const ScriptJob* job, const std::string& folder) {
  if (stored.finished || stored.keyed.operators.empty()) {
    return;
  }
  const JobPlan nothing;
  const std::vector<std::string> lost =
      match_operators(job != nullptr ? *job->plan : nothing, stored.keyed.operators).lost;
  if (!lost.empty()) {
    throw_failed(absl::StrCat("the state in ", folder, " does not fit this script:\n  ", absl::StrJoin(lost, "\n  "),
                              "\nUndo that edit to resume. Or run once with --drop-state, which drops only that state "
                              "and keeps the sources' positions, or discard all state with --fresh"));
  }
}

}  // namespace

std::vector<ScriptJob> make_jobs(const ScriptPlan& script, const ConnectorRegistry& connectors, OutputStyle output) {
  std::vector<ScriptJob> jobs;
  jobs.reserve(script.jobs.size());
  std::map<std::string, int> seen;
  ScriptJob* last_writer = nullptr;
  for (const JobPlan& plan : script.jobs) {
    ScriptJob& job = jobs.emplace_back(&plan, std::make_unique<Endpoints>(plan, connectors, output));
    if (std::ranges::any_of(job.endpoints->sinks, [](const JobSink& sink) { return !sink.title.empty(); })) {
      std::set<std::string> tables = keys_of(job.endpoints->sinks);
      tables.erase(kDeadLettersKey);  // Turning dead letters on must not make it another job.
      const std::string sinks = absl::StrJoin(tables, ", ");
      job.key = absl::StrCat(sinks, " #", ++seen[sinks]);
      job.fingerprint = fingerprint(plan, connectors);
      last_writer = &job;
    }
  }
  if (last_writer != nullptr) {
    last_writer->key = kMainJob;
  }
  return jobs;
}

std::string stored_fingerprint(const JobState& stored) {
  const auto found = stored.descriptions.find(kFingerprintKey);
  return found == stored.descriptions.end() ? "" : found->second;
}

void check_state_fits(const Checkpoint& state, const std::string& folder, const std::vector<ScriptJob>& jobs,
                      bool drop_state) {
  for (const auto& [key, stored] : state.jobs) {
    const auto job = std::ranges::find(jobs, key, &ScriptJob::key);
    std::string misfit = find_misfit(stored, job == jobs.end() ? nullptr : &*job);
    if (misfit.empty() && has_moved(state, key, jobs)) {
      misfit = "an INSERT that has already run now has another place among the others, and would run twice";
    }
    if (!misfit.empty()) {
      throw_failed(absl::StrCat("the state in ", folder, " does not fit this script: ", misfit,
                                ". Undo that edit to resume, or discard the state with --fresh"));
    }
    if (!drop_state) {
      require_keyed_state_kept(stored, job == jobs.end() ? nullptr : &*job, folder);
    }
  }
}

void carry_keyed_state_over(const JobPlan& plan, JobState& state) {
  Matching matching = match_operators(plan, state.keyed.operators);
  for (const std::string& loss : matching.lost) {
    log_warning(absl::StrCat("--drop-state drops a step's state: ", loss));
  }
  for (size_t i = 0; !state.sources.empty() && i < matching.added.size(); ++i) {
    log_warning(absl::StrCat(matching.added[i],
                             " is new: it starts empty at the stored positions, and misses the rows before them"));
  }
  if (matching.added.size() == matching.operators.size()) {
    state.keyed.log.clear();
  }
  state.keyed.operators = std::move(matching.operators);
}

std::string describe_layout(const std::vector<ScriptJob>& jobs) {
  std::string layout;
  for (const ScriptJob& job : jobs) {
    absl::StrAppend(&layout, "job ", job.key, "\n");
    for (const JobSource& source : job.endpoints->sources) {
      absl::StrAppend(&layout, source.key, ": ", source.source->describe(), "\n");
    }
  }
  return layout;
}

}  // namespace millrace
