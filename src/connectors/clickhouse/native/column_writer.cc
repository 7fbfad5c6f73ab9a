#include "connectors/clickhouse/native/column_writer.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "connectors/clickhouse/native/value_writer.h"

namespace millrace::clickhouse {
namespace {

using WriterPtr = std::unique_ptr<ColumnWriter>;

// Sends NULL flags before the values.
class NullableWriter final : public ColumnWriter {
 public:
  explicit NullableWriter(WriterPtr values) : values_(std::move(values)) {}

  void write_prefix(Bytes& out) const override { values_->write_prefix(out); }
  bool may_misfit(const Column& column) const override { return values_->may_misfit(column); }

  void write(Parts parts, RequestBody& body, Misfits& misfits) override {
    for (const Column* part : parts) {
      body.next_piece().append(reinterpret_cast<const char*>(part->nulls().data()), part->size());
    }
    Misfits found;
    values_->write(parts, body, found);
    // The fields of a NULL tuple are NULL too, and are never read.
    std::ranges::copy_if(found, std::back_inserter(misfits),
                         [&](const Misfit& misfit) { return !parts[misfit.part]->is_null(misfit.row); });
  }

 private:
  WriterPtr values_;
};

class NotNullWriter final : public ColumnWriter {
 public:
  NotNullWriter(WriterPtr values, const ColumnType& to)
      : values_(std::move(values)),
        reason_(absl::StrCat("NULL does not fit ClickHouse ", to.name, ", which is not Nullable")) {}

  void write_prefix(Bytes& out) const override { values_->write_prefix(out); }
  bool may_misfit(const Column& column) const override { return column.has_nulls() || values_->may_misfit(column); }

  void write(Parts parts, RequestBody& body, Misfits& misfits) override {
    for (size_t part = 0; part < parts.size(); ++part) {
      const size_t rows = parts[part]->has_nulls() ? parts[part]->size() : 0;
      for (size_t row = 0; row < rows; ++row) {
        if (parts[part]->is_null(row)) {
          misfits.push_back({.part = part, .row = row, .reason = reason_});
        }
      }
    }
    values_->write(parts, body, misfits);
  }

 private:
  WriterPtr values_;
  std::string reason_;
};

// LowCardinality, with every value as a dictionary entry of its own: the server merges equal ones.
class DictionaryWriter final : public ColumnWriter {
 public:
  // `entries` does not write NULL flags: with `nullable`, a NULL is an index to the extra first entry.
  DictionaryWriter(WriterPtr entries, const Type& from, bool nullable)
      : entries_(std::move(entries)), first_entry_(from) {
    first_entry_.append_nulls(nullable ? 1 : 0);
  }

  void write_prefix(Bytes& out) const override { append_uint64(kVersion, out); }
  bool may_misfit(const Column& column) const override { return entries_->may_misfit(column); }

  void write(Parts parts, RequestBody& body, Misfits& misfits) override {
    size_t rows = 0;
    for (const Column* part : parts) {
      rows += part->size();
    }
    if (rows == 0) {
      return;
    }
    append_uint64(kOwnEntriesAnd64BitIndexes, body.next_piece());
    append_uint64(first_entry_.size() + rows, body.next_piece());
    entries_->write(std::array{&std::as_const(first_entry_)}, body, misfits);
    entries_->write(parts, body, misfits);
    append_uint64(rows, body.next_piece());
    size_t entry = first_entry_.size();
    for (const Column* part : parts) {
      Bytes& out = body.next_piece();
      for (size_t row = 0; row < part->size(); ++row, ++entry) {
        append_uint64(part->is_null(row) ? 0 : entry, out);
      }
    }
  }

 private:
  static constexpr uint64_t kVersion = 1;
  static constexpr uint64_t kOwnEntriesAnd64BitIndexes = 0x603;

  WriterPtr entries_;
  Column first_entry_;
};

// Writes children of a column, one after the other: the fields of a row, or the elements of a list.
class ChildrenWriter : public ColumnWriter {
 public:
  struct Child {
    size_t index = 0;
    WriterPtr writer;
  };

  explicit ChildrenWriter(std::vector<Child> children) : children_(std::move(children)) {}

  void write_prefix(Bytes& out) const override {
    for (const Child& child : children_) {
      child.writer->write_prefix(out);
    }
  }
  bool may_misfit(const Column& column) const override {
    return std::ranges::any_of(children_,
                               [&](const Child& child) { return child.writer->may_misfit(column.child(child.index)); });
  }
  void write(Parts parts, RequestBody& body, Misfits& misfits) override {
    std::vector<const Column*> child_parts(parts.size());
    for (const Child& child : children_) {
      std::ranges::transform(parts, child_parts.begin(), [&](const Column* part) { return &part->child(child.index); });
      child.writer->write(child_parts, body, misfits);
    }
  }

 private:
  std::vector<Child> children_;
};

// Arrays and maps. A NULL one has no elements, and so arrives empty.
class ListWriter final : public ChildrenWriter {
 public:
  using ChildrenWriter::ChildrenWriter;

  void write(Parts parts, RequestBody& body, Misfits& misfits) override {
    uint64_t earlier_elements = 0;
    for (const Column* part : parts) {
      Bytes& out = body.next_piece();
      for (size_t row = 0; row < part->size(); ++row) {
        append_uint64(earlier_elements + part->offsets()[row + 1], out);
      }
      earlier_elements += part->offsets().back();
    }
    const size_t first_new = misfits.size();
    ChildrenWriter::write(parts, body, misfits);
    for (Misfit& misfit : std::span(misfits).subspan(first_new)) {
      const PodVector<uint32_t>& offsets = parts[misfit.part]->offsets();
      misfit.row = std::ranges::upper_bound(offsets, misfit.row) - offsets.begin() - 1;
    }
  }
};

template <typename Writer>
WriterPtr make_parent(const Type& from, std::span<const size_t> sources, const ColumnType& to,
                      const WriterContext& context) {
  if (from.fields().size() != to.children.size()) {
    return nullptr;
  }
  std::vector<ChildrenWriter::Child> children;
  for (size_t i = 0; i < to.children.size(); ++i) {
    children.push_back({.index = sources[i], .writer = make_writer(from.child(sources[i]), to.children[i], context)});
    if (!children.back().writer) {
      return nullptr;
    }
  }
  return std::make_unique<Writer>(std::move(children));
}

template <typename Writer>
WriterPtr make_parent_of_one(size_t index, WriterPtr child) {
  if (!child) {
    return nullptr;
  }
  std::vector<ChildrenWriter::Child> children;
  children.push_back({.index = index, .writer = std::move(child)});
  return std::make_unique<Writer>(std::move(children));
}

// For each of a tuple's elements, the row's field: by name if all names match, and otherwise by position.
std::vector<size_t> match_fields(const Type& row, const ColumnType& tuple) {
  std::vector<size_t> fields;
  for (const ColumnType& element : tuple.children) {
    if (const std::optional<size_t> field = find_field(row.fields(), element.field_name)) {
      fields.push_back(*field);
    }
  }
  if (fields.size() != tuple.children.size()) {
    fields.resize(tuple.children.size());
    std::iota(fields.begin(), fields.end(), size_t{0});
  }
  return fields;
}

// It writes a NULL as any value at all.
WriterPtr make_values_writer(const Type& from, const ColumnType& to, const WriterContext& context) {
  using enum TypeKind;
  constexpr std::array<size_t, 2> kInOrder = {0, 1};
  switch (to.kind) {
    case kArray:
    case kMap: {
      // A map is sent just as an array of pairs is.
      const bool as_pairs = to.kind == kArray && to.children[0].kind == kTuple && from.fields().size() == 2;
      return from.layout() == Layout::kList
                 ? make_parent<ListWriter>(from, kInOrder, as_pairs ? to.children[0] : to, context)
                 : nullptr;
    }
    case kTuple:
      return from.id() == TypeId::kRow ? make_parent<ChildrenWriter>(from, match_fields(from, to), to, context)
                                       : nullptr;
    case kInteger:
    case kFloat:
    case kDecimal:
    case kBool:
      return make_number_writer(from, to, context);
    case kDate:
    case kDate32:
    case kDateTime:
    case kDateTime64:
    case kTime:
      return make_time_writer(from, to, context);
    default:
      return make_text_writer(from, to, context);
  }
}

WriterPtr make_dictionary_writer(const Type& from, const ColumnType& values, const WriterContext& context) {
  const bool nullable = values.kind == TypeKind::kNullable;
  WriterPtr entries =
      nullable ? make_values_writer(from, values.children[0], context) : make_writer(from, values, context);
  return entries ? std::make_unique<DictionaryWriter>(std::move(entries), from, nullable) : nullptr;
}

}  // namespace

WriterPtr make_writer(const Type& from, const ColumnType& to, const WriterContext& context) {
  if (to.kind == TypeKind::kLowCardinality) {
    return make_dictionary_writer(from, to.children[0], context);
  }
  const bool nullable = to.kind == TypeKind::kNullable;
  WriterPtr values = make_values_writer(from, nullable ? to.children[0] : to, context);
  if (!values || to.kind == TypeKind::kArray || to.kind == TypeKind::kMap) {
    return values;
  }
  if (nullable) {
    return std::make_unique<NullableWriter>(std::move(values));
  }
  return std::make_unique<NotNullWriter>(std::move(values), to);
}

WriterPtr make_nested_writer(const Type& from, size_t field, const ColumnType& to, const WriterContext& context) {
  if (to.kind != TypeKind::kArray) {
    return nullptr;
  }
  WriterPtr values = make_writer(from.child(0).child(field), to.children[0], context);
  return make_parent_of_one<ListWriter>(0, make_parent_of_one<ChildrenWriter>(field, std::move(values)));
}

void append_string(std::string_view text, Bytes& out) {
  append_varint(text.size(), out);
  append(out, text);
}

void append_uint64(uint64_t value, Bytes& out) { std::memcpy(out.extend(sizeof(value)), &value, sizeof(value)); }

}  // namespace millrace::clickhouse
