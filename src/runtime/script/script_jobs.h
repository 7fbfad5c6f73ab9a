#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/endpoints.h"
#include "state/checkpoint.h"

// A script's jobs, and how they meet the state of an earlier run.
namespace millrace {

// The last job that writes to a table keeps its state under this key, whatever is edited around it.
inline constexpr const char* kMainJob = "main";

// A job's fingerprint is stored as the description of a table with this title, which none has.
inline constexpr const char* kFingerprintKey = "";

struct ScriptJob {
  const JobPlan* plan;
  std::unique_ptr<Endpoints> endpoints;  // Never opened: each run makes its own.
  std::string key;                       // In the state. Empty for a SELECT, which keeps none.
  std::string fingerprint;               // Of what it reads, computes and writes.
};

std::vector<ScriptJob> make_jobs(const ScriptPlan& script, const ConnectorRegistry& connectors, OutputStyle output);

// Empty for a job that an older Millrace ran.
std::string stored_fingerprint(const JobState& stored);

// Throws if the script has changed in a way that the state in `folder` does not survive. With `drop_state`, keyed state
// may be lost.
void check_state_fits(const Checkpoint& state, const std::string& folder, const std::vector<ScriptJob>& jobs,
                      bool drop_state);

// Gives the plan's keyed nodes what is theirs of the job's state, drops the rest, and logs what an edit has changed.
void carry_keyed_state_over(const JobPlan& plan, JobState& state);

// What decides the splits that workers divide.
std::string describe_layout(const std::vector<ScriptJob>& jobs);

}  // namespace millrace
