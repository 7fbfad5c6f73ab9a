#pragma once

#include <cstdint>

#include "planner/rank/top_n.h"

namespace millrace {

// ROW_NUMBER, RANK and DENSE_RANK of the latest of the rows that it has counted in their order.
struct RowNumbers {
  int64_t row = 0;
  int64_t rank = 0;
  int64_t dense_rank = 0;

  void count(bool is_peer_of_previous) {
    ++row;
    if (!is_peer_of_previous || row == 1) {
      rank = row;
      ++dense_rank;
    }
  }
  int64_t operator[](Ranking ranking) const {
    if (ranking == Ranking::kRowNumber) {
      return row;
    }
    return ranking == Ranking::kRank ? rank : dense_rank;
  }
};

}  // namespace millrace
