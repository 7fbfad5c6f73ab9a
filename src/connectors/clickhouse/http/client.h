#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "connectors/clickhouse/http/http_session.h"
#include "connectors/clickhouse/http/url.h"
#include "connectors/clickhouse/sql_text.h"

namespace millrace::clickhouse {

// Statements against a URL's hosts. It stays with one host for as long as that one answers, because a server
// remembers only the inserts that it or its replicas took.
//
// Errors are a Refusal, a TransportError or a plain Error. Making a client does no I/O.
// Threads: one at a time.
class Client {
 public:
  explicit Client(Url url);

  // Runs a statement that changes nothing and gives at least `columns` columns, on the first host that is up.
  TextRows query(std::string_view sql, size_t columns, const std::stop_token& stop);
  // The same, but no rows if the server will not run it, as when the user lacks a grant.
  TextRows query_if_allowed(std::string_view sql, size_t columns, const std::stop_token& stop);
  // Sends an INSERT once, to the current host, and returns when the rows are stored.
  void insert(Settings parameters, std::string_view body, const std::stop_token& stop);

  const std::string& host() const { return url_.hosts[current_]; }
  void move_to_next_host();
  // For a statement whose reply is streamed.
  HttpSession& session();
  int64_t query_timeout_millis() const { return query_timeout_millis_; }

 private:
  TextRows query_current_host(std::string_view sql, size_t columns, const std::stop_token& stop);
  Reply post(Request request, const std::stop_token& stop);
  void check_scheme(const std::stop_token& stop) const;

  Url url_;
  std::unique_ptr<HttpSession> session_;
  size_t current_ = 0;
  bool has_answered_ = false;
  int64_t query_timeout_millis_;
  int64_t insert_timeout_millis_;
};

}  // namespace millrace::clickhouse
