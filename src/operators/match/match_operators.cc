#include "operators/match/match_operators.h"

#include <algorithm>

#include "operators/keyed/due_keys.h"
#include "operators/keyed/times.h"
#include "operators/match/matcher.h"

namespace millrace {
namespace {

using Clock = PatternMatch::Clock;

// They are all nullable, since a match may lack the row that is asked for.
Schema values_of(const Schema& working, const PatternMatch& pattern) {
  Schema values(working.begin() + static_cast<ptrdiff_t>(pattern.first_value()), working.end());
  for (Field& value : values) {
    value.type = value.type.with_nullable(true);
  }
  return values;
}

// Keeps each key's rows in order until their time has come, and then hands them to the Matcher. A key's timer is the
// time of its first waiting row, or the end of its first partial match.
class MatchOperator final : public KeyedOperator {
 public:
  MatchOperator(const KeyedSetup& setup, const PatternMatch& pattern)
      : pattern_(pattern),
        host_(setup.host),
        working_(setup.working[0]),
        maps_(host_.state(), "partitions", {.timers = true}),
        matcher_(setup, pattern, values_of(working_, pattern)),
        passed_watermark_(host_.watermark()) {}

  void process(const KeyedRows& rows) override {
    const size_t variables = pattern_.variables.size();
    const std::span<const ColumnPtr> values = rows.working.subspan(pattern_.first_value());
    const std::string_view verdicts = matcher_.conditions().screen(values, rows.size());
    values_.encode(values, rows.size());
    sort_keys_.encode_sort_keys(rows.working.subspan(pattern_.first_sort_key(), pattern_.orders.size()),
                                pattern_.orders, rows.size());
    maps_.roots().prefetch(rows.keys);
    for (size_t row = 0; row < rows.size(); ++row) {
      if (const std::optional<int64_t> time = admit(rows, row)) {
        SortedMap map = maps_.open(rows.keys[row]);
        row_.assign(verdicts.substr(row * variables, variables)).append(values_[row]);
        Partition::add_waiting(map, *time, sort_keys_[row], row_, buffer_);
        maps_.roots().wake_by(*map.root(), *time);
      }
    }
    tick();
  }

  void advance() override {
    if (pattern_.clock != Clock::kProcessingTime || host_.watermark() == kEndOfTime) {
      match_until(host_.watermark());
    }
    passed_watermark_ = host_.watermark();
  }

  // Further sort keys order the rows of one millisecond, which must be over for that.
  void tick() override {
    if (pattern_.clock == Clock::kProcessingTime) {
      match_until(host_.now() - (pattern_.orders.empty() ? 0 : 1));
    }
  }

 private:
  static constexpr size_t kRowsInStep = size_t{1} << 16;

  // Gives the row's time, unless it is left out.
  std::optional<int64_t> admit(const KeyedRows& rows, size_t row) {
    if (pattern_.clock == Clock::kProcessingTime) {
      return host_.now();
    }
    const Column& times = *rows.working[pattern_.key_columns];
    if (times.is_null(row)) {
      host_.reject(rows.keys[row], working_[pattern_.key_columns].name, "a row's time cannot be NULL");
      return std::nullopt;
    }
    const int64_t time = millis_at(times, row);
    if (time <= host_.watermark()) {
      host_.drop_late(row);
      return std::nullopt;
    }
    return time;
  }

  void match_until(int64_t limit) {
    // The timers come a millisecond at a time, and the Matcher wants many keys.
    const auto take_due = [&] { return due_keys_.take(maps_.roots(), limit, StateTable::kMostDue); };
    for (auto due = take_due(); !due.empty(); due = take_due()) {
      maps_.roots().prefetch(due);
      while (partitions_.size() < due.size()) {
        partitions_.emplace_back(pattern_.variables.size());
      }
      const std::span partitions = std::span(partitions_).first(due.size());
      for (size_t i = 0; i < due.size(); ++i) {
        partitions[i].open(maps_, due[i], limit, kRowsInStep / due.size());
      }
      matcher_.match_rows(partitions);
      for (Partition& partition : partitions) {
        end_partials(partition, limit);
      }
      matcher_.flush();
      for (Partition& partition : partitions) {
        close(partition);
      }
    }
  }

  void end_partials(Partition& partition, int64_t limit) {
    if (const std::optional<int64_t> next = partition.next_time(); next && *next <= limit) {
      return;  // Its other rows come first.
    }
    matcher_.expire(partition, limit);
    if (limit == kEndOfTime) {
      matcher_.give_up(partition, std::max(partition.last_time(), passed_watermark_ + 1));
    }
  }

  void close(Partition& partition) {
    Entry* root = partition.close();
    if (const std::optional<int64_t> time = partition.next_time()) {
      maps_.roots().wake_by(*root, *time);
    }
    if (!partition.partials.empty() && pattern_.within_millis > 0) {
      maps_.roots().wake_by(*root, partition.partials.front().start_time + pattern_.within_millis);
    } else if (partition.holds_matches()) {
      maps_.roots().wake_by(*root, kEndOfTime);
    }
  }

  const PatternMatch& pattern_;
  KeyedHost& host_;
  const Schema& working_;
  SortedMaps maps_;
  Matcher matcher_;
  int64_t passed_watermark_;  // The host's, as of the last call. Later steps would find a row at or before it late.

  EncodedRows values_;
  EncodedRows sort_keys_;
  std::string row_;
  std::string buffer_;
  DueKeys due_keys_;
  std::vector<Partition> partitions_;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_match_operator(const KeyedSetup& setup) {
  const auto* pattern = setup.as<PatternMatch>();
  return pattern != nullptr ? std::make_unique<MatchOperator>(setup, *pattern) : nullptr;
}

}  // namespace millrace
