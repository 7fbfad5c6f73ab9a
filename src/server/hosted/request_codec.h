#pragma once

#include <string>
#include <string_view>

#include "server/hosted/protocol.h"

// What passes between the server and its child.
namespace millrace::hosted {

std::string encode_request(const Request& request);
Request decode_request(std::string_view text);

// Every action but kRun ends by itself within about this long.
int64_t time_limit_millis(const Request& request);

}  // namespace millrace::hosted
