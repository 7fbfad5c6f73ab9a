#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/program_sources.h"
#include "core/format_value.h"
#include "core/system/clock.h"

// Collections, ranges and generators.
//
// The indexes are cut into blocks, which are dealt to a fixed number of splits in turn; a split's position is its next
// index. So positions hold under any number of threads and workers. A reader always goes on with its lowest index,
// which keeps the rows of a lone reader in order.
namespace millrace::api {
namespace {

constexpr uint64_t kSplits = 64;
constexpr int64_t kBatchMillis = 100;
constexpr const char* kCountKey = "rows";

struct Split {
  std::string key;
  uint64_t next = 0;
};

struct Indexes {
  SourceSpec spec;
  UserFunctionPtr row_at;
  uint64_t count = 0;

  uint64_t block_rows() const { return std::clamp<uint64_t>((count + kSplits - 1) / kSplits, 1, kBatchRecords); }
  // Where a split goes on after the row before `end`.
  uint64_t after(uint64_t end) const { return end % block_rows() == 0 ? end + ((kSplits - 1) * block_rows()) : end; }
};

class IndexReader final : public SourceReader {
 public:
  IndexReader(const Indexes& indexes, std::vector<Split> splits)
      : indexes_(indexes),
        splits_(std::move(splits)),
        labels_(std::make_shared<SplitLabels>(1, indexes.spec.table.name + ", index")),
        row_at_(indexes.row_at),
        rows_(indexes.row_at->result) {}

  bool read(Batch& out, DecodeReport& report) override {
    take_indexes();
    if (runs_.empty()) {
      return false;
    }
    const std::span<const int64_t> numbers = numbers_.values<int64_t>();
    out.split_labels = labels_;
    out.kinds.append_copies(numbers.size(), RowKind::kInsert);
    Origin* origins = out.origins.extend(numbers.size());
    for (uint32_t record = 0; record < numbers.size(); ++record) {
      origins[record] = {.record = record, .offset = numbers[record]};
    }
    const int64_t start = monotonic_millis();
    const Column* arguments = &numbers_;
    rows_.clear();
    for (auto& [row, reason] : row_at_.run({&arguments, 1}, numbers.size(), rows_)) {
      report.errors.push_back({.origin = origins[row], .reason = std::move(reason)});
    }
    resize_batches(monotonic_millis() - start);
    hand_over(rows_, indexes_.spec, out);
    return true;
  }

  void advance(std::optional<uint32_t> stop_at, Positions& moved) override {
    uint64_t left = stop_at.value_or(UINT32_MAX);
    for (const Run& run : runs_) {
      if (const uint64_t taken = std::min(left, run.rows); taken > 0) {
        moved[run.split->key] = absl::StrCat(std::min(indexes_.after(run.first + taken), indexes_.count));
        left -= taken;
      }
    }
  }

 private:
  struct Run {
    const Split* split = nullptr;
    uint64_t first = 0;
    uint64_t rows = 0;
  };

  void take_indexes() {
    runs_.clear();
    numbers_.clear();
    const uint64_t block = indexes_.block_rows();
    while (numbers_.size() < batch_rows_) {
      Split& split = *std::ranges::min_element(splits_, {}, &Split::next);
      if (split.next >= indexes_.count) {
        return;
      }
      const uint64_t rows =
          std::min({batch_rows_ - numbers_.size(), block - (split.next % block), indexes_.count - split.next});
      std::ranges::iota(numbers_.extend<uint64_t>(rows), split.next);
      runs_.push_back({.split = &split, .first = split.next, .rows = rows});
      split.next = indexes_.after(split.next + rows);
    }
  }

  // Rows may be large or slow to make, and the job can commit and stop only between batches.
  void resize_batches(int64_t millis) {
    const size_t rows = rows_.size();
    const size_t by_time = rows * kBatchMillis / std::max<int64_t>(millis, 1);
    batch_rows_ = std::clamp<size_t>(std::min(by_time, rows * kBatchBytes / rows_.byte_size()), 1, kBatchRecords);
  }

  const Indexes& indexes_;
  std::vector<Split> splits_;
  std::shared_ptr<const SplitLabels> labels_;
  UserCall row_at_;
  size_t batch_rows_ = 1;
  std::vector<Run> runs_;  // Of the last read.
  Column numbers_{Type::bigint()};
  Column rows_;
};

class IndexedSource final : public Source {
 public:
  IndexedSource(Indexes indexes, bool bounded) : indexes_(std::move(indexes)), bounded_(bounded) {}

  bool bounded() const override { return bounded_; }
  bool divisible() const override { return true; }
  std::string describe() const override { return size_of(indexes_.count); }
  std::string probe() override { return describe(); }

  std::vector<std::unique_ptr<SourceReader>> open(const SourceStart& start, Positions& positions) override {
    positions.try_emplace(kCountKey, absl::StrCat(indexes_.count));
    if (const auto before = static_cast<uint64_t>(*stored_number(positions, kCountKey)); before != indexes_.count) {
      throw_failed(absl::StrCat(indexes_.spec.table.name, " had ", size_of(before), " when the job began, and has ",
                                describe(),
                                " now. Give it the same rows to resume, or discard the state with --fresh"));
    }
    std::vector<std::vector<Split>> dealt(start.parallelism);
    for (uint64_t number = 0, owned = 0; number < kSplits; ++number) {
      const std::string key = absl::StrCat("split ", absl::Dec(number, absl::kZeroPad2));
      positions.try_emplace(key, absl::StrCat(number * indexes_.block_rows()));
      if (start.share.owns(number)) {
        dealt[owned++ % dealt.size()].push_back({key, static_cast<uint64_t>(*stored_number(positions, key))});
      }
    }
    std::vector<std::unique_ptr<SourceReader>> readers;
    for (std::vector<Split>& splits : dealt) {
      if (!splits.empty()) {
        readers.push_back(std::make_unique<IndexReader>(indexes_, std::move(splits)));
      }
    }
    return readers;
  }

 private:
  static std::string size_of(uint64_t count) {
    return count == INT64_MAX ? "rows without end" : count_of(count, "row");
  }

  Indexes indexes_;
  bool bounded_;
};

}  // namespace

std::unique_ptr<Source> make_indexed_source(SourceSpec spec, UserFunctionPtr row_at, std::optional<int64_t> count) {
  const auto rows = static_cast<uint64_t>(count.value_or(INT64_MAX));
  return std::make_unique<IndexedSource>(Indexes{.spec = std::move(spec), .row_at = std::move(row_at), .count = rows},
                                         count.has_value());
}

}  // namespace millrace::api
