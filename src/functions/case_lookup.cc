#include "functions/case_lookup.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "functions/same_expression.h"
#include "functions/vectorize.h"

namespace millrace {
namespace {

// Fewer comparisons are as quick as a lookup.
constexpr size_t kFewestBranches = 4;

struct Equality {
  const Expression* value = nullptr;
  const Expression* key = nullptr;
};

std::optional<Equality> as_equality(const Expression& condition) {
  if (!condition.function || condition.function->name != "=" || condition.function->notation != Notation::kOperator) {
    return std::nullopt;
  }
  const size_t key_side = condition.arguments[0].literal ? 0 : 1;
  const Expression& key = condition.arguments[key_side];
  const Expression& value = condition.arguments[1 - key_side];
  const bool alike = (key.type.is_integer() && value.type.is_integer()) || (key.type.is_text() && value.type.is_text());
  return alike && key.literal && !key.literal->is_null(0) ? std::optional(Equality{&value, &key}) : std::nullopt;
}

// Like any CASE, it evaluates a result only for the rows that choose it.
template <typename T>
class BranchLookup {
 public:
  explicit BranchLookup(const std::vector<Expression>& arguments) {
    auto branches = std::make_shared<Branches>();
    for (uint32_t i = 1; i + 1 < arguments.size(); i += 2) {
      branches->results.try_emplace(Reader<T>({.column = arguments[i].literal.get()})[0], i + 1);
    }
    // A column counts too, since the planner may yet replace it with what a view computes for it.
    for (const Expression& argument : arguments) {
      branches->is_computed.push_back(argument.kind != Expression::Kind::kLiteral);
    }
    branches_ = std::move(branches);
  }

  Operand operator()(Call& call) {
    choose(call);
    results_.assign(call.argument_count(), {});
    cells_.resize(call.rows());
    for (size_t row = 0; row < cells_.size(); ++row) {
      cells_[row] = chosen_[row] == kSkipped ? Cell{} : result(call, chosen_[row])[row];
    }
    return call.result_of(cells_);
  }

 private:
  static constexpr uint32_t kSkipped = 0;

  // Both speak of arguments by their index.
  struct Branches {
    absl::flat_hash_map<std::conditional_t<std::is_same_v<T, std::string_view>, std::string, T>, uint32_t> results;
    std::vector<bool> is_computed;
  };

  void choose(Call& call) {
    const Operand operand = call.evaluate_argument(0);
    const Reader<T> values(operand);
    const auto& results = branches_->results;
    const auto otherwise = static_cast<uint32_t>(call.argument_count() - 1);
    chosen_.resize(call.rows());
    for (size_t row = 0; row < chosen_.size(); ++row) {
      if (call.skipped()[row] != 0) {
        chosen_[row] = kSkipped;
        continue;
      }
      const auto found = operand.is_null(row) ? results.end() : results.find(values[row]);
      chosen_[row] = found != results.end() ? found->second : otherwise;
    }
  }

  Operand result(Call& call, uint32_t index) {
    if (results_[index].column == nullptr) {
      others_.resize(chosen_.size());
      if (branches_->is_computed[index]) {
        std::ranges::transform(chosen_, others_.begin(), [index](uint32_t chosen) { return chosen != index; });
      }
      results_[index] = call.evaluate_argument(index, others_);
    }
    return results_[index];
  }

  std::shared_ptr<const Branches> branches_;
  PodVector<uint32_t> chosen_;
  std::vector<Operand> results_;  // Those that this batch has needed so far.
  RowMask others_;
  PodVector<Cell> cells_;
};

}  // namespace

std::optional<Kernel> turn_into_lookup(std::vector<Expression>& arguments) {
  std::vector<Equality> equalities;
  for (size_t i = 0; i + 1 < arguments.size(); i += 2) {
    const std::optional<Equality> equality = as_equality(arguments[i]);
    if (!equality || (i > 0 && !same_expression(*equality->value, *equalities[0].value))) {
      return std::nullopt;
    }
    equalities.push_back(*equality);
  }
  if (equalities.size() < kFewestBranches || !is_deterministic(*equalities[0].value)) {
    return std::nullopt;
  }
  std::vector<Expression> turned = {*equalities[0].value};
  for (size_t branch = 0; branch < equalities.size(); ++branch) {
    turned.push_back(*equalities[branch].key);
    turned.push_back(std::move(arguments[(2 * branch) + 1]));
  }
  turned.push_back(std::move(arguments.back()));
  arguments = std::move(turned);
  if (arguments[0].type.is_text()) {
    return BranchLookup<std::string_view>(arguments);
  }
  return BranchLookup<int64_t>(arguments);
}

}  // namespace millrace
