#pragma once

#include <string_view>

namespace millrace {

// Loads libmillrace_NAME.so, a part of Millrace that few jobs need, and gives its symbol millrace_NAME_module.
// `title` is for the Error if that fails.
const void* load_module(std::string_view name, std::string_view title);

}  // namespace millrace
