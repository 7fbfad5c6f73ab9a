#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/decimal.h"
#include "functions/cell.h"
#include "functions/expression.h"

// How an expression runs. Every call gives a value for each row of the batch, so that all columns line up and none is
// copied to select from it. A mask tells a call which rows do not reach it: their values mean nothing, and they must
// not fail.
namespace millrace {

class Call;

// Computes a call for a batch, and evaluates the arguments that it needs. Each evaluator runs its own copy, so a
// kernel may keep buffers and caches. Most are made by vectorize().
using Kernel = std::function<Operand(Call&)>;

// How a call is written in plans and messages.
enum class Notation : uint8_t { kFunction, kOperator, kPostfix, kCast, kCase, kItem, kField, kBrackets, kKeyword };

struct BoundFunction {
  std::string name;
  Notation notation = Notation::kFunction;
  Kernel kernel;
  // From FunctionContext::key(), or empty if unknown. The statements of one job may differ in their settings, and then
  // calls that are written alike give other values.
  std::string settings;
  bool deterministic = true;
  bool null_on_failure = false;
};

// A deterministic call of literals is computed at once and gives a literal. If that fails it stays a call, which fails
// only for the rows that reach it.
Expression make_call(BoundFunction function, Type type, std::vector<Expression> arguments);

// The call as SQL, given the text of its arguments.
std::string render_call(const BoundFunction& function, const Type& type, std::span<const std::string> arguments);

// Why a row has no value. In the message $0 is the call with the row's values, $1 the result type and $2 the first
// argument. With an empty message the row does not fail, and is NULL.
struct Failure {
  const char* message = nullptr;
};
inline constexpr Failure kNullResult{""};
inline constexpr Failure kOverflow{"$0 overflows $1"};

// For functions whose result may be far larger than their arguments. The second bound keeps a batch in memory.
inline constexpr Failure kTooLong{"$0 is too long: a computed string may have 64 MiB, and those of a batch 1 GiB"};
inline constexpr size_t kLongestString = size_t{64} << 20;
inline bool has_room(const Bytes& out, UInt128 bytes) {
  return bytes <= kLongestString && out.size() + bytes <= (1U << 30);
}

// A byte per row, 0 or 1.
using RowMask = PodVector<uint8_t>;

// The input of one evaluation, and the rows that failed in it.
struct Frame {
  struct FailedRow {
    size_t row = 0;
    std::string reason;
  };

  std::vector<const Column*> columns;
  RowMask failed;
  std::vector<FailedRow> failures;  // The first of each row.

  void reset(size_t rows);
};

// A node of a running expression, with its buffers.
class Call {
 public:
  explicit Call(const Expression& expression);

  // The result is valid until the next evaluation.
  Operand evaluate(Frame& frame, const RowMask& skipped);

  // The rest serves the kernel.
  size_t rows() const { return skipped_->size(); }
  const RowMask& skipped() const { return *skipped_; }
  size_t argument_count() const { return arguments_.size(); }

  Operand evaluate_argument(size_t index) { return evaluate_argument(index, *skipped_); }
  Operand evaluate_argument(size_t index, const RowMask& skipped);
  void evaluate_arguments();
  // Evaluates all arguments, and sets the output's NULL flags: the rows that are skipped, or in which one of the first
  // `strict` arguments is NULL.
  uint8_t* evaluate_strictly(size_t strict = SIZE_MAX);
  // An argument that has been evaluated.
  Operand argument(size_t index) const { return arguments_[index].result_; }

  // Empty when the kernel starts.
  Column& output() { return output_; }
  Operand result() const { return {.column = &output_}; }
  Operand result_of(std::span<const Cell> cells);

  // The kernel still gives the row a NULL. The first form requires that all arguments have been evaluated.
  void fail(size_t row, Failure failure);
  void fail(size_t row, std::string reason);
  // Call it when a row's string has been appended to the output. Even a function that only doubles its argument would
  // exhaust the memory if nested.
  void limit_string(size_t row) {
    if (output_.data().size() > kLongestString) [[unlikely]] {
      fail_if_too_long(row);
    }
  }

 private:
  void fail_if_too_long(size_t row);

  Expression::Kind kind_;
  size_t column_;
  std::shared_ptr<const Column> literal_;
  std::shared_ptr<const BoundFunction> function_;
  Kernel kernel_;
  std::vector<Call> arguments_;
  Column output_;
  Operand result_;
  Frame* frame_ = nullptr;
  const RowMask* skipped_ = nullptr;
};

// Sets the rows of `mask` in which `operand` is NULL.
void mark_nulls(Operand operand, RowMask& mask);
bool all_set(const RowMask& mask);
// Unlike assignment, this reuses the memory.
void copy_mask(const RowMask& from, RowMask& to);

}  // namespace millrace
