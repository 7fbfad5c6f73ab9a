#include "operators/ordering/key_runs.h"

#include <bit>
#include <utility>

namespace millrace {

std::span<KeyRuns::Run> KeyRuns::group(std::span<const StateKey> keys) {
  const size_t mask = std::bit_ceil(2 * keys.size()) - 1;
  slots_.clear();
  slots_.append_copies(mask + 1, 0);
  run_of_.resize(keys.size());
  ends_.clear();
  keys_.clear();
  for (size_t row = 0; row < keys.size(); ++row) {
    const StateKey& key = keys[row];
    size_t slot = key.hash & mask;
    while (slots_[slot] != 0 &&
           (keys_[slots_[slot] - 1].hash != key.hash || keys_[slots_[slot] - 1].bytes != key.bytes)) {
      slot = (slot + 1) & mask;
    }
    if (slots_[slot] == 0) {
      keys_.push_back(key);
      ends_.push_back(0);
      slots_[slot] = static_cast<uint32_t>(keys_.size());
    }
    run_of_[row] = slots_[slot] - 1;
    ++ends_[run_of_[row]];
  }
  rows_.resize(keys.size());
  runs_.resize(keys_.size());
  for (uint32_t run = 0, start = 0; run < runs_.size(); ++run) {
    runs_[run] = {.key = keys_[run], .rows = {rows_.data() + start, ends_[run]}};
    start += std::exchange(ends_[run], start);
  }
  for (uint32_t row = 0; row < keys.size(); ++row) {
    rows_[ends_[run_of_[row]]++] = row;
  }
  return runs_;
}

ChosenRows::ChosenRows(const Schema& schema) {
  for (const Field& field : schema) {
    gathered_.push_back(std::make_shared<Column>(field.type));
  }
}

void ChosenRows::encode(std::span<const ColumnPtr> columns, size_t rows, std::span<const KeyRuns::Run> runs) {
  chosen_.clear();
  for (const KeyRuns::Run& run : runs) {
    chosen_.append(run.rows.data(), run.rows.size());
  }
  // Gathering costs about as much as encoding.
  all_ = 2 * chosen_.size() > rows;
  if (all_) {
    encoded_.encode(columns, rows);
    return;
  }
  places_.resize(rows);
  for (uint32_t place = 0; place < chosen_.size(); ++place) {
    places_[chosen_[place]] = place;
  }
  for (size_t i = 0; i < columns.size(); ++i) {
    gathered_[i]->clear();
    gathered_[i]->append_rows(*columns[i], chosen_);
  }
  encoded_.encode(gathered_, chosen_.size());
}

}  // namespace millrace
