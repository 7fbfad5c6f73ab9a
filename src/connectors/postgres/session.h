#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "connectors/postgres/protocol/connection.h"
#include "connectors/postgres/protocol/wire.h"

namespace millrace::postgres {

struct Session {
  std::unique_ptr<Wire> wire;
  ServerInfo server;
  std::string backend;  // Its number on the server: that of its process, except in openGauss.
  bool read_only = false;
};

// Logs in to the first host that answers and has the wanted role, and fixes the session's settings.
// Only an outage leads on to the next host.
Session open_session(const Endpoint& endpoint, const std::stop_token& stop);

// Fills in the product, version and name from what version() gives.
ServerInfo identify_server(std::string_view version_text);

}  // namespace millrace::postgres
