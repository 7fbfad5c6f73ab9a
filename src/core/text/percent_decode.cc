#include "core/text/percent_decode.h"

#include "absl/strings/escaping.h"

namespace millrace {

std::string percent_decode(std::string_view text) {
  std::string decoded;
  std::string byte;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && absl::HexStringToBytes(text.substr(i + 1, 2), &byte)) {
      decoded += byte;
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

}  // namespace millrace
