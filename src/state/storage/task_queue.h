#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

namespace millrace {

// Runs tasks on a few threads, which start when they are needed. Its end waits for all tasks.
//
// Threads: any.
class TaskQueue {
 public:
  TaskQueue(size_t threads, size_t most_waiting) : most_threads_(threads), most_waiting_(most_waiting) {}
  ~TaskQueue() { wait(); }

  // Blocks while the queue is full.
  void add(std::function<void()> task);
  // For the tasks that were added before this call.
  void wait();
  // Throws, once, what a task has thrown.
  void rethrow();

 private:
  void work(const std::stop_token& stop);

  const size_t most_threads_;
  const size_t most_waiting_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> waiting_;
  uint64_t added_ = 0;
  std::set<uint64_t> unfinished_;  // Numbered from 0, as they were added.
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace millrace
