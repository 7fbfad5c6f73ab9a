#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/postgres/protocol/server_error.h"
#include "connectors/postgres/url.h"

namespace millrace::postgres {

enum class Product : uint8_t { kPostgres, kOpenGauss, kDws };

// What the server says of itself.
struct ServerInfo {
  Product product = Product::kPostgres;
  int version = 0;           // The product's own: 180001 for PostgreSQL 18.1, 80103 for DWS 8.1.3. 0 if it is unknown.
  bool oracle_mode = false;  // The empty string is NULL.
  bool loose_text = false;   // Texts that differ in case or in trailing blanks may be equal, whatever their collation.
  bool dolphin = false;      // openGauss with the extension that gives it MySQL's types and habits.
  std::string encoding;      // The database's, such as "UTF8" or "SQL_ASCII".
  std::string name;          // For messages, such as "PostgreSQL 18.1".

  bool is_postgres(int since = 0) const { return product == Product::kPostgres && version >= since; }
};

// Values travel as text. The server infers a parameter's type; a cast such as $1::int8[] fixes it.
using Value = std::optional<std::string>;
using Parameters = std::vector<Value>;
using Row = std::vector<Value>;

// openGauss's MySQL mode spells booleans as digits.
inline bool is_true(const Value& value) { return value == "t" || value == "1"; }

// One value of a streamed row; `data` is null for NULL.
struct Cell {
  const char* data = nullptr;
  size_t size = 0;
};

// Gives the data of a COPY piece by piece, cut anywhere, and then an empty piece. Each is valid until the next call.
using CopyData = std::function<std::string_view()>;

enum class Fetched : uint8_t { kRow, kNothingYet, kEnd };

class Wire;
struct Answer;

// A session with one of an Endpoint's hosts, opened on first use and again whenever it was lost. Every session has
// UTF-8 text, ISO dates, the time zone UTC, exact floats, hexadecimal bytea and standard string literals.
//
// Calls throw ServerError for what the server refuses; an Error of kind kOutage if it is away or silent, or if `stop`
// is requested; and one of kind kFailed for a refused login, which is never tried again. After an outage the session
// is closed, and any transaction with it. After another ServerError in a transaction, call rollback().
// A session that the server closed while no transaction was open is replaced without an error.
//
// Threads: one at a time.
class Connection {
 public:
  explicit Connection(Endpoint endpoint, std::stop_token stop = {});
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  const Endpoint& endpoint() const { return endpoint_; }
  // For the waits of later calls.
  void set_stop(std::stop_token stop);

  // Connects if there is no session.
  const ServerInfo& server();
  // Counts the sessions opened so far. Temporary tables last as long as it stays the same: read it after begin().
  uint64_t session() const { return sessions_; }
  void close();

  // For a statement that is harmless to repeat.
  std::vector<Row> query(std::string_view sql, const Parameters& parameters = {});
  // Returns how many rows the last statement touched. Without parameters, `sql` may hold several statements and is
  // not prepared.
  int64_t execute(std::string_view sql, const Parameters& parameters = {});
  // Runs a COPY ... FROM STDIN. Returns how many rows it stored.
  int64_t copy_in(std::string_view sql, const CopyData& data);

  // `first` is the transaction's first statements, which are harmless to repeat. Call rollback() if they fail.
  void begin(std::string_view first);
  // After an outage the transaction may or may not have been committed.
  void commit();
  // Does nothing outside a transaction, and never throws: it closes the session instead.
  void rollback();

  // Sends a query whose rows fetch() takes one by one. The server sends no faster than they are taken.
  // Any other call before the last row ends the session. It may stay silent while the server shows it as running.
  void start(std::string_view sql, const Parameters& parameters = {});
  // Waits for a row until monotonic_millis() reaches `deadline`. `cells` must have the query's width, and are valid
  // until the next call.
  Fetched fetch(std::span<Cell> cells, int64_t deadline = INT64_MAX);

 private:
  void open();
  void ensure_session();
  bool outlived_session(const Error& error);
  Answer run(std::string_view sql, const Parameters& parameters, bool repeatable, const CopyData& copy_data = {});
  bool server_is_working();
  bool write_is_running();

  Endpoint endpoint_;
  std::stop_token stop_;
  std::unique_ptr<Wire> wire_;
  ServerInfo server_;
  std::string backend_;  // The session's number on the server.
  uint64_t sessions_ = 0;
  bool was_idle_ = false;  // The statement went to an older session, outside a transaction, and has given no row yet.
  std::string streamed_sql_;
  Parameters streamed_parameters_;
};

}  // namespace millrace::postgres
