#include "connectors/clickhouse/native/block_encoder.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/format_value.h"
#include "core/text/suggest.h"

namespace millrace::clickhouse {
namespace {

bool is_array_of_rows(const Type& type) { return type.id() == TypeId::kArray && type.child(0).id() == TypeId::kRow; }

std::string advice(const Type& from, const ColumnType& to) {
  const ColumnType& values = to.kind == TypeKind::kNullable ? to.children[0] : to;
  if (to.has_unknown()) {
    return "Millrace cannot write that type";
  }
  if (from.is_timestamp() && (values.kind == TypeKind::kDate || values.kind == TypeKind::kDate32)) {
    return "to drop the time of day, declare the column as DATE and CAST to it";
  }
  return "change the type on one side";
}

}  // namespace

// Finds each SQL column's place in the table.
class BlockEncoder::Matcher {
 public:
  Matcher(const TableLayout& layout, const TimeZone& zone)
      : layout_(layout), context_{.zone = zone, .traits = layout.traits} {
    for (const TableColumn& column : layout.columns) {
      by_name_.emplace(column.name, &column);
    }
  }

  void add(size_t source, const Field& field, bool absent, std::vector<Output>& outputs) const {
    const auto found = by_name_.find(field.name);
    if (absent && (found == by_name_.end() || found->second->computed ||
                   parse_column_type(found->second->type).kind != TypeKind::kNullable)) {
      return;
    }
    if (found != by_name_.end() || !is_flattened(field)) {
      outputs.push_back(make_output(source, field, std::nullopt));
      return;
    }
    for (size_t part = 0; part < field.type.child(0).fields().size(); ++part) {
      outputs.push_back(make_output(source, field, part));
    }
  }

 private:
  static std::string flattened_name(const Field& field, size_t part) {
    return absl::StrCat(field.name, ".", field.type.child(0).fields()[part].name);
  }

  bool is_flattened(const Field& field) const {
    return is_array_of_rows(field.type) && !field.type.child(0).fields().empty() &&
           by_name_.contains(flattened_name(field, 0));
  }

  Output make_output(size_t source, const Field& field, std::optional<size_t> part) const {
    const TableColumn& column = find_writable(part ? flattened_name(field, *part) : field.name);
    const ColumnType type = parse_column_type(column.type, layout_.traits.needs_dictionaries);
    auto writer =
        part ? make_nested_writer(field.type, *part, type, context_) : make_writer(field.type, type, context_);
    if (!writer) {
      std::string shown = column.type;
      absl::RemoveExtraAsciiWhitespace(&shown);
      throw_failed(absl::StrCat("column ", quote(column.name), " is ", field.type.to_string(), " in the job but ",
                                shown, " in ClickHouse table ", layout_.name.shown(), "; ", advice(field.type, type)));
    }
    return {.source = source,
            .source_name = field.name,
            .name = column.name,
            .type = type.name,
            .writer = std::move(writer)};
  }

  const TableColumn& find_writable(const std::string& name) const {
    const auto found = by_name_.find(name);
    if (found == by_name_.end()) {
      std::vector<std::string> names;
      std::ranges::transform(layout_.columns, std::back_inserter(names), &TableColumn::name);
      throw_failed(absl::StrCat("ClickHouse table ", layout_.name.shown(), " has no column ", quote(name),
                                did_you_mean(name, names)));
    }
    if (found->second->computed) {
      throw_failed(absl::StrCat("ClickHouse computes column ", quote(name), " of table ", layout_.name.shown(),
                                " itself (MATERIALIZED or ALIAS); leave it out of the INSERT"));
    }
    return *found->second;
  }

  const TableLayout& layout_;
  WriterContext context_;
  std::unordered_map<std::string_view, const TableColumn*> by_name_;
};

BlockEncoder::BlockEncoder(const Schema& schema, const std::vector<bool>& absent, const TableLayout& layout,
                           const TimeZone& zone) {
  const Matcher matcher(layout, zone);
  for (size_t source = 0; source < schema.size(); ++source) {
    matcher.add(source, schema[source], absent[source], outputs_);
  }
  const std::string names =
      absl::StrJoin(outputs_, ", ", [](std::string* out, const Output& output) { *out += quote_name(output.name); });
  statement_ = absl::StrCat("INSERT INTO ", layout.name.sql(), " (", names, ") FORMAT Native");
}

void BlockEncoder::check(const Batch& batch, RowErrors& errors, std::span<const size_t> key) {
  std::map<size_t, RowError> by_row;
  for (const Output& output : outputs_) {
    const Column* column = &batch.column(output.source);
    if (!output.writer->may_misfit(*column)) {
      continue;
    }
    Misfits misfits;
    discarded_.clear();
    output.writer->write({&column, 1}, discarded_, misfits);
    if (!key.empty() && !std::ranges::contains(key, output.source)) {
      std::erase_if(misfits, [&](const Misfit& misfit) { return batch.kinds[misfit.row] == RowKind::kDelete; });
    }
    for (Misfit& misfit : misfits) {
      by_row.try_emplace(misfit.row, batch.origins[misfit.row], output.source_name, std::move(misfit.reason));
    }
  }
  for (auto& [row, error] : by_row) {
    errors.push_back(std::move(error));
  }
}

std::optional<std::string> BlockEncoder::encode(std::span<const Batch> batches, RequestBody& body) {
  size_t rows = 0;
  for (const Batch& batch : batches) {
    rows += batch.rows();
  }
  append_varint(outputs_.size(), body.next_piece());
  append_varint(rows, body.next_piece());

  std::vector<const Column*> parts(batches.size());
  Misfits misfits;
  for (const Output& output : outputs_) {
    Bytes& header = body.next_piece();
    append_string(output.name, header);
    append_string(output.type, header);
    output.writer->write_prefix(header);
    std::ranges::transform(batches, parts.begin(), [&](const Batch& batch) { return &batch.column(output.source); });
    output.writer->write(parts, body, misfits);
    if (!misfits.empty()) {
      const Batch& batch = batches[std::ranges::min_element(misfits, {}, &Misfit::part)->part];
      RowErrors errors;
      check(batch, errors);
      return describe(errors.front(), batch);
    }
  }
  return std::nullopt;
}

}  // namespace millrace::clickhouse
