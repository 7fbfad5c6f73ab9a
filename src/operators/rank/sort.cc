#include <algorithm>
#include <deque>
#include <string>

#include "operators/keyed/due_keys.h"
#include "operators/keyed/encoded_value.h"
#include "operators/ordering/sorted_rows.h"
#include "operators/rank/rank_operators.h"
#include "state/keyed/keyed_store.h"

namespace millrace {
namespace {

// Sorts inserts in runs, and merges those at the end. Only the run that is being filled changes, so the others can
// leave memory and are read back once.
//
// A run is a sorted map under its number. An item's key is the row's sort key and its number among all rows.
class SortOperator final : public KeyedOperator {
 public:
  SortOperator(const KeyedSetup& setup, const TopN& top)
      : top_(top.parameters()),
        host_(setup.host),
        totals_(host_.state(), "totals", {.timers = true}),
        runs_(host_.state(), "runs") {}

  void process(const KeyedRows& rows) override {
    if (rows.size() == 0) {
      return;
    }
    encode_sort_keys(top_.ordering, rows, sort_keys_);
    values_.encode(rows.carried, rows.size());
    Entry& entry = totals_.find_or_add(rows.keys[0], sizeof(Totals));
    auto totals = load<Totals>(entry.value().data());
    if (totals.runs == 0 || totals.bytes_in_run >= kRunBytes) {
      ++totals.runs;
      totals.bytes_in_run = 0;
    }
    SortedMap run = runs_.open(sub_key(rows.keys[0], bytes_of(totals.runs - 1), run_key_));
    for (size_t row = 0; row < rows.size(); ++row, ++totals.rows) {
      const SortableNumber number(top_.ordering.newest_first ? -totals.rows : totals.rows);
      run.put(item_.assign(sort_keys_[row]).append(number.bytes()), values_[row]);
      totals.bytes_in_run += item_.size() + values_[row].size();
    }
    store(totals_.edit(entry), totals);
    totals_.set_timer(entry, kEndOfTime);
  }

  void advance() override {
    for_each_due(totals_, host_.watermark(), [this](const StateKey& key) {
      Entry& entry = *totals_.find(key);
      const size_t runs = load<Totals>(entry.value().data()).runs;
      totals_.erase(entry);
      merge(key, runs);
    });
  }

 private:
  static constexpr size_t kRunBytes = size_t{4} << 20;
  static constexpr size_t kRowsPerRunBetweenReleases = 64;  // Each release makes every run find its place again.

  struct Totals {
    int64_t rows = 0;
    size_t runs = 0;
    size_t bytes_in_run = 0;
  };

  void merge(const StateKey& key, size_t runs) {
    std::vector<Bytes> keys(runs);
    std::deque<RowScan> scans;
    std::vector<RowScan*> heap;
    for (size_t run = 0; run < runs; ++run) {
      heap.push_back(&scans.emplace_back(runs_, sub_key(key, bytes_of(run), keys[run])));
    }
    const auto is_later = [](const RowScan* left, const RowScan* right) { return left->item() > right->item(); };
    std::ranges::make_heap(heap, is_later);
    const int64_t between_releases =
        RowScan::kRowsBetweenReleases + static_cast<int64_t>(runs * kRowsPerRunBetweenReleases);
    for (int64_t number = 1; !heap.empty(); ++number) {
      std::ranges::pop_heap(heap, is_later);
      RowScan& least = *heap.back();
      if (number >= top_.first) {
        host_.rows().add(RowKind::kInsert, {least.row(), EncodedValue(number).bytes()});
      }
      least.next();
      if (least) {
        std::ranges::push_heap(heap, is_later);
      } else {
        heap.pop_back();
      }
      if (number % between_releases == 0) {
        std::ranges::for_each(heap, &RowScan::park);
        host_.state().release_if_grown();
        std::ranges::for_each(heap, &RowScan::resume);
      }
    }
    for (size_t run = 0; run < runs; ++run) {
      runs_.open(sub_key(key, bytes_of(run), run_key_)).clear();
      host_.state().release_if_grown();
    }
  }

  const TopN::Parameters& top_;
  KeyedHost& host_;
  StateTable totals_;
  SortedMaps runs_;
  EncodedRows sort_keys_;
  EncodedRows values_;
  Bytes run_key_;
  std::string item_;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_sort_operator(const KeyedSetup& setup, const TopN& top) {
  return std::make_unique<SortOperator>(setup, top);
}

}  // namespace millrace
