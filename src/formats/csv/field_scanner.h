#pragma once

#include <string>
#include <string_view>

#include "core/chunk.h"
#include "core/pod_vector.h"
#include "formats/csv/dialect.h"

namespace millrace::csv {

// Why a record gives no row.
struct BadRecord {
  std::string column;
  std::string reason;
};

// Cuts the lines of a record into fields, by the rules of the library that Flink uses: a quote counts only at the start
// of a field, and a line ends at LF, CRLF or CR.
class FieldScanner {
 public:
  FieldScanner(Dialect dialect, bool trim_spaces, bool allow_comments);

  // The record must be followed by a line feed and then kVectorSlack readable bytes.
  void open(std::string_view record) {
    at_ = record.begin();
    end_ = record.end();
    last_quoted_ = nullptr;
  }
  bool at_end() const { return at_ >= end_; }
  const char* position() const { return at_; }

  // Moves past blanks and comments at the start of a line, if comments are allowed. Returns whether a field follows.
  bool skip_comments();
  // Moves past a line that has only blanks, and says whether there was one.
  bool skip_blank_line();

  // The next field, without quotes and escapes. It is padded as the record is, and valid until the next call.
  // Throws BadRecord.
  [[gnu::always_inline]] std::string_view next() {
    const char* first = at_;
    const char* stop = find_special(first);
    if (plain_ && *first != quote_) [[likely]] {
      if (*stop == delimiter_ || *stop == '\n') [[likely]] {
        line_ended_ = *stop == '\n';
        at_ = stop + 1;
        return {first, stop};
      }
    }
    return next_unusual();
  }
  // Whether the last field, which is `field`, stood in quotes.
  bool was_quoted(std::string_view field) const { return field.data() == last_quoted_; }
  // Whether the last field was the last of its line.
  bool line_ended() const { return line_ended_; }

  // As Decoder::find_record_end().
  size_t find_record_end(std::string_view text, bool complete) const;

 private:
  Chunk is_special(Chunk chunk) const {
    return (chunk == delimiters_) | (chunk == escapes_) | (chunk == '\n') | (chunk == '\r');
  }
  const char* find_special(const char* p) const {
    for (;; p += kChunkBytes) {
      const Matches special(is_special(load_chunk(p)));
      if (special.any()) {
        return p + special.first();
      }
    }
  }
  std::string_view next_unusual();
  std::string_view read_quoted();
  std::string_view finish_field();
  void read_unquoted();
  void read_escape();
  void skip_blanks();
  bool take_separator();
  bool is_blank(char c) const { return static_cast<unsigned char>(c) <= ' ' && c != delimiter_ && !is_line_end(c); }
  static bool is_line_end(char c) { return c == '\n' || c == '\r'; }
  size_t find_quote_or_escape(std::string_view text, size_t at) const;
  size_t find_closing_quote(std::string_view text, size_t at) const;

  Dialect dialect_;
  bool trim_spaces_;
  bool allow_comments_;
  bool plain_;      // Whether a field without quotes and escapes can be taken as it lies.
  char delimiter_;  // Its first byte.
  char quote_;      // These two are a line feed when there is none.
  char escape_;
  Chunk delimiters_;
  Chunk escapes_;

  const char* at_ = nullptr;
  const char* end_ = nullptr;
  bool line_ended_ = false;
  const char* last_quoted_ = nullptr;  // The text of the last unusual field, if it stood in quotes.
  Bytes field_;
};

}  // namespace millrace::csv
