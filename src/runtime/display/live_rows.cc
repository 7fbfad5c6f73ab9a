#include "runtime/display/live_rows.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/format_value.h"
#include "core/row_codec.h"
#include "core/text/text_table.h"
#include "core/text/utf8.h"
#include "sql/characters.h"

namespace millrace {
namespace {

std::string_view fitting_start(std::string_view line, size_t columns) {
  size_t size = 0;
  for (size_t width = 0; size < line.size();) {
    const std::string_view character = line.substr(size, sql::first_character(line.substr(size)).size);
    if (width += display_width(character); width > columns) {
      break;
    }
    size += character.size();
  }
  return line.substr(0, size);
}

}  // namespace

void LiveRows::Row::add(std::string_view value) {
  absl::StrAppend(&bytes_, bytes_of(static_cast<uint32_t>(value.size())), value);
}

void LiveRows::apply(RowKind kind, const Row& row) {
  const std::optional<Place> vacancy = std::exchange(after_retracted_, std::nullopt);
  if (kind == RowKind::kInsert || kind == RowKind::kUpdateAfter) {
    const auto place = rows_.insert(kind == RowKind::kInsert ? rows_.end() : vacancy.value_or(rows_.end()), row.bytes_);
    places_.emplace(*place, place);
  } else if (const auto old = places_.extract(row.bytes_)) {
    after_retracted_ = rows_.erase(old.mapped());
  }
}

std::string LiveRows::draw(size_t most_rows) const {
  std::vector<bool> right_aligned;
  for (const Field& field : schema_) {
    right_aligned.push_back(field.type.is_numeric());
  }
  TextTable table(std::move(right_aligned));
  for (const Field& field : schema_) {
    table.add(field.name);
  }
  const size_t shown = std::min(most_rows, rows_.size());
  for (auto row = std::prev(rows_.end(), static_cast<ptrdiff_t>(shown)); row != rows_.end(); ++row) {
    for (std::string_view rest = *row; !rest.empty();) {
      const std::string_view value = rest.substr(sizeof(uint32_t), load<uint32_t>(rest.data()));
      table.add(value);
      rest.remove_prefix(sizeof(uint32_t) + value.size());
    }
  }
  const std::string lines = table.take_rows();
  return absl::StrCat(lines, table.rule(), shown < rows_.size() ? absl::StrCat("the last ", shown, " of ") : "",
                      count_of(rows_.size(), "row"));
}

std::string clip_lines(std::string_view text, size_t columns) {
  std::string clipped;
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    const bool fits = fitting_start(line, columns).size() == line.size();
    absl::StrAppend(&clipped, clipped.empty() ? "" : "\n", fits ? line : fitting_start(line, columns - 1),
                    fits ? "" : "…");
  }
  return clipped;
}

}  // namespace millrace
