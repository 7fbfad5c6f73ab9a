#pragma once

#include <string>

#include "connectors/postgres/sink/target.h"
#include "connectors/sink.h"

namespace millrace::postgres {

// The table millrace_progress in the target's schema, which makes a repeated delivery harmless.
//
// It has a row per Delivery::series with the highest number stored, which changes in the transaction that holds the
// rows. A series belongs to one sink in one start of one job, so nothing that --fresh, restored state or another job
// does can make a new delivery look like an old one. A job that stops cleanly removes its row; others expire.
class ProgressTable {
 public:
  // Looks for the table, and with `may_create` creates it if the role may and removes expired rows. Without, it
  // answers as if it had.
  static ProgressTable open(Connection& connection, const Target& target, bool may_create);

  bool usable() const { return remedy_.empty(); }
  // The statement that would make it usable.
  const std::string& remedy() const { return remedy_; }

  // Inside a transaction: records the delivery, or returns false if it is stored already.
  bool claim(Connection& connection, const Delivery& delivery) const;
  // Whether a row from when the delivery was sealed may have expired.
  static bool may_have_forgotten(const Delivery& delivery);
  void forget(Connection& connection, const std::string& series) const;

 private:
  std::string sql_;
  std::string remedy_;
  bool may_delete_ = false;
};

// Statements, each with its semicolon, that begin a write. They end any earlier attempt at the same series that the
// server still holds open, behind a dead connection or a frozen process, since its locks would block this one.
std::string end_earlier_attempts_sql(const ServerInfo& server, const Delivery& delivery);

}  // namespace millrace::postgres
