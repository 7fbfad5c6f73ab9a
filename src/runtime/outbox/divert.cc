#include "runtime/outbox/divert.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/error.h"
#include "core/format_value.h"
#include "core/system/file.h"
#include "runtime/display/row_json.h"
#include "state/spool.h"

namespace millrace {
namespace {

// Jobs run in turn, so only one has rows.
Outbox& choose_outbox(CheckpointStore& store, const std::string& sink) {
  std::vector<std::string> names;
  Outbox* chosen = nullptr;
  for (auto& [job_key, job] : store.draft().jobs) {
    for (auto& [key, outbox] : job.outboxes) {
      if (!outbox.empty()) {
        names.push_back(key);
        chosen = sink.empty() || key == sink ? &outbox : chosen;
      }
    }
  }
  if (names.empty()) {
    throw_failed(
        absl::StrCat("the outbox in ", store.storage().location(), " is empty, so there is nothing to divert"));
  }
  if (chosen == nullptr || (sink.empty() && names.size() > 1)) {
    throw_failed(absl::StrCat("choose with --sink among the sinks that have rows: ", absl::StrJoin(names, ", ")));
  }
  return *chosen;
}

// A piece at a time, since waiting rows may not fit in memory.
void write_lines(Storage& storage, const SealedDelivery& delivery, const File& file) {
  std::vector<Batch> batches;
  Bytes lines;
  for (const Piece& piece : delivery.pieces) {
    load_rows(storage, {.schema = delivery.schema, .pieces = {piece}}, batches);
    lines.clear();
    for (const Batch& batch : batches) {
      const Column objects = rows_as_json(batch, delivery.schema);
      for (size_t row = 0; row < batch.rows(); ++row) {
        append(lines, R"({"origin":)");
        format_json_string(escape_controls(batch.locate(batch.origins[row])), lines);
        append(lines,
               absl::StrCat(R"(,"op":")", short_name(batch.kinds[row]), R"(","row":)", objects.bytes(row), "}\n"));
      }
    }
    file.write(view(lines));
  }
}

}  // namespace

uint64_t divert(CheckpointStore& store, const std::string& sink, bool all, const std::string& path) {
  Outbox& outbox = choose_outbox(store, sink);
  const uint64_t before = outbox.rows();
  const File file(path, O_WRONLY | O_CREAT | O_EXCL);
  // Part of the rows must not pass for all, nor stand in the way of the next try.
  absl::Cleanup unless_whole = [&] { ::unlink(path.c_str()); };
  if (all || outbox.deliveries.empty()) {
    outbox.deliveries.push_back({.schema = outbox.schema, .pieces = std::exchange(outbox.waiting, {})});
  }
  const auto end = all ? outbox.deliveries.end() : outbox.deliveries.begin() + 1;
  for (auto delivery = outbox.deliveries.begin(); delivery != end; ++delivery) {
    write_lines(store.storage(), *delivery, file);
  }
  file.sync();
  File(std::filesystem::absolute(path).parent_path(), O_RDONLY | O_DIRECTORY).sync();
  std::move(unless_whole).Cancel();
  outbox.deliveries.erase(outbox.deliveries.begin(), end);
  store.commit();
  return before - outbox.rows();
}

}  // namespace millrace
