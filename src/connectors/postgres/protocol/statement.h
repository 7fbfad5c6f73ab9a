#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "connectors/postgres/protocol/connection.h"
#include "connectors/postgres/protocol/wire.h"

// One statement's messages on a session that is ready for it.
namespace millrace::postgres {

struct Answer {
  std::vector<Row> rows;
  int64_t touched = 0;
};

void send_statement(Wire& wire, std::string_view sql, const Parameters& parameters);

// These throw a ServerError once the server is ready again, or has ended the session.
Fetched fetch_row(Wire& wire, std::span<Cell> cells, int64_t deadline);
// Sends `copy_data` if the server asks for it.
Answer read_answer(Wire& wire, const CopyData& copy_data = {});

}  // namespace millrace::postgres
