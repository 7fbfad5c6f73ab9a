#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "core/decimal.h"
#include "core/parse_value.h"
#include "functions/time/date_pattern.h"
#include "functions/time/zone_names.h"

namespace millrace {
namespace {

using Token = DatePattern::Token;

bool is_offset(char letter) { return std::string_view("XxZOz").contains(letter); }

// What the text has said so far.
struct Fields {
  std::optional<int64_t> year;
  std::optional<int64_t> week_year;
  std::optional<int64_t> month;
  std::optional<int64_t> day;
  std::optional<int64_t> day_of_year;
  std::optional<int64_t> week;
  std::optional<int64_t> week_of_month;
  std::optional<int64_t> weekday_in_month;
  std::optional<int64_t> weekday;  // 0 for Sunday.
  std::optional<int64_t> epoch_day;
  std::optional<int64_t> hour;
  std::optional<int64_t> offset;
  std::string_view zone_abbreviation;
  int64_t hour_of_half_day = 0;
  int64_t minute = 0;
  int64_t second = 0;
  int64_t nanos = 0;
  int64_t nanos_of_day = 0;
  bool afternoon = false;
  bool before_christ = false;

  // Counts weeks as they are written: the first one holds `first_day`.
  int64_t day_in_week(int64_t first_day, int64_t number) const {
    return first_day - weekday_of(first_day) + ((number - 1) * 7) + weekday.value_or(0);
  }

  std::optional<int64_t> resolve_day() const {
    const int64_t written_year = year.value_or(week_year.value_or(1970));
    const CivilDate first{.year = static_cast<int32_t>(before_christ ? 1 - written_year : written_year),
                          .month = static_cast<int32_t>(month.value_or(1))};
    const int64_t new_year = to_days({.year = first.year});
    if (epoch_day) {
      return epoch_day;
    }
    if (day_of_year && !day) {
      const int64_t result = new_year + *day_of_year - 1;
      return to_civil(result).year == first.year ? std::optional(result) : std::nullopt;
    }
    if (day) {
      return *day <= days_in_month(first.year, first.month) ? std::optional(to_days(first) + *day - 1) : std::nullopt;
    }
    if (week || week_of_month) {
      return week ? day_in_week(new_year, *week) : day_in_week(to_days(first), *week_of_month);
    }
    if (weekday_in_month) {
      return to_days(first) + floor_mod(weekday.value_or(0) - weekday_of(to_days(first)), 7) +
             ((*weekday_in_month - 1) * 7);
    }
    return to_days(first);
  }
};

class Parser {
 public:
  Parser(std::string_view text, DateDialect dialect)
      : rest_(text), dialect_(dialect), is_simple_(dialect == DateDialect::kSimpleDateFormat) {}

  // Takes the first of the tokens.
  bool take(std::span<const Token> tokens) {
    const Token& token = tokens.front();
    if (token.letter == 0) {
      return absl::ConsumePrefix(&rest_, token.text);
    }
    if (is_simple_ || token.padded_width > 0) {
      rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    }
    if (is_offset(token.letter)) {
      return (token.letter == 'z' && take_abbreviation()) || take_offset();
    }
    if (const auto names = names_of(token, dialect_); !names.empty()) {
      return is_simple_ ? take_any_name(token) : take_name(token, names);
    }
    return take_number(tokens);
  }

  std::optional<WallTime> finish() const {
    const std::optional<int64_t> day = fields_.resolve_day();
    if (!day || (!is_simple_ && !rest_.empty())) {
      return std::nullopt;
    }
    const bool has_date = fields_.year && fields_.month && fields_.day;
    if (!is_simple_ && has_date && fields_.weekday && *fields_.weekday != weekday_of(*day)) {
      return std::nullopt;
    }
    const int64_t hour = fields_.hour.value_or(fields_.hour_of_half_day + (fields_.afternoon ? 12 : 0));
    const int64_t nanos = (((hour * 3600) + (fields_.minute * 60) + fields_.second) * kNanosPerSecond) + fields_.nanos +
                          fields_.nanos_of_day;
    // 24:00 is the end of the day.
    const Timestamp wall{.seconds = (*day * kSecondsPerDay) + (nanos / kNanosPerSecond),
                         .nanos = nanos % kNanosPerSecond};
    if (nanos > kSecondsPerDay * kNanosPerSecond || !wall.in_range()) {
      return std::nullopt;
    }
    return WallTime{.wall = wall, .offset_seconds = fields_.offset, .zone_abbreviation = fields_.zone_abbreviation};
  }

 private:
  size_t count_digits() const {
    return static_cast<size_t>(std::ranges::find_if_not(rest_, absl::ascii_isdigit) - rest_.begin());
  }

  int64_t take_digits(size_t count) {
    int64_t value = 0;
    for (const char digit : rest_.substr(0, count)) {
      value = (value * 10) + (digit - '0');
    }
    rest_.remove_prefix(count);
    return value;
  }

  bool is_number(const Token& token) const {
    return absl::ascii_isalpha(static_cast<unsigned char>(token.letter)) && !is_offset(token.letter) &&
           names_of(token, dialect_).empty();
  }

  // How many digits belong to the first token, as in "yyyyMMdd"; 0 if there are too few.
  size_t width_of_number(std::span<const Token> tokens) const {
    const Token& token = tokens.front();
    const auto count = static_cast<size_t>(token.count);
    const size_t available = count_digits();
    size_t reserved = 0;
    for (size_t i = 1; i < tokens.size() && is_number(tokens[i]); ++i) {
      reserved += static_cast<size_t>(tokens[i].count);
    }
    if (is_simple_) {
      return reserved > 0 ? std::min(count, available) : available;
    }
    if (available < count) {
      return 0;
    }
    const bool grows = token.letter != 'S' && (count == 1 || std::string_view("DAnNg").contains(token.letter));
    return grows ? std::max(count, available - std::min(reserved, available)) : count;
  }

  bool take_number(std::span<const Token> tokens) {
    const Token& token = tokens.front();
    const int sign = token.letter == 'g' && absl::ConsumePrefix(&rest_, "-") ? -1 : 1;
    const size_t width = width_of_number(tokens);
    if (width == 0 || width > 18) {
      return false;
    }
    int64_t value = sign * take_digits(width);
    if (token.letter == 'S') {
      // More than three digits of milliseconds can only be meant as a finer fraction.
      const size_t digits = is_simple_ ? std::max<size_t>(width, 3) : width;
      fields_.nanos = static_cast<int64_t>(value * kPowersOfTen[9] / kPowersOfTen[digits]);
      return true;
    }
    const bool is_year = token.letter == 'y' || token.letter == 'Y' || (token.letter == 'u' && !is_simple_);
    if (is_year && width == 2 && (is_simple_ ? token.count <= 2 : token.count == 2)) {
      const int64_t first = is_simple_ ? to_civil(Timestamp::now().seconds / kSecondsPerDay).year - 80 : 2000;
      value = first + floor_mod(value - first, 100);
    }
    return store(token.letter, value);
  }

  bool take_name(const Token& token, std::span<const std::string_view> names) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (is_simple_ ? absl::StartsWithIgnoreCase(rest_, names[i]) : rest_.starts_with(names[i])) {
        rest_.remove_prefix(names[i].size());
        return store(token.letter, static_cast<int64_t>(i) + 1);
      }
    }
    return false;
  }

  // Full or short, whatever the pattern says.
  bool take_any_name(const Token& token) {
    return take_name(token, names_of({.letter = token.letter, .count = 4}, dialect_)) ||
           take_name(token, names_of({.letter = token.letter, .count = 3}, dialect_));
  }

  bool take_abbreviation() {
    const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, absl::ascii_isupper));
    fields_.offset = offset_of_abbreviation(word);
    fields_.zone_abbreviation = word;
    return fields_.offset && absl::ConsumePrefix(&rest_, word);
  }

  // Any of Z, GMT, +08, +0800, +08:00 and GMT+8, whatever the pattern says.
  bool take_offset() {
    fields_.offset = 0;
    fields_.zone_abbreviation = {};
    const bool named = absl::ConsumePrefix(&rest_, "GMT") || absl::ConsumePrefix(&rest_, "UTC");
    const bool behind = absl::ConsumePrefix(&rest_, "-");
    if (!behind && !absl::ConsumePrefix(&rest_, "+")) {
      return named || absl::ConsumePrefix(&rest_, "Z");
    }
    if (count_digits() == 0) {
      return false;
    }
    int64_t seconds = take_digits(std::min<size_t>(count_digits(), 2)) * 3600;
    for (const int64_t unit : {60, 1}) {
      const bool separated = absl::ConsumePrefix(&rest_, ":");
      const int64_t part = count_digits() >= 2 ? take_digits(2) : (separated ? 60 : 0);
      if (part >= 60) {
        return false;
      }
      seconds += part * unit;
    }
    fields_.offset = behind ? -seconds : seconds;
    return seconds <= int64_t{18} * 3600;
  }

  // False if the field has no such value. The fields that have names count from 1.
  bool store(char letter, int64_t value) {
    const auto set = [value](auto& field, int64_t low, int64_t high) {
      field = value;
      return value >= low && value <= high;
    };
    switch (letter) {
      case 'y':
        return set(fields_.year, 1, 9999);
      case 'Y':
        return set(fields_.week_year, 0, 9999);
      case 'u':
        if (!is_simple_) {
          return set(fields_.year, 0, 9999);
        }
        fields_.weekday = value % 7;
        return value >= 1 && value <= 7;
      case 'M':
      case 'L':
        return set(fields_.month, 1, 12);
      case 'd':
        return set(fields_.day, 1, 31);
      case 'D':
        return set(fields_.day_of_year, 1, 366);
      case 'w':
        return set(fields_.week, 1, 53);
      case 'W':
        return set(fields_.week_of_month, 1, 6);
      case 'F':
        return set(fields_.weekday_in_month, 1, 5);
      case 'E':
      case 'e':
      case 'c':
        fields_.weekday = value - 1;
        return value >= 1 && value <= 7;
      case 'g':
        fields_.epoch_day = value + to_days({.year = 1858, .month = 11, .day = 17});
        return fields_.epoch_day >= kFirstDay && fields_.epoch_day <= kLastDay;
      case 'G':
        fields_.before_christ = value == 1;
        return true;
      case 'a':
        fields_.afternoon = value == 2;
        return true;
      case 'H':
        return set(fields_.hour, 0, 24);
      case 'k':
        fields_.hour = value % 24;
        return value <= 24;
      case 'h':
      case 'K':
        // SimpleDateFormat forgives hh where HH was meant, and jobs rely on that.
        fields_.hour_of_half_day = value == 12 ? 0 : value;
        return value <= (is_simple_ ? 23 : 12);
      case 'm':
        return set(fields_.minute, 0, 59);
      case 's':
        return set(fields_.second, 0, 59);
      case 'n':
        return set(fields_.nanos, 0, kNanosPerSecond - 1);
      case 'N':
        return set(fields_.nanos_of_day, 0, (kSecondsPerDay * kNanosPerSecond) - 1);
      case 'A':
        fields_.nanos_of_day = value % (kSecondsPerDay * 1000) * 1'000'000;
        return value < kSecondsPerDay * 1000;
      default:
        return value >= 1 && value <= 4;  // A quarter adds nothing to a date.
    }
  }

  std::string_view rest_;
  DateDialect dialect_;
  bool is_simple_;
  Fields fields_;
};

// The index of the bracket that closes the section in which `index` lies.
size_t end_of_section(std::span<const Token> tokens, size_t index) {
  for (int depth = 1;; ++index) {
    depth += (tokens[index].letter == '[' ? 1 : 0) - (tokens[index].letter == ']' ? 1 : 0);
    if (depth == 0) {
      return index;
    }
  }
}

}  // namespace

std::optional<WallTime> DatePattern::parse(std::string_view text) const {
  // SQL's own parser is several times as fast, and agrees with its pattern wherever it succeeds.
  const bool drops_fraction = dialect_ == DateDialect::kSimpleDateFormat && text.find('.') == text_.size();
  if (Timestamp wall; is_sql_pattern_ && (text.size() == text_.size() || drops_fraction) &&
                      parse_timestamp(text.substr(0, text_.size()), TimeSyntax::kSql, wall) == Parsed::kOk) {
    return WallTime{.wall = wall};
  }
  Parser parser(text, dialect_);
  // An optional section that does not match leaves things as they were at its start.
  thread_local std::vector<Parser> section_starts;
  for (size_t i = 0; i < tokens_.size(); ++i) {
    if (tokens_[i].letter == '[') {
      section_starts.push_back(parser);
    } else if (tokens_[i].letter == ']') {
      section_starts.pop_back();
    } else if (!parser.take(std::span(tokens_).subspan(i))) {
      if (section_starts.empty()) {
        return std::nullopt;
      }
      parser = section_starts.back();
      section_starts.pop_back();
      i = end_of_section(tokens_, i);
    }
  }
  return parser.finish();
}

}  // namespace millrace
