#include <algorithm>

#include "operators/keyed/encoded_value.h"
#include "operators/ordering/key_runs.h"
#include "operators/ordering/sorted_rows.h"
#include "operators/rank/rank_operators.h"

// One row for each key, out of inserts.
namespace millrace {
namespace {

using enum RowKind;
const EncodedValue<int64_t> kOne(1);

// A value is the size of the best row's sort key, that key, and the row.
class BestRowOperator final : public KeyedOperator {
 public:
  BestRowOperator(const KeyedSetup& setup, const TopN& top)
      : ordering_(top.parameters().ordering),
        out_(setup.host.rows()),
        gives_before_(setup.node.gives_before),
        expires_(setup.node.inputs[0].ttl_millis > 0),
        gives_versions_(top.deduplicates() && ordering_.has_event_time),
        best_(setup.host.state(), "rows", {.ttl_millis = setup.node.inputs[0].ttl_millis}),
        values_(setup.carried[0]) {}

  void process(const KeyedRows& rows) override {
    encode_sort_keys(ordering_, rows, sort_keys_);
    gives_versions_ ? take_each(rows) : take_best(rows);
  }

 private:
  static std::string_view sort_key_of(const Entry& entry) {
    return {entry.value().data() + sizeof(uint32_t), load<uint32_t>(entry.value().data())};
  }

  bool beats(uint32_t row, std::string_view earlier) const {
    const int order = sort_keys_[row].compare(earlier);
    return order < 0 || (order == 0 && ordering_.newest_first);
  }

  // A temporal join needs every version, however briefly it was the latest.
  void take_each(const KeyedRows& rows) {
    all_values_.encode(rows.carried, rows.size());
    best_.prefetch(rows.keys);
    for (uint32_t row = 0; row < rows.size(); ++row) {
      Entry* old = best_.find(rows.keys[row]);
      if (old == nullptr || beats(row, sort_key_of(*old))) {
        put(rows.keys[row], old, sort_keys_[row], all_values_[row]);
      }
    }
  }

  void take_best(const KeyedRows& rows) {
    const std::span<KeyRuns::Run> runs = runs_.group(rows.keys);
    best_.prefetch(runs_.keys());
    entries_.clear();
    for (auto& [key, run] : runs) {
      for (const uint32_t row : run.subspan(1)) {
        run[0] = beats(row, sort_keys_[run[0]]) ? row : run[0];
      }
      Entry* old = best_.find(key);
      entries_.push_back(old);
      run = run.first(old == nullptr || beats(run[0], sort_key_of(*old)) ? 1 : 0);
    }
    values_.encode(rows.carried, rows.size(), runs);
    for (size_t i = 0; i < runs.size(); ++i) {
      for (const uint32_t row : runs[i].rows) {
        put(runs[i].key, entries_[i], sort_keys_[row], values_[row]);
      }
    }
  }

  // Under a TTL even an equal row is passed on, so that later operators keep their state as long.
  void put(const StateKey& key, Entry* old, std::string_view sort_key, std::string_view row) {
    const size_t size = sizeof(uint32_t) + sort_key.size() + row.size();
    if (old == nullptr) {
      out_.add(kInsert, {row, kOne.bytes()});
    } else if (const std::string_view before = old->value().substr(sizeof(uint32_t) + sort_key_of(*old).size());
               expires_ || before != row) {
      if (gives_before_) {
        out_.add(kUpdateBefore, {before, kOne.bytes()});
      }
      out_.add(kUpdateAfter, {row, kOne.bytes()});
    }
    char* value = old == nullptr ? best_.edit(best_.add(key, size)) : best_.resize(*old, size);
    store(value, static_cast<uint32_t>(sort_key.size()));
    std::ranges::copy(row, std::ranges::copy(sort_key, value + sizeof(uint32_t)).out);
  }

  const Ordering& ordering_;
  RowWriter& out_;
  bool gives_before_;
  bool expires_;
  bool gives_versions_;
  StateTable best_;
  EncodedRows sort_keys_;
  KeyRuns runs_;
  PodVector<Entry*> entries_;
  ChosenRows values_;
  EncodedRows all_values_;
};

// Remembers only which keys it has seen.
class FirstToArriveOperator final : public KeyedOperator {
 public:
  explicit FirstToArriveOperator(const KeyedSetup& setup)
      : host_(setup.host),
        seen_(host_.state(), "seen", {.ttl_millis = setup.node.inputs[0].ttl_millis}),
        out_(setup.output) {}

  void process(const KeyedRows& rows) override {
    seen_.prefetch(rows.keys);
    firsts_.clear();
    for (uint32_t row = 0; row < rows.size(); ++row) {
      if (seen_.find(rows.keys[row]) == nullptr) {
        seen_.add(rows.keys[row], size_t{0});
        firsts_.push_back(row);
      }
    }
    out_.clear();
    for (size_t i = 0; i < rows.carried.size(); ++i) {
      out_.columns[i]->append_rows(*rows.carried[i], firsts_);
    }
    std::ranges::fill(out_.columns.back()->extend<int64_t>(firsts_.size()), 1);
    out_.kinds.append_copies(firsts_.size(), kInsert);
    host_.emit(out_);
  }

 private:
  KeyedHost& host_;
  StateTable seen_;
  PodVector<uint32_t> firsts_;
  Batch out_;
};

// A key's earliest row waits for the watermark, with its time as its timer. After that only the key is remembered.
class EarliestOperator final : public KeyedOperator {
 public:
  EarliestOperator(const KeyedSetup& setup, const TopN& top)
      : host_(setup.host),
        time_column_(top.parameters().ordering.key_columns),
        waiting_(host_.state(), "waiting", {.timers = true}),
        seen_(host_.state(), "seen", {.ttl_millis = setup.node.inputs[0].ttl_millis}),
        values_(setup.carried[0]) {}

  void process(const KeyedRows& rows) override {
    const std::span<const Timestamp> times = rows.working[time_column_]->values<Timestamp>();
    const std::span<KeyRuns::Run> runs = runs_.group(rows.keys);
    seen_.prefetch(runs_.keys());
    for (auto& [key, run] : runs) {
      run = run.first(seen_.find(key) == nullptr && choose(key, run, times) ? 1 : 0);
    }
    values_.encode(rows.carried, rows.size(), runs);
    for (const auto& [key, run] : runs) {
      for (const uint32_t row : run) {
        Entry& entry = waiting_.find_or_add(key, values_[row].size());
        waiting_.assign(entry, values_[row]);
        waiting_.set_timer(entry, to_millis(times[row]));
      }
    }
  }

  void advance() override {
    while (const StateTable::Due due = waiting_.take_due(host_.watermark())) {
      for (Entry* entry : due.entries) {
        host_.rows().add(kInsert, {entry->value(), kOne.bytes()});
        seen_.add(entry->key(), size_t{0});
        waiting_.erase(*entry);
      }
    }
  }

 private:
  // Says whether a row is earlier than the one that waits, and moves it to the front.
  bool choose(const StateKey& key, std::span<uint32_t> run, std::span<const Timestamp> times) {
    const Entry* old = waiting_.find(key);
    int64_t earliest = old != nullptr ? StateTable::timer(*old) : kEndOfTime;
    bool found = false;
    for (const uint32_t row : run) {
      if (const int64_t time = to_millis(times[row]); time < host_.watermark()) {
        host_.drop_late(row);
      } else if (time < earliest) {
        earliest = time;
        run[0] = row;
        found = true;
      }
    }
    return found;
  }

  KeyedHost& host_;
  size_t time_column_;
  StateTable waiting_;
  StateTable seen_;
  KeyRuns runs_;
  ChosenRows values_;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_top_one_operator(const KeyedSetup& setup, const TopN& top) {
  if (!top.keeps_first()) {
    return std::make_unique<BestRowOperator>(setup, top);
  }
  if (top.parameters().ordering.by_event_time) {
    return std::make_unique<EarliestOperator>(setup, top);
  }
  return std::make_unique<FirstToArriveOperator>(setup);
}

}  // namespace millrace
