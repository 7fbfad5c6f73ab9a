#include "connectors/filesystem/sink/staging_area.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "connectors/filesystem/sink/disk.h"
#include "core/system/clock.h"
#include "state/wire.h"

namespace millrace::files {

StagingArea::StagingArea(std::string table, std::string owner, std::vector<std::string> replaced, std::string prefix,
                         RollingPolicy policy)
    : table_(std::move(table)),
      folder_(table_ + ".staging/"),
      owner_(std::move(owner)),
      replaced_(std::move(replaced)),
      prefix_(std::move(prefix)),
      policy_(std::move(policy)) {
  make_folder(folder_);
  const std::string path = absl::StrCat(folder_, ".", owner_);
  create_file(path);
  if (::flock(lock_.emplace(path, O_RDWR).descriptor(), LOCK_EX) != 0) {
    throw_file_error("lock", path);
  }
}

Stage& StagingArea::load(const std::string& series) {
  sync_path(folder_ + series);
  return stages_.try_emplace(series, table_, absl::StrCat(folder_, series, "/", owner_, "/"), prefix_, policy_)
      .first->second;
}

// A series' folder never lacks an owner's, so it is made whole and then renamed. That fails if it is there.
Stage& StagingArea::claim(const std::string& series, const Delivery& delivery) {
  const std::string home = absl::StrCat(folder_, series, "/");
  const std::string draft = absl::StrCat(folder_, ".", owner_, ".new/");
  for (bool claimed = false; !claimed;) {
    delivery.require_current();
    const std::vector<std::string> owners = names_in(home);
    if (owners.empty()) {
      make_folder(absl::StrCat(draft, owner_, "/"));
    }
    claimed = owners.empty() ? std::rename(draft.c_str(), home.c_str()) == 0
                             : std::rename((home + owners[0]).c_str(), (home + owner_).c_str()) == 0;
    if (!claimed && errno != ENOENT && errno != ENOTEMPTY) {
      throw_file_error("take", home);
    }
  }
  sync_path(folder_);
  delivery.require_current();
  return load(series);
}

void StagingArea::deliver(const Delivery& delivery, bool apart, const std::function<void(Stage&)>& append) {
  const std::scoped_lock lock(mutex_);
  const std::string series = absl::StrCat(absl::Hex(checksum(delivery.series)));
  try {
    Stage& stage = stages_.contains(series) ? stages_.at(series) : claim(series, delivery);
    delivered_.insert(series);
    if (!stage.has(delivery.number)) {
      append(stage);
      stage.commit(delivery.number);
    }
    if (apart || !delivery.own_series) {
      stage.publish_parts(Stage::Roll::kAllParts, INT64_MIN);
    }
  } catch (const Error&) {
    stages_.erase(series);
    delivery.require_current();  // The likelier cause.
    throw;
  }
}

bool StagingArea::is_gone(const std::string& owner) const {
  const int descriptor = ::open(absl::StrCat(folder_, ".", owner).c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    return errno == ENOENT;
  }
  const bool unlocked = ::flock(descriptor, LOCK_SH | LOCK_NB) == 0;
  ::close(descriptor);
  return unlocked;
}

// An idle stage stays where it is: its journal still tells a repeat.
void StagingArea::adopt_abandoned() {
  for (const std::string& series : names_in(folder_)) {
    if (series.starts_with('.') || stages_.contains(series)) {
      continue;
    }
    const std::string home = absl::StrCat(folder_, series, "/");
    for (const std::string& owner : names_in(home)) {
      if ((owner == owner_ || std::ranges::contains(replaced_, owner) || is_gone(owner)) &&
          !Stage(table_, home + owner + "/", prefix_, policy_).idle() &&
          std::rename((home + owner).c_str(), (home + owner_).c_str()) == 0) {
        load(series);
      }
    }
  }
}

void StagingArea::publish(Stage::Roll roll) {
  const std::scoped_lock lock(mutex_);
  try {
    const int64_t marker_time = policy_.partition_time ? watermark_.load() : wall_millis();
    adopt_abandoned();
    for (auto stage = stages_.begin(); stage != stages_.end();) {
      // Its job's next run takes a stage that was only adopted.
      const bool ours = exists(absl::StrCat(folder_, stage->first, "/", owner_));
      if (ours) {
        stage->second.publish_parts(roll, marker_time);
      }
      stage = ours ? std::next(stage) : stages_.erase(stage);
    }
    // Only now, since a partition may have parts in several stages.
    for (auto& [series, stage] : stages_) {
      stage.publish_markers(roll, marker_time);
    }
  } catch (const Error&) {
    stages_.clear();
    throw;
  }
}

void StagingArea::close() {
  publish(Stage::Roll::kAllParts);
  const std::scoped_lock lock(mutex_);
  for (const auto& [series, stage] : stages_) {
    if (stage.idle() && delivered_.contains(series)) {
      remove_tree(folder_ + series);
    }
  }
  replaced_.push_back(owner_);
  for (const std::string& owner : replaced_) {
    remove_tree(absl::StrCat(folder_, ".", owner));
  }
}

}  // namespace millrace::files
