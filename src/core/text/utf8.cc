#include "core/text/utf8.h"

#include <clocale>
#include <cwchar>

#include "core/find_byte.h"
#include "simdjson.h"
#include "unicode/utf8.h"

namespace millrace {

bool is_utf8(std::string_view bytes) { return simdjson::validate_utf8(bytes); }

size_t display_width(std::string_view text) {
  size_t at = find_byte(text, 0, [](Chunk chunk) { return chunk < 0; });
  size_t width = at;
  if (at == text.size()) {
    return width;
  }
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(kUtf8);
  while (at < text.size()) {
    UChar32 character = 0;
    U8_NEXT(text.data(), at, text.size(), character);  // Negative for a broken one.
    const int columns = character < 0x80 ? 1 : wcwidth(character);
    width += columns < 0 ? 1 : columns;
  }
  uselocale(previous);
  return width;
}

}  // namespace millrace
