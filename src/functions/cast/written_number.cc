#include "functions/cast/written_number.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "core/parse_value.h"

namespace millrace {

WrittenNumber::WrittenNumber(std::string_view text) : negative(text.starts_with('-')) {
  const size_t mark = std::min(text.find_first_of("eE"), text.size());
  bool in_fraction = false;
  for (const char character : text.substr(0, mark)) {
    in_fraction = in_fraction || character == '.';
    if (absl::ascii_isdigit(character)) {
      digits.append(digits.empty() && character == '0' ? 0 : 1, character);
      scale += in_fraction ? 1 : 0;
    }
  }
  if (digits.empty()) {
    digits = "0";
  }
  if (int64_t power = 0; mark < text.size()) {
    constexpr int64_t kFarthest = INT64_MAX / 4;
    if (parse_integer(text.substr(mark + 1), power) != Parsed::kOk) {
      power = text[mark + 1] == '-' ? -kFarthest : kFarthest;
    }
    scale -= std::clamp(power, -kFarthest, kFarthest);
  }
}

void WrittenNumber::set_scale(int64_t new_scale) {
  const int64_t kept = static_cast<int64_t>(digits.size()) + new_scale - scale;
  bool carry = new_scale < scale && kept >= 0 && digits[kept] >= '5';
  if (digits != "0") {
    digits.resize(std::max<int64_t>(kept, 0), '0');
  }
  scale = new_scale;
  for (auto digit = digits.rbegin(); carry && digit != digits.rend(); ++digit) {
    carry = *digit == '9';
    *digit = carry ? '0' : static_cast<char>(*digit + 1);
  }
  if (carry || digits.empty()) {
    digits.insert(0, carry ? "1" : "0");
  }
}

std::string WrittenNumber::plain() const {
  std::string text = std::string(std::max<int64_t>(-exponent(), 0), '0') + digits;
  return text.insert(text.size() - scale, scale > 0 ? "." : "");
}

void WrittenNumber::append_as_big_decimal(Bytes& out) const {
  append(out, negative && digits != "0" ? "-" : "");
  if (scale >= 0 && exponent() >= -6) {
    append(out, plain());
    return;
  }
  append(out, absl::StrCat(digits.substr(0, 1), digits.size() > 1 ? "." : "", digits.substr(1),
                           exponent() < 0 ? "E" : "E+", exponent()));
}

}  // namespace millrace
