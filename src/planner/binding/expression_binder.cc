#include "planner/binding/expression_binder.h"

#include <span>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "functions/call.h"
#include "functions/user/user_function.h"
#include "planner/aggregate/aggregate_list.h"
#include "planner/binding/literals.h"
#include "planner/binding/watermark_calls.h"
#include "planner/expression_walk.h"
#include "planner/window/window_values.h"

namespace millrace {
namespace {

using Kind = sql::Expr::Kind;

// Views can put rows of rows together, so the limits on a type as it is written do not bound a computed one.
constexpr size_t kMaxTypeParts = 100'000;
constexpr size_t kMaxSharedTerms = 100'000;

void check_type_size(const Type& type, int depth, size_t& parts, SourceSpan span) {
  if (++parts > kMaxTypeParts || depth > sql::kMaxNesting) {
    throw_invalid(absl::StrCat("the type of this value has more than ", kMaxTypeParts, " fields or ", sql::kMaxNesting,
                               " levels"),
                  span);
  }
  for (const Field& field : type.fields()) {
    check_type_size(field.type, depth + 1, parts, span);
  }
}

[[noreturn]] void reject_subquery(SourceSpan span) {
  throw_unsupported(
      "a subquery outside SELECT, WHERE, GROUP BY, HAVING, QUALIFY, ORDER BY and the ON of a regular join", span);
}

// A CAST that changes no value gives the column itself, but it must still turn a time attribute into a plain timestamp.
// A window's bounds stay what they are, as in Flink.
Expression without_time_role(Expression cast) {
  if (cast.kind != Expression::Kind::kColumn || !cast.type.is_timestamp() || cast.type == window_bound_type()) {
    return cast;
  }
  const Type type = cast.type;
  const Kernel kernel = [](Call& call) { return call.evaluate_argument(0); };
  return make_call({.name = "CAST", .notation = Notation::kCast, .kernel = kernel}, type, {std::move(cast)});
}

class ExpressionBinder {
 public:
  ExpressionBinder(const Scope& scope, const BindContext& context)
      : scope_(scope), context_(context), settings_(context.settings.functions()) {}

  // `depth` is the most levels that lie above the result.
  Expression bind(const sql::Expr& syntax, size_t depth) {
    context_.plan.charge(1, syntax.span);
    if (const Expression* defined = scope_.definition_of(syntax)) {
      return *defined;
    }
    switch (syntax.kind) {
      case Kind::kNull:
        return null_literal();
      case Kind::kBoolean:
        return boolean_literal(syntax);
      case Kind::kNumber:
        return number_literal(syntax);
      case Kind::kString:
        return text_literal(syntax.text);
      case Kind::kBinary:
        return binary_literal(syntax);
      case Kind::kTemporal:
        return temporal_literal(syntax);
      case Kind::kInterval:
        return interval_literal(syntax);
      case Kind::kKeyword:
        return keyword(syntax.text);
      case Kind::kColumn:
        return bind_column(syntax);
      case Kind::kField:
        return make_field_access(bind(syntax.arguments[0], depth + 1), syntax.text, syntax.span);
      case Kind::kCall:
        return bind_call(syntax, depth);
      case Kind::kChain:
        return bind_chain(syntax, depth);
      case Kind::kShared:
        return bind_shared(syntax, depth);
      case Kind::kSubquery:
        reject_subquery(syntax.span);
      case Kind::kNamed:
        throw_unsupported("a named argument", syntax.span);
      case Kind::kStar:
        throw_invalid("* stands only in a SELECT list or in COUNT(*)", syntax.span);
      case Kind::kTable:
        throw_invalid("a table is an argument only of a table function in FROM", syntax.span);
    }
    crash("every kind of expression is bound");
  }

 private:
  Expression resolve(std::string_view name, std::vector<Expression> arguments, SourceSpan span) const {
    if (name == "CURRENT_DATABASE" && arguments.empty()) {
      return coerce(text_literal(context_.catalog.current_database().name), Type::string(), settings_, span);
    }
    if (name == "CURRENT_WATERMARK") {
      if (context_.settings.batch_mode()) {
        throw_invalid("batch mode has no watermarks and no late rows; remove CURRENT_WATERMARK", span);
      }
      return bind_current_watermark(std::move(arguments), span);
    }
    Expression call = context_.functions.resolve(name, std::move(arguments), settings_, span);
    size_t parts = 0;
    check_type_size(call.type, 0, parts, span);
    return call;
  }

  Expression bind_shared(const sql::Expr& syntax, size_t depth) {
    Expression value = bind(*syntax.shared, depth);
    for_each_term(value, [&](const Expression& /*term*/, size_t /*depth*/) { ++shared_terms_; });
    if (shared_terms_ > kMaxSharedTerms) {
      throw_invalid(absl::StrCat("WHEN with several values repeats its results into more than ", kMaxSharedTerms,
                                 " terms; write WHEN x IN (...) instead"),
                    syntax.span);
    }
    return value;
  }

  Expression bind_column(const sql::Expr& syntax) const {
    // These functions need no parentheses, but their names are not reserved.
    const std::string upper = absl::AsciiStrToUpper(syntax.names[0].text);
    if (syntax.names.size() == 1 && (upper == "PI" || upper == "CURRENT_DATABASE") &&
        !scope_.has_column(syntax.names[0].text)) {
      return resolve(upper, {}, syntax.span);
    }
    return scope_.resolve(syntax.names);
  }

  Expression bind_call(const sql::Expr& call, size_t depth) {
    if (call.type) {
      const auto cast = call.text == "TRY_CAST" ? make_try_cast : make_cast;
      return without_time_role(cast(bind(call.arguments[0], depth + 1), *call.type, settings_, call.span));
    }
    const UserFunctionPtr own = context_.catalog.functions().find(call.text, context_.functions);
    if (own && own->gives_table()) {
      throw_invalid(absl::StrCat(own->name, " is a table function; call it in FROM, with LATERAL TABLE(...)"),
                    call.span);
    }
    reject_misplaced(call);
    if (call.text.ends_with(" SOME") || call.text.ends_with(" ALL")) {
      return bind_quantified_list(call, depth);
    }
    check_form(call, own != nullptr);
    std::vector<Expression> arguments;
    for (const sql::Expr& argument : call.arguments) {
      arguments.push_back(bind(argument, depth + 1));
    }
    return own ? bind_user_call(own, std::move(arguments), settings_, call.span)
               : resolve(call.text, std::move(arguments), call.span);
  }

  // Such as a > ALL (1, 2).
  Expression bind_quantified_list(const sql::Expr& call, size_t depth) {
    const std::string comparison = call.text.substr(0, call.text.find(' '));
    std::vector<Expression> tests;
    for (const sql::Expr& candidate : std::span(call.arguments).subspan(1)) {
      tests.push_back(resolve(comparison, {bind(call.arguments[0], depth + 2), bind(candidate, depth + 2)}, call.span));
    }
    return tests.size() == 1 ? tests[0]
                             : resolve(call.text.ends_with("ALL") ? "AND" : "OR", std::move(tests), call.span);
  }

  // Where these may stand, they have been computed and defined before.
  void reject_misplaced(const sql::Expr& call) const {
    if (call.clauses && call.clauses->over) {
      throw_invalid(absl::StrCat(call.text,
                                 " with OVER can stand only in SELECT, QUALIFY and ORDER BY, and not within an "
                                 "aggregate or another OVER; compute it in a subquery in FROM"),
                    call.span);
    }
    if (is_aggregate_call(call, context_)) {
      throw_invalid(absl::StrCat("the aggregate ", call.text,
                                 " can stand only in SELECT, HAVING, QUALIFY and ORDER BY, and not within another "
                                 "aggregate; filter groups with HAVING, or compute it in a subquery in FROM"),
                    call.span);
    }
    if (call.text == "EXISTS" && call.arguments.size() == 1 && call.arguments[0].kind == Kind::kSubquery) {
      reject_subquery(call.arguments[0].span);
    }
  }

  void check_form(const sql::Expr& call, bool is_users) const {
    if (!is_users && call.text != "CURRENT_DATABASE" && call.text != "CURRENT_WATERMARK") {
      context_.functions.require(call.text, call.span);
    }
    if (call.clauses) {
      throw_invalid(absl::StrCat(call.text, " is not an aggregate, so it takes no DISTINCT, FILTER or ORDER BY"),
                    call.span);
    }
  }

  Expression bind_chain(const sql::Expr& chain, size_t depth) {
    depth += chain.names.size();
    if (depth > kMaxExpressionDepth) {
      throw_invalid(absl::StrCat("this expression applies more than ", kMaxExpressionDepth,
                                 " operators to one value; group them with parentheses"),
                    chain.span);
    }
    Expression result = bind(chain.arguments[0], depth);
    for (size_t i = 0; i < chain.names.size(); ++i) {
      std::vector<Expression> operands;
      operands.push_back(std::move(result));
      operands.push_back(bind(chain.arguments[i + 1], depth - i));
      result = resolve(chain.names[i].text, std::move(operands), chain.names[i].span);
    }
    return result;
  }

  const Scope& scope_;
  const BindContext& context_;
  const FunctionContext& settings_;
  size_t shared_terms_ = 0;
};

}  // namespace

Expression bind_expression(const sql::Expr& syntax, const Scope& scope, const BindContext& context) {
  return ExpressionBinder(scope, context).bind(syntax, 0);
}

Expression bind_condition(const sql::Expr& syntax, const Scope& scope, const BindContext& context) {
  Expression condition = bind_expression(syntax, scope, context);
  if (condition.type.id() != TypeId::kBoolean && condition.type.id() != TypeId::kNull) {
    throw_invalid(absl::StrCat("a condition must be BOOLEAN, not ", condition.type.to_string()), syntax.span);
  }
  return coerce(std::move(condition), Type::boolean(), context.settings.functions(), syntax.span);
}

}  // namespace millrace
