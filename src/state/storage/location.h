#pragma once

#include <string>

namespace millrace {

// One spelling for a state folder: a path if it is local, and else a URL with "://".
std::string normal_location(const std::string& location);

}  // namespace millrace
