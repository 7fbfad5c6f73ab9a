#include "operators/calc.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "functions/evaluator.h"
#include "operators/bounded_evaluation.h"
#include "operators/shared_values.h"
#include "planner/expression_walk.h"

namespace millrace {
namespace {

constexpr size_t kMaxComputedBytes = 16 * kBatchBytes;

// Some rows of a batch, for expressions to read. The columns that they do not read are left empty.
class Selection {
 public:
  Selection(const Schema& input, std::span<const Expression> readers) : read_(input.size()), kept_(input) {
    for (const Expression& reader : readers) {
      for_each_column(reader, [&](const Expression& term) { read_[term.column] = true; });
    }
  }

  // `rows` are ascending.
  const Batch& of(const Batch& input, std::span<const uint32_t> rows) {
    if (rows.size() == input.rows()) {
      return input;  // NOLINT(bugprone-return-const-ref-from-parameter)
    }
    kept_.clear();
    for (size_t i = 0; i < read_.size(); ++i) {
      if (read_[i]) {
        kept_.columns[i]->append_rows(input.column(i), rows);
      }
    }
    take_row_headers(input, rows, kept_);
    return kept_;
  }

 private:
  std::vector<bool> read_;
  Batch kept_;
};

// Sets `rows` to row_at(i) for each i whose verdict is TRUE.
void keep_true(const Column& verdicts, PodVector<uint32_t>& rows, auto row_at) {
  const std::span<const uint8_t> keep = verdicts.values<uint8_t>();  // NULL holds 0.
  rows.resize(keep.size());
  size_t count = 0;
  for (uint32_t i = 0; i < keep.size(); ++i) {
    rows[count] = row_at(i);
    count += keep[i];
  }
  rows.resize(count);
}

class Calc : public Operator {
 public:
  Calc(const CalcNode& calc, const Schema& input, const Schema& output)
      : schema_(output),
        projections_(calc.projections.begin(), calc.projections.end()),
        projected_(input, calc.projections),
        output_(output) {
    if (calc.filter) {
      filter_.emplace(*calc.filter);
    }
    for (const Expression& projection : calc.projections) {
      is_computed_.push_back(projection.kind != Expression::Kind::kColumn);
    }
  }

  const Batch& process(const Batch& input, RowErrors& errors) final {
    divisible_ = input.rows() > 0 && is_divisible(input);
    if (divisible_ && input.rows() > most_rows_) {
      throw BatchTooLarge();
    }
    computed_bytes_ = 0;
    try {
      compute(input, errors);
    } catch (const BatchTooLarge&) {
      most_rows_ = input.rows() - 1;
      throw;
    }
    if (most_rows_ != SIZE_MAX) {
      const size_t fitting = input.rows() * kMaxComputedBytes / std::max<size_t>(computed_bytes_, 1);
      most_rows_ = fitting > 2 * kBatchRecords ? SIZE_MAX : fitting;
    }
    return output_;
  }

 protected:
  // Fills output_.
  virtual void compute(const Batch& input, RowErrors& errors) {
    const Batch& rows = filter_ ? select(input, *test(input, errors)) : input;
    for (size_t i = 0; i < projections_.size(); ++i) {
      project(i, rows, errors);
    }
    take_row_headers(rows, output_);
  }

  virtual const Batch& select(const Batch& input, const Column& verdicts) {
    keep_true(verdicts, kept_, std::identity());
    return projected_.of(input, kept_);
  }

 private:
  friend class SharingCalc;
  friend class UpsertCalc;

  ColumnPtr test(const Batch& rows, RowErrors& errors) {
    return evaluate_bounded(*filter_, rows, divisible_, "", errors);  // NOLINT(bugprone-unchecked-optional-access)
  }

  void project(size_t column, const Batch& rows, RowErrors& errors) {
    output_.columns[column] = evaluate_bounded(projections_[column], rows, divisible_, schema_[column].name, errors);
    computed_bytes_ += is_computed_[column] ? output_.column(column).byte_size() : 0;
    if (divisible_ && computed_bytes_ > kMaxComputedBytes) {
      throw BatchTooLarge();
    }
  }

  Schema schema_;
  std::optional<Evaluator> filter_;
  std::vector<Evaluator> projections_;
  std::vector<bool> is_computed_;
  Selection projected_;
  PodVector<uint32_t> kept_;
  Batch output_;
  bool divisible_ = false;
  size_t computed_bytes_ = 0;
  size_t most_rows_ = SIZE_MAX;  // Once a batch has been too large, spares computing others that would be.
};

class SharingCalc final : public Calc {
 public:
  SharingCalc(const CalcNode& calc, const Schema& input, const Schema& output, std::shared_ptr<SharedValues> shared,
              size_t member)
      : Calc(calc, input, output), shared_(std::move(shared)), member_(member) {}

  void roll_back() override { shared_->forget(); }

 protected:
  void compute(const Batch& input, RowErrors& errors) override {
    shared_->begin(member_);
    Calc::compute(input, errors);
  }

  const Batch& select(const Batch& input, const Column& verdicts) override {
    const Batch& rows = Calc::select(input, verdicts);
    if (&rows != &input) {
      shared_->narrow(kept_);
    }
    return rows;
  }

 private:
  std::shared_ptr<SharedValues> shared_;
  size_t member_;
};

// Keeps every row. One that the filter removes becomes a delete, and a delete has values only in the key's columns.
class UpsertCalc final : public Calc {
 public:
  UpsertCalc(const CalcNode& calc, const Schema& input, const Schema& output)
      : Calc(calc, input, output),
        is_key_(*calc.upsert_key),
        tested_(input, calc.filter ? std::span(&*calc.filter, 1) : std::span<const Expression>()),
        spread_(output) {}

 protected:
  void compute(const Batch& input, RowErrors& errors) override {
    find_living_rows(input, errors);
    const Batch& living = projected_.of(input, kept_);
    for (size_t i = 0; i < projections_.size(); ++i) {
      const bool has_all_rows = is_key_[i] || living.rows() == input.rows();
      project(i, has_all_rows ? input : living, errors);
      if (!has_all_rows) {
        spread(*output_.columns[i], input.rows(), *spread_.columns[i]);
        output_.columns[i] = spread_.columns[i];
      }
    }
    take_row_headers(input, output_);
    std::ranges::fill(output_.kinds, RowKind::kDelete);
    for (const uint32_t row : kept_) {
      output_.kinds[row] = input.kinds[row];
    }
  }

 private:
  void find_living_rows(const Batch& input, RowErrors& errors) {
    kept_.clear();
    for (uint32_t row = 0; row < input.rows(); ++row) {
      if (input.kinds[row] != RowKind::kDelete) {
        kept_.push_back(row);
      }
    }
    if (filter_) {
      const ColumnPtr verdicts = test(tested_.of(input, kept_), errors);
      keep_true(*verdicts, kept_, [&](uint32_t i) { return kept_[i]; });
    }
  }

  // Puts the values at the rows of kept_, with NULLs between them.
  void spread(const Column& values, size_t rows, Column& out) const {
    out.clear();
    for (size_t first = 0, end = 0; first < kept_.size(); first = end) {
      while (end < kept_.size() && kept_[end] - kept_[first] == end - first) {
        ++end;
      }
      out.append_nulls(kept_[first] - out.size());
      out.append_range(values, first, end - first);
    }
    out.append_nulls(rows - out.size());
  }

  std::vector<bool> is_key_;
  Selection tested_;
  Batch spread_;
};

}  // namespace

std::unique_ptr<Operator> make_calc(const CalcNode& calc, const Schema& input, const Schema& output) {
  if (calc.upsert_key) {
    return std::make_unique<UpsertCalc>(calc, input, output);
  }
  return std::make_unique<Calc>(calc, input, output);
}

std::unique_ptr<Operator> make_sharing_calc(const CalcNode& calc, const Schema& input, const Schema& output,
                                            std::shared_ptr<SharedValues> family, size_t member) {
  return std::make_unique<SharingCalc>(calc, input, output, std::move(family), member);
}

void check_not_null(const Schema& schema, std::span<const size_t> key, const Batch& batch, RowErrors& errors) {
  for (size_t i = 0; i < schema.size(); ++i) {
    const Column& column = batch.column(i);
    if (schema[i].type.nullable() || !column.has_nulls()) {
      continue;
    }
    const bool is_key = std::ranges::contains(key, i);
    for (size_t row = 0; row < batch.rows(); ++row) {
      if (column.is_null(row) && (is_key || batch.kinds[row] != RowKind::kDelete)) {
        errors.push_back({.origin = batch.origins[row],
                          .column = schema[i].name,
                          .reason = "the value is NULL or missing, but the column is NOT NULL or in the primary key"});
      }
    }
  }
}

}  // namespace millrace
