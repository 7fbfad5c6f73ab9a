#include "functions/collection/cell_set.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <bit>

#include "functions/vectorize.h"

namespace millrace {
namespace {

constexpr size_t kMostWithoutSlots = 12;

// Most keys are strings, which need no look at the type for each pair.
const Cell* find_among(std::span<const Cell> values, Cell wanted) {
  if (wanted.is_null() || !wanted.column->type().is_text()) {
    return std::to_address(std::ranges::find_if(values, [wanted](Cell each) { return same_value(each, wanted); }));
  }
  const std::string_view bytes = wanted.column->bytes(wanted.row);
  return std::to_address(std::ranges::find_if(
      values, [bytes](Cell each) { return !each.is_null() && each.column->bytes(each.row) == bytes; }));
}

size_t hash_of(Cell value);

size_t hash_of_children(Cell parent, size_t row) {
  size_t hash = 0;
  for (size_t i = 0; i < parent.column->child_count(); ++i) {
    hash = absl::HashOf(hash, hash_of(parent.child(i, row)));
  }
  return hash;
}

size_t hash_of(Cell value) {
  if (value.is_null()) {
    return 0;
  }
  const Type& type = value.column->type();
  size_t hash = 1;
  switch (type.layout()) {
    case Layout::kFixed:
      return type.is_floating()
                 ? absl::HashOf(value_of<double>(value))
                 : absl::HashOf(view(value.column->data()).substr(value.row * type.width(), type.width()));
    case Layout::kBytes:
      return absl::HashOf(value.column->bytes(value.row));
    case Layout::kStruct:
      return hash_of_children(value, value.row);
    case Layout::kList:
      for (size_t row = value.first_element(); row < value.end_element(); ++row) {
        hash = (hash * (type.id() == TypeId::kArray ? 31 : 1)) + hash_of_children(value, row);
      }
  }
  return hash;
}

}  // namespace

void CellSet::clear() {
  values_.clear();
  slots_.clear();
}

size_t CellSet::slot_of(Cell value) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = hash_of(value) & mask;
  while (slots_[slot] != 0 && !same_value(values_[slots_[slot] - 1], value)) {
    slot = (slot + 1) & mask;
  }
  return slot;
}

std::optional<size_t> CellSet::find(Cell value) const {
  if (!slots_.empty()) {
    const uint32_t entry = slots_[slot_of(value)];
    return entry == 0 ? std::nullopt : std::optional<size_t>(entry - 1);
  }
  const Cell* found = find_among(values_, value);
  return found == values_.end() ? std::nullopt : std::optional<size_t>(found - values_.begin());
}

size_t CellSet::insert(Cell value) {
  if (const std::optional<size_t> number = find(value)) {
    return *number;
  }
  values_.push_back(value);
  if (values_.size() > kMostWithoutSlots) {
    const bool grows = values_.size() * 2 > slots_.size();
    if (grows) {
      slots_.assign(std::bit_ceil(values_.size() * 4), 0);
    }
    for (size_t i = grows ? 0 : values_.size() - 1; i < values_.size(); ++i) {
      slots_[slot_of(values_[i])] = static_cast<uint32_t>(i + 1);
    }
  }
  return values_.size() - 1;
}

}  // namespace millrace
