#include "functions/call.h"

#include <absl/strings/substitute.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/format_value.h"
#include "functions/large_results.h"

namespace millrace {
namespace {

void set_where(const uint8_t* __restrict flags, size_t count, uint8_t* __restrict mask) {
  for (size_t i = 0; i < count; ++i) {
    mask[i] |= flags[i];
  }
}

bool is_literal(const Expression& expression) { return expression.kind == Expression::Kind::kLiteral; }

Expression fold(Expression expression) {
  Frame frame;
  frame.reset(1);
  const RowMask none = frame.failed;
  Call call(expression);
  const Cell value = call.evaluate(frame, none)[0];
  if (!frame.failures.empty()) {
    return expression;
  }
  Column column(expression.type);
  append_cells({&value, 1}, column);
  return literal(std::move(column));
}

}  // namespace

Expression make_call(BoundFunction function, Type type, std::vector<Expression> arguments) {
  const bool constant = function.deterministic && std::ranges::all_of(arguments, is_literal);
  Expression call{.kind = Expression::Kind::kCall,
                  .type = std::move(type),
                  .function = std::make_shared<const BoundFunction>(std::move(function)),
                  .arguments = std::move(arguments)};
  if (constant) {
    return fold(std::move(call));
  }
  return call;
}

void Frame::reset(size_t rows) {
  failed.clear();
  failed.append_copies(rows, 0);
  failures.clear();
}

Call::Call(const Expression& expression)
    : kind_(expression.kind),
      column_(expression.column),
      literal_(expression.literal),
      function_(expression.function),
      kernel_(function_ ? function_->kernel : nullptr),
      arguments_(expression.arguments.begin(), expression.arguments.end()),
      output_(function_ ? expression.type : Type()) {}

Operand Call::evaluate(Frame& frame, const RowMask& skipped) {
  switch (kind_) {
    case Expression::Kind::kColumn:
      result_ = {.column = frame.columns[column_]};
      break;
    case Expression::Kind::kLiteral:
      result_ = {.column = literal_.get(), .constant = true};
      break;
    case Expression::Kind::kCall:
      frame_ = &frame;
      skipped_ = &skipped;
      output_.clear();
      result_ = kernel_(*this);
      break;
  }
  return result_;
}

Operand Call::evaluate_argument(size_t index, const RowMask& skipped) {
  return arguments_[index].evaluate(*frame_, skipped);
}

void Call::evaluate_arguments() {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    evaluate_argument(i);
  }
}

uint8_t* Call::evaluate_strictly(size_t strict) {
  copy_mask(*skipped_, output_.nulls());
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (const Operand operand = evaluate_argument(i); i < strict) {
      mark_nulls(operand, output_.nulls());
    }
  }
  return output_.nulls().data();
}

Operand Call::result_of(std::span<const Cell> cells) {
  append_cells(cells, output_);
  return result();
}

void Call::fail(size_t row, Failure failure) {
  if (*failure.message == '\0' || function_->null_on_failure) {
    return;
  }
  std::vector<std::string> values;
  for (const Call& argument : arguments_) {
    const Cell cell = argument.result_[row];
    const bool is_keyword = argument.function_ && argument.function_->notation == Notation::kKeyword;
    values.push_back(is_keyword ? argument.function_->name : show_value(*cell.column, cell.row));
  }
  const Type type = output_.type().with_nullable(true);
  fail(row, absl::Substitute(failure.message, render_call(*function_, type, values), type.to_string(),
                             values.empty() ? "" : values.front()));
}

void Call::fail(size_t row, std::string reason) {
  if (!function_->null_on_failure && frame_->failed[row] == 0) {
    frame_->failed[row] = 1;
    frame_->failures.push_back({.row = row, .reason = std::move(reason)});
  }
}

void Call::fail_if_too_long(size_t row) {
  RefuseLargeResults::refuse_if_asked();
  const size_t begin = output_.offsets()[row];
  if (!output_.is_null(row) && !has_room(output_.data(), output_.data().size() - begin)) {
    output_.data().resize(begin);
    output_.nulls()[row] = 1;
    fail(row, kTooLong);
  }
}

void mark_nulls(Operand operand, RowMask& mask) {
  if (!operand.constant) {
    set_where(operand.column->nulls().data(), mask.size(), mask.data());
  } else if (operand.is_null(0)) {
    std::ranges::fill(mask, 1);
  }
}

bool all_set(const RowMask& mask) { return mask.empty() || std::memchr(mask.data(), 0, mask.size()) == nullptr; }

void copy_mask(const RowMask& from, RowMask& to) {
  to.clear();
  to.append(from.data(), from.size());
}

}  // namespace millrace
