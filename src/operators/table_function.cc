#include "operators/table_function.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "connectors/lookup/fetcher.h"
#include "core/format_value.h"
#include "functions/evaluator.h"
#include "operators/bounded_evaluation.h"
#include "operators/gather.h"

namespace millrace {
namespace {

// A multiset's count takes a few bytes however large it is, so its rows need a bound of their own.
constexpr size_t kMaxRowsOfOne = size_t{1} << 26;

// The columns that hold the values of a list's rows.
std::vector<Column*> element_columns(Column& list) {
  Column& element = list.child(0);
  if (list.type().id() == TypeId::kMap) {
    return {&element, &list.child(1)};
  }
  if (element.type().id() != TypeId::kRow) {
    return {&element};
  }
  std::vector<Column*> fields;
  for (size_t i = 0; i < element.child_count(); ++i) {
    fields.push_back(&element.child(i));
  }
  return fields;
}

class TableFunction final : public Operator {
 public:
  TableFunction(const TableFunctionNode& function, const Schema& input, const Schema& output)
      : function_(function), rows_(function.rows), living_(input), output_(output), copies_(output_.columns) {}

  // Its rows may be many, so they are not made for a batch that is only started ahead.
  bool prepare(const Batch& /*input*/) override { return true; }

  const Batch& process(const Batch& input, RowErrors& errors) override {
    const bool divisible = is_divisible(input);
    const Batch& living = without_deletes(input);
    const ColumnPtr lists = evaluate_bounded(rows_, living, divisible, "", errors);
    count_rows(*lists, living, errors);
    const size_t count = std::accumulate(counts_.begin(), counts_.end(), size_t{0});
    if (divisible) {
      BatchTooLarge::check(count, copied_bytes(input, *lists, count));
    }
    pair_up(input, *lists, count);
    write_columns(input, lists);
    take_row_headers(input, inputs_, output_);
    return output_;
  }

 private:
  bool is_skipped(const Batch& input, size_t row) const {
    return function_.upserts && input.kinds[row] == RowKind::kDelete;
  }

  const Batch& without_deletes(const Batch& input) {
    if (!function_.upserts) {
      return input;  // NOLINT(bugprone-return-const-ref-from-parameter)
    }
    inputs_.clear();
    for (uint32_t row = 0; row < input.rows(); ++row) {
      if (!is_skipped(input, row)) {
        inputs_.push_back(row);
      }
    }
    living_.assign_rows(input, inputs_);
    return living_;
  }

  // As in Flink, a ROW that is NULL gives no row.
  uint32_t repeats(const Column& lists, uint32_t element) const {
    if (spreads_rows_ && lists.child(0).is_null(element)) {
      return 0;
    }
    return is_multiset_ ? std::max(lists.child(1).values<int32_t>()[element], 0) : 1;
  }

  void count_rows(const Column& lists, const Batch& living, RowErrors& errors) {
    const uint32_t* offsets = lists.offsets().data();
    repeats_vary_ = is_multiset_ || (spreads_rows_ && lists.child(0).has_nulls());
    counts_.resize(lists.size());
    for (size_t row = 0; row < lists.size(); ++row) {
      counts_[row] = offsets[row + 1] - offsets[row];
    }
    for (size_t row = 0; row < lists.size() && repeats_vary_; ++row) {
      size_t count = 0;
      for (uint32_t element = offsets[row]; element < offsets[row + 1]; ++element) {
        count += repeats(lists, element);
      }
      counts_[row] = count > kMaxRowsOfOne ? 0 : count;
      if (count > kMaxRowsOfOne) {
        errors.push_back({.origin = living.origins[row],
                          .reason = absl::StrCat("UNNEST would give more than ", count_of(kMaxRowsOfOne, "row"))});
      }
    }
  }

  // An estimate, by the average sizes of values.
  size_t copied_bytes(const Batch& input, const Column& lists, size_t count) const {
    size_t row_bytes = is_multiset_ ? lists.byte_size() / std::max<size_t>(lists.child(0).size(), 1) : 0;
    for (const size_t column : function_.outputs) {
      row_bytes += column < input.columns.size() ? input.column(column).byte_size() / input.rows() : 0;
    }
    return count * row_bytes;
  }

  void pair_up(const Batch& input, const Column& lists, size_t count) {
    inputs_.resize(count + input.rows());
    elements_.resize(inputs_.size());
    numbers_.resize(inputs_.size());
    const uint32_t* offsets = lists.offsets().data();
    size_t out = 0;
    const auto add = [&](uint32_t row, uint32_t element, uint32_t number) {
      inputs_[out] = row;
      numbers_[out] = number;
      elements_[out++] = element;
    };
    for (uint32_t row = 0, list = 0; row < input.rows(); ++row) {
      const bool skipped = is_skipped(input, row);
      if (!skipped && counts_[list] > 0) {
        const size_t first = out;
        for (uint32_t element = offsets[list]; element < offsets[list + 1]; ++element) {
          for (uint32_t left = repeats_vary_ ? repeats(lists, element) : 1; left > 0; --left) {
            add(row, element, 1 + (is_multiset_ ? out - first : element - offsets[list]));
          }
        }
      } else if (skipped || function_.left_outer) {
        add(row, kAbsentRow, 0);
      }
      list += skipped ? 0 : 1;
    }
    inputs_.resize(out);
    elements_.resize(out);
    has_each_element_once_ = out == count && !repeats_vary_;
  }

  void write_columns(const Batch& input, const ColumnPtr& lists) {
    const std::vector<Column*> values = element_columns(*lists);
    for (size_t i = 0; i < copies_.size(); ++i) {
      const size_t column = function_.outputs[i];
      const size_t own = column - input.columns.size();
      output_.columns[i] = copies_[i];
      copies_[i]->clear();
      if (column < input.columns.size()) {
        copies_[i]->append_rows(input.column(column), inputs_);
      } else if (own == values.size()) {
        write_ordinality(*copies_[i]);
      } else if (has_each_element_once_) {
        output_.columns[i] = ColumnPtr(lists, values[own]);
      } else {
        gather_or_null(*values[own], elements_, *copies_[i]);
      }
    }
  }

  void write_ordinality(Column& out) const {
    for (size_t row = 0; row < inputs_.size(); ++row) {
      elements_[row] == kAbsentRow ? out.append_null() : out.append(numbers_[row]);
    }
  }

  const TableFunctionNode& function_;
  const bool is_multiset_ = function_.rows.type.id() == TypeId::kMultiset;
  const bool spreads_rows_ =
      function_.rows.type.id() != TypeId::kMap && function_.rows.type.child(0).id() == TypeId::kRow;
  bool repeats_vary_ = false;
  Evaluator rows_;
  Batch living_;
  PodVector<uint32_t> counts_;  // Of rows, by list.
  // By row of the output: its row of the input, its element of that row's list, and its ordinality.
  PodVector<uint32_t> inputs_;
  PodVector<uint32_t> elements_;
  PodVector<uint32_t> numbers_;
  bool has_each_element_once_ = false;
  Batch output_;
  std::vector<ColumnPtr> copies_;
};

}  // namespace

std::unique_ptr<Operator> make_table_function(const TableFunctionNode& function, const Schema& input,
                                              const Schema& output) {
  return std::make_unique<TableFunction>(function, input, output);
}

}  // namespace millrace
