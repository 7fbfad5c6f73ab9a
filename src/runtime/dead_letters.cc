#include "runtime/dead_letters.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "connectors/lookup/fetcher.h"
#include "core/format_value.h"
#include "core/retry.h"
#include "core/system/clock.h"
#include "core/text/utf8.h"

namespace millrace {
namespace {

struct Place {
  std::string_view source;
  int32_t partition = -1;
};

// A row in the outbox has only its split's label, such as "topic orders, partition 2, offset" or "file a.json, line".
Place place_of(std::string_view label) {
  Place place{.source = label.substr(0, label.rfind(", "))};
  if (absl::ConsumePrefix(&place.source, "topic ")) {
    const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(place.source, ", partition ");
    int32_t partition = 0;
    return absl::SimpleAtoi(parts.second, &partition) ? Place{.source = parts.first, .partition = partition} : place;
  }
  absl::ConsumePrefix(&place.source, "file ");
  return place;
}

// PostgreSQL's text cannot hold a zero byte.
void append_text(std::string_view bytes, Column& out) {
  if (out.type().is_binary() || (is_utf8(bytes) && !bytes.contains('\0'))) {
    out.append_bytes(bytes);
  } else {
    out.append_bytes(escape_controls(bytes));
  }
}

void append_now(const TimeZone& zone, Column& out) {
  Timestamp now = Timestamp::from_millis(wall_millis());
  int64_t unit = 1'000'000'000;
  for (int digit = 0; digit < out.type().precision(); ++digit) {
    unit /= 10;
  }
  now.nanos -= now.nanos % unit;
  now.seconds = out.type().id() == TypeId::kTimestamp ? zone.to_wall(now.seconds) : now.seconds;
  out.append(now);
}

}  // namespace

BadRow make_bad_row(const RowError& error, const Batch& from, std::string payload) {
  const Place place = place_of(from.split_label(error.origin.split));
  return {.reason = error.reason,
          .source = std::string(place.source),
          .partition = place.partition,
          .offset = error.origin.offset,
          .column = error.column,
          .payload = std::move(payload)};
}

std::unique_ptr<DeadLetters> DeadLetters::make(const JobPlan& plan, const Endpoints& endpoints) {
  const auto sink = std::ranges::find(endpoints.sinks, kDeadLettersKey, &JobSink::key);
  if (sink == endpoints.sinks.end()) {
    return nullptr;
  }
  return std::make_unique<DeadLetters>(sink - endpoints.sinks.begin(), *sink,
                                       std::get<SinkNode>(plan.nodes[sink->node].operation).sink.table.zone);
}

DeadLetters::DeadLetters(size_t index, const JobSink& sink, TimeZone zone)
    : index_(index),
      sink_(sink),
      zone_(std::move(zone)),
      checker_(sink.outbox() != nullptr ? sink.outbox()->make_checker() : nullptr),
      rows_(sink.schema) {}

void DeadLetters::clear() {
  rows_.clear();
  errors_.clear();
}

// No value is NULL, so that a table without nullable columns can take them all.
void DeadLetters::add(const RowError& error, const Batch& from, std::string_view payload) {
  const Place place = place_of(from.split_label(error.origin.split));
  for (size_t i = 0; i < sink_.schema.size(); ++i) {
    const auto& [name, type] = sink_.schema[i];
    Column& out = *rows_.columns[i];
    if (name == "reason") {
      append_text(error.reason, out);
    } else if (name == "payload") {
      append_text(payload, out);
    } else if (name == "source") {
      append_text(place.source, out);
    } else if (name == "column") {
      append_text(error.column, out);
    } else if (name == "partition") {
      type.id() == TypeId::kInt ? out.append(place.partition) : out.append<int64_t>(place.partition);
    } else if (name == "offset") {
      out.append(error.origin.offset);
    } else {
      append_now(zone_, out);
    }
  }
  rows_.finish_row(error.origin);
  rows_.split_labels = from.split_labels;
  errors_.push_back(error);
}

RowErrors DeadLetters::check(const std::stop_token& stop) {
  RowErrors misfits;
  if (checker_ && !retry_outages(sink_.title, {}, stop, [&] { checker_->check(rows_, misfits); })) {
    throw Interrupted();
  }
  for (RowError& misfit : misfits) {
    RowError cause = *std::ranges::lower_bound(errors_, misfit.origin.record, {},
                                               [](const RowError& error) { return error.origin.record; });
    absl::StrAppend(&cause.reason, "; and the ", sink_.title, " cannot take the record: ",
                    misfit.column.empty() ? "" : absl::StrCat("column ", misfit.column, ": "), misfit.reason);
    misfit = std::move(cause);
  }
  return misfits;
}

}  // namespace millrace
