#include "state/keyed/change_log.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/row_codec.h"
#include "state/keyed/entry_index.h"
#include "state/wire.h"

namespace millrace {
namespace {

// A block is a Head, the table's name and the records.
struct Head {
  uint64_t checksum = 0;  // Of the records, mixed with that of the rest.
  uint64_t operator_id = 0;
  uint32_t table_bytes = 0;
  uint32_t record_bytes = 0;
};

constexpr uint64_t kMostJoinedBytes = uint64_t{32} << 20;

uint64_t checksum_of(const ChangeLog::Block& block) {
  return checksum(block.records) ^ checksum(absl::StrCat(block.operator_id, block.table));
}

uint64_t total_bytes(std::span<const StateFile> files) {
  uint64_t bytes = 0;
  for (const StateFile& file : files) {
    bytes += file.bytes;
  }
  return bytes;
}

}  // namespace

ChangeLog::ChangeLog(CheckpointStore& store, std::vector<StateFile> files, Limits limits)
    : store_(store), limits_(limits), files_(std::move(files)) {}

void ChangeLog::read(Storage& storage, const StateFile& file, const Apply& apply) {
  constexpr uint64_t kReadBytes = uint64_t{4} << 20;
  const std::string location = absl::StrCat(storage.location(), "/", file.name);
  Bytes buffer;
  uint64_t start = 0;  // Of the buffer in the file.
  const auto bytes_at = [&](uint64_t offset, uint64_t size) {
    if (offset + size > file.bytes) {
      throw_damaged(location, "a block goes past its end");
    }
    if (offset + size > start + buffer.size()) {
      start = offset;
      buffer.resize(std::max(size, std::min(kReadBytes, file.bytes - offset)));
      if (storage.read_at(file.name, offset, buffer) != buffer.size()) {
        throw_damaged(location, "it is cut short");
      }
    }
    return view(buffer).substr(offset - start, size);
  };
  for (uint64_t offset = 0; offset < file.bytes;) {
    const auto head = load<Head>(bytes_at(offset, sizeof(Head)).data());
    const std::string_view body = bytes_at(offset + sizeof(Head), uint64_t{head.table_bytes} + head.record_bytes);
    const Block block{.operator_id = head.operator_id,
                      .table = body.substr(0, head.table_bytes),
                      .records = body.substr(head.table_bytes)};
    if (checksum_of(block) != head.checksum) {
      throw_damaged(location, "its checksum is wrong");
    }
    apply(block, location);
    offset += sizeof(Head) + body.size();
  }
}

void ChangeLog::replay(const Apply& apply) const {
  for (const StateFile& file : files_) {
    read(store_.storage(), file, apply);
  }
}

ChangeLog::OpenFile ChangeLog::create() {
  std::string name = store_.new_state_file();
  std::unique_ptr<FileWriter> writer = store_.storage().create(name);
  return {.file = {.name = std::move(name)}, .writer = std::move(writer)};
}

void ChangeLog::append(const Block& block) {
  const Head head{.checksum = checksum_of(block),
                  .operator_id = block.operator_id,
                  .table_bytes = static_cast<uint32_t>(block.table.size()),
                  .record_bytes = static_cast<uint32_t>(block.records.size())};
  const std::scoped_lock lock(mutex_);
  if (open_.empty() || !open_.back().writer) {
    open_.push_back(create());
  }
  auto& [file, writer] = open_.back();
  head_.clear();
  millrace::append(head_, bytes_of(head));
  millrace::append(head_, block.table);
  writer->append(view(head_));
  writer->append(block.records);
  file.bytes += head_.size() + block.records.size();
  if (file.bytes >= store_.storage().preferred_file_bytes()) {
    std::exchange(writer, nullptr)->finish();
  }
}

ChangeLog::Range ChangeLog::begin_epoch(uint64_t live_bytes) {
  swept_bytes_ = 0;
  if (!sweeping_) {
    if (total_bytes(files_) <= (2 * live_bytes) + limits_.slack_bytes) {
      return {};
    }
    sweeping_ = true;
    swept_ = 0;
    files_before_sweep_ = files_.size();
  }
  const double share =
      static_cast<double>((2 * changed_bytes_) + limits_.slack_bytes) / static_cast<double>(live_bytes + 1);
  const auto step = static_cast<uint64_t>(std::min(share, 1.0) * static_cast<double>(EntryIndex::kPositions));
  const Range range{.begin = swept_, .end = std::min(swept_ + step + 1, EntryIndex::kPositions)};
  swept_bytes_ = (live_bytes >> 8) * (range.end - range.begin) >> 24;
  swept_ = range.end;
  return range;
}

void ChangeLog::cut() {
  const std::scoped_lock lock(mutex_);
  cut_ = std::exchange(open_, {});
}

const std::vector<StateFile>& ChangeLog::finish_epoch() {
  uint64_t written = 0;
  for (auto& [file, writer] : std::exchange(cut_, {})) {
    if (writer) {
      writer->finish();
    }
    written += file.bytes;
    files_.push_back(std::move(file));
  }
  changed_bytes_ = written - std::min(written, swept_bytes_);
  if (sweeping_ && swept_ == EntryIndex::kPositions) {
    files_.erase(files_.begin(), files_.begin() + static_cast<ptrdiff_t>(std::exchange(files_before_sweep_, 0)));
    sweeping_ = false;
  }
  if (files_.size() > limits_.most_files) {
    join_small_files();
  }
  return files_;
}

// Joins the smallest run of neighbours, among the files that a record has named: only those are removed later.
void ChangeLog::join_small_files() {
  const size_t count = limits_.joined_files;
  size_t first = 0;
  uint64_t least = UINT64_MAX;
  for (size_t i = 0; i + count <= files_.size() && store_.is_committed(files_[i + count - 1].name); ++i) {
    if (const uint64_t bytes = total_bytes(std::span(files_).subspan(i, count)); bytes < least) {
      least = bytes;
      first = i;
    }
  }
  if (least > kMostJoinedBytes) {
    return;
  }
  OpenFile joined = create();
  for (const StateFile& file : std::span(files_).subspan(first, count)) {
    const std::string bytes = store_.storage().read(file.name);
    if (bytes.size() != file.bytes) {
      throw_damaged(absl::StrCat(store_.storage().location(), "/", file.name), "its size is wrong");
    }
    joined.writer->append(bytes);
  }
  joined.writer->finish();
  const auto begin = files_.begin() + static_cast<ptrdiff_t>(first);
  *begin = {.name = joined.file.name, .bytes = least};
  files_.erase(begin + 1, begin + static_cast<ptrdiff_t>(count));
  // A file with anything from after the sweep's start must stay.
  files_before_sweep_ =
      first + count <= files_before_sweep_ ? files_before_sweep_ - (count - 1) : std::min(first, files_before_sweep_);
}

}  // namespace millrace
