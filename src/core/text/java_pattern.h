#pragma once

#include <expected>
#include <string>
#include <string_view>

namespace millrace {

struct PcrePattern {
  std::string text;            // For PCRE2 with its extended classes, which nest and intersect as Java's do.
  bool unicode_words = false;  // Whether it needs PCRE2_UCP.
};

// Rewrites what Java's regular expressions spell or mean differently from PCRE2's, which finds the other mistakes.
std::expected<PcrePattern, std::string> translate_java_pattern(std::string_view pattern);

}  // namespace millrace
