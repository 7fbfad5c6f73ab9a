#pragma once

#include <string_view>

namespace millrace {

bool is_utf8(std::string_view bytes);

// The columns that valid UTF-8 takes on a terminal: two for East Asian characters and emoji.
size_t display_width(std::string_view text);

}  // namespace millrace
