#pragma once

#include <string>

#include "connectors/postgres/protocol/connection.h"
#include "core/time_zone.h"

namespace millrace::postgres {

// The zone's name, such as Europe/Berlin, if it has one that the server knows. Otherwise empty.
std::string find_zone_name(Connection& connection, const TimeZone& zone);

// The statements that begin a write. Without `zone_name`, the server gets the zone's present offset from UTC.
std::string transaction_settings(const ServerInfo& server, const TimeZone& zone, const std::string& zone_name);

}  // namespace millrace::postgres
