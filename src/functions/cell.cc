#include "functions/cell.h"

#include <algorithm>
#include <cstring>

#include "functions/call.h"
#include "functions/large_results.h"

namespace millrace {
namespace {

template <size_t kWidth>
void append_fixed_cells(std::span<const Cell> cells, Column& out) {
  uint8_t* nulls = out.nulls().extend(cells.size());
  char* values = out.data().extend(cells.size() * kWidth);
  for (const Cell cell : cells) {
    if (cell.column == nullptr) {
      std::memset(values, 0, kWidth);
    } else {
      std::memcpy(values, cell.column->data().data() + (cell.row * kWidth), kWidth);
    }
    *nulls++ = cell.is_null() ? 1 : 0;
    values += kWidth;
  }
}

// A field at a time, which keeps the tests of its type out of the loop over the cells.
void append_struct_cells(std::span<const Cell> cells, Column& out) {
  std::ranges::transform(cells, out.nulls().extend(cells.size()), &Cell::is_null);
  PodVector<Cell> fields;
  fields.resize(cells.size());
  size_t bytes = 0;
  for (size_t field = 0; field < out.child_count(); ++field) {
    std::ranges::transform(cells, fields.begin(),
                           [field](Cell cell) { return cell.is_null() ? Cell{} : cell.child(field, cell.row); });
    append_cells(fields, out.child(field));
    bytes += out.child(field).byte_size();
    if (bytes > kLongestString) {
      RefuseLargeResults::refuse_if_asked();
    }
  }
}

bool same_fixed_value(Cell left, Cell right) {
  const Type& type = left.column->type();
  if (type.id() == TypeId::kDouble) {
    return left.column->values<double>()[left.row] == right.column->values<double>()[right.row];
  }
  if (type.id() == TypeId::kFloat) {
    return left.column->values<float>()[left.row] == right.column->values<float>()[right.row];
  }
  const size_t width = type.width();
  return std::memcmp(left.column->data().data() + (left.row * width), right.column->data().data() + (right.row * width),
                     width) == 0;
}

// Compares one row of all the children: a struct's fields, an array's element or a map's entry.
bool same_children(Cell left, size_t left_row, Cell right, size_t right_row) {
  for (size_t i = 0; i < left.column->child_count(); ++i) {
    if (!same_value(left.child(i, left_row), right.child(i, right_row))) {
      return false;
    }
  }
  return true;
}

bool same_list(Cell left, Cell right) {
  const size_t count = left.element_count();
  if (count != right.element_count()) {
    return false;
  }
  // A map's entry may lie anywhere, but mostly lies at the same place, so the search starts there.
  const size_t places = left.column->type().id() == TypeId::kArray ? 1 : count;
  for (size_t i = 0; i < count; ++i) {
    bool found = false;
    for (size_t step = 0; step < places && !found; ++step) {
      found = same_children(left, left.first_element() + i, right, right.first_element() + ((i + step) % count));
    }
    if (!found) {
      return false;
    }
  }
  return true;
}

}  // namespace

void append_cells(std::span<const Cell> cells, Column& out) {
  switch (out.type().width()) {
    case 1:
      return append_fixed_cells<1>(cells, out);
    case 2:
      return append_fixed_cells<2>(cells, out);
    case 4:
      return append_fixed_cells<4>(cells, out);
    case 8:
      return append_fixed_cells<8>(cells, out);
    case 16:
      return append_fixed_cells<16>(cells, out);
    default:
      break;
  }
  if (out.type().layout() == Layout::kStruct) {
    return append_struct_cells(cells, out);
  }
  const bool is_bytes = out.type().layout() == Layout::kBytes;
  for (const Cell cell : cells) {
    if (cell.is_null()) {
      out.append_null();
    } else if (is_bytes) {
      out.append_bytes(cell.column->bytes(cell.row));
    } else {
      out.append_range(*cell.column, cell.row, 1);
    }
    // One large value may be picked for every row.
    if ((is_bytes ? out.data().size() : out.byte_size()) > kLongestString) [[unlikely]] {
      RefuseLargeResults::refuse_if_asked();
    }
  }
}

bool same_value(Cell left, Cell right) {
  if (left.is_null() || right.is_null()) {
    return left.is_null() == right.is_null();
  }
  switch (left.column->type().layout()) {
    case Layout::kFixed:
      return same_fixed_value(left, right);
    case Layout::kBytes:
      return left.column->bytes(left.row) == right.column->bytes(right.row);
    case Layout::kList:
      return same_list(left, right);
    case Layout::kStruct:
      return same_children(left, left.row, right, right.row);
  }
  return false;
}

}  // namespace millrace
