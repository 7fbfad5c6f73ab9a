#include "functions/user/user_function.h"

#include <dlfcn.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/format_value.h"
#include "functions/large_results.h"
#include "sql/grammar/grammar.h"

namespace millrace {
namespace {

// What one column of a function's results for a batch may take. A table function's batch is halved until it fits.
size_t max_result_mib(const UserFunction& function) { return function.gives_table() ? 256 : 2048; }

// The digits before the point that a number of this exact type may have.
int whole_digits(const Type& type) {
  switch (type.id()) {
    case TypeId::kTinyInt:
      return 3;
    case TypeId::kSmallInt:
      return 5;
    case TypeId::kInt:
      return 10;
    case TypeId::kBigInt:
      return 19;
    default:
      return type.precision() - type.scale();
  }
}

bool fits_number(const Type& given, const Type& declared) {
  if (declared.is_floating()) {
    return declared.id() == TypeId::kDouble || given.id() != TypeId::kDouble;
  }
  if (given.is_floating() || (declared.is_integer() && !given.is_integer())) {
    return false;
  }
  return given.scale() <= declared.scale() && whole_digits(given) <= whole_digits(declared);
}

// Fields go by position, unless their names show that to be a mistake.
bool fits_fields(const Schema& given, const Schema& declared) {
  for (size_t i = 0; i < declared.size() && given.size() == declared.size(); ++i) {
    const bool is_misplaced = given[i].name != declared[i].name && find_field(given, declared[i].name);
    if (is_misplaced || !fits_user_type(given[i].type, declared[i].type)) {
      return false;
    }
  }
  return given.size() == declared.size();
}

std::string type_list(const auto& typed) {
  return absl::StrJoin(typed, ", ",
                       [](std::string* out, const auto& each) { *out += each.type.with_nullable(true).to_string(); });
}

using Entry = const MillraceFunction* (*)();

// In C++ this constructs the user's callable, which may throw.
const MillraceFunction* enter(Entry entry, const std::string& symbol, SourceSpan span) {
  std::string reason = "an exception that is not a std::exception";
  try {
    return entry();
  } catch (const std::exception& error) {
    reason = escape_controls(error.what());
  } catch (...) {  // NOLINT(bugprone-empty-catch): the reason is set above.
  }
  throw_invalid(absl::StrCat("the library could not set up its function ", quote(symbol), ": ", reason), span);
}

// Hands the function only the rows that reach it and have a value for each NOT NULL parameter.
class UserKernel {
 public:
  explicit UserKernel(const UserFunctionPtr& function)
      : function_(function), call_(function), results_(function->result) {
    for (const Field& parameter : function->parameters) {
      gathered_.emplace_back(parameter.type);
    }
  }

  Operand operator()(Call& call) {
    call.evaluate_arguments();
    find_live_rows(call);
    const bool is_dense = live_.size() == call.rows();
    results_.clear();
    if (!live_.empty()) {
      for (auto& [row, reason] : call_.run(arguments_of(call), live_.size(), is_dense ? call.output() : results_)) {
        call.fail(live_[row], std::move(reason));
      }
    }
    if (is_dense) {
      return call.result();
    }
    cells_.assign(call.rows(), {});
    for (size_t i = 0; i < live_.size(); ++i) {
      cells_[live_[i]] = {.column = &results_, .row = i};
    }
    return call.result_of(cells_);
  }

 private:
  void find_live_rows(const Call& call) {
    copy_mask(call.skipped(), skipped_);
    for (size_t i = 0; i < gathered_.size(); ++i) {
      if (!function_->parameters[i].type.nullable()) {
        mark_nulls(call.argument(i), skipped_);
      }
    }
    live_.resize(call.rows());
    size_t count = 0;
    for (uint32_t row = 0; row < skipped_.size(); ++row) {
      live_[count] = row;
      count += 1 - skipped_[row];
    }
    live_.resize(count);
  }

  std::span<const Column* const> arguments_of(const Call& call) {
    arguments_.clear();
    for (size_t i = 0; i < gathered_.size(); ++i) {
      const Operand argument = call.argument(i);
      if (!argument.constant && live_.size() == call.rows()) {
        arguments_.push_back(argument.column);
        continue;
      }
      zeros_.resize(argument.constant ? live_.size() : zeros_.size());
      gathered_[i].clear();
      gathered_[i].append_rows(*argument.column, argument.constant ? std::span(zeros_) : std::span(live_));
      arguments_.push_back(&gathered_[i]);
    }
    return arguments_;
  }

  UserFunctionPtr function_;
  UserCall call_;
  RowMask skipped_;
  PodVector<uint32_t> live_;
  std::vector<uint32_t> zeros_;
  std::vector<Column> gathered_;
  std::vector<const Column*> arguments_;
  Column results_;
  std::vector<Cell> cells_;
};

}  // namespace

Type parse_user_type(std::string_view text) {
  sql::TokenCursor in(text, SourceSpan::kNoFile);
  Type type = sql::parse_type(in);
  if (!in.at(sql::Token::Kind::kEnd)) {
    in.fail("the end of the type");
  }
  return type;
}

UserFunction describe_user_function(std::string name, std::shared_ptr<const MillraceFunction> code, SourceSpan span) {
  const auto reject = [&](std::string_view problem) {
    throw_invalid(absl::StrCat("function ", name, " ", problem), span);
  };
  if (code->abi_version != MILLRACE_ABI_VERSION) {
    reject(absl::StrCat("is built for version ", code->abi_version,
                        " of the function interface, and this Millrace has ", MILLRACE_ABI_VERSION,
                        "; build it again with this Millrace's headers"));
  }
  if (code->call == nullptr || code->parameters == nullptr || code->result == nullptr ||
      (code->kind != MILLRACE_SCALAR_FUNCTION && code->kind != MILLRACE_TABLE_FUNCTION)) {
    reject("must set kind, parameters, result and call in its MillraceFunction");
  }
  Type parameters;
  UserFunction function{.name = name, .result = Type(), .code = std::move(code)};
  try {
    parameters = parse_user_type(function.code->parameters);
    function.result = parse_user_type(function.code->result);
  } catch (const Error& error) {
    reject(absl::StrCat("declares a type that is not SQL: ", error.what()));
  }
  if (parameters.id() != TypeId::kRow || (function.gives_table() && function.result.id() != TypeId::kArray)) {
    reject("must declare its parameters as a ROW, and the result of a table function as an ARRAY");
  }
  function.parameters = parameters.fields();
  return function;
}

std::shared_ptr<const MillraceFunction> load_user_code(const std::string& path, const std::string& symbol,
                                                       SourceSpan span) {
  // A name without a slash would be looked for among the system's libraries.
  void* library = dlopen((path.contains('/') ? path : "./" + path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw_invalid(absl::StrCat("cannot load the library: ", escape_controls(dlerror())), span);
  }
  const auto entry = reinterpret_cast<Entry>(dlsym(library, absl::StrCat("millrace_function_", symbol).c_str()));
  const MillraceFunction* code = entry != nullptr ? enter(entry, symbol, span) : nullptr;
  if (code == nullptr) {
    throw_invalid(absl::StrCat("the library has no function ", quote(symbol),
                               "; export it with MILLRACE_EXPORT_FUNCTION or MILLRACE_EXPORT_TABLE_FUNCTION"),
                  span);
  }
  return {std::shared_ptr<void>(), code};
}

bool fits_user_type(const Type& given, const Type& declared) {
  if (given.id() == TypeId::kNull || (given.is_text() && declared.is_text()) ||
      (given.is_binary() && declared.is_binary())) {
    return true;
  }
  if (given.is_numeric() && declared.is_numeric()) {
    return fits_number(given, declared);
  }
  return given.id() == declared.id() && given.precision() <= declared.precision() &&
         fits_fields(given.fields(), declared.fields());
}

Expression bind_user_call(const UserFunctionPtr& function, std::vector<Expression> arguments,
                          const FunctionContext& context, SourceSpan span) {
  const Schema& parameters = function->parameters;
  if (!std::ranges::equal(arguments, parameters, fits_user_type, &Expression::type, &Field::type)) {
    throw_invalid(absl::StrCat("function ", function->name, " takes (", type_list(parameters), "), not (",
                               type_list(arguments), ")", arguments.size() == parameters.size() ? "; add a CAST" : ""),
                  span);
  }
  bool nullable = function->result.nullable();
  for (size_t i = 0; i < arguments.size(); ++i) {
    nullable |= arguments[i].type.nullable() && !parameters[i].type.nullable();
    arguments[i] = coerce(std::move(arguments[i]), parameters[i].type, context, span);
  }
  return make_call({.name = function->name, .kernel = UserKernel(function), .deterministic = false},
                   function->result.with_nullable(nullable), std::move(arguments));
}

UserCall::UserCall(UserFunctionPtr function)
    : function_(std::move(function)),
      prefix_(function_->name.empty() ? "" : function_->name + ": "),
      writer_(max_result_mib(*function_) << 20) {}

UserCall::~UserCall() {
  if (state_ != nullptr && function_->code->destroy != nullptr) {
    function_->code->destroy(state_);
  }
}

void UserCall::fail(MillraceCall* call, size_t row, const char* reason) noexcept {
  UserCall& self = *static_cast<UserCall*>(call->host);
  ensure(row < call->arguments->rows && row <= call->result->rows, "a user's function fails only the row at hand");
  self.writer_.replace_with_null(row);
  self.failures_.push_back({.row = row, .reason = self.prefix_ + escape_controls(reason)});
}

std::vector<Frame::FailedRow>& UserCall::run(std::span<const Column* const> arguments, size_t rows, Column& result) {
  const MillraceFunction& code = *function_->code;
  if (state_ == nullptr && code.create != nullptr) {
    state_ = code.create(&code);
    if (state_ == nullptr) {
      throw_failed(prefix_ + "the function could not be set up for a thread");
    }
  }
  failures_.clear();
  MillraceCall call{
      .arguments = &arguments_.of(arguments, rows), .result = &writer_.open(result), .fail = fail, .host = this};
  code.call(state_, &call);
  if (writer_.overflowed()) {
    const std::string problem = absl::StrCat("its results take more than ", max_result_mib(*function_), " MiB");
    if (rows > 1) {
      writer_.close();
      throw ResultsTooLarge(absl::StrCat(prefix_, "for ", count_of(rows, "row"), " at once, ", problem));
    }
    fail(&call, 0, problem.c_str());
  }
  writer_.close();
  if (result.size() != rows) {
    throw_failed(absl::StrCat(prefix_, "the function gave ", count_of(result.size(), "result"), " for ",
                              count_of(rows, "row"), "; it must give one for each"));
  }
  fail_invalid_values(result, prefix_, failures_);
  return failures_;
}

}  // namespace millrace
