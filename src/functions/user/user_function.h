#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "functions/call.h"
#include "functions/function_registry.h"
#include "functions/user/column_bridge.h"
#include "millrace/abi.h"

// Functions that users write, behind the C interface of millrace/abi.h.
namespace millrace {

struct UserFunction {
  std::string name;  // As messages show it. Empty for a source's, which its rows' origins name.
  Schema parameters;
  Type result;  // For a table function, an ARRAY of its rows.
  std::shared_ptr<const MillraceFunction> code;

  bool gives_table() const { return code->kind == MILLRACE_TABLE_FUNCTION; }
};
using UserFunctionPtr = std::shared_ptr<const UserFunction>;

// Checks what the code says of itself. Throws at `span`.
UserFunction describe_user_function(std::string name, std::shared_ptr<const MillraceFunction> code, SourceSpan span);
// Finds the function `symbol` in the shared library at `path`, which stays loaded.
std::shared_ptr<const MillraceFunction> load_user_code(const std::string& path, const std::string& symbol,
                                                       SourceSpan span);
// A type as users' code spells it, in SQL.
Type parse_user_type(std::string_view text);

// Whether users' code that declares `declared` can be handed values of `given`. Unlike INSERT, this cuts no digits.
bool fits_user_type(const Type& given, const Type& declared);

// The call is never computed ahead or twice in place of being kept: nothing says that users' code is deterministic.
Expression bind_user_call(const UserFunctionPtr& function, std::vector<Expression> arguments,
                          const FunctionContext& context, SourceSpan span);

// Runs a function on batches. A copy has a state of its own.
//
// Threads: one worker's.
class UserCall {
 public:
  explicit UserCall(UserFunctionPtr function);
  UserCall(const UserCall& other) : UserCall(other.function_) {}
  UserCall& operator=(const UserCall&) = delete;
  ~UserCall();

  // Fills the empty `result`, with NULL for the rows that fail, and gives those. Throws ResultsTooLarge.
  std::vector<Frame::FailedRow>& run(std::span<const Column* const> arguments, size_t rows, Column& result);

 private:
  static void fail(MillraceCall* call, size_t row, const char* reason) noexcept;

  UserFunctionPtr function_;
  std::string prefix_;  // Of messages.
  void* state_ = nullptr;
  RowView arguments_;
  ColumnWriter writer_;
  std::vector<Frame::FailedRow> failures_;
};

}  // namespace millrace
