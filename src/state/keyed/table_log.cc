#include <algorithm>
#include <vector>

#include "core/row_codec.h"
#include "core/varint.h"
#include "state/keyed/keyed_store.h"
#include "state/keyed/table_parts.h"

// The part of StateTable that writes and reads the change log.
namespace millrace {
namespace {

constexpr size_t kHeadBytes = 7;  // Of a record with a short key and value.
constexpr uint64_t kErased = 1;
constexpr uint64_t kHasTime = 2;

}  // namespace

// The key's size with two flags, the value's size, the hash, the group, the time if there is one, the key, the value.
void StateTable::Record::put(Bytes& out) const {
  constexpr size_t kLongestHead = 32;
  char* to = out.extend(kLongestHead + key.bytes.size() + value.size());
  to = put_varint((key.bytes.size() << 2) | (erased ? kErased : 0) | (time != kNoTimer ? kHasTime : 0), to);
  to = put_varint(value.size(), to);
  store(to, key.hash);
  store(to + 4, key.group);
  to += 5;
  if (time != kNoTimer) {
    store(to, time);
    to += sizeof(time);
  }
  to = std::ranges::copy(value, std::ranges::copy(key.bytes, to).out).out;
  out.resize(to - out.data());
}

StateTable::Record StateTable::Record::take(WireReader& in) {
  const uint64_t first = in.number();
  const uint64_t size = in.number();
  const char* head = in.bytes((first & kHasTime) != 0 ? 13 : 5).data();
  Record record{.key = {.bytes = in.bytes(first >> 2), .hash = load<uint32_t>(head), .group = load<uint8_t>(head + 4)},
                .erased = (first & kErased) != 0,
                .time = (first & kHasTime) != 0 ? load<int64_t>(head + 5) : kNoTimer};
  record.value = in.bytes(size);
  return record;
}

size_t StateTable::logged_bytes(const Entry& entry) const {
  return kHeadBytes + (timed_ ? sizeof(int64_t) : 0) + entry.key_size_ + entry.size_;
}

StateTable::Record StateTable::record_of(const Entry& entry) const {
  const int64_t time = timed_ ? entry.timer().time : kNoTimer;
  return {.key = entry.key(), .value = entry.value(), .time = time == kNoTimer ? time : time - ttl_millis_};
}

// Leaves it in changed_.
void StateTable::log(Entry& entry) {
  record_of(entry).put(log_);
  entry.flags_ |= Entry::kLogged;
  flush_log(kLogBlockBytes);
}

void StateTable::log_erasure(const Entry& entry) {
  if (store_.logs()) {
    Record{.key = entry.key(), .erased = true}.put(log_);
    flush_log(kLogBlockBytes);
  }
}

void StateTable::log_changes() {
  constexpr size_t kLead = 16;
  for (size_t i = 0; i < changed_.size(); ++i) {
    const Entry* ahead = changed_[std::min(i + kLead, changed_.size() - 1)];
    __builtin_prefetch(ahead, 1);
    __builtin_prefetch(ahead + 2);
    log(*changed_[i]);
    changed_[i]->flags_ &= ~Entry::kChanged;
  }
  changed_.clear();
  flush_log(1);
}

// Those that have changed are left to log_changes().
void StateTable::log_range(uint64_t begin, uint64_t end) {
  index_.for_each(begin, end, [this](Entry& entry) {
    if ((entry.flags_ & Entry::kChanged) == 0) {
      log(entry);
    }
  });
  if (has_cold_) {
    scan_cold(begin, end, [this](const Record& record) {
      if (index_.find(record.key) == nullptr) {
        record.put(log_);
        flush_log(kLogBlockBytes);
      }
    });
  }
}

void StateTable::flush_log(size_t at_least) {
  if (log_.size() >= at_least) [[unlikely]] {
    store_.write_block(name_, view(log_));
    log_.clear();
  }
}

// Nothing here counts as a change, since it comes from the log.
void StateTable::restore(std::span<const Record> records) {
  std::vector<StateKey> keys;
  keys.reserve(records.size());
  for (const Record& record : records) {
    keys.push_back(record.key);
  }
  prefetch(keys);
  for (const Record& record : records) {
    if (Entry* old = find(record.key)) {
      old->flags_ &= ~Entry::kLogged;
      erase(*old);
    }
    if (!record.erased) {
      Entry& entry = adopt(record);
      entry.flags_ |= Entry::kNewerThanCold;
      ++keys_;
      live_bytes_ += logged_bytes(entry);
    }
  }
}

Entry& StateTable::adopt(const Record& record) {
  Entry& entry = allocate(record.key, record.value.size());
  std::ranges::copy(record.value, entry.value_);
  entry.flags_ = Entry::kLogged;
  if (ttl_millis_ > 0) {
    timers_.set(entry,
                record.time == kNoTimer ? expiry_ : std::min(record.time, INT64_MAX - ttl_millis_) + ttl_millis_);
  } else if (timed_) {
    timers_.set(entry, record.time);
  }
  return entry;
}

}  // namespace millrace
