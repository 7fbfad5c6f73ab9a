#include "operators/shared_values.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "functions/call.h"
#include "functions/json/members.h"
#include "operators/gather.h"
#include "planner/expression_walk.h"

namespace millrace {
namespace {

absl::Hex address_of(const void* object) { return absl::Hex(reinterpret_cast<uintptr_t>(object)); }

// By its bytes, since values that are equal, such as 0.0 and -0.0, may give different results.
std::string literal_key(const Column& value) {
  return value.child_count() > 0 ? absl::StrCat("@", address_of(&value))
                                 : absl::StrCat(value.is_null(0) ? "N" : "V", view(value.data()));
}

// A function that does not tell its settings is the same only as its copies. Fields, keywords and lists have none.
std::string function_key(const BoundFunction& function) {
  if (function.settings.empty() && function.notation == Notation::kFunction) {
    return absl::StrCat("@", address_of(&function));
  }
  return absl::StrCat(static_cast<int>(function.notation), " ", function.settings, " ", function.name);
}

// Gives a family's terms the same number if they have the same value in every row.
class Numbering {
 public:
  explicit Numbering(std::span<FamilyMember> family) {
    std::vector<std::vector<size_t>> outputs;
    for (auto& [calc, parent] : family) {
      const std::vector<size_t>* input = parent ? &outputs[*parent] : nullptr;
      if (calc.filter) {
        add_root(*calc.filter, input);
      }
      std::vector<size_t> output;
      for (Expression& projection : calc.projections) {
        output.push_back(add_root(projection, input));
      }
      outputs.push_back(std::move(output));
    }
  }

  std::span<Expression* const> roots() const { return roots_; }
  // Each comes after its arguments.
  std::span<Expression* const> terms() const { return terms_; }
  size_t number_of(const Expression& term) const { return by_term_.at(&term); }
  size_t uses_of(const Expression& term) const { return uses_[number_of(term)]; }

 private:
  // `input` has the numbers of the columns, unless they are those of the family's batch.
  size_t add_root(Expression& root, const std::vector<size_t>* input) {
    const size_t first = terms_.size();
    for_each_term(root, [&](Expression& term, size_t /*depth*/) { terms_.push_back(&term); });
    std::ranges::reverse(std::span(terms_).subspan(first));
    for (const Expression* term : std::span(terms_).subspan(first)) {
      const bool is_column = term->kind == Expression::Kind::kColumn;
      const size_t number = is_column && input != nullptr ? (*input)[term->column] : number_for(key_of(*term));
      uses_[number] += is_column ? 0 : 1;
      by_term_[term] = number;
    }
    roots_.push_back(&root);
    return number_of(root);
  }

  std::string key_of(const Expression& term) {
    if (term.kind == Expression::Kind::kColumn) {
      return absl::StrCat("$", term.column);
    }
    if (term.function && !term.function->deterministic && term.function->notation != Notation::kKeyword) {
      return absl::StrCat("@", address_of(&term));
    }
    std::string key = absl::StrCat(number_for(term.type), "(");
    for (const Expression& argument : term.arguments) {
      absl::StrAppend(&key, number_of(argument), ":", number_for(argument.type), ",");
    }
    return absl::StrCat(key, ")", term.function ? function_key(*term.function) : literal_key(*term.literal));
  }

  // The copies of a nested type have their fields in common, which spares spelling a large one at each use.
  size_t number_for(const Type& type) {
    const auto spell = [&] {
      return number_for(absl::StrCat("#", static_cast<int>(type.alias()), type.with_nullable(true).to_string()));
    };
    if (type.fields().empty()) {
      return spell();
    }
    const auto [entry, is_new] = by_fields_.try_emplace(type.fields().data());
    if (is_new) {
      entry->second = spell();
    }
    return entry->second;
  }

  size_t number_for(const std::string& key) {
    const size_t number = by_key_.try_emplace(key, by_key_.size()).first->second;
    uses_.resize(by_key_.size());
    return number;
  }

  std::vector<Expression*> roots_;
  std::vector<Expression*> terms_;
  absl::flat_hash_map<std::string, size_t> by_key_;
  absl::flat_hash_map<const Expression*, size_t> by_term_;
  absl::flat_hash_map<const Field*, size_t> by_fields_;
  std::vector<size_t> uses_;
};

// Those in filters are kept apart, since a filter may leave few rows that need the other members.
void read_json_members_together(std::span<FamilyMember> family) {
  std::vector<std::pair<Expression*, bool>> readers;
  const auto add_readers = [&](Expression& root, bool in_filter) {
    for_each_term(root, [&](Expression& term, size_t /*depth*/) {
      if (json::only_member_read(term)) {
        readers.emplace_back(&term, in_filter);
      }
    });
  };
  for (auto& [calc, parent] : family) {
    if (calc.filter) {
      add_readers(*calc.filter, true);
    }
    for (Expression& projection : calc.projections) {
      add_readers(projection, false);
    }
  }
  if (readers.empty()) {
    return;
  }
  const Numbering numbering(family);
  // A text has a lower number than any that is made from it, so no call is moved before it is rewritten.
  std::map<std::pair<size_t, bool>, std::vector<Expression*>> by_text;
  for (const auto& [call, in_filter] : readers) {
    by_text[{numbering.number_of(call->arguments[0]), in_filter}].push_back(call);
  }
  for (const auto& [text, calls] : by_text) {
    json::read_members_together(calls);
  }
}

bool does_work(const Expression& term) {
  return term.function && term.function->notation != Notation::kKeyword && term.function->notation != Notation::kField;
}

// Whether every row that `had` skips is one that `wanted` skips too.
bool covers(const RowMask& had, const RowMask& wanted) {
  uint8_t missing = 0;
  for (size_t row = 0; row < had.size(); ++row) {
    missing |= had[row] & ~wanted[row];
  }
  return missing == 0;
}

}  // namespace

SharedValues::SharedValues(std::span<FamilyMember> family) {
  for (const FamilyMember& member : family) {
    members_.push_back({.parent = member.parent});
  }
  read_json_members_together(family);
  const Numbering numbering(family);
  absl::flat_hash_map<size_t, Slot*> slots;
  // A term that stands only within a shared call is computed once with it.
  const auto share_if_common = [&](Expression& term, size_t uses_of_parent) {
    if (does_work(term) && numbering.uses_of(term) > uses_of_parent) {
      Slot*& slot = slots[numbering.number_of(term)];
      slot = slot != nullptr ? slot : &slots_.emplace_back();
      share(term, *slot);
    }
  };
  // From below, since sharing a term moves it.
  for (Expression* term : numbering.terms()) {
    for (Expression& argument : term->arguments) {
      share_if_common(argument, does_work(*term) ? numbering.uses_of(*term) : 1);
    }
  }
  for (Expression* root : numbering.roots()) {
    share_if_common(*root, 1);
  }
}

void SharedValues::begin(size_t member) {
  current_ = &members_[member];
  current_->rows = current_->parent ? members_[*current_->parent].rows : nullptr;
}

void SharedValues::narrow(std::span<const uint32_t> kept) {
  if (slots_.empty()) {
    return;
  }
  const Rows* before = std::exchange(current_->rows, &current_->kept);
  current_->kept.resize(kept.size());
  std::ranges::transform(kept, current_->kept.begin(),
                         [&](uint32_t row) { return before != nullptr ? (*before)[row] : row; });
}

void SharedValues::share(Expression& call, Slot& slot) {
  slot.never_fails = json::scans_a_column(call);
  Type type = call.type;
  std::vector<Expression> arguments;
  arguments.push_back(std::move(call));
  call = make_call({.name = "SHARED", .kernel = [this, &slot](Call& use) { return evaluate(slot, use); }},
                   std::move(type), std::move(arguments));
}

Operand SharedValues::evaluate(Slot& slot, Call& call) {
  for (const Known* known : {&slot.computed, &slot.gathered}) {
    if (serves(*known, call.skipped())) {
      return known->values;
    }
  }
  const bool gathers = find_places(slot.computed, call.skipped());
  if (gathers) {
    gather_or_null(*slot.computed.values.column, places_, call.output());
  }
  Known& known = gathers ? slot.gathered : slot.computed;
  // All that could be gathered was, so the other branches of a CASE need not gather again.
  const RowMask& skipped = gathers ? lacking_ : rows_to_skip(slot, call);
  known.values = gathers ? call.result() : call.evaluate_argument(0, skipped);
  known.batch = batch_;
  known.rows = current_->rows;
  copy_mask(skipped, known.skipped);
  return known.values;
}

// Uses under overlapping conditions would each compute most rows. Once they have cost as much as all rows, all are
// computed, which serves the rest.
const RowMask& SharedValues::rows_to_skip(Slot& slot, const Call& call) {
  if (!slot.never_fails) {
    return call.skipped();
  }
  const RowMask& unneeded = call.skipped();
  slot.rows_computed = (slot.computed.batch == batch_ ? slot.rows_computed : 0) + std::ranges::count(unneeded, 0);
  if (slot.rows_computed <= unneeded.size()) {
    return unneeded;
  }
  none_.clear();
  none_.append_copies(unneeded.size(), 0);
  return none_;
}

// Whether its values are those of the current rows, as they lie.
bool SharedValues::serves(const Known& known, const RowMask& skipped) const {
  const Rows* rows = current_->rows;
  return known.batch == batch_ &&
         (known.rows == rows || (known.rows != nullptr && rows != nullptr && std::ranges::equal(*known.rows, *rows))) &&
         covers(known.skipped, skipped);
}

// Sets places_ to where `known` has each current row, and lacking_ to those it has not. Fails if one of them is needed.
bool SharedValues::find_places(const Known& known, const RowMask& skipped) {
  if (known.batch != batch_ || known.values.constant || known.skipped.empty()) {
    return false;
  }
  places_.resize(skipped.size());
  lacking_.resize(skipped.size());
  for (uint32_t i = 0, place = 0; i < skipped.size(); ++i) {
    const uint32_t row = current_->rows != nullptr ? (*current_->rows)[i] : i;
    if (known.rows == nullptr) {
      place = row;
    }
    while (known.rows != nullptr && (*known.rows)[place] < row && place + 1 < known.rows->size()) {
      ++place;
    }
    const bool has_row = (known.rows == nullptr || (*known.rows)[place] == row) && known.skipped[place] == 0;
    if (!has_row && skipped[i] == 0) {
      return false;
    }
    places_[i] = has_row ? place : kAbsentRow;
    lacking_[i] = has_row ? 0 : 1;
  }
  return true;
}

}  // namespace millrace
