#include "core/text/java_pattern.h"

#include <unicode/uchar.h>
#include <unicode/uset.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace millrace {
namespace {

struct NamedClass {
  std::string_view name;
  std::string_view ascii;  // Empty if Java has no such form.
  std::string_view unicode;
};

// Java's classes that PCRE2 lacks or reads otherwise. Under the flag U, and after "Is", the Unicode form counts.
constexpr NamedClass kNamedClasses[] = {
    {"Lower", "a-z", R"(\p{Lowercase})"},
    {"Upper", "A-Z", R"(\p{Uppercase})"},
    {"Alpha", "a-zA-Z", R"(\p{Alphabetic})"},
    {"Digit", "0-9", R"(\p{Nd})"},
    {"Alnum", "a-zA-Z0-9", R"(\p{Alphabetic}\p{Nd})"},
    {"Punct", R"(\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E)", R"(\p{P})"},
    {"Graph", R"(\x21-\x7E)", R"(^\p{White_Space}\p{Cc}\p{Cn})"},
    {"Print", R"(\x20-\x7E)", R"(^\p{Zl}\p{Zp}\p{Cc}\p{Cn})"},
    {"Blank", R"(\x20\t)", R"(\p{Zs}\t)"},
    {"Cntrl", R"(\x00-\x1F\x7F)", R"(\p{Cc})"},
    {"XDigit", "0-9a-fA-F", R"(\p{Nd}\p{Hex_Digit})"},
    {"Space", R"(\x20\t-\r)", R"(\p{White_Space})"},
    {"Word", "a-zA-Z0-9_", R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})"},
    {"Letter", "", R"(\p{L})"},
    {"Titlecase", "", R"(\p{Lt})"},
    {"Punctuation", "", R"(\p{P})"},
    {"Control", "", R"(\p{Cc})"},
    {"Assigned", "", R"(\P{Cn})"},
    {"javaLowerCase", "", R"(\p{Lowercase})"},
    {"javaUpperCase", "", R"(\p{Uppercase})"},
    {"javaLetter", "", R"(\p{L})"},
    {"javaDigit", "", R"(\p{Nd})"},
    {"javaLetterOrDigit", "", R"(\p{L}\p{Nd})"},
    {"javaAlphabetic", "", R"(\p{Alphabetic})"},
    {"javaIdeographic", "", R"(\p{Ideographic})"},
    {"javaSpaceChar", "", R"(\p{Z})"},
    {"javaMirrored", "", R"(\p{Bidi_Mirrored})"},
    {"javaISOControl", "", R"(\p{Cc})"},
    {"javaWhitespace", "", R"([\p{Z}\t-\r\x1C-\x1F]--[\xA0\x{2007}\x{202F}])"},
};

std::string code_point(uint32_t code) { return absl::StrCat("\\x{", absl::Hex(code), "}"); }

// The range of a Unicode block, which PCRE2 does not know. Empty if there is no such block.
std::string block_range(std::string_view name) {
  const int32_t block = u_getPropertyValueEnum(UCHAR_BLOCK, std::string(name).c_str());
  const std::unique_ptr<USet, decltype(&uset_close)> set(uset_openEmpty(), uset_close);
  UErrorCode status = U_ZERO_ERROR;
  uset_applyIntPropertyValue(set.get(), UCHAR_BLOCK, block, &status);
  if (block == UCHAR_INVALID_CODE || uset_isEmpty(set.get()) != 0) {
    return "";
  }
  return absl::StrCat(code_point(uset_charAt(set.get(), 0)), "-",
                      code_point(uset_charAt(set.get(), uset_size(set.get()) - 1)));
}

class Translator {
 public:
  explicit Translator(std::string_view pattern) : rest_(pattern) {}

  std::expected<PcrePattern, std::string> run() {
    while (!rest_.empty() && problem_.empty()) {
      if (absl::ConsumePrefix(&rest_, "\\")) {
        take_escape();
      } else if (class_depth_ > 0 || rest_.starts_with('[')) {
        take_class_part();
      } else {
        take_plain();
      }
    }
    if (!problem_.empty()) {
      return std::unexpected(problem_);
    }
    return std::move(out_);
  }

 private:
  bool has_flag(char flag) const { return flags_.back().contains(flag); }
  void write(std::string_view text) { out_.text += text; }
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view take_through(std::string_view end) {
    const std::string_view taken = take(rest_.find(end));
    take(end.size());
    return taken;
  }

  void take_plain() {
    if (absl::ConsumePrefix(&rest_, "(")) {
      open_group();
    } else if (absl::ConsumePrefix(&rest_, ".")) {
      const std::string_view within_line = has_flag('d') ? R"([^\n])" : R"([^\n\r\x85\x{2028}\x{2029}])";
      write(has_flag('s') ? "." : within_line);
    } else if (has_flag('m') && absl::ConsumePrefix(&rest_, "$")) {
      write(has_flag('d') ? R"((?![^\n]))" : R"((?![^\n\r\x85\x{2028}\x{2029}]|(?<=\r)\n))");
    } else if (rest_.starts_with("{,")) {
      problem_ = "a repeat needs its least count, as in {0,2}";
    } else if (has_flag('x') && rest_.starts_with('#')) {
      take_through("\n");
    } else if (const auto lead = static_cast<unsigned char>(rest_.front()); lead >= 0xC0) {
      write_outside_ascii(take(std::countl_one(lead)));
    } else {
      if (lead == ')' && flags_.size() > 1) {
        flags_.pop_back();
      }
      write(take(1));
    }
  }

  // Without the flag u, Java ignores case only in ASCII.
  void write_outside_ascii(std::string_view character) {
    const bool keeps_case = class_depth_ == 0 && has_flag('i') && !has_flag('u') && !has_flag('U');
    write(keeps_case ? absl::StrCat("(?-i:", character, ")") : character);
  }

  void open_group() {
    const size_t end = rest_.find_first_not_of("imsxduU-", 1);
    if (rest_.starts_with('*')) {
      problem_ = "* follows nothing that it could repeat";
    }
    if (!rest_.starts_with('?') || end == std::string_view::npos || (rest_[end] != ')' && rest_[end] != ':')) {
      flags_.push_back(flags_.back());
      write("(");
      return;
    }
    if (rest_[end] == ':') {
      flags_.push_back(flags_.back());
    }
    write("(");
    bool clears = false;
    for (const char flag : take(end + 1)) {
      clears = clears || flag == '-';
      std::erase(flags_.back(), flag);
      flags_.back().append(clears ? 0 : 1, flag);
      out_.unicode_words = out_.unicode_words || flag == 'U';
      out_.text.append(std::string_view("duU").contains(flag) ? 0 : 1, flag);
    }
  }

  // Only && is an operator in Java's classes, and [:alpha:] is a plain list.
  void take_class_part() {
    const char first = take(1).front();
    if (first == '[') {
      ++class_depth_;
      write(absl::ConsumePrefix(&rest_, "^") ? "[^" : "[");
      write(absl::ConsumePrefix(&rest_, "]") ? "\\]" : "");
    } else if (first == '-' && rest_.starts_with('-')) {
      write(out_.text.ends_with('[') || out_.text.ends_with("[^") ? "\\-" : absl::StrCat("-\\", take(1)));
    } else if (std::string_view("|~:.=").contains(first) || (first == '-' && rest_.starts_with('['))) {
      write(code_point(first));
    } else if (!has_flag('x') || !absl::ascii_isspace(first)) {
      class_depth_ -= first == ']' ? 1 : 0;
      out_.text += first;
    }
  }

  void take_escape() {
    const std::string_view letter = take(1);
    switch (letter.empty() ? '\0' : letter.front()) {
      case 'Q':
        return write(absl::StrCat("\\Q", take_through("\\E"), "\\E"));
      case 'u':
        return take_utf16_unit();
      case '0':
        return take_octal();
      case 'p':
      case 'P':
        return write_class(property(absl::ConsumePrefix(&rest_, "{") ? take_through("}") : take(1)), letter == "P");
      case 'w':
      case 'W':
        return write_class(property("Word"), letter == "W");
      case 'd':
      case 'D':
        return write_class(property("Digit"), letter == "D");
      case 's':
      case 'S':
        return write_class(property("Space"), letter == "S");
      case 'h':
      case 'H':
      case 'v':
      case 'V':
        return write_class(absl::StrCat("\\", letter), false);
      case 'c':
        return write(absl::StrCat("\\c", take(1)));
      case 'K':
        problem_ = "\\K has no meaning in Java";
        return;
      case 'b':
      case 'B':
        out_.unicode_words = true;  // Up to Java 18, any letter is part of a word here.
        [[fallthrough]];
      default:
        write(absl::StrCat("\\", letter));
    }
  }

  void write_class(std::string_view members, bool negated) {
    const bool inverted = absl::ConsumePrefix(&members, "^") != negated;
    write(absl::StrCat(inverted ? "[^" : "[", members, "]"));
    if (class_depth_ > 0 && absl::ConsumePrefix(&rest_, "-")) {
      write("\\-");  // No range begins with a class.
    }
  }

  std::string property(std::string_view name) {
    if (absl::ConsumePrefix(&name, "In") || absl::ConsumePrefix(&name, "block=") ||
        absl::ConsumePrefix(&name, "blk=")) {
      std::string range = block_range(name);
      problem_ = range.empty() ? absl::StrCat("there is no Unicode block ", name) : "";
      return range;
    }
    const bool unicode = absl::ConsumePrefix(&name, "Is") || has_flag('U');
    for (const NamedClass& each : kNamedClasses) {
      if (absl::EqualsIgnoreCase(each.name, name)) {
        return std::string(unicode || each.ascii.empty() ? each.unicode : each.ascii);
      }
    }
    name.remove_prefix(name.find('=') + 1);
    // By its bare name, a script would include the punctuation that it shares with others.
    const bool is_script = u_getPropertyValueEnum(UCHAR_SCRIPT, std::string(name).c_str()) != UCHAR_INVALID_CODE;
    return absl::StrCat(is_script ? "\\p{sc:" : "\\p{", name, "}");
  }

  void take_utf16_unit() {
    const auto take_hex = [this] {
      uint32_t unit = 0;
      const std::string_view digits = take(4);
      if (digits.size() < 4 || !std::ranges::all_of(digits, absl::ascii_isxdigit) ||
          !absl::SimpleHexAtoi(digits, &unit)) {
        problem_ = "\\u needs four hexadecimal digits";
      }
      return unit;
    };
    uint32_t code = take_hex();
    if (U16_IS_LEAD(code) && (rest_.starts_with("\\uD") || rest_.starts_with("\\ud"))) {
      take(2);
      code = U16_GET_SUPPLEMENTARY(code, take_hex());
    }
    // No text holds half a pair, so as the end of a range it may be any code that is not a character.
    write_outside_ascii(code_point(U_IS_SURROGATE(code) ? 0xD7FF : code));
  }

  void take_octal() {
    uint32_t code = 0;
    for (int digits = 0; digits < 3 && code < 32 && !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '7'; ++digits) {
      code = (code * 8) + (take(1).front() - '0');
    }
    write(code_point(code));
  }

  std::string_view rest_;
  PcrePattern out_;
  std::string problem_;
  std::vector<std::string> flags_{1};  // Those in force in each open group.
  int class_depth_ = 0;
};

}  // namespace

std::expected<PcrePattern, std::string> translate_java_pattern(std::string_view pattern) {
  return Translator(pattern).run();
}

}  // namespace millrace
