#include "functions/cast/cast.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "functions/type_rules.h"

namespace millrace {
namespace {

// Converts the children of a list or struct, each as a column of its own. A value fails with any of its parts.
class NestedCast {
 public:
  explicit NestedCast(const std::vector<Expression>& children) : children_(children.begin(), children.end()) {}

  Operand operator()(Call& call) {
    const Operand operand = call.evaluate_argument(0);
    const Column& input = *operand.column;
    const bool is_list = input.type().layout() == Layout::kList;
    const auto first_part = [&](size_t row) { return is_list ? size_t{input.offsets()[row]} : row; };

    skipped_parts_.clear();
    for (size_t row = 0; row < input.size(); ++row) {
      skipped_parts_.append_copies(first_part(row + 1) - first_part(row), operand.constant ? 0 : call.skipped()[row]);
    }
    convert_children(input);

    Column& out = call.output();
    for (size_t row = 0; row < call.rows(); ++row) {
      const size_t begin = first_part(operand[row].row);
      const size_t end = first_part(operand[row].row + 1);
      if (call.skipped()[row] != 0 || operand.is_null(row) || pass_on_failure(call, row, begin, end)) {
        out.append_null();
        continue;
      }
      for (size_t i = 0; i < converted_.size(); ++i) {
        if (converted_[i].constant) {
          out.child(i).append_nulls(end - begin);  // Only a child of the type NULL converts to a constant.
        } else {
          out.child(i).append_range(*converted_[i].column, begin, end - begin);
        }
      }
      out.finish_nested();
    }
    return call.result();
  }

 private:
  void convert_children(const Column& input) {
    frame_.reset(skipped_parts_.size());
    frame_.columns.clear();
    converted_.clear();
    for (size_t i = 0; i < children_.size(); ++i) {
      frame_.columns.push_back(&input.child(i));
      converted_.push_back(children_[i].evaluate(frame_, skipped_parts_));
    }
    std::ranges::sort(frame_.failures, {}, &Frame::FailedRow::row);
  }

  bool pass_on_failure(Call& call, size_t row, size_t begin, size_t end) const {
    const auto failure = std::ranges::lower_bound(frame_.failures, begin, {}, &Frame::FailedRow::row);
    if (failure == frame_.failures.end() || failure->row >= end) {
      return false;
    }
    call.fail(row, failure->reason);
    return true;
  }

  std::vector<Call> children_;
  std::vector<Operand> converted_;
  Frame frame_;
  RowMask skipped_parts_;
};

// Whether a column of one type can stand for the other as it is.
bool needs_no_work(const Type& from, const Type& to, const CastRules& rules) {
  if ((from.is_text() && to.is_text()) || (from.is_binary() && to.is_binary())) {
    return !rules.fit_strings || to.length() == Type::kMaxLength;
  }
  const auto same_field = [&](const Field& a, const Field& b) {
    return a.name == b.name && needs_no_work(a.type, b.type, rules);
  };
  return from.id() == to.id() && from.precision() == to.precision() && from.scale() == to.scale() &&
         std::ranges::equal(from.fields(), to.fields(), same_field);
}

std::optional<Expression> convert(Expression value, const Type& to, const CastRules& rules, bool null_on_failure);

Kernel cast_to_nested(const Type& from, const Type& to, const CastRules& rules) {
  if (from.id() != to.id() || from.fields().size() != to.fields().size()) {
    return nullptr;
  }
  std::vector<Expression> children;
  for (size_t i = 0; i < from.fields().size(); ++i) {
    std::optional<Expression> child = convert(column_reference(i, from.child(i)), to.child(i), rules, false);
    if (!child) {
      return nullptr;
    }
    children.push_back(*std::move(child));
  }
  return NestedCast(children);
}

Kernel cast_kernel(const Type& from, const Type& to, const CastRules& rules) {
  if (is_nested(to)) {
    return cast_to_nested(from, to, rules);
  }
  if (to.layout() == Layout::kBytes) {
    return cast_to_string(from, to, rules);
  }
  if (is_datetime(to) || is_interval(to)) {
    return cast_to_time(from, to, rules);
  }
  return cast_to_number_or_boolean(from, to, rules);
}

std::optional<Expression> convert(Expression value, const Type& to, const CastRules& rules, bool null_on_failure) {
  if (value.type.id() == TypeId::kNull) {
    return null_literal(to);
  }
  // Bytes that go through STRING and back need not be text.
  if (to.is_binary() && value.type.length() == Type::kMaxLength && value.function && value.function->name == "CAST" &&
      value.arguments[0].type.is_binary()) {
    return convert(std::move(value.arguments[0]), to, rules, null_on_failure);
  }
  if (to.alias() == Alias::kVariant && value.type.alias() != Alias::kVariant) {
    return std::nullopt;
  }
  Type type = to.with_nullable(value.type.nullable() || null_on_failure);
  if (value.kind != Expression::Kind::kLiteral && needs_no_work(value.type, to, rules)) {
    value.type = std::move(type);
    return value;
  }
  // A literal is copied, so that its column has the new type too.
  Kernel kernel = needs_no_work(value.type, to, rules) ? [](Call& call) { return call.evaluate_argument(0); }
                                                       : cast_kernel(value.type, to, rules);
  if (!kernel) {
    return std::nullopt;
  }
  if (to.id() == TypeId::kDecimal && rules.context.overflow == Overflow::kFlink) {
    type = type.with_nullable(true);
  }
  std::vector<Expression> arguments;
  arguments.push_back(std::move(value));
  return make_call({.name = null_on_failure ? "TRY_CAST" : "CAST",
                    .notation = Notation::kCast,
                    .kernel = std::move(kernel),
                    .settings = absl::StrCat(rules.fit_strings ? "+" : "-", rules.context.key()),
                    .null_on_failure = null_on_failure},
                   std::move(type), std::move(arguments));
}

std::string_view advice(const Type& from, const Type& to) {
  if (from.is_numeric() && to.is_timestamp()) {
    return "; use TO_TIMESTAMP_LTZ(seconds, 0) or TO_TIMESTAMP_LTZ(milliseconds, 3)";
  }
  if (from.is_timestamp() && to.is_numeric()) {
    return "; use UNIX_TIMESTAMP(CAST(value AS STRING))";
  }
  return "";
}

Expression convert_or_throw(Expression value, const Type& to, const CastRules& rules, bool null_on_failure,
                            SourceSpan span) {
  const Type from = value.type.with_nullable(true);
  std::optional<Expression> result = convert(std::move(value), to, rules, null_on_failure);
  if (!result) {
    throw_invalid(
        absl::StrCat("cannot cast ", from.to_string(), " to ", to.with_nullable(true).to_string(), advice(from, to)),
        span);
  }
  return *std::move(result);
}

}  // namespace

Expression make_cast(Expression value, const Type& target, const FunctionContext& context, SourceSpan span) {
  const bool can_fail = !can_cast_implicitly(value.type, target) && target.layout() != Layout::kBytes;
  return convert_or_throw(std::move(value), target, {.context = context, .fit_strings = !context.legacy_cast},
                          context.legacy_cast && can_fail, span);
}

Expression make_try_cast(Expression value, const Type& target, const FunctionContext& context, SourceSpan span) {
  return convert_or_throw(std::move(value), target, {.context = context, .fit_strings = !context.legacy_cast}, true,
                          span);
}

Expression coerce(Expression value, const Type& target, const FunctionContext& context, SourceSpan span) {
  return convert_or_throw(std::move(value), target, {.context = context, .fit_strings = false}, false, span);
}

}  // namespace millrace
