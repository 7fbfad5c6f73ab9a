#pragma once

#include <string>

#include "nlohmann/json_fwd.hpp"

namespace millrace::server {

using Json = nlohmann::json;

// On one line. Bytes that are not UTF-8, as records and log lines may have, become U+FFFD.
std::string to_text(const Json& value);

}  // namespace millrace::server
