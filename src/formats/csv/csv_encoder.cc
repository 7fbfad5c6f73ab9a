#include "formats/csv/csv_encoder.h"

#include <algorithm>
#include <utility>

#include "core/chunk.h"
#include "core/find_byte.h"
#include "core/format_value.h"

namespace millrace::csv {
namespace {

// Flink puts longer text in quotes without looking at it. It counts UTF-16 units.
constexpr size_t kLongestBare = 24;

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

size_t utf16_length(std::string_view text) {
  return std::ranges::count_if(text, starts_character) +
         std::ranges::count_if(text, [](unsigned char byte) { return byte >= 0xF0; });
}

class CsvEncoder final : public Encoder {
 public:
  CsvEncoder(Schema fields, Dialect dialect, ScalarStyle style)
      : fields_(std::move(fields)),
        dialect_(std::move(dialect)),
        style_(style),
        null_(dialect_.null_literal.value_or("")),
        quote_(dialect_.quote.value_or('\0')),
        highest_unsafe_(std::max(dialect_.delimiter, std::string(1, quote_))) {}

  void encode(EncodeColumns columns, std::span<const Origin> origins, Column& out, RowErrors& /*errors*/) override {
    Bytes& text = out.data();
    for (size_t row = 0; row < origins.size(); ++row) {
      for (size_t i = 0; i < columns.size(); ++i) {
        if (i > 0) {
          dialect_.delimiter.size() == 1 ? text.push_back(dialect_.delimiter[0]) : append(text, dialect_.delimiter);
        }
        write_field(*columns[i], row, text);
      }
      out.finish_bytes();
    }
  }

  size_t most_bytes(EncodeColumns columns) const override { return most_text_bytes(fields_, columns, null_.size()); }

 private:
  [[gnu::always_inline]] void write_field(const Column& column, size_t row, Bytes& out) {
    const Type& type = column.type();
    if (column.is_null(row)) {
      append(out, null_);
    } else if (type.is_text()) {
      write_text(column.bytes(row), out);
    } else if (type.id() == TypeId::kInt) {
      format_integer(column.values<int32_t>()[row], out);
    } else if (column.child_count() == 0 && !is_written_as_text(type)) {
      format_scalar(column, row, style_, out);
    } else {
      field_.clear();
      column.child_count() == 0 ? format_scalar(column, row, style_, field_) : join_elements(column, row);
      write_text(view(field_), out);
    }
  }

  void join_elements(const Column& column, size_t row) {
    const bool is_row = column.type().id() == TypeId::kRow;
    const size_t count = is_row ? column.child_count() : column.offsets()[row + 1] - column.offsets()[row];
    for (size_t i = 0; i < count; ++i) {
      const Column& child = column.child(is_row ? i : 0);
      const size_t place = is_row ? row : column.offsets()[row] + i;
      append(field_, i == 0 ? std::string_view() : dialect_.element_delimiter);
      child.is_null(place) ? append(field_, null_) : format_scalar(child, place, style_, field_);
    }
  }

  // Flink's test is loose: any character up to the delimiter or the quote counts, whichever is higher.
  [[gnu::always_inline]] bool needs_quotes(std::string_view text) const {
    if (!null_.empty() && text == null_) [[unlikely]] {
      return true;  // Unlike in Flink, which would read it back as NULL.
    }
    // A UTF-16 unit takes three bytes at most.
    if (text.size() > kLongestBare &&
        (text.size() > 3 * kLongestBare || !holds(text, [](Chunk chunk) { return chunk < 0; }) ||
         utf16_length(text) > kLongestBare)) {
      return true;
    }
    if (highest_unsafe_.size() > 1) [[unlikely]] {
      return std::ranges::any_of(text, [&](const char& byte) {
        return starts_character(byte) && text.substr(&byte - text.data(), highest_unsafe_.size()) <= highest_unsafe_;
      });
    }
    const auto highest = static_cast<signed char>(highest_unsafe_[0]);
    const auto escape = static_cast<signed char>(dialect_.escape.value_or('\\'));
    return holds(text, [&](Chunk chunk) { return ((chunk >= 0) & (chunk <= highest)) | (chunk == escape); });
  }

  [[gnu::always_inline]] void write_text(std::string_view text, Bytes& out) const {
    if (!dialect_.quote || !needs_quotes(text)) {
      append_padded(out, text);
      return;
    }
    const auto quote = static_cast<signed char>(quote_);
    const auto escape = static_cast<signed char>(dialect_.escape.value_or(quote_));
    out.push_back(quote_);
    const auto is_doubled = [&](Chunk chunk) { return (chunk == quote) | (chunk == escape); };
    if (holds(text, is_doubled)) {
      for (size_t stop = 0; (stop = find_byte(text, 0, is_doubled)) < text.size(); text.remove_prefix(stop + 1)) {
        append_padded(out, text.substr(0, stop + 1));
        out.push_back(text[stop]);
      }
    }
    append_padded(out, text);
    out.push_back(quote_);
  }

  Schema fields_;
  Dialect dialect_;
  ScalarStyle style_;
  std::string null_;
  char quote_;
  std::string highest_unsafe_;
  Bytes field_;
};

}  // namespace

std::unique_ptr<Encoder> make_encoder(const Schema& fields, const Dialect& dialect, ScalarStyle style) {
  return std::make_unique<CsvEncoder>(fields, dialect, style);
}

}  // namespace millrace::csv
