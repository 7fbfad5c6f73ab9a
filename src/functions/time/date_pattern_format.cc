#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/decimal.h"
#include "functions/time/date_pattern.h"

namespace millrace {
namespace {

using Token = DatePattern::Token;

void write_number(int64_t value, int min_digits, Bytes& out) {
  if (value < 0) {
    out.push_back('-');
  }
  auto rest = static_cast<uint64_t>(std::abs(value));
  int digits = 1;
  for (uint64_t bound = 10; rest >= bound; bound *= 10) {
    ++digits;
  }
  digits = std::max(digits, min_digits);
  char* place = out.extend(static_cast<size_t>(digits));
  for (; digits > 0; rest /= 10) {
    place[--digits] = static_cast<char>('0' + (rest % 10));
  }
}

void write_offset(const Token& token, int64_t offset, DateDialect dialect, Bytes& out) {
  char letter = token.letter;
  int count = token.count;
  if (letter == 'Z') {
    // Each of its forms is one of another letter's.
    const bool plain = dialect == DateDialect::kSimpleDateFormat || count <= 3;
    letter = plain ? 'x' : (count == 4 ? 'O' : 'X');
    count = plain ? 2 : count;
  }
  append(out, letter == 'O' ? "GMT" : "");
  if (offset == 0 && letter != 'x') {
    append(out, letter == 'X' ? "Z" : "");
    return;
  }
  const int64_t size = std::abs(offset);
  const std::string_view colon = letter == 'O' || count == 3 || count == 5 ? ":" : "";
  out.push_back(offset < 0 ? '-' : '+');
  write_number(size / 3600, letter == 'O' && count == 1 ? 1 : 2, out);
  if (count > 1 || (size % 3600 != 0 && dialect == DateDialect::kDateTimeFormatter)) {
    append(out, colon);
    write_number(size / 60 % 60, 2, out);
  }
  if (count >= 4 && size % 60 != 0) {
    append(out, colon);
    write_number(size % 60, 2, out);
  }
}

// The values that the letters stand for.
class Fields {
 public:
  Fields(Timestamp wall, DateDialect dialect)
      : is_simple_(dialect == DateDialect::kSimpleDateFormat),
        day_(floor_div(wall.seconds, kSecondsPerDay)),
        date_(to_civil(day_)),
        second_(floor_mod(wall.seconds, kSecondsPerDay)),
        nanos_(wall.nanos) {}

  // The fields that have names count from 1.
  int64_t value(const Token& token) const {
    const auto as_year = [&](int64_t year) { return token.count == 2 ? floor_mod(year, 100) : year; };
    switch (token.letter) {
      case 'G':
        return date_.year > 0 ? 2 : 1;
      case 'y':
        return as_year(date_.year > 0 ? date_.year : 1 - date_.year);
      case 'u':
        return is_simple_ ? weekday_of(day_ - 1) + 1 : as_year(date_.year);
      case 'Y':
        return as_year(to_civil(saturday()).year);
      case 'Q':
      case 'q':
        return (date_.month + 2) / 3;
      case 'M':
      case 'L':
        return date_.month;
      case 'w':
        return ((saturday() - to_days({.year = to_civil(saturday()).year})) / 7) + 1;
      case 'W':
        return ((saturday() - day_ + date_.day - 1) / 7) + 1;
      case 'F':
        return (date_.day + 6) / 7;
      case 'd':
        return date_.day;
      case 'D':
        return day_ - to_days({.year = date_.year}) + 1;
      case 'g':
        return day_ - to_days({.year = 1858, .month = 11, .day = 17});
      case 'E':
      case 'e':
      case 'c':
        return weekday_of(day_) + 1;
      default:
        return time_value(token);
    }
  }

 private:
  // A week belongs to the year of its last day.
  int64_t saturday() const { return day_ + 6 - weekday_of(day_); }

  int64_t time_value(const Token& token) const {
    const int64_t hour = second_ / 3600;
    switch (token.letter) {
      case 'a':
        return (hour / 12) + 1;
      case 'H':
        return hour;
      case 'k':
        return ((hour + 23) % 24) + 1;
      case 'K':
        return hour % 12;
      case 'h':
        return ((hour + 11) % 12) + 1;
      case 'm':
        return second_ / 60 % 60;
      case 's':
        return second_ % 60;
      case 'S':
        return nanos_ / static_cast<int64_t>(kPowersOfTen[9 - (is_simple_ ? 3 : token.count)]);
      case 'A':
        return (second_ * 1000) + (nanos_ / 1'000'000);
      case 'N':
        return (second_ * kNanosPerSecond) + nanos_;
      default:
        return nanos_;
    }
  }

  bool is_simple_;
  int64_t day_;
  CivilDate date_;
  int64_t second_;
  int64_t nanos_;
};

void pad_left(size_t begin, size_t width, Bytes& out) {
  const size_t end = out.size();
  if (end - begin < width) {
    out.append_copies(width - (end - begin), ' ');
    std::rotate(out.begin() + begin, out.begin() + end, out.end());
  }
}

}  // namespace

bool DatePattern::format(const WallTime& time, Bytes& out) const {
  const Fields fields(time.wall, dialect_);
  // An optional section is left out if it needs an offset and there is none.
  struct Section {
    size_t begin = 0;
    bool complete = true;
  };
  thread_local std::vector<Section> outer_sections;
  Section section;
  for (const Token& token : tokens_) {
    const size_t begin = out.size();
    switch (token.letter) {
      case 0:
        append(out, token.text);
        break;
      case '[':
        outer_sections.push_back(std::exchange(section, {.begin = begin}));
        break;
      case ']':
        out.resize(section.complete ? begin : section.begin);
        section = outer_sections.back();
        outer_sections.pop_back();
        break;
      case 'z':
        section.complete = section.complete && time.offset_seconds.has_value();
        append(out, time.zone_abbreviation);
        break;
      case 'X':
      case 'x':
      case 'Z':
      case 'O':
        section.complete = section.complete && time.offset_seconds.has_value();
        write_offset(token, time.offset_seconds.value_or(0), dialect_, out);
        break;
      default:
        if (const auto names = names_of(token, dialect_); !names.empty()) {
          append(out, names[static_cast<size_t>(fields.value(token) - 1)]);
        } else {
          write_number(fields.value(token), token.count, out);
        }
        pad_left(begin, static_cast<size_t>(token.padded_width), out);
    }
  }
  return section.complete;
}

}  // namespace millrace
