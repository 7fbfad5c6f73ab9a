#include "formats/csv/field_scanner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/find_byte.h"
#include "core/format_value.h"
#include "core/parse_value.h"

namespace millrace::csv {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kQuotesAsText =
    "; if quotes are plain text here, set 'csv.disable-quote-character' = 'true'";

}  // namespace

FieldScanner::FieldScanner(Dialect dialect, bool trim_spaces, bool allow_comments)
    : dialect_(std::move(dialect)),
      trim_spaces_(trim_spaces),
      allow_comments_(allow_comments),
      plain_(!trim_spaces && dialect_.delimiter.size() == 1),
      delimiter_(dialect_.delimiter[0]),
      quote_(dialect_.quote.value_or('\n')),
      escape_(dialect_.escape.value_or('\n')),
      delimiters_(Chunk{} + static_cast<signed char>(delimiter_)),
      escapes_(Chunk{} + static_cast<signed char>(escape_)) {}

bool FieldScanner::skip_comments() {
  while (allow_comments_ && !at_end()) {
    if (*at_ == '#') {
      at_ = std::find_if(at_, end_, is_line_end);
    } else if ((*at_ == ' ' && delimiter_ != ' ') || is_line_end(*at_)) {
      ++at_;
    } else {
      return true;
    }
  }
  return !allow_comments_;
}

bool FieldScanner::skip_blank_line() {
  const char* first = at_;
  skip_blanks();
  if (is_line_end(*at_)) {
    return take_separator();
  }
  at_ = first;
  return false;
}

void FieldScanner::skip_blanks() {
  while (is_blank(*at_)) {
    ++at_;
  }
}

bool FieldScanner::take_separator() {
  line_ended_ = is_line_end(*at_);
  if (line_ended_) {
    at_ += at_[0] == '\r' && at_[1] == '\n' ? 2 : 1;
    return true;
  }
  const bool found = std::string_view(at_, end_).starts_with(dialect_.delimiter);
  at_ += found ? dialect_.delimiter.size() : 0;
  return found;
}

std::string_view FieldScanner::next_unusual() {
  field_.clear();
  if (trim_spaces_) {
    skip_blanks();
  }
  if (dialect_.quote == *at_) {
    const std::string_view field = read_quoted();
    last_quoted_ = field.data();
    return field;
  }
  last_quoted_ = nullptr;
  read_unquoted();
  const std::string_view field = finish_field();
  return trim_spaces_ ? trim(field) : field;
}

std::string_view FieldScanner::finish_field() {
  field_.push_back('\n');
  return {field_.data(), field_.size() - 1};
}

void FieldScanner::read_unquoted() {
  while (true) {
    const char* stop = find_special(at_);
    append(field_, {at_, stop});
    at_ = stop;
    if (take_separator()) {
      return;
    }
    dialect_.escape == *at_ ? read_escape() : field_.push_back(*at_++);
  }
}

std::string_view FieldScanner::read_quoted() {
  const char* first = at_++;
  while (true) {
    const char* stop = at_ + find_quote_or_escape({at_, end_}, 0);
    // Text without a doubled quote or an escape is taken as it lies.
    if (at_ == first + 1 && plain_ && stop < end_ && *stop == quote_ && (stop[1] == delimiter_ || stop[1] == '\n')) {
      line_ended_ = stop[1] == '\n';
      at_ = stop + 2;
      return {first + 1, stop};
    }
    append(field_, {at_, stop});
    at_ = stop;
    if (at_end()) {
      throw BadRecord{.reason =
                          absl::StrCat("the field ", quote({first, end_}), " has no closing quote", kQuotesAsText)};
    }
    if (*at_ != quote_) {
      read_escape();
    } else if (*++at_ == quote_) {
      field_.push_back(*at_++);
    } else {
      break;
    }
  }
  skip_blanks();
  if (!take_separator()) {
    throw BadRecord{.reason = absl::StrCat("the field ", quote({first, at_}), " is followed by ", quote({at_, end_}),
                                           " instead of ", quote(dialect_.delimiter),
                                           "; double each quote within a field, or set 'csv.escape-character'",
                                           kQuotesAsText)};
  }
  return finish_field();
}

void FieldScanner::read_escape() {
  if (++at_ >= end_) {
    throw BadRecord{.reason = "the record ends in the 'csv.escape-character', with nothing to escape"};
  }
  constexpr std::string_view kLetters = "0nrt";
  constexpr std::string_view kMeanings{"\0\n\r\t", 4};
  const size_t known = kLetters.find(*at_);
  field_.push_back(known == kNone ? *at_ : kMeanings[known]);
  ++at_;
}

size_t FieldScanner::find_quote_or_escape(std::string_view text, size_t at) const {
  const auto quote = static_cast<signed char>(quote_);
  const auto escape = static_cast<signed char>(dialect_.escape.value_or(quote_));
  return find_byte(text, at, [&](Chunk chunk) { return (chunk == quote) | (chunk == escape); });
}

size_t FieldScanner::find_closing_quote(std::string_view text, size_t at) const {
  for (++at; (at = find_quote_or_escape(text, at)) < text.size(); at += 2) {
    if (text[at] == quote_ && !text.substr(at + 1).starts_with(quote_)) {
      return at;
    }
  }
  return kNone;
}

// A quote that is never closed, or is closed in the middle of a field, spoils only its own line.
size_t FieldScanner::find_record_end(std::string_view text, bool complete) const {
  const size_t first_break = text.find('\n');
  const std::string_view line = text.substr(0, first_break);
  if ((!line.contains(quote_) && !(dialect_.escape && line.contains(escape_))) ||
      (allow_comments_ && trim(line).starts_with('#'))) [[likely]] {
    return first_break;
  }
  const auto after_blanks = [&](size_t at) {
    return std::find_if_not(text.begin() + at, text.end(), [&](char c) { return is_blank(c); }) - text.begin();
  };
  const auto is_separator = [&](size_t at) {
    return at == text.size() || is_line_end(text[at]) ||
           (text[at] == delimiter_ && (plain_ || text.substr(at).starts_with(dialect_.delimiter)));
  };
  for (size_t at = allow_comments_ ? after_blanks(0) : 0; at < text.size();) {
    at = trim_spaces_ ? after_blanks(at) : at;
    if (dialect_.quote && text.substr(at).starts_with(quote_)) {
      const size_t closing = find_closing_quote(text, at);
      if (closing == kNone && !complete) {
        return kNone;
      }
      if (closing == kNone || !is_separator(after_blanks(closing + 1))) {
        return text.find('\n', at);
      }
      at = closing + 1;
    }
    while (!is_separator(at = find_byte(text, at, [&](Chunk chunk) { return is_special(chunk); }))) {
      at = std::min(at + (dialect_.escape == text[at] ? 2 : 1), text.size());
    }
    if (text.substr(at).starts_with('\n')) {
      return at;
    }
    at += text.substr(at).starts_with('\r') ? 1 : dialect_.delimiter.size();
  }
  return kNone;
}

}  // namespace millrace::csv
