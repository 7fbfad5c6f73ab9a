#pragma once

#include <initializer_list>
#include <string>

namespace millrace {

// The value of the first of these environment variables that is set and not empty, or else an empty text.
std::string first_variable(std::initializer_list<const char*> names);

}  // namespace millrace
