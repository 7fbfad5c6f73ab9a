// How the server and its jobs are doing.
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/system/clock.h"
#include "server/routes/call.h"

namespace millrace::server {
namespace {

struct Metric {
  std::string_view name;
  const char* pointer;
  std::string_view help;
};

// Of a JobSummary.
constexpr Metric kJobMetrics[] = {
    {"running", "/running", "1 while the job runs."},
    {"failed", "/failed", "1 if the job's last run failed."},
    {"stalled", "/stalled", "1 while rows wait and none moves."},
    {"rows_read_total", "/counters/rows_read", "Rows read from all sources."},
    {"rows_written_total", "/counters/rows_written", "Rows that the targets have acknowledged."},
    {"dead_letters_total", "/counters/dead_letters", "Records set aside for the dead-letter table."},
    {"late_rows_total", "/counters/late_rows", "Rows dropped because they came after their watermark."},
    {"lag_records", "/counters/lag", "Records that wait in the sources."},
    {"outbox_rows", "/counters/outbox_rows", "Rows that a target has yet to acknowledge."},
    {"outbox_bytes", "/counters/outbox_bytes", "Size of the outbox's committed files."},
    {"paused", "/counters/paused", "1 while a full outbox holds the sources back."},
};

// Of a PlanNode.
constexpr Metric kOperatorMetrics[] = {
    {"state_entries", "/state/entries", "Entries in an operator's state."},
    {"state_bytes", "/state/bytes", "Size of an operator's state, in memory or spilled."},
    {"state_memory_bytes", "/state/memory_bytes", "Memory that an operator's state takes."},
    {"watermark_milliseconds", "/state/watermark", "An operator's watermark, since 1970."},
};

// Each object has its "labels".
void put_metrics(std::span<const Metric> metrics, const Json& objects, std::string& text) {
  for (const auto& [name, pointer, help] : metrics) {
    absl::StrAppend(&text, "# HELP millrace_job_", name, " ", help, "\n# TYPE millrace_job_", name,
                    name.ends_with("_total") ? " counter\n" : " gauge\n");
    const Json::json_pointer place(pointer);
    for (const Json& object : objects) {
      if (object.contains(place)) {
        const Json& value = object.at(place);
        absl::StrAppend(&text, "millrace_job_", name, "{", object.value("labels", ""), "} ",
                        value.is_boolean() ? int64_t{value.get<bool>()} : value.get<int64_t>(), "\n");
      }
    }
  }
}

void add_operators(Call& call, const Json& job, Json& operators) {
  if (!is_active(job.at("state")) || !job.contains("/counters/state_bytes"_json_pointer)) {
    return;
  }
  const Json status = call.services.supervisor.process(job)->status();
  for (Json node : status.is_null() ? Json::array() : status.at("plan")) {
    node["labels"] = absl::StrCat(job.value("labels", ""), ",node=\"", node.value("id", ""), "\",operator=\"",
                                  node.value("title", ""), "\"");
    operators.push_back(std::move(node));
  }
}

Json get_metrics(Call& call) {
  Json jobs = job_summaries(call);
  Json operators = Json::array();
  for (Json& job : jobs) {
    // Prometheus keeps the label `job` for itself. A name has no line break.
    const std::string name = absl::StrReplaceAll(job.value("name", ""), {{"\\", "\\\\"}, {"\"", "\\\""}});
    job.update({{"running", job.at("state") == "running"},
                {"failed", job.at("state") == "failed"},
                {"labels", absl::StrCat("application=\"", job.value("application", ""), "\",name=\"", name, "\"")}});
    add_operators(call, job, operators);
  }
  std::string text;
  put_metrics(kJobMetrics, jobs, text);
  put_metrics(kOperatorMetrics, operators, text);
  return text;
}

Json last_status(Call& call) {
  Json status = call.services.supervisor.process(call.job)->status();
  return status.is_null() ? Json::object() : status;
}

Json get_status(Call& call) {
  const Json job = job_summaries(call).at(0);
  const Json last = last_status(call);
  Json status = {{"state", job.at("state")},
                 {"stalled", job.at("stalled")},
                 {"plan", Json::array()},
                 {"guarantees", Json::array()},
                 {"restarts", 0}};
  for (const char* field : {"counters", "plan", "guarantees", "restarts", "problem", "failing_row"}) {
    if (last.contains(field)) {
      status[field] = last.at(field);
    }
  }
  if (!status.contains("problem") && job.contains("error")) {
    status["problem"] = {{"kind", "failed"}, {"message", job.at("error")}};
  }
  if (!is_active(job.at("state"))) {
    for (Json& node : status["plan"]) {
      node.erase("rows_per_second");
    }
    if (job.contains("counters")) {
      status["counters"] = job.at("counters");
    }
  }
  return status;
}

Json get_history(Call& call) {
  return call.services.history.since(call.job.at("id"), wall_millis() - 1000 * call.parameters.value("seconds", 0));
}

Json get_log(Call& call) {
  const bool continues = call.parameters.contains("after");
  return call.services.supervisor.process(call.job)->log(
      continues ? std::optional(call.parameters.at("after").get<int64_t>()) : std::nullopt);
}

}  // namespace

Handlers monitoring_routes() {
  return {{"getHealth", [](Call&) { return Json{{"status", "ok"}}; }},
          {"getDescription", [](Call&) { return Json(description_text()); }},
          {"getMetrics", get_metrics},
          {"getStatus", get_status},
          {"getHistory", get_history},
          {"listCheckpoints", [](Call& call) { return last_status(call).value("checkpoints", Json::array()); }},
          {"listDeadLetters", [](Call& call) { return last_status(call).value("dead_letters", Json::array()); }},
          {"getLog", get_log}};
}

}  // namespace millrace::server
