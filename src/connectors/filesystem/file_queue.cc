#include "connectors/filesystem/file_queue.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "connectors/erased_position.h"
#include "core/system/clock.h"

namespace millrace::files {
namespace {

// A file that changed more recently may still be being written.
constexpr int64_t kQuietMillis = 1000;

}  // namespace

FileQueue::FileQueue(std::vector<Entry> entries, SeenFiles seen, Watch watch)
    : entries_(std::make_move_iterator(entries.begin()), std::make_move_iterator(entries.end())),
      unbegun_(entries_.size()),
      seen_(std::move(seen)),
      watch_(std::move(watch)) {}

std::optional<FileQueue::Entry> FileQueue::next() {
  const std::scoped_lock lock(mutex_);
  if (entries_.empty() && watches() && monotonic_millis() >= next_look_) {
    look_for_new_files();
  }
  if (entries_.empty()) {
    return std::nullopt;
  }
  Entry entry = std::move(entries_.front());
  entries_.pop_front();
  return entry;
}

void FileQueue::look_for_new_files() {
  const int64_t now = wall_millis();
  std::vector<ListedFile> files = watch_.list();
  seen_.forget_removed(files, forgotten_);
  if (watch_.in_order) {
    sort_by_numbers(files);
  }
  int64_t pause = std::min(watch_.millis, INT64_MAX / 2);
  for (ListedFile& file : files) {
    // A time far ahead comes from another machine's clock, and says nothing.
    if (std::abs(now - (modified_nanos(file) / 1'000'000)) < kQuietMillis) {
      pause = std::min(pause, kQuietMillis);
      if (watch_.in_order && !seen_.contains(file.relative)) {
        break;
      }
    } else if (file.size > 0 && seen_.add(file)) {
      ++unbegun_;
      entries_.push_back({.file = std::move(file)});
    }
  }
  next_look_ = monotonic_millis() + pause;
}

void FileQueue::keep(SeenPage full) {
  const std::scoped_lock lock(mutex_);
  seen_.keep(std::move(full));
}

void FileQueue::report_forgotten(Positions& moved) {
  // The caller holds up commits, so it must not wait for another reader's listing.
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
    for (const std::string& key : std::exchange(forgotten_, {})) {
      moved[key] = kErasedPosition;
    }
  }
}

}  // namespace millrace::files
