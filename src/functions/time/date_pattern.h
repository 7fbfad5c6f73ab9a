#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/calendar.h"
#include "core/pod_vector.h"

namespace millrace {

// Java has two languages of date patterns, and Flink uses both.
enum class DateDialect : uint8_t {
  kDateTimeFormatter,  // S is a fraction, u the year, and [ ] an optional part. Parsing is strict.
  kSimpleDateFormat,   // S counts milliseconds, and u is the weekday. Parsing ignores widths and trailing text.
};

inline constexpr std::string_view kSqlDatePattern = "yyyy-MM-dd HH:mm:ss";

// A wall clock, and how far it is ahead of UTC, if that is known.
struct WallTime {
  Timestamp wall;
  std::optional<int64_t> offset_seconds;
  std::string_view zone_abbreviation;
};

// A pattern such as "yyyy-MM-dd HH:mm:ss". Names and weeks are those of the United States: a week begins on Sunday,
// and week 1 holds the first day of the year or month. The calendar is Gregorian throughout.
class DatePattern {
 public:
  // A run of one letter, a bracket, or plain text if there is no letter.
  struct Token {
    char letter = 0;
    int count = 0;
    int padded_width = 0;
    std::string text;
  };

  DatePattern(std::string_view pattern, DateDialect dialect);

  const std::string& text() const { return text_; }
  // What is wrong with the pattern. If it is not empty, the rest may not be used.
  const std::string& problem() const { return problem_; }
  bool has_any_of(std::string_view letters) const;
  // False for a zone's full name, and for a period of the day such as "in the morning".
  bool supported() const;
  bool names_zone() const { return names_zone_; }

  // False if the pattern needs an offset and there is none.
  bool format(const WallTime& time, Bytes& out) const;
  // Nothing if the text does not match, or names a day or time that does not exist.
  std::optional<WallTime> parse(std::string_view text) const;

 private:
  void add_text(std::string_view text);
  void add_letters(char letter, int count);
  size_t add_quoted(size_t begin);

  std::string text_;
  DateDialect dialect_;
  std::vector<Token> tokens_;
  std::string problem_;
  bool names_zone_ = false;
  bool is_sql_pattern_ = text_ == kSqlDatePattern;
};

// The names for which a token stands, in the order of their values; none if it stands for a number.
std::span<const std::string_view> names_of(const DatePattern::Token& token, DateDialect dialect);

// 0 for Sunday.
constexpr int64_t weekday_of(int64_t day) { return floor_mod(day + 4, 7); }

}  // namespace millrace
