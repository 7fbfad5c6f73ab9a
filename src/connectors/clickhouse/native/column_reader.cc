#include "connectors/clickhouse/native/column_reader.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>

#include "connectors/clickhouse/native/value_reader.h"
#include "connectors/clickhouse/sql_text.h"
#include "core/decimal.h"

// The readers of types that hold other types.
namespace millrace::clickhouse {
namespace {

// Of the elements of one column of a block.
constexpr uint64_t kMaxElements = uint64_t{1} << 27;

// Makes the flagged rows NULL. The server leaves any value under a NULL, and a Column must have none there.
void set_nulls(const PodVector<uint8_t>& flags, Column& column) {
  const size_t rows = flags.size();
  if (!column.offsets().empty()) {
    const uint32_t* offsets = column.offsets().data();
    uint32_t hidden = 0;
    for (size_t row = 0; row < rows; ++row) {
      hidden |= flags[row] * (offsets[row + 1] - offsets[row]);
    }
    if (hidden != 0) {
      Column clean(column.type());
      for (size_t row = 0; row < rows; ++row) {
        flags[row] != 0 ? clean.append_null() : clean.append_range(column, row, 1);
      }
      column = std::move(clean);
    }
  } else if (const size_t width = column.type().width(); width > 0) {
    for (size_t row = 0; row < rows; ++row) {
      if (flags[row] != 0) {
        std::memset(column.data().data() + (row * width), 0, width);
      }
    }
  } else {
    for (size_t child = 0; child < column.child_count(); ++child) {
      set_nulls(flags, column.child(child));
    }
  }
  std::ranges::transform(flags, column.nulls(), column.nulls().begin(), std::bit_or<uint8_t>());
}

class NullableReader final : public ColumnReader {
 public:
  explicit NullableReader(ReaderPtr values) : values_(std::move(values)) {}

  void read_prefix(NativeInput& in) override { values_->read_prefix(in); }

  void read(NativeInput& in, size_t rows, Column& out, Misfits& misfits) override {
    const std::string_view flags = in.take(rows);
    flags_.resize(rows);
    std::ranges::transform(flags, flags_.begin(), [](char flag) { return flag != 0; });
    values_->read(in, rows, out, misfits);
    if (rows > 0 && std::memchr(flags_.data(), 1, rows) != nullptr) {
      std::erase_if(misfits, [&](const Misfit& misfit) { return flags_[misfit.row] != 0; });
      set_nulls(flags_, out);
    }
  }

 private:
  ReaderPtr values_;
  PodVector<uint8_t> flags_;
};

class NotNullReader final : public ColumnReader {
 public:
  explicit NotNullReader(ReaderPtr values) : values_(std::move(values)) {}

  void read_prefix(NativeInput& in) override { values_->read_prefix(in); }

  void read(NativeInput& in, size_t rows, Column& out, Misfits& misfits) override {
    values_->read(in, rows, out, misfits);
    for (size_t row = out.has_nulls() ? 0 : rows; row < rows; ++row) {
      if (out.is_null(row)) {
        misfits.push_back({.row = row, .reason = absl::StrCat("NULL does not fit ", out.type().to_string())});
      }
    }
  }

 private:
  ReaderPtr values_;
};

// LowCardinality: runs of indexes, each after its own dictionary.
class DictionaryReader final : public ColumnReader {
 public:
  // `entries` reads no NULL flags: with `nullable`, the first entry stands for NULL.
  DictionaryReader(ReaderPtr entries, const Type& to, bool nullable)
      : entries_(std::move(entries)), dictionary_(to), nullable_(nullable) {}

  void read_prefix(NativeInput& in) override {
    if (in.take_uint64() != 1) {
      throw_garbled("a dictionary has an unknown version");
    }
  }

  void read(NativeInput& in, size_t rows, Column& out, Misfits& misfits) override {
    constexpr uint64_t kSharedDictionary = 0x100;
    constexpr uint64_t kOwnDictionary = 0x200;
    while (out.size() < rows) {
      const uint64_t kind = in.take_uint64();
      if ((kind & (kSharedDictionary | kOwnDictionary)) != kOwnDictionary || (kind & 0xFF) > 3) {
        throw_garbled("a dictionary has an unknown form");
      }
      const std::map<size_t, std::string> unfit = read_dictionary(in);
      read_indexes(in, size_t{1} << (kind & 0xFF), rows - out.size());
      for (size_t i = 0; !unfit.empty() && i < indexes_.size(); ++i) {
        if (const auto found = unfit.find(indexes_[i]); found != unfit.end()) {
          misfits.push_back({.row = out.size() + i, .reason = found->second});
        }
      }
      gather(dictionary_, indexes_, out);
    }
  }

 private:
  // Gives the entries that do not fit, which matter only if a row has them.
  std::map<size_t, std::string> read_dictionary(NativeInput& in) {
    const uint64_t size = in.take_uint64();
    if (size == 0 || size > kMaxElements) {
      throw_garbled("a dictionary has an impossible size");
    }
    dictionary_.clear();
    Misfits misfits;
    entries_->read(in, size, dictionary_, misfits);
    std::map<size_t, std::string> unfit;
    for (Misfit& misfit : misfits) {
      unfit.emplace(misfit.row, std::move(misfit.reason));
    }
    if (nullable_) {
      unfit.erase(0);
      PodVector<uint8_t> flags;
      flags.append_copies(size, 0);
      flags[0] = 1;
      set_nulls(flags, dictionary_);
    }
    return unfit;
  }

  void read_indexes(NativeInput& in, size_t width, size_t most) {
    const uint64_t count = in.take_uint64();
    if (count == 0 || count > most) {
      throw_garbled("a dictionary has an impossible number of rows");
    }
    const char* bytes = in.take(count * width).data();
    const uint64_t mask = UINT64_MAX >> (64 - (8 * width));
    uint64_t largest = 0;
    indexes_.resize(count);
    for (size_t i = 0; i < count; ++i) {
      const uint64_t index = load<uint64_t>(bytes + (i * width), 0) & mask;
      largest = std::max(largest, index);
      indexes_[i] = static_cast<uint32_t>(index);
    }
    if (largest >= dictionary_.size()) {
      throw_garbled("a row points past its dictionary");
    }
  }

  ReaderPtr entries_;
  Column dictionary_;
  bool nullable_;
  PodVector<uint32_t> indexes_;
};

// Reads children of a column, one after the other: the fields of a row, or the elements of a list.
class ChildrenReader final : public ColumnReader {
 public:
  struct Child {
    size_t place = 0;
    ReaderPtr reader;
  };

  explicit ChildrenReader(std::vector<Child> children) : children_(std::move(children)) {}

  void read_prefix(NativeInput& in) override {
    for (const Child& child : children_) {
      child.reader->read_prefix(in);
    }
  }

  void read(NativeInput& in, size_t rows, Column& out, Misfits& misfits) override {
    const bool is_list = out.type().layout() == Layout::kList;
    const size_t elements = is_list ? read_offsets(in, rows, out.offsets()) : rows;
    out.nulls().append_copies(rows, 0);
    for (const Child& child : children_) {
      Misfits found;
      child.reader->read(in, elements, out.child(child.place), found);
      for (Misfit& misfit : found) {
        if (is_list) {
          misfit.row = std::ranges::upper_bound(out.offsets(), misfit.row) - out.offsets().begin() - 1;
        }
        misfits.push_back(std::move(misfit));
      }
    }
  }

 private:
  static size_t read_offsets(NativeInput& in, size_t rows, PodVector<uint32_t>& offsets) {
    const char* ends = in.take(rows * sizeof(uint64_t)).data();
    for (size_t row = 0; row < rows; ++row) {
      const auto end = load<uint64_t>(ends, row);
      if (end < offsets.back() || end > kMaxElements) {
        throw_garbled("an array has an impossible length");
      }
      offsets.push_back(static_cast<uint32_t>(end));
    }
    return offsets.back();
  }

  std::vector<Child> children_;
};

// A tuple's elements go to a row's fields by name if all names match, and otherwise by position.
std::vector<size_t> places_of(const std::vector<ColumnType>& elements, const Type& to) {
  std::vector<size_t> places;
  for (const ColumnType& element : elements) {
    places.push_back(find_field(to.fields(), element.field_name).value_or(SIZE_MAX));
  }
  if (to.id() != TypeId::kRow || std::ranges::contains(places, SIZE_MAX)) {
    std::ranges::generate(places, [next = size_t{0}]() mutable { return next++; });
  }
  return places;
}

ReaderPtr make_children_reader(const std::vector<ColumnType>& from, const Type& to, const TimeZone& zone) {
  if (from.size() != to.fields().size()) {
    return nullptr;
  }
  std::vector<ChildrenReader::Child> children;
  for (const size_t place : places_of(from, to)) {
    ReaderPtr reader = make_reader(from[children.size()], to.child(place), zone);
    if (!reader) {
      return nullptr;
    }
    children.push_back({.place = place, .reader = std::move(reader)});
  }
  return std::make_unique<ChildrenReader>(std::move(children));
}

ReaderPtr make_unchecked_reader(const ColumnType& from, const Type& to, const TimeZone& zone) {
  const bool to_map = to.id() == TypeId::kMap || to.id() == TypeId::kMultiset;
  switch (from.kind) {
    case TypeKind::kNullable: {
      ReaderPtr values = make_unchecked_reader(from.children[0], to, zone);
      return values ? std::make_unique<NullableReader>(std::move(values)) : nullptr;
    }
    case TypeKind::kLowCardinality: {
      ReaderPtr entries = make_value_reader(value_type(from), to, zone);
      const bool nullable = from.children[0].kind == TypeKind::kNullable;
      return entries ? std::make_unique<DictionaryReader>(std::move(entries), to, nullable) : nullptr;
    }
    case TypeKind::kArray:
      if (to_map && from.children[0].kind == TypeKind::kTuple) {
        return make_children_reader(from.children[0].children, to, zone);
      }
      return to.id() == TypeId::kArray ? make_children_reader(from.children, to, zone) : nullptr;
    case TypeKind::kMap:
      return to_map ? make_children_reader(from.children, to, zone) : nullptr;
    case TypeKind::kTuple:
      return to.id() == TypeId::kRow ? make_children_reader(from.children, to, zone) : nullptr;
    default:
      return make_value_reader(from, to, zone);
  }
}

bool is_sent_as_text(const ColumnType& type) {
  return type.kind == TypeKind::kJson || (type.kind == TypeKind::kInteger && type.width > sizeof(uint64_t)) ||
         (type.kind == TypeKind::kDecimal && type.precision > kMaxDecimalPrecision);
}

}  // namespace

ReaderPtr make_reader(const ColumnType& from, const Type& to, const TimeZone& zone) {
  ReaderPtr reader = make_unchecked_reader(from, to, zone);
  return reader && !to.nullable() ? std::make_unique<NotNullReader>(std::move(reader)) : std::move(reader);
}

std::string type_to_ask_for(const ColumnType& stored) {
  if (is_sent_as_text(stored)) {
    return "String";
  }
  std::vector<std::string> children;
  bool differs = false;
  for (const ColumnType& child : stored.children) {
    const std::string other = type_to_ask_for(child);
    differs |= !other.empty();
    children.push_back(absl::StrCat(child.field_name.empty() ? "" : quote_name(child.field_name) + " ",
                                    other.empty() ? child.name : other));
  }
  return differs ? absl::StrCat(stored.name.substr(0, stored.name.find('(')), "(", absl::StrJoin(children, ", "), ")")
                 : "";
}

const ColumnType& value_type(const ColumnType& type) {
  const bool wraps = type.kind == TypeKind::kNullable || type.kind == TypeKind::kLowCardinality;
  return wraps ? value_type(type.children[0]) : type;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

}  // namespace millrace::clickhouse
