#include "core/text/text_table.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/text/utf8.h"

namespace millrace {

TextTable::TextTable(std::vector<bool> right_aligned, size_t widest_column)
    : right_aligned_(std::move(right_aligned)), widest_column_(widest_column), widths_(right_aligned_.size()) {}

void TextTable::add(std::string_view value) {
  std::string text = escape_controls(value);  // Data must not steer the terminal.
  const size_t width = display_width(text);
  size_t& widest = widths_[cells_.size() % widths_.size()];
  widest = std::max(widest, std::min(width, widest_column_));
  cells_.push_back({.text = std::move(text), .width = width});
}

std::string TextTable::rule() const {
  std::string line;
  for (const size_t width : widths_) {
    absl::StrAppend(&line, "+", std::string(width + 2, '-'));
  }
  return line + "+\n";
}

std::string TextTable::take_rows() {
  std::string out = header_taken_ ? "" : rule();
  for (size_t column = 0; const Cell& cell : cells_) {
    const size_t padding = widths_[column] - std::min(widths_[column], cell.width);
    const size_t start = out.size();
    out.append(cell.text.size() + padding + 3, ' ');
    out[start] = '|';
    cell.text.copy(&out[start + 2 + (right_aligned_[column] ? padding : 0)], cell.text.size());
    if (++column == widths_.size()) {
      column = 0;
      out += "|\n";
      if (!std::exchange(header_taken_, true)) {
        out += rule();
      }
    }
  }
  cells_.clear();
  return out;
}

}  // namespace millrace
