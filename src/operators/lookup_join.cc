#include "operators/lookup_join.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "connectors/lookup/key_index.h"
#include "functions/evaluator.h"
#include "planner/expression_walk.h"

namespace millrace {
namespace {

// Rows of the input, each with a row of the table.
struct Pairs {
  PodVector<uint32_t> left;
  PodVector<uint32_t> right;

  size_t size() const { return left.size(); }
  void clear() {
    left.clear();
    right.clear();
  }
  void add(uint32_t left_row, uint32_t right_row) {
    left.push_back(left_row);
    right.push_back(right_row);
  }
  bool has_each_left_row_once(size_t rows) const {
    return size() == rows && std::ranges::adjacent_find(left) == left.end();
  }
};

// Makes rows of pairs, with some of the columns of both sides.
class PairWriter {
 public:
  struct Pick {
    size_t from;  // Counts the input's columns, then the table's.
    size_t to;
  };

  PairWriter(const Schema& schema, std::vector<Pick> picks)
      : picks_(std::move(picks)), batch_(schema), copies_(batch_.columns) {}

  Batch& write(const Batch& input, const GroupedRows& table, const Pairs& pairs) {
    const bool keeps_rows = pairs.has_each_left_row_once(input.rows());
    for (const auto [from, to] : picks_) {
      const bool is_left = from < input.columns.size();
      if (is_left && keeps_rows) {
        batch_.columns[to] = input.columns[from];
        continue;
      }
      copies_[to]->clear();
      copies_[to]->append_rows(is_left ? input.column(from) : *table.columns()[from - input.columns.size()],
                               is_left ? pairs.left : pairs.right);
      batch_.columns[to] = copies_[to];
    }
    take_row_headers(input, pairs.left, batch_);
    return batch_;
  }

 private:
  std::vector<Pick> picks_;
  Batch batch_;
  std::vector<ColumnPtr> copies_;
};

PairWriter writer_for_condition(const LookupNode& join, const Schema& both) {
  std::vector<PairWriter::Pick> picks;
  std::vector<bool> picked(both.size());
  if (join.condition) {
    for_each_column(*join.condition, [&](const Expression& term) {
      if (!picked[term.column]) {
        picked[term.column] = true;
        picks.push_back({.from = term.column, .to = term.column});
      }
    });
  }
  return {both, std::move(picks)};
}

PairWriter writer_for_output(const LookupNode& join, const Schema& both) {
  std::vector<PairWriter::Pick> picks;
  Schema schema;
  for (const size_t column : join.outputs) {
    picks.push_back({.from = column, .to = schema.size()});
    schema.push_back({.name = both[column].name, .type = both[column].type.with_nullable(true)});
  }
  return {schema, std::move(picks)};
}

class LookupJoin final : public Operator {
 public:
  LookupJoin(const LookupNode& join, const Schema& both, std::unique_ptr<Fetcher> fetcher)
      : join_(join),
        fetcher_(std::move(fetcher)),
        keys_(key_schema(join.lookup)),
        candidates_(writer_for_condition(join, both)),
        output_(writer_for_output(join, both)) {
    if (join.condition) {
      condition_.emplace(*join.condition);
    }
  }

  bool prepare(const Batch& input) override {
    probes_.clear();
    for (const size_t column : join_.probes) {
      probes_.push_back(input.columns[column]);
    }
    index_.build(probes_, numbers_);
    keys_.clear();
    for (size_t i = 0; i < probes_.size(); ++i) {
      keys_.columns[i]->append_rows(*probes_[i], index_.first_rows());
    }
    take_row_headers(input, index_.first_rows(), keys_);
    fetcher_->ask(keys_);
    return true;
  }

  const Batch& process(const Batch& input, RowErrors& errors) override {
    const bool divisible = input.origins[0].record != input.origins.back().record;
    const Matches& matches = fetcher_->collect(divisible);
    pair_up(input, matches, divisible);
    if (condition_ && pairs_.size() > 0) {
      keep_pairs(*condition_->evaluate(candidates_.write(input, *matches.table, pairs_), "", errors));
    }
    if ((join_.left_outer || join_.upserts) && !pairs_.has_each_left_row_once(input.rows())) {
      add_unmatched(input.rows());
    }
    Batch& output = output_.write(input, *matches.table, pairs_);
    if (join_.upserts && !join_.left_outer) {
      for (size_t row = 0; row < output.rows(); ++row) {
        output.kinds[row] = pairs_.right[row] == GroupedRows::kNullRow ? RowKind::kDelete : output.kinds[row];
      }
    }
    return output;
  }

 private:
  void pair_up(const Batch& input, const Matches& matches, bool divisible) {
    const auto matches_of = [&](uint32_t row) {
      const uint32_t key = numbers_.of_row[row];
      return key == kNoKey || (join_.upserts && input.kinds[row] == RowKind::kDelete) ? RowList() : matches.of_key[key];
    };
    size_t count = 0;
    for (uint32_t row = 0; row < input.rows(); ++row) {
      count += matches_of(row).size();
    }
    if (divisible) {
      const size_t pair_bytes =
          (byte_size(input.columns) / input.rows()) + (byte_size(matches.table->columns()) / matches.table->size());
      BatchTooLarge::check(count, count * pair_bytes);
    }
    pairs_.clear();
    uint32_t* left = pairs_.left.extend(count);
    uint32_t* right = pairs_.right.extend(count);
    for (uint32_t row = 0; row < input.rows(); ++row) {
      for (const uint32_t match : matches_of(row)) {
        *left++ = row;
        *right++ = match;
      }
    }
  }

  void keep_pairs(const Column& verdicts) {
    const std::span<const uint8_t> keep = verdicts.values<uint8_t>();  // NULL holds 0.
    spare_.clear();
    for (size_t pair = 0; pair < keep.size(); ++pair) {
      if (keep[pair] != 0) {
        spare_.add(pairs_.left[pair], pairs_.right[pair]);
      }
    }
    std::swap(pairs_, spare_);
  }

  void add_unmatched(size_t rows) {
    spare_.clear();
    size_t pair = 0;
    for (uint32_t row = 0; row < rows; ++row) {
      if (pair == pairs_.size() || pairs_.left[pair] != row) {
        spare_.add(row, GroupedRows::kNullRow);
      }
      for (; pair < pairs_.size() && pairs_.left[pair] == row; ++pair) {
        spare_.add(row, pairs_.right[pair]);
      }
    }
    std::swap(pairs_, spare_);
  }

  const LookupNode& join_;
  std::unique_ptr<Fetcher> fetcher_;
  std::optional<Evaluator> condition_;
  std::vector<ColumnPtr> probes_;
  KeyIndex index_;
  KeyIndex::Numbers numbers_;
  Batch keys_;
  Pairs pairs_;  // In the order of their left rows.
  Pairs spare_;
  PairWriter candidates_;
  PairWriter output_;
};

}  // namespace

std::unique_ptr<Operator> make_lookup_join(const LookupNode& join, const Schema& input,
                                           std::unique_ptr<Fetcher> fetcher) {
  Schema both = input;
  both.append_range(wanted_schema(join.lookup));
  return std::make_unique<LookupJoin>(join, both, std::move(fetcher));
}

}  // namespace millrace
