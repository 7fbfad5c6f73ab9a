#include "server/json.h"

#include "nlohmann/json.hpp"

namespace millrace::server {

std::string to_text(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace millrace::server
