#include "runtime/outbox/halve.h"

#include <algorithm>
#include <vector>

#include "core/compare.h"
#include "core/error.h"
#include "state/spool.h"

namespace millrace {
namespace {

struct RowAddress {
  uint32_t batch;
  uint32_t row;
};

// The side of the cut that each row of each batch is on.
std::vector<std::array<PodVector<uint32_t>, 2>> divide(const std::vector<Batch>& batches, const Halve& halve) {
  std::vector<RowAddress> rows;
  size_t index = 0;
  for (uint32_t batch = 0; batch < batches.size(); ++batch) {
    for (uint32_t row = 0; row < batches[batch].rows(); ++row, ++index) {
      if (halve.stored.empty() || !halve.stored[index]) {
        rows.push_back({.batch = batch, .row = row});
      }
    }
  }
  ensure(index >= 2 && !rows.empty(), "a delivery to halve has two rows, and one that is not stored");
  const auto before = [&](RowAddress a, RowAddress b) {
    for (const size_t column : halve.order_by) {
      const int order = compare_values(batches[a.batch].column(column), a.row, batches[b.batch].column(column), b.row);
      if (order != 0) {
        return order < 0;
      }
    }
    return false;
  };
  std::vector<RowAddress> by_value = rows;
  const auto middle = by_value.begin() + (std::ssize(rows) / 2);
  std::ranges::nth_element(by_value, middle, before);
  const RowAddress median = *middle;
  const auto below = std::ranges::count_if(rows, [&](RowAddress row) { return before(row, median); });
  const auto above = std::ranges::count_if(rows, [&](RowAddress row) { return before(median, row); });

  // Rows equal to the median join the smaller side. Each side keeps the rows' order.
  std::vector<std::array<PodVector<uint32_t>, 2>> sides(batches.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    bool second = i >= rows.size() / 2;
    if (below + above > 0) {
      second = below >= above ? !before(rows[i], median) : before(median, rows[i]);
    }
    sides[rows[i].batch][second ? 1 : 0].push_back(rows[i].row);
  }
  return sides;
}

}  // namespace

std::array<Pieces, 2> write_halves(const Delivery& delivery, const Halve& halve, CheckpointStore& store) {
  const auto sides = divide(delivery.batches, halve);
  Spool spool(store, 2);
  Batch part(delivery.schema);
  for (size_t batch = 0; batch < sides.size(); ++batch) {
    for (size_t side = 0; side < 2; ++side) {
      if (!sides[batch][side].empty()) {
        part.assign_rows(delivery.batches[batch], sides[batch][side]);
        spool.add(side, part);
      }
    }
  }
  std::vector<Pieces> pieces = spool.finish();
  const auto stored = static_cast<uint64_t>(std::ranges::count(halve.stored, true));
  ensure(count_rows(pieces[0]) + count_rows(pieces[1]) + stored == count_rows(delivery), "halving keeps every row");
  return {std::move(pieces[0]), std::move(pieces[1])};
}

}  // namespace millrace
