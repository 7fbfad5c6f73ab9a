// Jobs, their versions and their savepoints.
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/error.h"
#include "core/format_value.h"
#include "server/clusters/cluster_requests.h"
#include "server/jobs/drafts.h"
#include "server/jobs/line_diff.h"
#include "server/routes/call.h"
#include "server/sql/passwords.h"
#include "server/store/files.h"
#include "state/state_folder.h"

namespace millrace::server {
namespace {

constexpr std::string_view kSelectVersions = "SELECT number, note, created_at, created_by FROM versions WHERE job = ? ";

int64_t id_of(const Call& call) { return call.job.at("id"); }

Json shown_script(Call& call, int64_t version) {
  Json script = read_script(call.store, call.job, version);
  script["sql"] = hide_passwords(script.value("sql", ""));
  return script;
}

Json get_job(Call& call) {
  const Database::Transaction one_view(call.database);
  call.job = job_row(call.database, id_of(call));
  Json job = job_summaries(call).at(0);
  job.update(read_script(call.store, call.job, 0));
  const std::string sql = job.at("sql");
  job.update(
      {{"sql", hide_passwords(sql)}, {"revision", call.job.at("revision")}, {"missing_secrets", blank_passwords(sql)}});
  return job;
}

Json add_job(Call& call) {
  call.job = {{"id", create_job(call.store, call.body, call.caller.user)}};
  return get_job(call);
}

// In one transaction: given the revision of someone else's later save, the caller would overwrite that unawares.
Json save_job(Call& call, const Json& fields) {
  Database::Transaction transaction(call.database);
  const std::vector<std::string> warnings = save_draft(call.store, id_of(call), fields, call.caller.user);
  Json job = get_job(call);
  transaction.commit();
  if (!warnings.empty()) {
    job["warnings"] = warnings;
  }
  return job;
}

Json delete_job(Call& call) {
  call.services.supervisor.remove(id_of(call));
  return {};
}

template <bool restart>
Json start_job(Call& call) {
  call.services.supervisor.start(id_of(call), call.body, call.caller.user, restart);
  return get_job(call);
}

Json stop_job(Call& call) {
  call.services.supervisor.stop(id_of(call), call.body.value("force", false));
  return get_job(call);
}

Json list_versions(Call& call) {
  return call.database.all(absl::StrCat(kSelectVersions, "ORDER BY number DESC"), {id_of(call)});
}

Json shown_version(Call& call, int64_t number) {
  Json version = shown_script(call, number);
  version.update(call.database.one(absl::StrCat(kSelectVersions, "AND number = ?"), {id_of(call), number}));
  return version;
}

Json create_version(Call& call) {
  return shown_version(call, keep_version(call.store, id_of(call), call.body.value("note", ""), call.caller.user));
}

Json revert_job(Call& call) { return save_job(call, read_script(call.store, call.job, call.parameters.at("version"))); }

Json get_diff(Call& call) {
  Json before = shown_script(call, call.parameters.at("from"));
  Json after = shown_script(call, call.parameters.at("to"));
  Json diff = {{"lines", Json::array()}, {"settings", Json::array()}};
  for (const DiffLine& line :
       diff_lines(before.at("sql").get_ref<const std::string&>(), after.at("sql").get_ref<const std::string&>())) {
    constexpr std::string_view kOps[] = {"same", "removed", "added"};
    diff["lines"].push_back({{"op", kOps[static_cast<size_t>(line.op)]}, {"text", line.text}});
  }
  const auto text = [](const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); };
  before["settings"]["kind"] = before.at("kind");
  after["settings"]["kind"] = after.at("kind");
  for (const auto& [name, value] : after.at("settings").items()) {
    if (const Json& was = before["settings"][name]; was != value) {
      diff["settings"].push_back({{"name", name}, {"before", text(was)}, {"after", text(value)}});
    }
  }
  return diff;
}

Json describe_savepoint(const std::string& state, const std::string& name) {
  const std::string folder = savepoint_folder(state, name);
  Json savepoint = {{"name", name}, {"created_at", modified_at(folder)}, {"epoch", 0}, {"outbox_rows", 0}};
  try {
    const Checkpoint saved = peek_state(folder);
    savepoint.update({{"epoch", saved.epoch}, {"outbox_rows", rows_in_outbox(saved)}});
  } catch (const Error&) {  // Its message is about a job's own state, and advises to discard that.
    savepoint["damaged"] = true;
  }
  return savepoint;
}

template <Handler handler>
Json in_turn(Call& call) {
  Json answer;
  call.services.supervisor.in_turn(id_of(call), [&] { answer = handler(call); });
  return answer;
}

Json get_savepoints(Call& call) {
  const std::string state = call.store.state_folder(id_of(call));
  Json::array_t savepoints;
  for (const std::string& name : list_savepoints(state)) {
    savepoints.push_back(describe_savepoint(state, name));
  }
  std::ranges::sort(savepoints, std::greater(), [](const Json& one) { return one.value("created_at", int64_t{0}); });
  return savepoints;
}

// Savepoints are those of the state on this machine.
void require_local(const Call& call) {
  if (call.job.contains("placement") && !cluster_of(call.job.at("placement")).empty()) {
    refuse_conflict("the job's state is on its cluster; use `millrace state` with the folder that its log names");
  }
}

Json create_savepoint(Call& call) {
  require_local(call);
  const std::string state = call.store.state_folder(id_of(call));
  const std::string name =
      call.body.value("name", absl::FormatTime("%Y%m%d-%H%M%E3S", absl::Now(), absl::UTCTimeZone()));
  if (std::ranges::contains(list_savepoints(state), name)) {
    refuse_conflict("there is already a savepoint named " + quote(name));
  }
  try {
    peek_state(state);
  } catch (const Error&) {
    refuse_conflict("the job has no state to save: it has not committed yet, or its state is damaged");
  }
  save_savepoint(state, name);
  return describe_savepoint(state, name);
}

// The state folder, which has the savepoint that the parameters name.
std::string folder_with_savepoint(const Call& call) {
  std::string state = call.store.state_folder(id_of(call));
  if (const std::string name = call.parameters.at("name"); !std::ranges::contains(list_savepoints(state), name)) {
    refuse_missing("savepoint " + quote(name));
  }
  return state;
}

Json restore(Call& call) {
  require_local(call);
  call.services.supervisor.while_idle(id_of(call), [&] {
    const std::string state = folder_with_savepoint(call);
    const std::string name = call.parameters.at("name");
    try {
      verify_state(savepoint_folder(state, name));
    } catch (const Error&) {
      refuse_conflict("the savepoint " + quote(name) + " is damaged or unreadable; the job's state is as it was");
    }
    restore_savepoint(state, name);
  });
  return get_job(call);
}

Json drop_savepoint(Call& call) {
  delete_savepoint(folder_with_savepoint(call), call.parameters.at("name"));
  return {};
}

}  // namespace

Json job_summaries(Call& call) {
  constexpr std::string_view kSelect =
      "SELECT id, application, name, description, kind, state, version, started_version, draft_changed, created_at, "
      "updated_at, updated_by, started_at, ended_at, counters, error FROM jobs WHERE ";
  const Json applications = call.application.empty() ? Json(call.caller.applications) : Json::array({call.application});
  Json jobs =
      call.job.is_null()
          ? call.database.all(
                absl::StrCat(kSelect, "application IN (SELECT value FROM json_each(?)) ORDER BY application, name"),
                {applications})
          : call.database.all(absl::StrCat(kSelect, "id = ?"), {id_of(call)});
  for (Json& job : jobs) {
    call.services.supervisor.add_live_fields(job);
  }
  return jobs;
}

Handlers job_routes() {
  return {{"listJobs", job_summaries},
          {"createJob", add_job},
          {"getJob", get_job},
          {"updateJob", [](Call& call) { return save_job(call, call.body); }},
          {"deleteJob", delete_job},
          {"startJob", start_job<false>},
          {"restartJob", start_job<true>},
          {"stopJob", stop_job},
          {"listVersions", list_versions},
          {"createVersion", create_version},
          {"getVersion", [](Call& call) { return shown_version(call, call.parameters.at("version")); }},
          {"revertJob", revert_job},
          {"getDiff", get_diff},
          {"listSavepoints", in_turn<get_savepoints>},
          {"createSavepoint", in_turn<create_savepoint>},
          {"restoreSavepoint", restore},
          {"deleteSavepoint", in_turn<drop_savepoint>}};
}

}  // namespace millrace::server
