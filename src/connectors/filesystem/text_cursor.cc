#include "connectors/filesystem/text_cursor.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "connectors/batch_records.h"
#include "connectors/filesystem/line_file.h"
#include "core/format_value.h"
#include "core/parse_value.h"

namespace millrace::files {
namespace {

constexpr std::string_view kOneRecordPerLine = "each record must be on one line, as `jq -c` writes them";

// Adds to an error what its line shows about the way the file was saved.
void add_layout_hint(std::string_view line, RowError& error) {
  line = trim(line);
  if (!error.column.empty() || line.empty()) {
    return;
  }
  if (std::string_view("{[,").contains(line.back())) {
    absl::StrAppend(&error.reason, "; if the JSON goes on in the next line: ", kOneRecordPerLine);
  } else if (line.contains('\r')) {
    absl::StrAppend(&error.reason, "; lines must end in LF or CRLF, not in CR alone");
  }
}

// What to look for in a file's first lines. A wrong layout fails the job: as row errors, its lines could all be
// skipped without a word about the cause.
struct LayoutChecks {
  bool json = false;
  bool separator = false;   // CSV that is taken to have commas only because no option says otherwise.
  size_t text_columns = 0;  // The number of columns, if all are text.
  std::string header;       // The columns' letters and digits, if a CSV file's first line is skipped.
};

void check_json_layout(const ListedFile& file, std::span<const Record> lines) {
  const auto first = std::ranges::find_if(lines, [](const Record& line) { return !trim(line.bytes).empty(); });
  if (lines.end() - first > 1 && trim(first->bytes).find_first_not_of("[{ ") == std::string_view::npos) {
    throw_failed(absl::StrCat("file ", file.path, ", line ", first->origin.offset,
                              ": the JSON is pretty-printed over several lines; ", kOneRecordPerLine));
  }
}

size_t count_unquoted(std::string_view line, char wanted) {
  size_t count = 0;
  bool quoted = false;
  for (const char c : line) {
    quoted ^= c == '"';
    count += !quoted && c == wanted ? 1 : 0;
  }
  return count;
}

// Whether every line has the same number of `separator`, and commas do not explain the lines better.
bool is_parted_by(char separator, std::span<const Record> lines, size_t text_columns) {
  size_t each = 0;
  size_t counted = 0;
  for (const Record& line : lines) {
    if (trim(line.bytes).empty()) {
      continue;
    }
    const size_t count = count_unquoted(line.bytes, separator);
    const bool fits_table = text_columns == 1 || count + 1 == text_columns;
    if (count == 0 || (counted++ > 0 && count != each) || (!fits_table && count_unquoted(line.bytes, ',') > 0)) {
      return false;
    }
    each = count;
  }
  return counted > 1;
}

void check_separator(const ListedFile& file, std::span<const Record> lines, size_t text_columns) {
  for (const char separator : {';', '\t', '|'}) {
    if (is_parted_by(separator, lines, text_columns)) {
      const std::string shown = quote({&separator, 1});
      throw_failed(absl::StrCat("file ", file.path, ": its lines all hold the same number of ", shown, "; if ", shown,
                                " parts the fields, set 'csv.field-delimiter' = ", shown,
                                ", and otherwise set it to ','"));
    }
  }
}

std::string letters_and_digits(std::string_view text) {
  std::string kept = absl::AsciiStrToLower(text);
  std::erase_if(kept, [](char c) { return absl::ascii_isascii(c) && !absl::ascii_isalnum(c); });
  return kept;
}

// Under a title, the header would pass for a row of text.
void check_header_is_first(const ListedFile& file, std::span<const Record> lines, const std::string& header) {
  constexpr size_t kLinesSearched = 10;
  bool first = true;
  for (const Record& line : lines.first(std::min(lines.size(), kLinesSearched))) {
    if (trim(line.bytes).empty() || line.bytes.starts_with('#')) {
      continue;
    }
    if (!std::exchange(first, false) && letters_and_digits(line.bytes) == header) {
      throw_failed(absl::StrCat("file ", file.path, ", line ", line.origin.offset,
                                " is a header, but 'csv.ignore-first-line' skips only the first line; remove the "
                                "lines above it"));
    }
  }
}

std::string expected_header(const ConnectorRegistry::ChosenFormat& format, const Schema& columns) {
  const Option* skips = find_declaration(format.format->options, "ignore-first-line");
  std::string header;
  if (skips != nullptr && format.options.has(*skips) && format.options.boolean(*skips) && columns.size() > 1) {
    for (const Field& field : columns) {
      header += letters_and_digits(field.name);
    }
  }
  return header;
}

class TextCursor final : public Cursor {
 public:
  TextCursor(const ListedFile& file, const FilePosition& from, Decoder& decoder, LayoutChecks checks)
      : file_(file), lines_(file, from), decoder_(decoder), checks_(std::move(checks)) {}

  bool read(Batch& out, DecodeReport& report) override {
    records_ = lines_.peek(decoder_, most_records_for(out));
    if (records_.empty()) {
      return false;
    }
    const bool at_start = records_[0].origin.offset == 1;
    if (at_start && checks_.json) {
      check_json_layout(file_, records_);
    }
    const size_t earlier_errors = report.errors.size();
    try {
      decoder_.decode(records_, out, report);
    } catch (const Error& error) {
      throw Error(error.kind(), absl::StrCat("file ", file_.path, ": ", error.what()));
    }
    // The decoder's own errors name the separator, and the line.
    if (at_start && checks_.separator && (report.errors.empty() || report.errors.front().origin.record > 0)) {
      check_separator(file_, records_, checks_.text_columns);
    }
    if (at_start && !checks_.header.empty() && report.errors.empty()) {
      check_header_is_first(file_, records_, checks_.header);
    }
    if (checks_.json) {
      for (RowError& error : std::span(report.errors).subspan(earlier_errors)) {
        add_layout_hint(records_[error.origin.record].bytes, error);
      }
    }
    return true;
  }

  FilePosition take(std::optional<uint32_t> stop_at) override {
    lines_.take(stop_at.value_or(records_.size()));
    return lines_.position();
  }

  std::span<const Record> records() const override { return records_; }
  std::string_view unit() const override { return "line"; }

 private:
  const ListedFile& file_;
  LineFile lines_;
  Decoder& decoder_;
  LayoutChecks checks_;
  std::span<const Record> records_;
};

}  // namespace

CursorFactory prepare_text_cursors(const ConnectorRegistry::ChosenFormat& format, const DecodeColumns& columns) {
  const auto all_columns = [&](auto test) { return std::ranges::all_of(columns.all, test, &Field::type); };
  const Option* delimiter = find_declaration(format.format->options, "field-delimiter");
  const LayoutChecks checks{
      .json = format.format->name.ends_with("json"),
      // The elements of a nested value are parted by semicolons.
      .separator = delimiter != nullptr && !format.options.has(*delimiter) &&
                   all_columns([](const Type& type) { return type.fields().empty(); }),
      .text_columns = all_columns([](const Type& type) { return type.is_text(); }) ? columns.all.size() : 0,
      .header = expected_header(format, columns.all)};
  return [checks, make_decoder = format.format->prepare_decoder(format.options, columns)]() -> OpenCursor {
    return [checks, decoder = std::shared_ptr(make_decoder())](const ListedFile& file, const FilePosition& from) {
      return std::make_unique<TextCursor>(file, from, *decoder, checks);
    };
  };
}

}  // namespace millrace::files
