#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/batch.h"

namespace millrace {

// The rows that a stream of changes amounts to, as text. An updated row keeps its place.
class LiveRows {
 public:
  // The values share one string, since a result may have millions of rows.
  class Row {
   public:
    void add(std::string_view value);
    void clear() { bytes_.clear(); }

   private:
    friend class LiveRows;

    std::string bytes_;  // Each value follows its size.
  };

  explicit LiveRows(Schema schema) : schema_(std::move(schema)) {}

  void apply(RowKind kind, const Row& row);
  // A table of the last `most_rows` rows, and a line without a break that counts them all.
  std::string draw(size_t most_rows) const;

 private:
  using Place = std::list<std::string>::iterator;

  Schema schema_;
  std::list<std::string> rows_;
  std::multimap<std::string_view, Place> places_;
  std::optional<Place> after_retracted_;  // Where the second half of an update goes.
};

// Cuts each line that is wider than `columns`, and marks that with an ellipsis. Leaves out the last line break.
std::string clip_lines(std::string_view text, size_t columns);

}  // namespace millrace
