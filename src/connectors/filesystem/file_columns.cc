#include "connectors/filesystem/file_columns.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

#include <algorithm>

#include "core/compare.h"
#include "core/format_value.h"
#include "core/parse_value.h"
#include "core/text/percent_decode.h"
#include "core/text/utf8.h"

namespace millrace::files {
namespace {

constexpr std::string_view kPathKey = "file.path";
constexpr std::string_view kNameKey = "file.name";
constexpr std::string_view kSizeKey = "file.size";
constexpr std::string_view kModifiedKey = "file.modification-time";

Column metadata_value(const Field& field, const ListedFile& file) {
  Column column(field.type);
  if (field.name == kSizeKey) {
    column.append(file.size);
  } else if (field.name == kModifiedKey) {
    column.append(Timestamp{.seconds = file.modified.seconds, .nanos = truncate_nanos(file.modified.nanos, 3)});
  } else {
    const std::string text =
        field.name == kPathKey ? file.absolute : file.absolute.substr(file.absolute.rfind('/') + 1);
    if (!is_utf8(text)) {
      throw_failed(absl::StrCat("the path ", quote(text), " is not valid UTF-8, so ", field.name, " cannot hold it"));
    }
    column.append_bytes(text);
  }
  return column;
}

// The text after "name=" in the innermost folder that starts so.
std::optional<std::string> find_partition(std::string_view path, std::string_view name) {
  std::optional<std::string> value;
  for (const std::string_view folder : absl::StrSplit(path.substr(0, path.rfind('/')), '/')) {
    const size_t equals = folder.find('=');
    if (equals != std::string_view::npos && percent_decode(folder.substr(0, equals)) == name) {
      value = percent_decode(folder.substr(equals + 1));
    }
  }
  return value;
}

}  // namespace

bool append_partition_value(std::string text, Column& column) {
  const Type& type = column.type();
  if (type.layout() == Layout::kBytes) {
    column.append_bytes(text);
    return !type.is_text() || is_utf8(text);
  }
  if (type.is_timestamp()) {
    std::ranges::replace(text, 'T', ' ');  // Flink writes these as ISO 8601.
  }
  column.nulls().push_back(0);
  return parse_fixed(text, type, TimeSyntax::kLenient, column.data().extend(type.width())) == Parsed::kOk;
}

namespace {

bool may_hold(Predicate::Kind comparison, int order) {
  using enum Predicate::Kind;
  switch (comparison) {
    case kEqual:
    case kIn:
      return order == 0;
    case kNotEqual:
      return order != 0;
    case kLess:
      return order < 0;
    case kLessOrEqual:
      return order <= 0;
    case kGreater:
      return order > 0;
    case kGreaterOrEqual:
      return order >= 0;
    default:
      return true;
  }
}

}  // namespace

Schema readable_metadata() {
  return {{std::string(kPathKey), Type::string().not_null()},
          {std::string(kNameKey), Type::string().not_null()},
          {std::string(kSizeKey), Type::bigint().not_null()},
          {std::string(kModifiedKey), Type::timestamp_ltz(3).not_null()}};
}

FileColumns::FileColumns(SourceSpec spec, std::string null_partition_name)
    : spec_(std::move(spec)), null_partition_name_(std::move(null_partition_name)) {
  const TableSpec& table = spec_.table;
  size_t place = 0;
  for (size_t index = 0; index < table.columns.size(); ++index) {
    const Field& field = table.columns[index];
    const bool wanted = place < spec_.wanted.size() && spec_.wanted[place] == index;
    if (!std::ranges::contains(table.partition_columns, index)) {
      if (wanted) {
        decoded_.wanted.push_back(decoded_.all.size());
        decoded_places_.push_back(place);
      }
      decoded_.all.push_back(field);
    } else if (field.type.id() >= TypeId::kTimestampLtz) {
      throw_invalid(absl::StrCat("column ", field.name, " has the type ", field.type.to_string(),
                                 ", which a partition folder's name cannot hold"),
                    table.span);
    }
    place += wanted ? 1 : 0;
  }
}

std::vector<FileColumns::Constant> FileColumns::constants(const ListedFile& file) const {
  std::vector<Constant> constants;
  for (const size_t index : spec_.table.partition_columns) {
    Column value = partition_value(spec_.table.columns[index], file);
    if (const auto wanted = std::ranges::find(spec_.wanted, index); wanted != spec_.wanted.end()) {
      constants.push_back({static_cast<size_t>(wanted - spec_.wanted.begin()), std::move(value)});
    }
  }
  for (size_t i = 0; i < spec_.metadata.size(); ++i) {
    constants.push_back({spec_.wanted.size() + i, metadata_value(spec_.metadata[i], file)});
  }
  return constants;
}

bool FileColumns::may_pass(const ListedFile& file) const {
  return std::ranges::all_of(spec_.filters, [&](const Predicate& filter) { return may_pass(filter, file); });
}

bool FileColumns::may_pass(const Predicate& filter, const ListedFile& file) const {
  using enum Predicate::Kind;
  if (filter.kind == kAnd || filter.kind == kOr) {
    const auto passes = [&](const Predicate& operand) { return may_pass(operand, file); };
    return filter.kind == kAnd ? std::ranges::all_of(filter.operands, passes)
                               : std::ranges::any_of(filter.operands, passes);
  }
  const Field& field = spec_.table.columns[filter.column];
  // SQL orders NaN and -0.0 otherwise than compare_values().
  if (!std::ranges::contains(spec_.table.partition_columns, filter.column) || field.type.is_floating()) {
    return true;
  }
  const Column value = partition_value(field, file);
  if (value.is_null(0) || filter.kind == kIsNull || filter.kind == kIsNotNull) {
    return value.is_null(0) == (filter.kind == kIsNull);
  }
  for (size_t row = 0; row < filter.literals->size(); ++row) {
    if (may_hold(filter.kind, compare_values(value, 0, *filter.literals, row))) {
      return true;
    }
  }
  return false;
}

Column FileColumns::partition_value(const Field& field, const ListedFile& file) const {
  const std::optional<std::string> text = find_partition(file.absolute, field.name);
  if (!text) {
    throw_failed(absl::StrCat("file ", file.path, " is in no folder named ", field.name, "=VALUE, but table ",
                              spec_.table.name, " is partitioned by ", field.name,
                              "; move the file, or hide it by starting its name with '_'"));
  }
  Column column(field.type);
  if (*text == null_partition_name_) {
    column.append_null();
  } else if (!append_partition_value(*text, column)) {
    throw_failed(absl::StrCat("file ", file.path, ": partition column ", field.name, ": ", quote(*text),
                              " cannot be read as ", field.type.to_string()));
  }
  return column;
}

}  // namespace millrace::files
