#include <algorithm>
#include <optional>
#include <ranges>
#include <string>

#include "operators/keyed/due_keys.h"
#include "operators/keyed/encoded_value.h"
#include "operators/keyed/times.h"
#include "operators/ordering/key_runs.h"
#include "operators/ordering/row_numbers.h"
#include "operators/ordering/sorted_rows.h"
#include "operators/rank/rank_operators.h"
#include "planner/window/windowing.h"
#include "state/keyed/keyed_store.h"

namespace millrace {
namespace {

using enum RowKind;

// Keeps each key's rows in order: of inserts, only those up to the last number.
class TopRowsOperator : public KeyedOperator {
 public:
  void process(const KeyedRows& rows) final {
    encode_sort_keys(top_.ordering, rows, sort_keys_);
    const std::span<KeyRuns::Run> runs = runs_.group(rows.keys);
    maps_.roots().prefetch(runs_.keys());
    for (KeyRuns::Run& run : runs) {
      drop_late(rows, run);
      if (!retracts_) {
        shortlist(run);
      }
    }
    values_.encode(rows.carried, rows.size(), runs);
    for (const auto& [key, run] : runs) {
      if (!run.empty()) {
        SortedMap map = maps_.open(key);
        update(map, rows, run);
      }
    }
  }

 protected:
  TopRowsOperator(const KeyedSetup& setup, const TopN& top)
      : top_(top.parameters()),
        host_(setup.host),
        out_(host_.rows()),
        retracts_(setup.node.inputs[0].updates),
        maps_(host_.state(), "rows", {.timers = top.waits(), .ttl_millis = setup.node.inputs[0].ttl_millis}),
        sorted_(top_.ordering, retracts_),
        values_(setup.carried[0]) {}

  virtual void drop_late(const KeyedRows& /*rows*/, KeyRuns::Run& /*run*/) {}
  virtual void update(SortedMap& map, const KeyedRows& rows, std::span<const uint32_t> run) = 0;

  // Calls `moved` for each insert that is kept, after it has done so for the rows that this pushes out.
  template <typename Moved>
  void apply(SortedMap& map, const KeyedRows& rows, std::span<const uint32_t> run, Moved moved) {
    for (const uint32_t row : run) {
      if (is_retraction(rows.batch.kinds[row])) {
        sorted_.remove(map, sort_keys_[row], values_[row]);
      } else if (retracts_) {
        sorted_.add(map, sort_keys_[row], values_[row]);
      } else if (admits(bar(map), row)) {
        sorted_.add(map, sort_keys_[row], values_[row]);
        while (last_number(map) > top_.last) {
          const SortedMap::Cursor last = map.last();
          moved(kDelete, last.value());
          map.erase(last);
        }
        moved(kInsert, values_[row]);
      }
    }
  }
  void apply(SortedMap& map, const KeyedRows& rows, std::span<const uint32_t> run) {
    apply(map, rows, run, [](RowKind /*kind*/, std::string_view /*row*/) {});
  }

  // The first of the run's sort keys.
  std::string_view least_of(std::span<const uint32_t> run) const {
    return std::ranges::min(run | std::views::transform([this](uint32_t row) { return sort_keys_[row]; }));
  }

  const TopN::Parameters& top_;
  KeyedHost& host_;
  RowWriter& out_;
  bool retracts_;
  SortedMaps maps_;

 private:
  // Of a map without retractions. Any number up to the range's last may stand for a lower one.
  int64_t last_number(SortedMap& map) {
    const auto size = static_cast<int64_t>(map.size());
    if (top_.ranking == Ranking::kRowNumber || size < top_.last) {
      return size;
    }
    if (top_.ranking == Ranking::kRank) {
      return size - SortedRows::tie_number(map.last().key());
    }
    int64_t ties = 0;
    for (auto at = map.first(); at; at = sorted_.after_tie(map, SortedRows::sort_key_of(at.key()))) {
      ++ties;
    }
    return ties;
  }

  // The last row's sort key, if a row after it would be out of range.
  std::optional<std::string_view> bar(SortedMap& map) {
    const int64_t taken = top_.ranking == Ranking::kDenseRank ? last_number(map) : static_cast<int64_t>(map.size());
    return taken < top_.last ? std::nullopt : std::optional(SortedRows::sort_key_of(map.last().key()));
  }

  bool admits(std::optional<std::string_view> bar, uint32_t row) const {
    const int order = bar ? sort_keys_[row].compare(*bar) : -1;
    return order < 0 || (order == 0 && (top_.ranking != Ranking::kRowNumber || top_.ordering.newest_first));
  }

  // Leaves the inserts that may get in, with the best first, so that they do not push each other out.
  void shortlist(KeyRuns::Run& run) {
    SortedMap map = maps_.open(run.key);
    std::span<uint32_t>& rows = run.rows;
    if (const std::optional<std::string_view> last = bar(map)) {
      rows = rows.first(rows.size() -
                        std::ranges::remove_if(rows, [&](uint32_t row) { return !admits(last, row); }).size());
    }
    const auto order = [this](bool newest_first) {
      return [this, newest_first](uint32_t left, uint32_t right) {
        const int sign = sort_keys_[left].compare(sort_keys_[right]);
        return sign != 0 ? sign < 0 : (newest_first ? right < left : left < right);
      };
    };
    if (top_.ranking == Ranking::kRowNumber && std::cmp_greater(rows.size(), top_.last)) {
      std::ranges::nth_element(rows, rows.begin() + top_.last, order(top_.ordering.newest_first));
      rows = rows.first(static_cast<size_t>(top_.last));
    }
    std::ranges::sort(rows, order(false));
  }

  SortedRows sorted_;
  EncodedRows sort_keys_;
  KeyRuns runs_;
  ChosenRows values_;
};

// Gives what a batch has changed in each key's range.
class UpdatingOperator final : public TopRowsOperator {
 public:
  UpdatingOperator(const KeyedSetup& setup, const TopN& top)
      : TopRowsOperator(setup, top),
        numbered_(setup.node.wanted[0]),
        gives_before_(setup.node.gives_before),
        by_place_(numbered_ || top_.last == top_.first) {}

 private:
  struct Shown {
    std::string_view item;
    std::string_view row;
    int64_t number = 0;
  };

  void update(SortedMap& map, const KeyedRows& rows, std::span<const uint32_t> run) override {
    if (!numbered_ && !retracts_ && top_.first == 1) {
      apply(map, rows, run, [this](RowKind kind, std::string_view row) { give(kind, {.row = row}); });
      return;
    }
    const std::string_view least = least_of(run);
    const auto unchanged = static_cast<int64_t>(map.count_below(least, top_.last));
    if (unchanged >= top_.last) {
      apply(map, rows, run);
      return;
    }
    list(map, least, unchanged, before_);
    copy_before();
    apply(map, rows, run);
    list(map, least, unchanged, after_);
    by_place_ ? give_by_place() : give_by_row();
  }

  // Leaves out the rows that sort before `least`, of which there are `left_out`.
  void list(SortedMap& map, std::string_view least, int64_t left_out, PodVector<Shown>& shown) const {
    shown.clear();
    int64_t number = left_out + 1;
    for (SortedMap::Cursor at = map.lower_bound(least); SortedRows::is_row(at) && number <= top_.last;
         at.next(), ++number) {
      if (number >= top_.first) {
        shown.push_back({.item = at.key(), .row = at.value(), .number = numbered_ ? number : 0});
      }
    }
  }

  void copy_before() {
    size_t size = 1;
    for (const Shown& shown : before_) {
      size += shown.item.size() + shown.row.size();
    }
    copied_.resize(size);
    char* next = copied_.data();
    for (Shown& shown : before_) {
      for (std::string_view* bytes : {&shown.item, &shown.row}) {
        *bytes = {next, bytes->copy(next, bytes->size())};
        next += bytes->size();
      }
    }
  }

  void give(RowKind kind, const Shown& shown) { out_.add(kind, {shown.row, EncodedValue(shown.number).bytes()}); }

  // Each place is a key, which is updated.
  void give_by_place() {
    for (size_t place = 0; place < std::max(before_.size(), after_.size()); ++place) {
      if (place >= before_.size()) {
        give(kInsert, after_[place]);
      } else if (place >= after_.size()) {
        give(kDelete, before_[place]);
      } else if (before_[place].row != after_[place].row) {
        if (gives_before_ || top_.is_limit) {
          give(kUpdateBefore, before_[place]);
        }
        give(kUpdateAfter, after_[place]);
      }
    }
  }

  // All that have gone, then all that have come, since a key of the input may be among both.
  void give_by_row() {
    give_missing(kDelete, before_, after_);
    give_missing(kInsert, after_, before_);
  }

  void give_missing(RowKind kind, std::span<const Shown> rows, std::span<const Shown> others) {
    auto other = others.begin();
    for (const Shown& shown : rows) {
      other = std::find_if(other, others.end(), [&](const Shown& each) { return each.item >= shown.item; });
      if (other == others.end() || other->item != shown.item || other->row != shown.row ||
          other->number != shown.number) {
        give(kind, shown);
      }
    }
  }

  bool numbered_;
  bool gives_before_;
  bool by_place_;
  PodVector<Shown> before_;
  PodVector<Shown> after_;
  Bytes copied_;
};

// Gives a key's rows when its window closes, or at the end of the input.
class WaitingOperator final : public TopRowsOperator {
 public:
  WaitingOperator(const KeyedSetup& setup, const TopN& top) : TopRowsOperator(setup, top) {
    if (top_.ordering.window) {
      window_ = *top_.ordering.window;
    }
  }

  void advance() override {
    for_each_due(maps_.roots(), host_.watermark(), [this](const StateKey& key) { give(key); });
  }

 private:
  int64_t closing_time(const KeyedRows& rows, uint32_t row) const {
    return window_ ? window_->closing_time(millis_at(*rows.working[top_.ordering.window_end], row)) : kEndOfTime;
  }

  void drop_late(const KeyedRows& rows, KeyRuns::Run& run) override {
    if (closing_time(rows, run.rows[0]) <= host_.watermark()) {
      for (const uint32_t row : std::exchange(run.rows, {})) {
        host_.drop_late(row);
      }
    }
  }

  void update(SortedMap& map, const KeyedRows& rows, std::span<const uint32_t> run) override {
    apply(map, rows, run);
    if (!map.empty()) {
      maps_.roots().set_timer(*map.root(), closing_time(rows, run[0]));
    }
  }

  void give(const StateKey& key) {
    RowNumbers numbers;
    for (RowScan scan(maps_, key); scan; scan.next()) {
      const std::string_view sort_key = SortedRows::sort_key_of(scan.item());
      numbers.count(sort_key == previous_);
      previous_ = sort_key;
      const int64_t number = numbers[top_.ranking];
      if (number > top_.last) {
        break;
      }
      if (number >= top_.first) {
        out_.add(kInsert, {scan.row(), EncodedValue(number).bytes()});
      }
      if (numbers.row % RowScan::kRowsBetweenReleases == 0) {
        scan.park();
        host_.state().release_if_grown();
        scan.resume();
      }
    }
    maps_.open(key).clear();
  }

  std::optional<Windowing> window_;
  std::string previous_;
};

std::unique_ptr<KeyedOperator> make_top_n_operator(const KeyedSetup& setup, const TopN& top) {
  const bool inserts = !setup.node.inputs[0].updates;
  if (top.waits()) {
    const bool sorts = inserts && top.parameters().is_limit && top.parameters().last == TopN::kNoEnd;
    return sorts ? make_sort_operator(setup, top) : std::make_unique<WaitingOperator>(setup, top);
  }
  if (top.keeps_one() && inserts) {
    return make_top_one_operator(setup, top);
  }
  return std::make_unique<UpdatingOperator>(setup, top);
}

}  // namespace

std::unique_ptr<KeyedOperator> make_rank_operator(const KeyedSetup& setup) {
  const auto* top = setup.as<TopN>();
  return top != nullptr ? make_top_n_operator(setup, *top) : nullptr;
}

}  // namespace millrace
