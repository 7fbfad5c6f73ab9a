#include "operators/watermark_calc.h"

#include <algorithm>
#include <utility>

#include "operators/calc.h"
#include "planner/binding/watermark_calls.h"
#include "planner/expression_walk.h"

namespace millrace {
namespace {

// Gives a Calc the watermark in further columns, one for each type in which it is read.
class WatermarkCalc final : public Operator {
 public:
  WatermarkCalc(CalcNode calc, Schema input, const Schema& output, const RowWatermarks& watermarks)
      : watermarks_(watermarks), calc_(std::move(calc)), width_(input.size()) {
    const auto replace_call = [&](Expression& term, size_t /*depth*/) {
      if (!is_current_watermark(term)) {
        return;
      }
      size_t column = width_;
      while (column < input.size() && input[column].type.id() != term.type.id()) {
        ++column;
      }
      input.resize(std::max(input.size(), column + 1), {.type = term.type});
      term = column_reference(column, term.type);
    };
    for (Expression& projection : calc_.projections) {
      for_each_term(projection, replace_call);
    }
    if (calc_.filter) {
      for_each_term(*calc_.filter, replace_call);
    }
    widened_ = Batch(input);
    inner_ = make_calc(calc_, input, output);
  }

  const Batch& process(const Batch& input, RowErrors& errors) override {
    std::ranges::copy(input.columns, widened_.columns.begin());
    for (const ColumnPtr& column : std::span(widened_.columns).subspan(width_)) {
      column->clear();
      for (const Origin& origin : input.origins) {
        const int64_t time = watermarks_.by_record.empty() ? watermarks_.common : watermarks_.by_record[origin.record];
        time == kNoWatermark ? column->append_null() : column->append(Timestamp::from_millis(time));
      }
    }
    take_row_headers(input, widened_);
    return inner_->process(widened_, errors);
  }

 private:
  const RowWatermarks& watermarks_;
  CalcNode calc_;
  size_t width_;
  Batch widened_;
  std::unique_ptr<Operator> inner_;
};

}  // namespace

bool reads_watermark(const CalcNode& calc) {
  return (calc.filter && reads_watermark(*calc.filter)) ||
         std::ranges::any_of(calc.projections, [](const Expression& column) { return reads_watermark(column); });
}

std::unique_ptr<Operator> make_watermark_calc(CalcNode calc, Schema input, const Schema& output,
                                              const RowWatermarks& watermarks) {
  return std::make_unique<WatermarkCalc>(std::move(calc), std::move(input), output, watermarks);
}

}  // namespace millrace
