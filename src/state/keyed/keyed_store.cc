#include "state/keyed/keyed_store.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/error.h"
#include "state/keyed/change_log.h"
#include "state/keyed/cold_store.h"
#include "state/keyed/table_parts.h"

namespace millrace {

StateSpace::StateSpace(size_t memory_bytes, OpenCold open_cold, ChangeLog* log, uint32_t seed)
    : limit_(memory_bytes), open_cold_(std::move(open_cold)), log_(log), multiplier_(seed) {}

StateSpace::~StateSpace() = default;

KeyedStore::KeyedStore(StateSpace& space, uint64_t operator_id)
    : space_(space), operator_id_(operator_id), logs_(space.log_ != nullptr) {
  ++space_.stores_;
}

KeyedStore::~KeyedStore() {
  space_.used_ -= counted_;
  --space_.stores_;
}

void KeyedStore::add(StateTable& table) {
  ensure(!std::ranges::contains(tables_, table.name_, &StateTable::name_), "an operator's tables differ in name");
  tables_.push_back(&table);
}

void KeyedStore::remove(StateTable& table) { std::erase(tables_, &table); }

ColdStore& KeyedStore::cold_store() {
  const std::scoped_lock lock(space_.mutex_);
  if (!space_.cold_) {
    space_.cold_ = space_.open_cold_();
  }
  return *space_.cold_;
}

// Filters may take a fifth of the memory.
size_t KeyedStore::filter_share(uint64_t cold_keys) const {
  const double share = static_cast<double>(cold_keys) / static_cast<double>(space_.cold_keys_ + 1);
  return static_cast<size_t>(share * static_cast<double>(space_.limit_) / 5);
}

size_t KeyedStore::count_memory() {
  const size_t bytes = size().memory_bytes;
  if (bytes != counted_) {
    space_.used_ += bytes - std::exchange(counted_, bytes);
  }
  return bytes;
}

void KeyedStore::release_if_grown() {
  constexpr size_t kGrowth = size_t{1} << 20;
  if (size().memory_bytes >= released_ + kGrowth) {
    release();
  }
}

// A store with less than half of an even share is left alone: the excess is another's.
void KeyedStore::release() {
  for (StateTable* table : tables_) {
    table->index_.shrink();
    if (table->cold_) {
      table->cold_->trim();
    }
  }
  const size_t bytes = count_memory();
  if (space_.used_ > space_.limit_ && bytes > space_.limit_ / (2 * space_.stores_)) {
    const size_t target = std::min(bytes, space_.limit_) / 4 * 3;
    // The second round takes every entry that the first has left.
    for (int round = 0; round < 2 && count_memory() > target; ++round) {
      std::ranges::for_each(tables_, &StateTable::evict);
    }
  }
  released_ = count_memory();
}

void KeyedStore::set_time(int64_t now) {
  for (StateTable* table : tables_) {
    table->expire(now);
  }
}

StateSize KeyedStore::size() const {
  StateSize size;
  for (const StateTable* table : tables_) {
    size.keys += table->keys_;
    size.bytes += table->live_bytes_;
    size.memory_bytes += table->memory_bytes();
  }
  return size;
}

void KeyedStore::checkpoint(uint64_t begin, uint64_t end) {
  for (StateTable* table : tables_) {
    if (begin < end) {
      table->log_range(begin, end);
    }
    table->log_changes();
  }
}

void KeyedStore::write_block(std::string_view table, std::string_view records) {
  space_.log_->append({.operator_id = operator_id_, .table = table, .records = records});
}

void KeyedStore::restore(std::span<KeyedStore* const> stores, std::string_view table, std::string_view records,
                         const std::string& file) {
  std::map<KeyedStore*, std::vector<StateTable::Record>> parts;
  for (WireReader in(records, file); !in.done();) {
    const StateTable::Record record = StateTable::Record::take(in);
    parts[stores[record.key.group]].push_back(record);
  }
  for (const auto& [store, part] : parts) {
    const auto found = std::ranges::find(store->tables_, table, &StateTable::name_);
    if (found == store->tables_.end()) {
      throw_damaged(file, "it has a table that its operator lacks");
    }
    (*found)->restore(part);
    store->release();
  }
}

}  // namespace millrace
