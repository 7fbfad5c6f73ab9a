#include "server/jobs/previews.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "core/system/clock.h"
#include "nlohmann/json.hpp"
#include "server/api/refusal.h"

namespace millrace::server {
namespace {

constexpr int kMostRunning = 8;
constexpr int64_t kMostRows = 500;
constexpr size_t kMostBytes = size_t{2} << 20;
constexpr int64_t kLongestMillis = 600'000;
constexpr int64_t kForgottenMillis = 30'000;

}  // namespace

class Previews::Preview {
 public:
  Preview(int64_t id, hosted::Request request)
      : id(id), thread_([this, request = std::move(request)](const std::stop_token& stop) { run(request, stop); }) {}

  Json read(size_t after) {
    const std::scoped_lock lock(mutex_);
    read_at_ = monotonic_millis();
    Json answer = head_;
    const auto first = rows_.begin() + static_cast<ptrdiff_t>(std::min(after, rows_.size()));
    answer.update({{"id", id}, {"next", rows_.size()}});
    answer["rows"] = Json::array_t(first, rows_.end());
    return answer;
  }

  bool running() {
    const std::scoped_lock lock(mutex_);
    return head_.at("state") == "running";
  }

  bool forgotten() {
    const std::scoped_lock lock(mutex_);
    return monotonic_millis() > read_at_ + kForgottenMillis;
  }

  const int64_t id;

 private:
  void run(const hosted::Request& request, const std::stop_token& stop) {
    try {
      hosted::stream(request,
                     [&](std::string_view line) { return take(line) && !stop.stop_requested() && !forgotten(); });
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      head_.update({{"state", "failed"}, {"problem", {{"kind", "failed"}, {"message", error.what()}}}});
    }
    if (running()) {
      take(R"({"state": "finished"})");
    }
    while (!forgotten() && sleep_millis(kForgottenMillis, stop)) {
    }
    const std::scoped_lock lock(mutex_);
    rows_ = {};
  }

  // Returns whether there is room for more.
  bool take(std::string_view line) {
    Json part = line.empty() ? Json::object() : Json::parse(line);
    const std::scoped_lock lock(mutex_);
    if (part.contains("rows")) {
      std::ranges::move(part.at("rows"), std::back_inserter(rows_));
    } else {
      head_.update(part);
    }
    bytes_ += line.size();
    return bytes_ < kMostBytes;
  }

  std::mutex mutex_;
  Json head_ = {{"state", "running"}, {"outputs", Json::array()}};
  Json::array_t rows_;
  size_t bytes_ = 0;
  int64_t read_at_ = monotonic_millis();
  std::jthread thread_;
};

int64_t Previews::start(const std::string& owner, hosted::Request request) {
  request.max_rows = kMostRows;
  request.max_millis = kLongestMillis;
  std::shared_ptr<Preview> earlier;  // Ending it takes a moment, so that happens after the lock is released.
  const std::scoped_lock lock(mutex_);
  std::erase_if(by_owner_, [](const auto& entry) { return !entry.second->running() && entry.second->forgotten(); });
  const auto is_rival = [&](const auto& entry) { return entry.first != owner && entry.second->running(); };
  if (std::ranges::count_if(by_owner_, is_rival) >= kMostRunning) {
    refuse_busy(absl::StrCat(kMostRunning, " previews are running; try again when one has ended"));
  }
  earlier = std::exchange(by_owner_[owner], std::make_shared<Preview>(++last_id_, std::move(request)));
  return last_id_;
}

std::shared_ptr<Previews::Preview> Previews::find(const std::string& owner, int64_t id) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_owner_.find(owner);
  if (found == by_owner_.end() || found->second->id != id || found->second->forgotten()) {
    refuse_missing(absl::StrCat("preview ", id, "; it may have ended"));
  }
  return found->second;
}

Json Previews::read(const std::string& owner, int64_t id, size_t after) { return find(owner, id)->read(after); }

void Previews::stop(const std::string& owner, int64_t id) {
  const std::shared_ptr<Preview> preview = find(owner, id);
  const std::scoped_lock lock(mutex_);
  std::erase_if(by_owner_, [&](const auto& entry) { return entry.second == preview; });
}

}  // namespace millrace::server
