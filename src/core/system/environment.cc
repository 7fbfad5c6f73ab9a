#include "core/system/environment.h"

#include <cstdlib>

namespace millrace {

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') {
      return value;
    }
  }
  return "";
}

}  // namespace millrace
