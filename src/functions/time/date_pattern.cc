#include "functions/time/date_pattern.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>

namespace millrace {
namespace {

template <size_t kCount>
using Names = std::array<std::string_view, kCount>;

template <size_t kCount>
constexpr Names<kCount> shortened(Names<kCount> names, size_t length) {
  for (std::string_view& name : names) {
    name = name.substr(0, length);
  }
  return names;
}

// Short, full and narrow.
template <size_t kCount>
using Styles = std::array<Names<kCount>, 3>;

template <size_t kCount>
constexpr Styles<kCount> styles_of(Names<kCount> full) {
  return {shortened(full, 3), full, shortened(full, 1)};
}

constexpr auto kMonths = styles_of<12>({"January", "February", "March", "April", "May", "June", "July", "August",
                                        "September", "October", "November", "December"});
constexpr auto kWeekdays = styles_of<7>({"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"});
constexpr Styles<4> kQuarters = {
    {{"Q1", "Q2", "Q3", "Q4"}, {"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"}, {"1", "2", "3", "4"}}};
constexpr Styles<2> kEras = {{{"BC", "AD"}, {"Before Christ", "Anno Domini"}, {"B", "A"}}};
constexpr Names<2> kHalfDays = {"AM", "PM"};

// How often a letter may be repeated; 0 if the dialect lacks it.
int longest_run(char letter, DateDialect dialect) {
  const auto among = [letter](std::string_view letters) { return letters.contains(letter); };
  if (dialect == DateDialect::kSimpleDateFormat) {
    constexpr int kAnyLength = 100;
    return letter == 'X' ? 3 : (among("GyYMLwWDdFEuaHkKhmsSzZ") ? kAnyLength : 0);
  }
  constexpr std::pair<std::string_view, int> kLimits[] = {{"aWF", 1}, {"dHkKhmswV", 2},   {"D", 3},        {"OzvB", 5},
                                                          {"S", 9},   {"GMLEecQqXxZ", 5}, {"yuYAnNgp", 19}};
  const auto* limit = std::ranges::find_if(kLimits, among, &std::pair<std::string_view, int>::first);
  return limit == std::end(kLimits) ? 0 : limit->second;
}

}  // namespace

std::span<const std::string_view> names_of(const DatePattern::Token& token, DateDialect dialect) {
  const bool is_simple = dialect == DateDialect::kSimpleDateFormat;
  const auto style = static_cast<size_t>(std::clamp(token.count - 3, 0, is_simple ? 1 : 2));
  const auto if_spelled_out = [&](std::span<const std::string_view> names) {
    return token.count >= 3 ? names : names.first(0);
  };
  switch (token.letter) {
    case 'M':
    case 'L':
      return if_spelled_out(kMonths[style]);
    case 'Q':
    case 'q':
      return if_spelled_out(kQuarters[style]);
    case 'e':
    case 'c':
      return if_spelled_out(kWeekdays[style]);
    case 'E':
      return kWeekdays[style];
    case 'G':
      return kEras[is_simple ? 0 : style];
    case 'a':
      return kHalfDays;
    default:
      return {};
  }
}

DatePattern::DatePattern(std::string_view pattern, DateDialect dialect) : text_(pattern), dialect_(dialect) {
  const bool has_sections = dialect == DateDialect::kDateTimeFormatter;
  int open_sections = 0;
  for (size_t at = 0, end = 0; at < pattern.size() && problem_.empty(); at = end) {
    const char first = pattern[at];
    end = at + 1;
    if (first == '\'') {
      end = add_quoted(end);
    } else if (absl::ascii_isalpha(static_cast<unsigned char>(first))) {
      end = std::min(pattern.find_first_not_of(first, at), pattern.size());
      add_letters(first, static_cast<int>(end - at));
    } else if (has_sections && (first == '[' || (first == ']' && open_sections > 0))) {
      open_sections += first == '[' ? 1 : -1;
      tokens_.push_back({.letter = first});
    } else if (has_sections && std::string_view("]{}#").contains(first)) {
      problem_ = absl::StrCat("put ", pattern.substr(at, 1), " in single quotes");
    } else {
      add_text(pattern.substr(at, 1));
    }
  }
  tokens_.insert(tokens_.end(), static_cast<size_t>(open_sections), {.letter = ']'});
  names_zone_ = has_any_of("z");
  if (has_any_of("p")) {
    problem_ = "p must come right before another letter";
  }
}

bool DatePattern::has_any_of(std::string_view letters) const {
  return std::ranges::any_of(tokens_, [letters](const Token& token) { return letters.contains(token.letter); });
}

bool DatePattern::supported() const {
  return !has_any_of("vVB") &&
         std::ranges::none_of(tokens_, [](const Token& token) { return token.letter == 'z' && token.count > 3; });
}

void DatePattern::add_text(std::string_view text) {
  if (tokens_.empty() || tokens_.back().letter != 0) {
    tokens_.emplace_back();
  }
  tokens_.back().text += text;
}

void DatePattern::add_letters(char letter, int count) {
  const int longest = longest_run(letter, dialect_);
  const std::string_view name(&letter, 1);
  if (longest == 0) {
    problem_ = absl::StrCat("the letter ", name, " has no meaning; put plain text in single quotes");
  } else if (count > longest) {
    problem_ = absl::StrCat("the letter ", name, " is repeated too often");
  } else if (!tokens_.empty() && tokens_.back().letter == 'p') {
    tokens_.back() = {.letter = letter, .count = count, .padded_width = tokens_.back().count};
  } else {
    tokens_.push_back({.letter = letter, .count = count});
  }
}

// Takes what follows an opening quote, and returns where it ends. Two quotes stand for one, also outside quotes.
size_t DatePattern::add_quoted(size_t begin) {
  const std::string_view pattern = text_;
  for (size_t at = begin; at < pattern.size(); ++at) {
    if (pattern[at] == '\'' && at == begin) {
      add_text("'");
      return at + 1;
    }
    if (pattern[at] == '\'' && !pattern.substr(++at).starts_with('\'')) {
      return at;
    }
    add_text(pattern.substr(at, 1));
  }
  problem_ = "a quote is not closed";
  return pattern.size();
}

}  // namespace millrace
