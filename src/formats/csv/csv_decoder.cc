#include "formats/csv/csv_decoder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/format_value.h"
#include "core/text/utf8.h"
#include "formats/csv/field_scanner.h"
#include "formats/csv/field_values.h"
#include "formats/record_checks.h"

namespace millrace::csv {
namespace {

constexpr std::string_view kSkipHeader = "set 'csv.ignore-first-line' = 'true'";

// Makes "Order ID" and "order_id" the same.
std::string plain_name(std::string_view name) {
  std::string plain = absl::AsciiStrToLower(name);
  std::erase_if(plain, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return plain;
}

std::vector<std::string> sorted(std::vector<std::string> names) {
  std::ranges::sort(names);
  return names;
}

class CsvDecoder final : public Decoder {
 public:
  CsvDecoder(DecodeColumns columns, const ReadOptions& options)
      : columns_(std::move(columns)),
        options_(options),
        scanner_(options.dialect, options.trim_spaces, options.allow_comments),
        targets_(columns_.all.size()) {}

  void decode(std::span<const Record> records, Batch& out, DecodeReport& report) override {
    for (size_t i = 0; i < columns_.wanted.size(); ++i) {
      targets_[columns_.wanted[i]] = out.columns[i].get();
    }
    text_.clear();
    for (const Record& record : records) {
      append(text_, record.bytes.size() > kMaxRecordBytes ? "" : record.bytes);
      text_.push_back('\n');
    }
    check_utf8_ = !is_utf8(view(text_));
    check_values_ = check_utf8_ || options_.empty_as_null || options_.dialect.null_literal;
    const char* p = text_.data();
    for (const Record& record : records) {
      const bool oversized = record.bytes.size() > kMaxRecordBytes;
      const std::string_view text(p, oversized ? 0 : record.bytes.size());
      p += text.size() + 1;
      const size_t first_row = out.rows();
      nulled_values_ = 0;
      try {
        if (oversized) {
          throw BadRecord{.reason = oversized_record_reason()};
        }
        read_record(text, record.origin, out);
        report.nulled_values += nulled_values_;
      } catch (const BadRecord& bad) {
        out.truncate(first_row);
        refuse({record.origin, bad.column, bad.reason + likely_cause(text, !bad.column.empty())}, report);
      }
    }
  }

  size_t find_record_end(std::string_view text, bool complete) const override {
    return scanner_.find_record_end(text, complete);
  }

 private:
  [[gnu::always_inline]] void read_record(std::string_view text, Origin origin, Batch& out) {
    if (text.starts_with(kByteOrderMark)) [[unlikely]] {
      text.remove_prefix(kByteOrderMark.size());
    }
    scanner_.open(text);
    before_first_line_ |= columns_.from_files && origin.offset == 1;
    do {
      may_be_header_ = false;
      const bool unusual = options_.allow_comments || before_first_line_ || *scanner_.position() <= ' ';
      if (!unusual || starts_row()) [[likely]] {
        read_row();
        out.finish_row(origin);
      }
    } while (!scanner_.at_end());
  }

  // Otherwise moves past a comment, a blank line or the header. In a table of one column, a blank line is a value.
  bool starts_row() {
    if (!scanner_.skip_comments() || (targets_.size() > 1 && scanner_.skip_blank_line())) {
      return false;
    }
    return !std::exchange(before_first_line_, false) || !skip_header();
  }

  bool skip_header() {
    if (options_.ignore_first_line == false) {
      return false;
    }
    FieldScanner ahead = scanner_;
    std::vector<std::string> found;
    do {
      found.push_back(plain_name(ahead.next()));
    } while (!ahead.line_ended());
    found.resize(std::min(found.size(), targets_.size()));
    std::vector<std::string> declared;
    for (const Field& field : columns_.all) {
      declared.push_back(plain_name(field.name));
    }
    const bool names_columns = sorted(found) == sorted(declared);
    if (names_columns && found != declared) {
      // As a row error, this could be skipped, and every row after it be wrong.
      throw_failed(
          absl::StrCat("the header names the table's columns in another order, but fields are read by "
                       "position; declare the columns in the order of ",
                       quote(trim({scanner_.position(), ahead.position()}))));
    }
    if (options_.ignore_first_line) {
      scanner_ = ahead;
      return true;
    }
    if (names_columns) {
      throw BadRecord{.reason = absl::StrCat("the line is a header with the columns' names; to skip it, ", kSkipHeader,
                                             ", or 'false' to read it as a row")};
    }
    may_be_header_ = true;
    return false;
  }

  [[gnu::always_inline]] void read_row() {
    const size_t count = targets_.size();
    size_t index = 0;
    do {
      const std::string_view text = scanner_.next();
      if (Column* column = targets_[index]; column != nullptr && (needs_checks(text) || !append_usual(*column, text))) {
        append_field(*column, text, index);
      }
    } while (++index < count && !scanner_.line_ended());
    if (index < count) [[unlikely]] {
      fill_missing_fields(index);
    } else if (!scanner_.line_ended()) [[unlikely]] {
      skip_extra_fields();
    }
  }

  // Whether the text may be broken, or mean NULL.
  bool needs_checks(std::string_view text) const {
    return check_values_ && (check_utf8_ || text.empty() || text == options_.dialect.null_literal);
  }

  void append_field(Column& column, std::string_view text, size_t index) {
    if (!text.empty() && text == options_.dialect.null_literal && column.type().is_text() &&
        scanner_.was_quoted(text)) {
      column.append_bytes(text);
    } else if (column.child_count() == 0) {
      append_value(column, text, index);
    } else if (text.empty() ? options_.empty_as_null : text == options_.dialect.null_literal) {
      column.append_null();
    } else {
      append_nested(column, text, index);
    }
  }

  void append_nested(Column& column, std::string_view text, size_t index) {
    elements_.clear();
    if (!trim(text).empty()) {
      for (const std::string_view element : absl::StrSplit(text, options_.dialect.element_delimiter)) {
        elements_.push_back(options_.trim_spaces ? trim(element) : element);
      }
    }
    const bool is_row = column.type().id() == TypeId::kRow;
    if (is_row && elements_.empty()) {
      column.append_null();
      return;
    }
    const size_t count = is_row ? column.child_count() : elements_.size();
    if (elements_.size() != count) {
      tolerate(index,
               absl::StrCat(quote(text), " has ", count_of(elements_.size(), "field"), ", but the ROW has ", count,
                            "; 'csv.array-element-delimiter' is ", quote(options_.dialect.element_delimiter)));
    }
    for (size_t i = 0; i < count; ++i) {
      Column& child = column.child(is_row ? i : 0);
      i < elements_.size() ? append_value(child, elements_[i], index) : child.append_null();
    }
    column.finish_nested();
  }

  void append_value(Column& column, std::string_view text, size_t index) {
    if (text == options_.dialect.null_literal || (text.empty() && options_.empty_as_null)) {
      column.append_null();
    } else if (check_utf8_ && !is_utf8(text)) {
      tolerate(index, absl::StrCat(quote(text), " is not valid UTF-8; CSV must be saved in that encoding"));
      column.append_null();
    } else if (!append_usual(column, text)) {
      if (const Parsed parsed = append_scalar(column, text); parsed != Parsed::kOk) {
        tolerate(index, options_.ignore_parse_errors ? "" : explain_mismatch(column.type(), text, parsed));
        column.append_null();
      }
    }
  }

  // Throws, unless a bad value is to be NULL.
  void tolerate(size_t index, std::string reason) {
    if (!options_.ignore_parse_errors) {
      throw BadRecord{.column = columns_.all[index].name, .reason = std::move(reason)};
    }
    ++nulled_values_;
  }

  std::string count_mismatch(size_t fields) const {
    return absl::StrCat("the line has ", count_of(fields, "field"), ", but the table has ",
                        count_of(targets_.size(), "column"));
  }

  void fill_missing_fields(size_t found) {
    if (!options_.ignore_parse_errors || options_.fail_on_missing_columns) {
      throw BadRecord{.reason = count_mismatch(found)};
    }
    for (Column* column : std::span(targets_).subspan(found)) {
      if (column != nullptr) {
        column->append_null();
        ++nulled_values_;
      }
    }
  }

  void skip_extra_fields() {
    const bool trailing_comma = trim(scanner_.next()).empty() && scanner_.line_ended();
    size_t fields = targets_.size() + 1;
    for (; !scanner_.line_ended(); ++fields) {
      scanner_.next();
    }
    if (!options_.ignore_extra_fields && !(trailing_comma && options_.allow_trailing_comma)) {
      throw BadRecord{.reason = absl::StrCat(count_mismatch(fields), "; put a field that holds ",
                                             quote(options_.dialect.delimiter),
                                             " in quotes, or set 'csv.ignore-trailing-unmappable' = 'true'")};
    }
  }

  std::string likely_cause(std::string_view text, bool in_field) const {
    const auto needed = static_cast<std::ptrdiff_t>(std::max<size_t>(targets_.size(), 2) - 1);
    for (const std::string_view other : {";", "\t", "|", ",", "\x01"}) {
      const bool parts_elements =
          other == options_.dialect.element_delimiter &&
          std::ranges::any_of(columns_.all, [](const Field& f) { return !f.type.fields().empty(); });
      if (other != options_.dialect.delimiter && !parts_elements && std::ranges::count(text, other[0]) >= needed) {
        const std::string shown = other == "\x01" ? "'\\u0001'" : quote(other);
        return absl::StrCat("; if ", shown, " parts the fields, set 'csv.field-delimiter' = ", shown);
      }
    }
    if (text.starts_with('#')) {
      return "; if this line is a comment, set 'csv.allow-comments' = 'true'";
    }
    if (may_be_header_) {
      return absl::StrCat("; if this line is a header, ", kSkipHeader);
    }
    return in_field ? describe_line(text) : "";
  }

  // What a line with a bad field is as a whole.
  std::string describe_line(std::string_view text) const {
    const std::vector<std::string_view> fields = absl::StrSplit(text, options_.dialect.delimiter);
    if (plain_name(fields[0]) == plain_name(columns_.all[0].name)) {
      return "; the line looks like a header, which can be skipped only as the first line of a file";
    }
    if (fields.size() > 1 && std::ranges::all_of(fields, &std::string_view::empty)) {
      return "; every field of this line is empty";
    }
    return fields.size() < targets_.size() ? "; " + count_mismatch(fields.size()) : "";
  }

  void refuse(RowError error, DecodeReport& report) const {
    if (options_.ignore_parse_errors) {
      ++report.skipped_records;
    } else {
      report.errors.push_back(std::move(error));
    }
  }

  DecodeColumns columns_;
  ReadOptions options_;
  FieldScanner scanner_;
  std::vector<Column*> targets_;  // By field; null for one that is not wanted.
  Bytes text_;                    // The records, with the padding that the scanner needs.
  std::vector<std::string_view> elements_;
  bool check_utf8_ = false;
  bool check_values_ = false;
  bool before_first_line_ = false;
  bool may_be_header_ = false;
  uint64_t nulled_values_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> make_decoder(const DecodeColumns& columns, const ReadOptions& options) {
  return std::make_unique<CsvDecoder>(columns, options);
}

}  // namespace millrace::csv
