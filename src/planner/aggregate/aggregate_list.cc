#include "planner/aggregate/aggregate_list.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "functions/aggregate/aggregate_functions.h"
#include "functions/function.h"
#include "functions/type_rules.h"
#include "planner/conditions.h"
#include "planner/expression_walk.h"

namespace millrace {
namespace {

using enum AggregateKind;

constexpr std::pair<std::string_view, AggregateKind> kKinds[] = {
    {"APPROX_COUNT_DISTINCT", kCount},
    {"ARRAY_AGG", kArrayAgg},
    {"AVG", kAvg},
    {"COLLECT", kCollect},
    {"COUNT", kCount},
    {"FIRST_VALUE", kFirstValue},
    {"JSON_ARRAYAGG", kJsonArrayAgg},
    {"JSON_OBJECTAGG", kJsonObjectAgg},
    {"LAST_VALUE", kLastValue},
    {"LISTAGG", kListAgg},
    {"MAX", kMax},
    {"MIN", kMin},
    {"PERCENTILE", kPercentile},
    {"SINGLE_VALUE", kSingleValue},
    {"STDDEV", kStddevSamp},
    {"STDDEV_POP", kStddevPop},
    {"STDDEV_SAMP", kStddevSamp},
    {"SUM", kSum},
    {"VARIANCE", kVarSamp},
    {"VAR_POP", kVarPop},
    {"VAR_SAMP", kVarSamp},
};

std::optional<AggregateKind> kind_of(std::string_view name) {
  const auto* found = std::ranges::find(kKinds, name, [](const auto& entry) { return entry.first; });
  return found == std::end(kKinds) ? std::nullopt : std::optional(found->second);
}

size_t hash_of(const Expression& value) {
  size_t hash = 0;
  for_each_term(value, [&](const Expression& term, size_t /*depth*/) {
    hash = absl::HashOf(hash, term.column, term.function ? std::string_view(term.function->name) : "",
                        term.literal ? view(term.literal->data()) : "");
  });
  return hash;
}

bool is_bytes(const Type& type) { return type.id() == TypeId::kBinary || type.id() == TypeId::kVarbinary; }

bool has_extremes(const Type& type) {
  return !is_nested(type) && !is_bytes(type) && type.id() != TypeId::kIntervalDayTime &&
         type.id() != TypeId::kIntervalYearMonth;
}

// Checks a call's arguments, converts them to what its accumulators read, and completes all of it but its columns.
class CallTyping {
 public:
  CallTyping(AggregateRequest& request, AggregateKind kind, const BindContext& context, SourceSpan span)
      : binding_{.registry = context.functions,
                 .definition = aggregate_function(request.name),
                 .name = request.name,
                 .arguments = std::move(request.arguments),
                 .context = context.settings.functions(),
                 .span = span},
        request_(request),
        batch_mode_(context.settings.batch_mode()),
        call_{.kind = kind, .distinct = request.distinct, .wraps = binding_.context.overflow == Overflow::kFlink} {}

  struct Typed {
    AggregateCall call;
    std::vector<Expression> arguments;
    size_t first_required = 0;
  };
  Typed run() && {
    call_.type = result_type();
    return {.call = std::move(call_), .arguments = std::move(binding_.arguments), .first_required = first_required_};
  }

 private:
  Type result_type() {
    switch (call_.kind) {
      case kCount:
        return count();
      case kSum:
        return number(0, false);
      case kAvg:
      case kVarPop:
      case kStddevPop:
        return number(kLeastQuotientScale, false);
      case kVarSamp:
      case kStddevSamp:
        return number(kLeastQuotientScale, true);
      case kMin:
      case kMax:
        return extreme();
      case kFirstValue:
      case kLastValue:
        return only_argument().with_nullable(true);
      case kSingleValue:
        first_required_ = 1;
        return only_argument().with_nullable(true);
      case kCollect:
        return Type::multiset(only_argument()).not_null();
      case kArrayAgg:
        return array();
      case kListAgg:
        return list();
      case kJsonArrayAgg:
      case kJsonObjectAgg:
        return json();
      case kPercentile:
        return percentile();
    }
    crash("every aggregate has a type");
  }

  Type only_argument() {
    binding_.expect({Family::kAny});
    return plain(binding_.type(0));
  }

  bool may_lack_values() const { return !request_.never_empty || request_.filter || binding_.type(0).nullable(); }

  Type count() {
    if (binding_.name != "COUNT") {
      check_approximate_count();
      call_.distinct = true;
    } else if (binding_.size() > 1) {
      throw_invalid(
          "COUNT takes one argument; write COUNT(*) FILTER (WHERE a IS NOT NULL AND b IS NOT NULL), or count the rows "
          "of SELECT DISTINCT a, b",
          binding_.span);
    } else if (!call_.distinct) {
      std::erase_if(binding_.arguments, [](const Expression& argument) {
        return argument.kind == Expression::Kind::kLiteral && !argument.literal->is_null(0);
      });
    }
    return Type::bigint().not_null();
  }

  void check_approximate_count() {
    if (!batch_mode_) {
      throw_invalid("APPROX_COUNT_DISTINCT is only for batch mode; write COUNT(DISTINCT ...)", binding_.span);
    }
    if (const Type type = only_argument(); !has_extremes(type) || type.id() == TypeId::kBoolean) {
      throw_invalid(absl::StrCat("APPROX_COUNT_DISTINCT takes no ", type.to_string(), "; write COUNT(DISTINCT ...)"),
                    binding_.span);
    }
  }

  Type number(int32_t least_scale, bool needs_two) {
    binding_.expect({Family::kNumeric});
    const Type& type = binding_.type(0);
    if (type.id() != TypeId::kDecimal) {
      return type.with_nullable(needs_two || may_lack_values());
    }
    return Type::decimal(kMaxDecimalPrecision, std::max(type.scale(), least_scale))
        .with_nullable(needs_two || may_lack_values() || call_.wraps);
  }

  Type extreme() {
    const Type type = only_argument();
    if (!has_extremes(type)) {
      throw_invalid(absl::StrCat(binding_.name, " takes a number, string, time or BOOLEAN, not ", type.to_string()),
                    binding_.span);
    }
    call_.distinct = false;
    return type.with_nullable(may_lack_values());
  }

  Type array() {
    const Type element = only_argument();
    for (auto& [key, order] : request_.order_by) {
      if (call_.distinct && !same_expression(key, binding_.arguments.back())) {
        throw_invalid("with DISTINCT, ARRAY_AGG can be ordered only by its argument", binding_.span);
      }
      binding_.arguments.insert(binding_.arguments.end() - 1, std::move(key));
      call_.order.push_back(order);
    }
    first_required_ = binding_.size() - (request_.ignore_nulls ? 1 : 0);
    return Type::array(element);
  }

  Type list() {
    binding_.expect({Family::kText, Family::kText}, 1);
    binding_.default_at(1, text_literal(","));
    const std::optional<std::string_view> separator = binding_.constant_text(1);
    if (!separator) {
      throw_invalid("the separator of LISTAGG must be a constant string", binding_.span);
    }
    call_.separator = *separator;
    binding_.arguments.pop_back();
    return plain(binding_.type(0)).with_nullable(true);  // Its length is only in name, as in Flink.
  }

  Type json() {
    const bool is_object = call_.kind == kJsonObjectAgg;
    bool absent = !is_object;
    if (binding_.size() > 0 && is_keyword(binding_.arguments.back())) {
      const std::string clause = binding_.keyword_at(binding_.size() - 1);
      absent = clause == "ABSENT ON NULL";
      if (!absent && clause != "NULL ON NULL") {
        binding_.reject();
      }
      binding_.arguments.pop_back();
    }
    is_object ? binding_.expect({Family::kText, Family::kAny}) : binding_.expect({Family::kAny});
    binding_.arguments.back() = binding_.resolve("JSON_STRING", binding_.arguments.back());
    first_required_ = binding_.size() - (absent ? 1 : 0);
    return Type(TypeId::kVarchar, kJsonLength).not_null();
  }

  Type percentile() {
    const bool gives_array = binding_.size() > 1 && binding_.type(1).id() == TypeId::kArray;
    binding_.expect({Family::kNumeric, gives_array ? Family::kArray : Family::kNumeric, Family::kInteger}, 1);
    if (gives_array && !binding_.type(1).child(0).is_numeric()) {
      binding_.reject();
    }
    const Type number(TypeId::kDouble);
    const Type result = gives_array ? Type::array(number) : number;
    binding_.convert(0, number);
    if (binding_.size() > 2) {
      binding_.convert(2, Type::bigint());
    }
    if (binding_.arguments[1].kind == Expression::Kind::kLiteral) {
      binding_.convert(1, result);
      read_fractions(binding_.arguments[1]);
    } else {
      append_varying_fractions(binding_.arguments[1]);
    }
    binding_.arguments.erase(binding_.arguments.begin() + 1);
    return result;
  }

  void append_varying_fractions(Expression given) {
    const bool is_array = given.type.id() == TypeId::kArray;
    if (is_array && !is_call_of(given, "ARRAY")) {
      throw_unsupported("percentages of PERCENTILE in an array that is not written as ARRAY[...]", binding_.span);
    }
    for (Expression& fraction : is_array ? std::span(given.arguments) : std::span(&given, 1)) {
      if (fraction.type.nullable()) {
        throw_invalid("a percentage of PERCENTILE must not be NULL; use a constant, or COALESCE", binding_.span);
      }
      binding_.arguments.push_back(std::move(fraction));
      binding_.convert(binding_.size() - 1, Type(TypeId::kDouble));
      ++call_.varying_fractions;
    }
  }

  void read_fractions(const Expression& given) {
    const Column& values = given.type.id() == TypeId::kArray ? given.literal->child(0) : *given.literal;
    call_.fractions.assign_range(values.values<double>());
    if (given.literal->is_null(0) || values.has_nulls() ||
        !std::ranges::all_of(call_.fractions, [](double each) { return each >= 0 && each <= 1; })) {
      throw_invalid("a percentage of PERCENTILE must be from 0.0 to 1.0", binding_.span);
    }
  }

  static constexpr int32_t kLeastQuotientScale = 6;
  static constexpr int32_t kJsonLength = 2000;  // Only in name: longer text is not cut.

  Binding binding_;
  AggregateRequest& request_;
  bool batch_mode_;
  AggregateCall call_;
  size_t first_required_ = 0;
};

bool counts_rows(const sql::Expr& call) {
  return call.text == "COUNT" && call.arguments.size() == 1 && call.arguments[0].kind == sql::Expr::Kind::kStar &&
         call.arguments[0].names.empty() && !(call.clauses && call.clauses->distinct);
}

void read_clauses(const sql::Expr& call, const AggregateList::BindArgument& bind, AggregateRequest& request) {
  const sql::CallClauses& clauses = *call.clauses;
  if (call.text != "ARRAY_AGG" && (clauses.ignore_nulls || !clauses.order_by.empty())) {
    throw_invalid(absl::StrCat(call.text, clauses.ignore_nulls
                                              ? " takes no IGNORE NULLS; of the aggregates, only ARRAY_AGG does"
                                              : " takes no ORDER BY or WITHIN GROUP; use ARRAY_AGG(a ORDER BY b)"),
                  call.span);
  }
  for (const sql::SortKey& key : clauses.order_by) {
    request.order_by.emplace_back(
        bind(key.value),
        EncodedRows::Order{.descending = key.descending, .nulls_first = key.nulls_first.value_or(!key.descending)});
  }
  request.distinct = clauses.distinct;
  request.ignore_nulls = clauses.ignore_nulls;
  if (clauses.filter && call.text.starts_with("JSON_")) {
    throw_invalid(absl::StrCat(call.text, " takes no FILTER; use CASE WHEN ... END with ABSENT ON NULL"), call.span);
  }
  if (clauses.filter) {
    request.filter = bind(*clauses.filter);
    if (const Type& type = request.filter->type; type.id() != TypeId::kBoolean && type.id() != TypeId::kNull) {
      throw_invalid(absl::StrCat("the condition of FILTER must be BOOLEAN, not ", type.to_string()),
                    clauses.filter->span);
    }
  }
}

// Flink's streams cannot keep a set of such values.
void check_distinct_in_stream(const AggregateRequest& request, SourceSpan span) {
  for (const Expression& argument : request.arguments) {
    if (const Type& type = argument.type; is_bytes(type) || (is_nested(type) && type.id() != TypeId::kArray)) {
      throw_invalid(absl::StrCat("in streaming mode, ", request.name, "(DISTINCT ...) takes no ", type.to_string(),
                                 "; aggregate the rows of a SELECT DISTINCT instead"),
                    span);
    }
  }
}

}  // namespace

bool is_aggregate(std::string_view name) { return kind_of(name).has_value(); }

bool is_aggregate_call(const sql::Expr& syntax, const BindContext& context) {
  return syntax.kind == sql::Expr::Kind::kCall && is_aggregate(syntax.text) &&
         !(syntax.clauses && syntax.clauses->over) && !context.catalog.functions().find(syntax.text, context.functions);
}

size_t ExpressionList::add(Expression value) {
  if (const std::optional<size_t> known = find(value)) {
    return *known;
  }
  by_hash_.emplace(hash_of(value), values_.size());
  values_.push_back(std::move(value));
  return values_.size() - 1;
}

std::optional<size_t> ExpressionList::find(const Expression& value) const {
  for (auto [at, end] = by_hash_.equal_range(hash_of(value)); at != end; ++at) {
    if (same_expression(values_[at->second], value)) {
      return at->second;
    }
  }
  return std::nullopt;
}

size_t AggregateList::add(const sql::Expr& call, const BindArgument& bind, const BindContext& context,
                          bool never_empty) {
  AggregateRequest request{.name = call.text, .never_empty = never_empty};
  if (call.arguments.empty()) {
    throw_invalid(absl::StrCat(call.text, " needs an argument; it is used as ", aggregate_function(call.text).syntax),
                  call.span);
  }
  if (!counts_rows(call)) {
    std::ranges::transform(call.arguments, std::back_inserter(request.arguments), bind);
  }
  if (!request.arguments.empty() && request.arguments[0].type.id() == TypeId::kNull) {
    throw_invalid(absl::StrCat("a NULL in ", call.text, " needs a type, as in CAST(NULL AS INT)"), call.span);
  }
  if (call.clauses) {
    read_clauses(call, bind, request);
  }
  if (request.distinct && !context.settings.batch_mode()) {
    check_distinct_in_stream(request, call.span);
  }
  return add(std::move(request), context, call.span);
}

size_t AggregateList::add(AggregateRequest request, const BindContext& context, SourceSpan span) {
  const std::optional<AggregateKind> kind = kind_of(request.name);
  if (!kind) {
    crash("only aggregates are added to a list of them");
  }
  auto [call, arguments, first_required] = CallTyping(request, *kind, context, span).run();
  for (Expression& argument : arguments) {
    call.arguments.push_back(arguments_.add(std::move(argument)));
  }
  call.required.assign_range(std::span(call.arguments).subspan(first_required));
  if (request.filter) {
    call.filter = arguments_.add(std::move(*request.filter));
  }
  while (numbered_.size() < arguments_.values().size()) {
    numbered_.push_back({.name = absl::StrCat(numbered_.size()), .type = Type()});
  }
  const auto [place, is_new] = by_description_.emplace(describe(call, numbered_), calls_.size());
  if (is_new) {
    calls_.push_back(std::move(call));
  }
  return place->second;
}

}  // namespace millrace
