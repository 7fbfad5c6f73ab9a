#include "state/storage/task_queue.h"

#include <algorithm>
#include <utility>

namespace millrace {

void TaskQueue::add(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return waiting_.size() < most_waiting_; });
  waiting_.push_back(std::move(task));
  unfinished_.insert(added_++);
  if (threads_.size() < std::min(most_threads_, unfinished_.size())) {
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
  changed_.notify_all();
}

void TaskQueue::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&, end = added_] { return unfinished_.empty() || *unfinished_.begin() >= end; });
}

void TaskQueue::rethrow() {
  const std::scoped_lock lock(mutex_);
  if (failure_) {
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

void TaskQueue::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
    const uint64_t number = added_ - waiting_.size();
    std::function<void()> task = std::move(waiting_.front());
    waiting_.pop_front();
    changed_.notify_all();
    lock.unlock();
    std::exception_ptr failure;
    try {
      std::exchange(task, nullptr)();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure_ ? failure_ : failure;
    unfinished_.erase(number);
    changed_.notify_all();
  }
}

}  // namespace millrace
