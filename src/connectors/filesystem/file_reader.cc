#include "connectors/filesystem/file_reader.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "connectors/erased_position.h"
#include "core/system/clock.h"

namespace millrace::files {
namespace {

constexpr int64_t kIdleMillis = 100;

}  // namespace

FileReader::FileReader(std::shared_ptr<FileQueue> queue, const FileColumns& columns, OpenCursor open_cursor,
                       bool compact)
    : queue_(std::move(queue)), columns_(columns), open_cursor_(std::move(open_cursor)), compact_(compact) {}

bool FileReader::read(Batch& out, DecodeReport& report) {
  if (full_page_) {
    queue_->keep(std::move(*full_page_));
    full_page_.reset();
  }
  if (cursor_ || open_next_file()) {
    decode(out, report);
  } else if (queue_->watches()) {
    sleep_millis(kIdleMillis, {});
  } else {
    return false;
  }
  out.split_labels = labels_;
  return true;
}

void FileReader::advance(std::optional<uint32_t> stop_at, Positions& moved) {
  queue_->report_forgotten(moved);
  if (!cursor_) {
    return;
  }
  if (std::exchange(first_read_, false)) {
    queue_->note_begun();
  }
  const FilePosition position = cursor_->take(stop_at);
  const bool finished = file_ended_ || position.finished();
  if (finished && compact_) {
    moved[file_.relative] = kErasedPosition;
    if (page_.add(file_, moved)) {
      full_page_ = std::exchange(page_, {});
    }
  } else {
    moved[file_.relative] = position.to_string();
  }
  if (finished) {
    cursor_.reset();
  }
}

// The second split stands for the files that no reader has begun.
void FileReader::split_states(std::vector<SplitState>& states) {
  states = {cursor_ && !file_ended_ ? SplitState::kBehind : SplitState::kNotRead,
            queue_->unbegun() > (first_read_ ? 1U : 0U) ? SplitState::kBehind : SplitState::kNotRead};
}

bool FileReader::open_next_file() {
  std::optional<FileQueue::Entry> entry = queue_->next();
  while (entry && !columns_.may_pass(entry->file)) {
    queue_->note_begun();
    entry = queue_->next();
  }
  if (!entry) {
    return false;
  }
  first_read_ = true;
  file_ = std::move(entry->file);
  constants_ = columns_.constants(file_);
  cursor_ = open_cursor_(file_, entry->from);
  labels_ = std::make_shared<const SplitLabels>(SplitLabels{absl::StrCat("file ", file_.path, ", ", cursor_->unit())});
  return true;
}

// The cursor writes straight into its share of the columns of `out`.
void FileReader::decode(Batch& out, DecodeReport& report) {
  for (const size_t place : columns_.decoded_places()) {
    decoded_.columns.push_back(out.columns[place]);
  }
  file_ended_ = !cursor_->read(decoded_, report);
  decoded_.columns.clear();
  out.kinds.swap(decoded_.kinds);
  out.origins.swap(decoded_.origins);
  zeros_.resize(out.rows());
  for (const auto& [place, value] : constants_) {
    out.columns[place]->append_rows(value, zeros_);
  }
}

}  // namespace millrace::files
