#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/row_codec.h"
#include "state/keyed/key.h"

namespace millrace {

// The rows of a batch, key by key. Each key's rows keep their order.
class KeyRuns {
 public:
  struct Run {
    StateKey key;
    std::span<uint32_t> rows;
  };

  // Valid until the next call. The caller may reorder or shorten each run.
  std::span<Run> group(std::span<const StateKey> keys);
  // Of those runs.
  std::span<const StateKey> keys() const { return keys_; }

 private:
  PodVector<uint32_t> slots_;  // A hash table of each run's number from 1.
  PodVector<uint32_t> run_of_;
  PodVector<uint32_t> ends_;
  PodVector<uint32_t> rows_;
  PodVector<StateKey> keys_;
  PodVector<Run> runs_;
};

// Encodes only the rows of a batch that are still in some run.
class ChosenRows {
 public:
  explicit ChosenRows(const Schema& schema);

  void encode(std::span<const ColumnPtr> columns, size_t rows, std::span<const KeyRuns::Run> runs);
  std::string_view operator[](uint32_t row) const { return encoded_[all_ ? row : places_[row]]; }

 private:
  std::vector<ColumnPtr> gathered_;
  PodVector<uint32_t> chosen_;
  PodVector<uint32_t> places_;
  bool all_ = false;
  EncodedRows encoded_;
};

}  // namespace millrace
