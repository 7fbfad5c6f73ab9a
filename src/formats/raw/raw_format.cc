#include "formats/raw/raw_format.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/format_value.h"
#include "core/text/utf8.h"
#include "formats/raw/charset.h"
#include "formats/record_checks.h"

namespace millrace {
namespace {

constexpr Option kCharset{.key = "charset",
                          .fallback = "UTF-8",
                          .use = OptionUse::kData,
                          .doc = "Encoding of a text column, such as GBK or UTF-16."};
constexpr Option kEndianness{.key = "endianness",
                             .type = OptionType::kChoice,
                             .fallback = "big-endian",
                             .choices = "big-endian|little-endian",
                             .use = OptionUse::kData,
                             .doc = "Byte order of a numeric column."};
constexpr std::array kOptions{kCharset, kEndianness};

struct Settings {
  bool big_endian;
  std::string charset;  // Empty if text needs no conversion.

  std::optional<Charset> open_charset() const {
    return charset.empty() ? std::nullopt : std::optional(Charset(charset));
  }
};

class RawDecoder final : public Decoder {
 public:
  RawDecoder(Field field, const Settings& settings)
      : field_(std::move(field)), big_endian_(settings.big_endian), charset_(settings.open_charset()) {}

  void decode(std::span<const Record> records, Batch& out, DecodeReport& report) override {
    for (const Record& record : records) {
      if (record.bytes.size() > kMaxRecordBytes) {
        report.errors.push_back({.origin = record.origin, .reason = oversized_record_reason()});
      } else if (out.columns.empty() || add_value(record, *out.columns[0], report)) {
        out.finish_row(record.origin);
      }
    }
  }

 private:
  bool add_value(const Record& record, Column& column, DecodeReport& report) {
    const std::string_view bytes = record.bytes;
    const Type& type = field_.type;
    const auto refuse = [&](std::string_view problem) {
      report.errors.push_back({record.origin, field_.name, absl::StrCat(quote(bytes), problem)});
      return false;
    };
    if (bytes.data() == nullptr) {
      column.append_null();
    } else if (charset_) {
      if (!charset_->to_utf8(bytes, column.data())) {
        return refuse(absl::StrCat(" is not valid ", charset_->name(), "; declare the column as BYTES to read it"));
      }
      column.finish_bytes();
    } else if (type.is_text() && !is_utf8(bytes)) {
      return refuse(" is not valid UTF-8; declare the column as BYTES to read it");
    } else if (type.layout() == Layout::kBytes) {
      column.append_bytes(bytes);
    } else if (bytes.size() != type.width()) {
      return refuse(absl::StrCat(" has ", bytes.size(), " bytes, but the raw format reads ", type.to_string(), " from ",
                                 type.width(), "; if the value is text, declare the column as STRING and CAST it"));
    } else if (type.id() == TypeId::kBoolean) {
      column.append<uint8_t>(bytes[0] != 0 ? 1 : 0);
    } else {
      append(column.data(), bytes);
      if (big_endian_) {
        std::reverse(column.data().end() - bytes.size(), column.data().end());
      }
      column.nulls().push_back(0);
    }
    return true;
  }

  Field field_;
  bool big_endian_;
  std::optional<Charset> charset_;
};

class RawEncoder final : public Encoder {
 public:
  RawEncoder(std::string name, const Settings& settings)
      : name_(std::move(name)), big_endian_(settings.big_endian), charset_(settings.open_charset()) {}

  void encode(EncodeColumns columns, std::span<const Origin> origins, Column& out, RowErrors& errors) override {
    const Column& column = *columns[0];
    if (charset_) {
      convert(column, origins, out, errors);
      return;
    }
    if (column.type().layout() == Layout::kBytes) {
      out.append_range(column, 0, origins.size());
      return;
    }
    const size_t width = column.type().width();
    for (size_t row = 0; row < origins.size(); ++row) {
      if (column.is_null(row)) {
        out.append_null();
        continue;
      }
      out.append_bytes(view(column.data()).substr(row * width, width));
      if (big_endian_) {
        std::reverse(out.data().end() - width, out.data().end());
      }
    }
  }

  size_t most_bytes(EncodeColumns columns) const override { return charset_ ? SIZE_MAX : columns[0]->data().size(); }

 private:
  void convert(const Column& column, std::span<const Origin> origins, Column& out, RowErrors& errors) {
    for (size_t row = 0; charset_ && row < origins.size(); ++row) {
      if (column.is_null(row)) {
        out.append_null();
      } else if (charset_->from_utf8(column.bytes(row), out.data())) {
        out.finish_bytes();
      } else {
        out.append_null();
        errors.push_back({origins[row], name_,
                          absl::StrCat(show_value(column, row), " has a character that ", charset_->name(), " lacks")});
      }
    }
  }

  std::string name_;
  bool big_endian_;
  std::optional<Charset> charset_;
};

Settings check_options(const Options& options, const Schema& fields) {
  if (fields.size() != 1) {
    throw_invalid(absl::StrCat("the raw format holds exactly one physical column, but there are ", fields.size()));
  }
  const Type& type = fields[0].type;
  if (type.layout() != Layout::kBytes && !type.is_integer() && !type.is_floating() && type.id() != TypeId::kBoolean) {
    throw_invalid(absl::StrCat("the raw format cannot hold column ", fields[0].name, " of type ", type.to_string(),
                               "; it holds text, bytes, BOOLEAN, integers, FLOAT and DOUBLE"));
  }
  Settings settings{.big_endian = options.text(kEndianness) == "big-endian"};
  const std::string charset = options.text(kCharset);
  if (type.is_text() && !absl::EqualsIgnoreCase(charset, "UTF-8") && !absl::EqualsIgnoreCase(charset, "UTF8")) {
    settings.charset = Charset(charset).name();
  }
  return settings;
}

DecoderFactory prepare_decoder(const Options& options, const DecodeColumns& columns) {
  const Settings settings = check_options(options, columns.all);
  return [field = columns.all[0], settings] { return std::make_unique<RawDecoder>(field, settings); };
}

std::unique_ptr<Encoder> make_encoder(const Options& options, const Schema& fields) {
  const Settings settings = check_options(options, fields);
  return std::make_unique<RawEncoder>(fields[0].name, settings);
}

}  // namespace

const Format& raw_format() {
  static constexpr Format kFormat{.name = "raw",
                                  .options = kOptions,
                                  .prepare_decoder = prepare_decoder,
                                  .make_encoder = make_encoder,
                                  .reads_tombstones = true};
  return kFormat;
}

}  // namespace millrace
