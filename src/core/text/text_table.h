#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// Draws a table for a terminal. The first row is the header. A column is as wide as its values so far need, up to a
// limit; a longer value sticks out, and none is cut.
class TextTable {
 public:
  // Takes a flag for each column.
  explicit TextTable(std::vector<bool> right_aligned, size_t widest_column = 60);

  // Fills the rows from the left.
  void add(std::string_view value);
  // The lines of the rows that were added since the last call.
  std::string take_rows();
  std::string rule() const;

 private:
  struct Cell {
    std::string text;
    size_t width;
  };

  std::vector<bool> right_aligned_;
  size_t widest_column_;
  std::vector<size_t> widths_;
  std::vector<Cell> cells_;
  bool header_taken_ = false;
};

}  // namespace millrace
