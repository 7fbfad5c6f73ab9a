#pragma once

#include <memory>
#include <stop_token>

#include "connectors/postgres/protocol/wire.h"
#include "connectors/postgres/url.h"

namespace millrace::postgres {

// Connects to one host, and logs in the way it asks: PostgreSQL's or GaussDB's. Returns when it is ready for a query.
//
// Ten wrong passwords lock a DWS account. So a password goes out once per call, logins with one password take turns,
// and for a minute after a refusal the whole process repeats that error without asking the server.
std::unique_ptr<Wire> log_in(const Endpoint& endpoint, const Address& address, const std::stop_token& stop);

}  // namespace millrace::postgres
