#include "cli/metrics_endpoint.h"

#include <system_error>

#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/log.h"
#include "core/retry.h"
#include "core/system/clock.h"

namespace millrace {

MetricsEndpoint::MetricsEndpoint(const std::string& address, int port) : moved_at_millis_(monotonic_millis()) {
  const std::string place = server::host_and_port(address, port);
  const auto answer = [this](const server::HttpRequest& request) -> server::HttpResponse {
    if (request.method != "GET" || request.path != "/metrics") {
      return {.status = 404};
    }
    return {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = render()};
  };
  try {
    server_.emplace(
        server::HttpServer::Options{.address = address, .port = port, .most_body_bytes = 4096, .handle = answer});
  } catch (const std::system_error& error) {
    throw_failed(absl::StrCat("cannot serve metrics at ", place, ": ", error.code().message(),
                              error.code() == std::errc::address_not_available
                                  ? "; give --metrics-address an address of this machine"
                                  : "; choose another --metrics-port"));
  }
  log_info(absl::StrCat("metrics are at http://", place, "/metrics"));
}

void MetricsEndpoint::update(const Progress& progress) {
  const std::scoped_lock lock(mutex_);
  if (progress.rows_read != progress_.rows_read || progress.rows_written != progress_.rows_written) {
    moved_at_millis_ = monotonic_millis();
  }
  progress_ = progress;
}

std::string MetricsEndpoint::render() {
  std::string text;
  const auto declare = [&](std::string_view name, std::string_view help) {
    absl::StrAppend(&text, "# HELP millrace_", name, " ", help, "\n# TYPE millrace_", name,
                    name.ends_with("_total") ? " counter\n" : " gauge\n");
  };
  const auto add = [&](std::string_view name, const absl::AlphaNum& value, std::string_view help) {
    declare(name, help);
    absl::StrAppend(&text, "millrace_", name, " ", value, "\n");
  };
  const auto add_by_operator = [&](std::string_view name, auto member, std::string_view help) {
    declare(name, help);
    for (const Progress::Operator& keyed : progress_.operators) {
      if (const std::optional<int64_t> value = keyed.*member) {
        absl::StrAppend(&text, "millrace_", name, "{node=\"", keyed.node, "\",operator=\"", keyed.name, "\"} ", *value,
                        "\n");
      }
    }
  };
  const std::scoped_lock lock(mutex_);
  add("rows_read_total", progress_.rows_read, "Rows read from all sources.");
  add("read_bytes_total", progress_.bytes_read, "Size of the Kafka values and the lines of files that were read.");
  add("rows_written_total", progress_.rows_written, "Rows that the targets have acknowledged.");
  add("delivered_bytes_total", progress_.delivered_bytes, "Size of the acknowledged rows as the outbox held them.");
  add("skipped_records_total", progress_.skipped_records, "Records skipped under ignore-parse-errors.");
  add("nulled_values_total", progress_.nulled_values, "Values set to NULL under ignore-parse-errors.");
  add("dropped_deletes_total", progress_.dropped_deletes, "Deletes that a sink was told to ignore.");
  add("dead_letters_total", progress_.dead_letters, "Records set aside for the dead-letter table.");
  add("late_rows_total", progress_.late_rows, "Rows dropped because they came after their watermark.");
  add("checkpoints_total", progress_.checkpoints, "Epochs committed.");
  add("checkpoint_milliseconds_total", progress_.checkpoint_millis, "Time that those commits took.");
  add("retries_total", retries_so_far(), "Calls to a source or target that met an outage and are tried again.");
  if (progress_.lag) {
    add("lag_records", *progress_.lag, "Records that wait in the sources.");
  }
  add("outbox_rows", progress_.rows_in_outbox, "Rows that a target has yet to acknowledge.");
  add("outbox_bytes", progress_.outbox_bytes, "Size of the outbox's committed files.");
  add("paused", progress_.paused ? 1 : 0, "1 while a full outbox holds the sources back.");
  add("seconds_since_progress", (monotonic_millis() - moved_at_millis_) / 1000,
      "Time since a row was last read or written, or since the start.");
  if (!progress_.operators.empty()) {
    using Operator = Progress::Operator;
    add_by_operator("state_entries", &Operator::entries, "Entries in an operator's state.");
    add_by_operator("state_bytes", &Operator::state_bytes, "Size of an operator's state, in memory or spilled.");
    add_by_operator("state_memory_bytes", &Operator::memory_bytes, "Memory that an operator's state takes.");
    add_by_operator("watermark_milliseconds", &Operator::watermark, "An operator's watermark, since 1970.");
  }
  return text;
}

}  // namespace millrace
