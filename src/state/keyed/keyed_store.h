#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

class ChangeLog;
class ColdStore;
class StateTable;

// The memory and the cold store that all keyed state of a job shares.
//
// Threads: any.
class StateSpace {
 public:
  using OpenCold = std::function<std::unique_ptr<ColdStore>()>;

  // `open_cold` is called when the tables first exceed `memory_bytes`. Without a log, nothing is durable.
  StateSpace(size_t memory_bytes, OpenCold open_cold, ChangeLog* log, uint32_t seed);
  ~StateSpace();

  // From now on a table that is destroyed does not free its entries.
  void leave_memory() { leaves_memory_ = true; }

 private:
  friend class KeyedStore;

  size_t limit_;
  OpenCold open_cold_;
  ChangeLog* log_;
  uint32_t multiplier_;
  bool leaves_memory_ = false;
  std::atomic<size_t> used_ = 0;
  std::atomic<size_t> stores_ = 0;
  std::atomic<uint32_t> cold_tables_ = 0;
  std::atomic<int64_t> cold_keys_ = 0;
  std::mutex mutex_;
  std::unique_ptr<ColdStore> cold_;  // Under the mutex.
};

struct StateSize {
  uint64_t keys = 0;
  uint64_t bytes = 0;  // Of the keys and values, wherever they are.
  uint64_t memory_bytes = 0;
};

// The tables of one operator, for some of the key groups.
//
// Threads: one at a time.
class KeyedStore {
 public:
  // `operator_id` marks its blocks in the log.
  KeyedStore(StateSpace& space, uint64_t operator_id);
  KeyedStore(const KeyedStore&) = delete;
  KeyedStore& operator=(const KeyedStore&) = delete;
  ~KeyedStore();

  // Says that no Entry is held, so that some may move to the cold store. An operator calls it only in a loop that may
  // visit more state than fits in memory.
  void release_if_grown();

  // The rest is for the runtime.
  void release();
  // Erases what has outlived its TTL. Changes from here on count as made at `now`.
  void set_time(int64_t now);
  StateSize size() const;

  // Writes all entries with positions from `begin` up to `end` to the log, and whatever has changed.
  void checkpoint(uint64_t begin, uint64_t end);
  // Applies a block of the log. `stores` has the operator's store for each key group.
  static void restore(std::span<KeyedStore* const> stores, std::string_view table, std::string_view records,
                      const std::string& file);

 private:
  friend class StateTable;

  void add(StateTable& table);
  void remove(StateTable& table);
  uint32_t multiplier() const { return space_.multiplier_; }
  bool leaves_memory() const { return space_.leaves_memory_; }
  bool logs() const { return logs_; }
  void write_block(std::string_view table, std::string_view records);
  ColdStore& cold_store();
  uint32_t new_cold_number() { return space_.cold_tables_++; }
  void count_cold_keys(int64_t more) { space_.cold_keys_ += more; }
  // The most memory for the filter of a table with that many keys in the cold store.
  size_t filter_share(uint64_t cold_keys) const;
  size_t count_memory();

  StateSpace& space_;
  uint64_t operator_id_;
  bool logs_;
  std::vector<StateTable*> tables_;
  size_t counted_ = 0;   // Its part of the space's use.
  size_t released_ = 0;  // That part after the last release().
};

}  // namespace millrace
