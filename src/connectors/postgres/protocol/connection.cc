#include "connectors/postgres/protocol/connection.h"

#include <absl/strings/str_cat.h>

#include <utility>

#include "connectors/postgres/protocol/statement.h"
#include "connectors/postgres/protocol/wire.h"
#include "connectors/postgres/session.h"
#include "core/log.h"

namespace millrace::postgres {
namespace {

constexpr int kFirstWithWaitEvents = 90'600;
constexpr uint64_t kServerBufferBytes = 8192;

// Between statements a server sends only notices, or its reason for leaving.
bool has_left(Wire& wire) {
  try {
    while (const std::optional<Message> message = wire.receive(0)) {
      if (message->type == 'E') {
        return true;
      }
    }
    return false;
  } catch (const Error&) {
    return true;
  }
}

}  // namespace

Connection::Connection(Endpoint endpoint, std::stop_token stop)
    : endpoint_(std::move(endpoint)), stop_(std::move(stop)) {}

Connection::~Connection() { close(); }

void Connection::set_stop(std::stop_token stop) {
  stop_ = std::move(stop);
  if (wire_) {
    wire_->socket().set_stop(stop_);
  }
}

const ServerInfo& Connection::server() {
  if (!wire_) {
    open();
  }
  return server_;
}

void Connection::open() {
  close();
  Session session = open_session(endpoint_, stop_);
  wire_ = std::move(session.wire);
  server_ = std::move(session.server);
  backend_ = std::move(session.backend);
  ++sessions_;
}

void Connection::close() {
  const std::unique_ptr<Wire> wire = std::move(wire_);
  if (wire && !wire->busy) {
    try {
      wire->socket().write(absl::StrCat("X", number_bytes<int32_t>(4)));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a farewell only keeps the server's log clean.
    }
  }
}

void Connection::ensure_session() {
  const bool usable = wire_ && !wire_->busy && (wire_->in_transaction || !has_left(*wire_));
  was_idle_ = usable && !wire_->in_transaction;
  if (!usable) {
    open();
  }
}

// Closes the session if the error has spoilt it. Tells whether the server was closing it, for being idle, just as the
// statement went out.
bool Connection::outlived_session(const Error& error) {
  if (error.kind() == ErrorKind::kOutage || wire_->busy) {
    close();
  }
  const auto* refusal = dynamic_cast<const ServerError*>(&error);
  const bool ended = refusal != nullptr ? refusal->diagnostics().ends_session
                                        : dynamic_cast<const ConnectionClosed*>(&error) != nullptr;
  return ended && was_idle_;
}

Answer Connection::run(std::string_view sql, const Parameters& parameters, bool repeatable, const CopyData& copy_data) {
  for (;;) {
    ensure_session();
    try {
      // A large write would be cut off again at each attempt. GaussDB shows a COPY that waits for us as running.
      const bool may_take_long = wire_->in_transaction && (!copy_data || server_.is_postgres());
      wire_->excuses_silence = may_take_long ? std::function([this] { return write_is_running(); }) : nullptr;
      send_statement(*wire_, sql, parameters);
      return read_answer(*wire_, copy_data);
    } catch (const Error& error) {
      if (!outlived_session(error) || !repeatable) {
        throw;
      }
    }
  }
}

std::vector<Row> Connection::query(std::string_view sql, const Parameters& parameters) {
  return run(sql, parameters, true).rows;
}

int64_t Connection::execute(std::string_view sql, const Parameters& parameters) {
  return run(sql, parameters, false).touched;
}

int64_t Connection::copy_in(std::string_view sql, const CopyData& data) { return run(sql, {}, false, data).touched; }

void Connection::begin(std::string_view first) {
  if (server().is_postgres()) {
    query(absl::StrCat("BEGIN; ", first));
  } else {
    // Nothing says that GaussDB's coordinator passes such a message on to its nodes statement by statement.
    query("BEGIN");
    execute(first);
  }
}

void Connection::commit() {
  ensure(wire_ && wire_->in_transaction, "commit() follows begin() on the same session");
  execute("COMMIT");
}

void Connection::rollback() {
  try {
    if (wire_ && wire_->in_transaction) {
      execute("ROLLBACK");
    }
  } catch (const Error&) {
    close();
  }
}

void Connection::start(std::string_view sql, const Parameters& parameters) {
  for (;;) {
    ensure_session();
    wire_->excuses_silence = nullptr;
    try {
      send_statement(*wire_, sql, parameters);
      break;
    } catch (const Error& error) {
      if (!outlived_session(error)) {
        throw;
      }
    }
  }
  if (was_idle_) {
    streamed_sql_ = sql;
    streamed_parameters_ = parameters;
  }
}

Fetched Connection::fetch(std::span<Cell> cells, int64_t deadline) {
  ensure(wire_ != nullptr, "fetch() follows start()");
  for (;;) {
    try {
      const Fetched fetched = fetch_row(*wire_, cells, deadline);
      was_idle_ &= fetched == Fetched::kNothingYet;
      return fetched;
    } catch (const Silence&) {
      if (!server_is_working()) {
        close();
        throw;
      }
    } catch (const Error& error) {
      if (!outlived_session(error)) {
        throw;
      }
      start(std::exchange(streamed_sql_, {}), std::exchange(streamed_parameters_, {}));
    }
  }
}

bool Connection::write_is_running() {
  const bool running = server_is_working();
  if (running) {
    log_warning(absl::StrCat("still waiting for ", endpoint_.describe(), ", where process ", backend_,
                             " is busy with a write or waits for a lock"));
  }
  return running;
}

// A sort or a selective filter can take long before it gives a row. A second session tells that from a dead link.
bool Connection::server_is_working() {
  const bool shows_waits = server_.is_postgres(kFirstWithWaitEvents);
  if (!shows_waits && wire_->received() >= kServerBufferBytes) {
    return false;  // It may be stuck in sending, which also shows as active.
  }
  Endpoint same_host = endpoint_;
  same_host.hosts = {wire_->socket().address()};
  const std::string sql = absl::StrCat(
      "SELECT 1 FROM pg_catalog.pg_stat_activity WHERE ", server_.product == Product::kOpenGauss ? "sessionid" : "pid",
      " = $1 AND state = 'active'", shows_waits ? " AND wait_event_type IS DISTINCT FROM 'Client'" : "");
  try {
    return !Connection(same_host, stop_).query(sql, {backend_}).empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace millrace::postgres
