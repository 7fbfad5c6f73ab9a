// The format strings of java.util.Formatter.

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <cmath>
#include <expected>
#include <optional>
#include <utility>

#include "core/format_value.h"
#include "functions/builtins.h"
#include "functions/cast/written_number.h"
#include "functions/prepared.h"
#include "functions/text/characters.h"
#include "functions/vectorize.h"

namespace millrace {
namespace {

using enum Family;

constexpr int kWidest = 1 << 20;

// Plain text, and then a conversion unless `letter` is 0.
struct Directive {
  std::string text;
  char letter = 0;  // In lower case.
  bool upper = false;
  size_t argument = 0;
  std::string flags;
  int width = 0;
  std::optional<int> precision;

  bool has(char flag) const { return flags.contains(flag); }
};
// Or the letter of the first conversion that is not well formed.
using Directives = std::expected<std::vector<Directive>, char>;

std::optional<int> take_number(std::string_view& text) {
  std::optional<int> number;
  for (; !text.empty() && absl::ascii_isdigit(text.front()); text.remove_prefix(1)) {
    number = std::min((number.value_or(0) * 10) + (text.front() - '0'), kWidest + 1);
  }
  return number;
}

bool is_well_formed(const Directive& directive) {
  constexpr std::pair<std::string_view, std::string_view> kFlags[] = {
      {"sbc%", "-<"}, {"d", "-<+ 0,("}, {"xo", "-<#0"}, {"fg", "-<+ 0,(#"}, {"e", "-<+ 0(#"}, {"n", ""}};
  const auto* rule =
      std::ranges::find_if(kFlags, [&](const auto& each) { return each.first.contains(directive.letter); });
  const bool aligned = directive.has('-') || directive.has('0');
  return rule != std::end(kFlags) && directive.flags.find_first_not_of(rule->second) == std::string::npos &&
         (!aligned || directive.width > 0) && !(directive.has('-') && directive.has('0')) &&
         !(directive.upper && std::string_view("dofn").contains(directive.letter)) &&
         (!directive.precision || std::string_view("sbfeg").contains(directive.letter)) &&
         std::max(directive.width, directive.precision.value_or(0)) <= kWidest;
}

// Whether Java has this conversion, which is refused here.
bool is_missing(char letter) { return std::string_view("tha").contains(letter); }

Directives parse_format(std::string_view format) {
  std::vector<Directive> directives;
  size_t next_argument = 0;
  size_t last_argument = SIZE_MAX;
  while (!format.empty()) {
    Directive& directive = directives.emplace_back(std::string(format.substr(0, format.find('%'))));
    format.remove_prefix(directive.text.size());
    if (!absl::ConsumePrefix(&format, "%")) {
      break;
    }
    std::string_view numbered = format;
    std::optional<int> number = take_number(numbered);
    if (number && absl::ConsumePrefix(&numbered, "$")) {
      format = numbered;
    } else {
      number.reset();
    }
    directive.flags = format.substr(0, format.find_first_not_of("-#+ 0,(<"));
    format.remove_prefix(directive.flags.size());
    directive.width = take_number(format).value_or(0);
    if (absl::ConsumePrefix(&format, ".")) {
      directive.precision = take_number(format).value_or(kWidest + 1);
    }
    directive.letter = format.empty() ? '?' : absl::ascii_tolower(format.front());
    directive.upper = !format.empty() && format.front() != directive.letter;
    if (!is_well_formed(directive)) {
      return std::unexpected(directive.letter);
    }
    format.remove_prefix(1);
    if (directive.letter != '%' && directive.letter != 'n' && !directive.has('<')) {
      last_argument = number ? static_cast<size_t>(*number) - 1 : next_argument++;
    }
    directive.argument = last_argument;
  }
  return directives;
}

// Adds the sign, the separators of thousands and leading zeros.
std::string dress_number(const Directive& directive, bool negative, std::string digits) {
  if (directive.has(',')) {
    for (size_t end = std::min(digits.find_first_not_of("0123456789"), digits.size()); end > 3; end -= 3) {
      digits.insert(end - 3, ",");
    }
  }
  std::string_view before = directive.has('+') ? "+" : (directive.has(' ') ? " " : "");
  if (negative) {
    before = directive.has('(') ? "(" : "-";
    digits += directive.has('(') ? ")" : "";
  }
  if (directive.has('#') && (directive.letter == 'x' || directive.letter == 'o')) {
    before = directive.letter == 'x' ? "0x" : "0";
  }
  const int zeros = directive.has('0') ? directive.width - static_cast<int>(before.size() + digits.size()) : 0;
  return absl::StrCat(before, std::string(std::max(zeros, 0), '0'), digits);
}

std::string spell_integer(const Directive& directive, Cell cell) {
  const auto value = value_of<int64_t>(cell);
  if (directive.letter == 'd') {
    return dress_number(directive, value < 0, absl::StrCat(value < 0 ? -static_cast<uint64_t>(value) : value));
  }
  const uint64_t bits = value & (UINT64_MAX >> unused_bits(cell.column->type().width()));
  return dress_number(directive, false,
                      directive.letter == 'x' ? absl::StrCat(absl::Hex(bits)) : absl::StrFormat("%o", bits));
}

// As Java does, this rounds the digits that the number prints with.
std::string spell_fraction(const Directive& directive, WrittenNumber number) {
  const int precision = directive.precision.value_or(6);
  if (directive.letter == 'f') {
    number.set_scale(precision);
    return dress_number(directive, number.negative, number.plain());
  }
  const int fraction_digits = directive.letter == 'g' ? std::max(precision - 1, 0) : precision;
  const auto exponent = [&] { return number.digits == "0" ? 0 : number.exponent(); };
  number.set_scale(fraction_digits - exponent());
  number.set_scale(fraction_digits - exponent());  // Rounding may have added a digit.
  const int64_t power = exponent();
  if (directive.letter == 'g' && power >= -4 && power <= fraction_digits) {
    return dress_number(directive, number.negative, number.plain());
  }
  number.scale = fraction_digits;
  return dress_number(directive, number.negative, absl::StrFormat("%se%+03d", number.plain(), power));
}

class Formatter {
 public:
  explicit Formatter(TimeZone zone) : zone_(std::move(zone)) {}

  Failure operator()(Bytes& out, std::string_view format, Rest arguments) {
    const Directives& directives = formats_.get(format, parse_format);
    if (!directives) {
      return is_missing(directives.error()) ? Failure{"$0: PRINTF has no %t, %h or %a"} : kNullResult;
    }
    const size_t begin = out.size();
    for (const Directive& directive : *directives) {
      append(out, directive.text);
      std::optional<std::string> text = spell(directive, arguments);
      if (!text || !has_room(out, out.size() - begin)) {
        return text ? kTooLong : kNullResult;
      }
      if (directive.upper) {
        absl::AsciiStrToUpper(&*text);
      }
      const size_t blanks = std::max<int64_t>(directive.width - static_cast<int64_t>(count_characters(*text)), 0);
      out.append_copies(directive.has('-') ? 0 : blanks, ' ');
      append(out, *text);
      out.append_copies(directive.has('-') ? blanks : 0, ' ');
    }
    return {};
  }

 private:
  // Nothing if the argument is missing, or does not suit the conversion.
  std::optional<std::string> spell(const Directive& directive, Rest arguments) {
    if (directive.letter == 0 || directive.letter == '%' || directive.letter == 'n') {
      return std::string(directive.letter == 0 ? 0 : 1, directive.letter == 'n' ? '\n' : '%');
    }
    if (directive.argument >= arguments.size()) {
      return std::nullopt;
    }
    const Cell cell = arguments[directive.argument];
    const Type& type = cell.column->type();
    if (cell.is_null() || directive.letter == 's' || directive.letter == 'b') {
      return std::string(
          first_characters(text_of(cell, directive.letter == 'b'), directive.precision.value_or(INT32_MAX)));
    }
    if (std::string_view("feg").contains(directive.letter)) {
      if (type.is_floating() && !std::isfinite(value_of<double>(cell))) {
        return std::string(text_of(cell, false));
      }
      const bool fits = type.is_floating() || type.id() == TypeId::kDecimal;
      return fits ? std::optional(spell_fraction(directive, WrittenNumber(text_of(cell, false)))) : std::nullopt;
    }
    if (!type.is_integer()) {
      return std::nullopt;
    }
    return directive.letter == 'c' ? spell_character(value_of<int64_t>(cell)) : spell_integer(directive, cell);
  }

  std::string_view text_of(Cell cell, bool as_truth) {
    if (cell.is_null()) {
      return as_truth ? "false" : "null";
    }
    if (const bool is_boolean = cell.column->type().id() == TypeId::kBoolean; is_boolean || as_truth) {
      return is_boolean && value_of<int64_t>(cell) == 0 ? "false" : "true";
    }
    scratch_.clear();
    format_value(*cell.column, cell.row, zone_, scratch_);
    return view(scratch_);
  }

  std::optional<std::string> spell_character(int64_t code) {
    if (!is_code_point(code)) {
      return std::nullopt;
    }
    scratch_.clear();
    append_code_point(static_cast<UChar32>(code), scratch_);
    return std::string(view(scratch_));
  }

  TimeZone zone_;
  Prepared<Directives> formats_;
  Bytes scratch_;
};

Expression bind_printf(Binding& binding) {
  binding.expect_all(kAny, 1);
  binding.expect_at(0, kText);
  const std::string_view format = binding.constant_text(0).value_or("");
  if (const Directives directives = parse_format(format); !directives) {
    if (const char refused = directives.error(); is_missing(refused)) {
      throw_unsupported(absl::StrCat("%", std::string_view(&refused, 1), " in PRINTF"), binding.span);
    }
    throw_invalid(absl::StrCat("wrong format ", quote(format),
                               ": PRINTF has %s, %b, %c, %d, %o, %x, %e, %f, %g, %n and %%, "
                               "with Java's flags, width and precision"),
                  binding.span);
  }
  return binding.call(Type::string(), vectorize(Formatter(binding.context.zone), 1));
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "PRINTF",
     .syntax = "PRINTF(format, a, ...)",
     .doc =
         "Fills in a format of Java's, with `%s`, `%b`, `%c`, `%d`, `%o`, `%x`, `%e`, `%f` and `%g`. A NULL prints as "
         "`null`. The result is NULL if a value is missing or of the wrong type.",
     .example = {"PRINTF('%s: %05.1f', 'pi', PI())", "pi: 003.1"},
     .bind = bind_printf},
};

}  // namespace

std::span<const FunctionDefinition> printf_functions() { return kFunctions; }

}  // namespace millrace
