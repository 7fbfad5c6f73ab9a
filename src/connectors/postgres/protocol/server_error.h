#pragma once

#include <string>
#include <string_view>

#include "connectors/query_limit.h"
#include "core/error.h"

namespace millrace::postgres {

// The fields of an error that the server sent. Any may be empty.
struct Diagnostics {
  std::string sqlstate;
  std::string message;
  std::string detail;
  std::string hint;
  std::string context;  // Such as "COPY t, line 3, column qty: ...".
  std::string column;
  std::string constraint;
  bool ends_session = false;
  bool from_postgres = false;  // Otherwise it may be from GaussDB, which has codes of its own.
};

// Reads the body of an ErrorResponse message.
Diagnostics read_diagnostics(std::string_view body, bool from_postgres);

// Its kind is kOutage for what may pass (a shutdown, a deadlock, too many connections, a primary that has become a
// standby), and otherwise kFailed. what() is "MESSAGE: DETAIL (SQLSTATE 23505; hint: HINT)".
class ServerError : public Error {
 public:
  explicit ServerError(Diagnostics diagnostics);

  const Diagnostics& diagnostics() const { return diagnostics_; }
  const std::string& sqlstate() const { return diagnostics_.sqlstate; }

 private:
  Diagnostics diagnostics_;
};

// Whether the server ended the statement, which statement_timeout does as well as an administrator.
bool is_cancellation(const Error& error);
bool is_denial(const Error& error);

// The error's text. A denial also says that `role` needs `rights` on the table.
std::string with_remedy(const Error& error, std::string_view role, std::string_view rights);
[[noreturn]] void throw_unreadable(const Error& error, std::string_view table, std::string_view role);

QueryLimit as_query_limit(const Error& cancellation, std::string_view table);

// Tells a timeout that passes from a statement that will never fit into statement_timeout.
class TimeoutCount {
 public:
  // Throws an Error of kind kFailed if it is one cancellation too many.
  void note(const Error& error, std::string_view table);
  void note_progress() { count_.note_progress(); }

 private:
  QueryLimitCount count_;
};

}  // namespace millrace::postgres
