#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "functions/cell.h"

namespace millrace {

// Distinct values of one type, by same_value(), numbered in the order of their arrival.
class CellSet {
 public:
  void clear();
  std::optional<size_t> find(Cell value) const;
  // The value's number. It is new if that equals the size before.
  size_t insert(Cell value);
  std::span<const Cell> values() const { return values_; }

 private:
  size_t slot_of(Cell value) const;

  PodVector<Cell> values_;
  std::vector<uint32_t> slots_;  // Numbers plus one. Empty while a search from the start is quicker.
};

}  // namespace millrace
