#include "connectors/filesystem/sink/stage.h"

#include <fcntl.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "connectors/filesystem/parquet/parquet.h"
#include "connectors/filesystem/sink/disk.h"
#include "core/system/clock.h"
#include "core/system/file.h"
#include "state/batch_codec.h"

namespace millrace::files {
namespace {

constexpr const char* kJournal = ".journal";
constexpr uint64_t kJournalVersion = 1;
// Each delivery writes the whole journal, so with more parts than this all are finished.
constexpr size_t kMostParts = 10'000;

void put_frame(Bytes& out, auto put) {
  const size_t start = out.size();
  out.extend(sizeof(uint32_t));
  put();
  const auto size = static_cast<uint32_t>(out.size() - start - sizeof(uint32_t));
  std::memcpy(out.data() + start, &size, sizeof(size));
}

void convert_to_parquet(const std::string& from, uint64_t bytes, const std::string& to) {
  const File file(from, O_RDONLY);
  uint64_t offset = 0;
  std::string frame;
  const auto next_frame = [&] {
    uint32_t size = 0;
    offset += file.read_at(offset, {reinterpret_cast<char*>(&size), sizeof(size)});
    frame.resize(std::min<uint64_t>(size, bytes));
    if (size == 0 || file.read_at(offset, frame) != size) {
      throw_damaged(from, "it is cut short");
    }
    offset += size;
    return WireReader(frame, from);
  };
  WireReader head = next_frame();
  const Schema schema = head.schema();
  const ParquetSettings settings{.utc = head.number() != 0,
                                 .compression = head.text(),
                                 .int64_digits = static_cast<int>(head.number()),
                                 .row_group_bytes = static_cast<int64_t>(head.number()),
                                 .page_bytes = static_cast<int64_t>(head.number()),
                                 .dictionary = head.number() != 0};
  const auto writer = parquet_module().create(to, schema, settings, timestamp_zone(settings.utc));
  for (Batch batch(schema); offset < bytes;) {
    WireReader rows = next_frame();
    take_batch(rows, batch);
    writer->write(batch);
  }
  writer->close();
}

void copy_start(const std::string& from, uint64_t bytes, const std::string& to) {
  const File in(from, O_RDONLY);
  const File out(to, O_WRONLY);
  std::string chunk;
  for (uint64_t offset = 0; offset < bytes; offset += chunk.size()) {
    chunk.resize(std::min(kBatchBytes, bytes - offset));
    if (in.read_at(offset, chunk) != chunk.size()) {
      throw_damaged(from, "it is cut short");
    }
    out.write(chunk);
  }
}

}  // namespace

void put_parquet_frame(const Schema& schema, const ParquetSettings& settings, Bytes& out) {
  put_frame(out, [&] {
    put_schema(schema, out);
    put_number(settings.utc ? 1 : 0, out);
    put_text(settings.compression, out);
    put_number(settings.int64_digits, out);
    put_number(settings.row_group_bytes, out);
    put_number(settings.page_bytes, out);
    put_number(settings.dictionary ? 1 : 0, out);
  });
}

void put_batch_frame(const Batch& batch, Bytes& out) {
  put_frame(out, [&] { put_batch(batch, out); });
}

Stage::Stage(std::string table, std::string folder, std::string prefix, RollingPolicy policy)
    : table_(std::move(table)), folder_(std::move(folder)), prefix_(std::move(prefix)), policy_(std::move(policy)) {
  const std::string path = folder_ + kJournal;
  if (!exists(path)) {
    return;
  }
  const std::string bytes = File(path, O_RDONLY).read_rest(UINT32_MAX);
  WireReader in(bytes, path);
  in.require(in.number() == kJournalVersion, "its version is unknown");
  next_delivery_ = static_cast<int64_t>(in.number());
  for (size_t count = in.count(); count > 0; --count) {
    const Part part{.name = in.text(), .partition = in.text(), .parquet = in.number() != 0, .bytes = in.number()};
    parts_.emplace(part.partition, part);
  }
  for (size_t count = in.count(); count > 0; --count) {
    const std::string marker = in.text();
    markers_[marker] = static_cast<int64_t>(in.number());
  }
}

void Stage::save() const {
  Bytes out;
  put_number(kJournalVersion, out);
  put_number(next_delivery_, out);
  put_number(parts_.size(), out);
  for (const auto& [partition, part] : parts_) {
    put_text(part.name, out);
    put_text(partition, out);
    put_number(part.parquet ? 1 : 0, out);
    put_number(part.bytes, out);
  }
  put_number(markers_.size(), out);
  for (const auto& [marker, due] : markers_) {
    put_text(marker, out);
    put_number(due, out);
  }
  replace_file(folder_, kJournal, view(out));
}

Stage::Part& Stage::open_part(const std::string& partition, std::string_view first_frame) {
  if (const auto [first, end] = parts_.equal_range(partition); first != end) {
    if (Part& last = std::prev(end)->second; last.opened_at != 0 && last.bytes < policy_.bytes) {
      return last;
    }
  }
  // Names sort by time, so that a reader of changes gets them in order.
  static thread_local int64_t last_stamp = 0;
  last_stamp = std::max(last_stamp + 1, wall_millis() * 1000);
  const Part part{.name = absl::StrCat(prefix_, last_stamp, "-", random_name().substr(0, 12)),
                  .partition = partition,
                  .parquet = !first_frame.empty(),
                  .bytes = first_frame.size(),
                  .opened_at = wall_millis()};
  create_file(path_of(part));
  File(path_of(part), O_WRONLY).write(first_frame);
  return parts_.emplace(partition, part)->second;
}

void Stage::append(const std::string& partition, const Column& records, std::string_view first_frame) {
  const PodVector<uint32_t>& offsets = records.offsets();
  for (size_t first = 0, end = 0; first < records.size(); first = end) {
    Part& part = open_part(partition, first_frame);
    end = first + 1;
    while (end < records.size() && part.bytes + offsets[end] - offsets[first] < policy_.bytes) {
      ++end;
    }
    const std::string_view bytes = view(records.data()).substr(offsets[first], offsets[end] - offsets[first]);
    File(path_of(part), O_WRONLY | O_APPEND).write(bytes);
    part.bytes += bytes.size();
    part.written_at = wall_millis();
    part.unsynced = true;
  }
  if (!policy_.marker.empty() && !markers_.contains(partition + policy_.marker)) {
    markers_[partition + policy_.marker] = marker_due(partition);
  }
}

// The watermark has to pass that time, not only reach it.
int64_t Stage::marker_due(const std::string& partition) const {
  if (!policy_.partition_time) {
    return wall_millis() + policy_.marker_delay_millis;
  }
  const std::optional<int64_t> time = policy_.partition_time->of(partition);
  return time ? *time + policy_.marker_delay_millis + 1 : INT64_MAX;
}

void Stage::commit(int64_t delivery) {
  for (auto& [partition, part] : parts_) {
    if (std::exchange(part.unsynced, false)) {
      sync_path(path_of(part));
    }
  }
  sync_path(folder_);  // The journal must not outlive a new part's name.
  next_delivery_ = delivery + 1;
  save();
  const bool crowded = parts_.size() > kMostParts;
  const auto published = [&](const auto& entry) {
    const bool full = crowded || entry.second.bytes >= policy_.bytes;
    if (full) {
      publish_part(entry.second);
    }
    return full;
  };
  if (std::erase_if(parts_, published) > 0) {
    save();
  }
}

void Stage::publish_part(const Part& part) const {
  std::string ready = path_of(part);
  if (part.parquet || part.opened_at == 0) {
    ready += ".ready";
    if (const std::string staged = path_of(part); exists(staged)) {
      create_file(ready);
      (part.parquet ? convert_to_parquet : copy_start)(staged, part.bytes, ready);
      sync_path(ready);
      sync_path(folder_);
      remove_tree(staged);
      sync_path(folder_);
    } else if (!exists(ready)) {
      return;
    }
  }
  make_folder(table_ + part.partition);
  move_path(ready, table_ + part.partition + part.name);
  sync_path(table_ + part.partition);
}

void Stage::publish_parts(Roll roll, int64_t marker_time) {
  const int64_t now = wall_millis();
  const auto published = [&](const auto& entry) {
    const Part& part = entry.second;
    const auto marker = markers_.find(part.partition + policy_.marker);
    const bool due = roll != Roll::kDue || part.opened_at == 0 || now - part.opened_at >= policy_.age_millis ||
                     now - part.written_at >= policy_.idle_millis ||
                     (marker != markers_.end() && marker->second <= marker_time);
    if (due) {
      publish_part(part);
    }
    return due;
  };
  if (std::erase_if(parts_, published) > 0) {
    save();
  }
}

void Stage::publish_markers(Roll roll, int64_t marker_time) {
  const auto written = [&](const auto& marker) {
    if (roll != Roll::kAllPartsAndMarkers && marker.second > marker_time) {
      return false;
    }
    const std::string path = table_ + marker.first;
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    make_folder(folder);
    create_file(path);
    sync_path(folder);
    return true;
  };
  if (std::erase_if(markers_, written) > 0) {
    save();
  }
}

}  // namespace millrace::files
