#pragma once

#include <string>
#include <string_view>

namespace millrace {

// Replaces escapes such as %3A by their bytes. Any other percent sign stays.
std::string percent_decode(std::string_view text);

}  // namespace millrace
