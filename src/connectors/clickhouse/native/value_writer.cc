#include "connectors/clickhouse/native/value_writer.h"

#include <absl/strings/str_cat.h>

#include "core/format_value.h"

namespace millrace::clickhouse {
namespace {

// An Enum's name lists all its values.
std::string shorten(const std::string& type_name) {
  constexpr size_t kMaxBytes = 200;
  const size_t cut = type_name.size() > kMaxBytes ? type_name.rfind(", ", kMaxBytes) : std::string::npos;
  return cut == std::string::npos ? type_name : type_name.substr(0, cut) + ", ...)";
}

class ThroughTextWriter final : public ValueWriter {
 public:
  ThroughTextWriter(ValueWriterPtr text_writer, const ColumnType& to, TimeZone zone)
      : ValueWriter(to, to.kind == TypeKind::kString), text_writer_(std::move(text_writer)), zone_(std::move(zone)) {}

  void write_values(const Column& column, Bytes& out, BadRows& bad) override {
    text_.clear();
    for (size_t row = 0; row < column.size(); ++row) {
      if (!column.is_null(row)) {
        format_value(column, row, zone_, text_.data());
      }
      text_.finish_bytes();
    }
    text_writer_->write_values(text_, out, bad);
  }

 private:
  ValueWriterPtr text_writer_;
  TimeZone zone_;
  Column text_{Type::string()};
};

}  // namespace

void ValueWriter::write(Parts parts, RequestBody& body, Misfits& misfits) {
  BadRows bad;
  for (size_t part = 0; part < parts.size(); ++part) {
    const Column& column = *parts[part];
    bad.clear();
    write_values(column, body.next_piece(), bad);
    for (const auto& [row, why] : bad) {
      if (!column.is_null(row)) {
        misfits.push_back({.part = part,
                           .row = row,
                           .reason = absl::StrCat(show_value(column, row), " does not fit ClickHouse ",
                                                  shorten(type_name_), why.empty() ? "" : ": ", why)});
      }
    }
  }
}

std::string default_value(const ColumnType& type) {
  std::string bytes(type.width, '\0');
  if (type.kind == TypeKind::kEnum) {
    std::memcpy(bytes.data(), &type.enum_values[0].number, bytes.size());
  }
  return bytes;
}

ValueWriterPtr make_through_text(ValueWriterPtr text_writer, const ColumnType& to, const WriterContext& context) {
  return std::make_unique<ThroughTextWriter>(std::move(text_writer), to, context.zone);
}

}  // namespace millrace::clickhouse
