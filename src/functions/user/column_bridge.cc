#include "functions/user/column_bridge.h"

#include <algorithm>
#include <exception>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/calendar.h"
#include "core/decimal.h"
#include "core/text/utf8.h"

namespace millrace {
namespace {

constexpr size_t kFirstCapacity = 256;

size_t count_nodes(const Column& column) {
  size_t count = 1;
  for (size_t i = 0; i < column.child_count(); ++i) {
    count += count_nodes(column.child(i));
  }
  return count;
}

void point_at(Column& column, MillraceColumn& node) {
  node.nulls = column.nulls().data();
  node.offsets = column.offsets().data();
  node.values = column.data().data();
}

// Takes the nodes of its children from `spare`.
void show(const Column& column, MillraceColumn& node, MillraceColumn*& spare) {
  point_at(const_cast<Column&>(column), node);  // One structure serves for reading and writing.
  node.rows = column.size();
  node.children = spare;
  spare += column.child_count();
  for (size_t i = 0; i < column.child_count(); ++i) {
    show(column.child(i), node.children[i], spare);
  }
}

size_t value_bytes(const Column& column, size_t rows, size_t bytes) {
  return column.type().layout() == Layout::kBytes ? bytes : rows * column.type().width();
}

void stretch(Column& column, MillraceColumn& node) {
  column.nulls().resize(node.row_capacity);
  if (!column.offsets().empty()) {
    column.offsets().resize(node.row_capacity + 1);
  }
  column.data().resize(value_bytes(column, node.row_capacity, node.byte_capacity));
  point_at(column, node);
}

bool is_whole_utf8(const Column& column, size_t first, size_t end) {
  const uint32_t* offsets = column.offsets().data();
  const char* bytes = column.data().data();
  // Pieces of one character in two values would pass the check of all the bytes together.
  bool splits_character = false;
  for (size_t row = first; row < end; ++row) {
    splits_character |= offsets[row] < offsets[end] && (bytes[offsets[row]] & 0xC0) == 0x80;
  }
  return !splits_character && is_utf8({bytes + offsets[first], offsets[end] - offsets[first]});
}

template <typename T>
bool all_values(const Column& column, size_t first, size_t end, auto test) {
  return std::ranges::all_of(column.values<T>().subspan(first, end - first), test);
}

bool is_in_range(const Column& column, size_t first, size_t end) {
  switch (column.type().id()) {
    case TypeId::kDate:
      return all_values<int32_t>(column, first, end, [](int32_t day) { return day >= kFirstDay && day <= kLastDay; });
    case TypeId::kTime:
      return all_values<int64_t>(column, first, end,
                                 [](int64_t nanos) { return nanos >= 0 && nanos < kSecondsPerDay * kNanosPerSecond; });
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return all_values<Timestamp>(column, first, end, [](const Timestamp& time) {
        return time.in_range() && time.nanos >= 0 && time.nanos < kNanosPerSecond;
      });
    case TypeId::kDecimal:
      return all_values<Int128>(column, first, end,
                                [&](Int128 value) { return fits_precision(value, column.type().precision()); });
    default:
      return true;
  }
}

// Empty if these rows have none.
std::string find_invalid_value(const Column& column, size_t first, size_t end) {
  const Type& type = column.type();
  if (type.is_text()) {
    return is_whole_utf8(column, first, end) ? "" : "a STRING is not valid UTF-8";
  }
  if (!is_in_range(column, first, end)) {
    return absl::StrCat("a value is outside the range of ", type.with_nullable(true).to_string());
  }
  if (type.layout() == Layout::kList) {
    first = column.offsets()[first];
    end = column.offsets()[end];
  }
  for (size_t i = 0; i < column.child_count(); ++i) {
    if (const std::string problem = find_invalid_value(column.child(i), first, end); !problem.empty()) {
      return type.id() == TypeId::kRow ? absl::StrCat("field ", type.fields()[i].name, ": ", problem) : problem;
    }
  }
  return "";
}

}  // namespace

const MillraceColumn& RowView::of(std::span<const Column* const> fields, size_t rows) {
  size_t count = 1;
  for (const Column* field : fields) {
    count += count_nodes(*field);
  }
  nodes_.resize(count);
  no_nulls_.append_copies(rows - std::min(rows, no_nulls_.size()), 0);
  nodes_[0] = {.rows = rows, .nulls = no_nulls_.data(), .children = nodes_.data() + 1};
  MillraceColumn* spare = nodes_[0].children + fields.size();
  for (size_t i = 0; i < fields.size(); ++i) {
    show(*fields[i], nodes_[0].children[i], spare);
  }
  return nodes_[0];
}

MillraceColumn& ColumnWriter::open(Column& column) {
  overflowed_ = false;
  reserved_bytes_ = 0;
  nodes_.assign(count_nodes(column), {.reserve = reserve});
  targets_.resize(nodes_.size());
  targets_[0] = {.writer = this, .column = &column};
  for (size_t node = 0, spare = 1; node < nodes_.size(); ++node) {
    Column& own = *targets_[node].column;
    nodes_[node].host = &targets_[node];
    nodes_[node].children = nodes_.data() + spare;
    for (size_t i = 0; i < own.child_count(); ++i) {
      targets_[spare++] = {.writer = this, .column = &own.child(i)};
    }
  }
  expose();
  return nodes_[0];
}

void ColumnWriter::expose() {
  for (size_t i = 0; i < nodes_.size(); ++i) {
    MillraceColumn& node = nodes_[i];
    Column& column = *targets_[i].column;
    node.rows = column.size();
    node.row_capacity = std::max(node.row_capacity, node.rows);
    node.byte_capacity = std::max(node.byte_capacity, column.data().size());
    stretch(column, node);
  }
}

int ColumnWriter::reserve(MillraceColumn* node, size_t rows, size_t bytes) noexcept {
  const auto [writer, column] = *static_cast<Target*>(node->host);
  const size_t max_rows = writer->max_bytes_ / std::max(column->type().width(), sizeof(uint32_t));
  if (rows > max_rows || bytes > writer->max_bytes_) {
    writer->overflowed_ = true;
    return 0;
  }
  const auto grown = [](size_t capacity, size_t needed, size_t most) {
    return needed <= capacity ? capacity : std::min(std::max({needed, 2 * capacity, kFirstCapacity}), most);
  };
  node->row_capacity = grown(node->row_capacity, rows, max_rows);
  node->byte_capacity = grown(node->byte_capacity, bytes, writer->max_bytes_);
  try {
    const size_t before = column->data().size();
    stretch(*column, *node);
    writer->reserved_bytes_ += column->data().size() - before;
  } catch (const std::exception&) {
    writer->overflowed_ = true;
    return 0;
  }
  return 1;
}

void ColumnWriter::replace_with_null(size_t rows) {
  targets_[0].column->truncate(rows);
  targets_[0].column->append_null();
  expose();
}

void ColumnWriter::close() { targets_[0].column->truncate(nodes_[0].rows); }

void fail_invalid_values(Column& column, std::string_view prefix, std::vector<Frame::FailedRow>& failures) {
  if (find_invalid_value(column, 0, column.size()).empty()) {
    return;
  }
  Column valid(column.type());
  for (size_t row = 0; row < column.size(); ++row) {
    if (const std::string problem = find_invalid_value(column, row, row + 1); problem.empty()) {
      valid.append_range(column, row, 1);
    } else {
      valid.append_null();
      failures.push_back({.row = row, .reason = absl::StrCat(prefix, problem)});
    }
  }
  column = std::move(valid);
}

}  // namespace millrace
