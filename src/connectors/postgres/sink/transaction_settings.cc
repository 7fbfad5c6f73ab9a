#include "connectors/postgres/sink/transaction_settings.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "connectors/postgres/sql_text.h"
#include "core/format_value.h"
#include "core/log.h"

namespace millrace::postgres {

std::string find_zone_name(Connection& connection, const TimeZone& zone) {
  std::string name = zone.name();
  if (name.starts_with('/')) {  // The system's zone is a link to the file of its name.
    constexpr std::string_view kFolder = "/zoneinfo/";
    std::error_code unreadable;
    const std::string path = std::filesystem::canonical(name, unreadable).string();
    name = path.contains(kFolder) ? path.substr(path.find(kFolder) + kFolder.size()) : "";
  }
  // The server would read GMT+8 as west of Greenwich. Z and UT are Java's own.
  if (name.size() <= 2 || (!name.contains('/') && name.find_first_of("+-") != std::string::npos)) {
    return "";
  }
  try {
    connection.query("SELECT set_config('TimeZone', $1, true)", {name});
    return name;
  } catch (const ServerError& error) {
    if (error.kind() == ErrorKind::kOutage) {
      throw;
    }
    log_warning(absl::StrCat(connection.endpoint().describe(), " does not know the time zone ", quote(name),
                             ", so it reads times in text with that zone's present offset from UTC"));
    return "";
  }
}

std::string transaction_settings(const ServerInfo& server, const TimeZone& zone, const std::string& zone_name) {
  // In the job's zone, the text that the server parses and a default such as now() are the job's wall clock.
  const int64_t now = Timestamp::now().seconds;
  const double hours = static_cast<double>(zone.to_wall(now) - now) / 3600;
  std::string sql = "SET LOCAL TIME ZONE " + (zone_name.empty() ? absl::StrCat(hours) : quote_literal(zone_name));
  if (server.is_postgres()) {
    // Acknowledged rows leave the outbox, so a crash of the server must not take them back.
    sql +=
        "; SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off'";
    // Compiling a statement that runs once costs more than it saves.
    sql += server.version >= 110000 ? "; SET LOCAL jit = off" : "";
  }
  return sql;
}

}  // namespace millrace::postgres
