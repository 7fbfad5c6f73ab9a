#include "connectors/postgres/protocol/server_error.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/format_value.h"

namespace millrace::postgres {
namespace {

// Beginnings of SQLSTATEs.
constexpr auto kPassing = std::to_array<std::string_view>({
    "080",    // The connection.
    "25006",  // A write on a standby.
    "40",     // A deadlock or a conflict between transactions.
    "53",     // The server lacks memory, disk or connections.
    "55P03",  // A lock was not free in time.
    "57",     // A shutdown, a start, a timeout or a cancellation.
});
// On PostgreSQL only a user's trigger or function raises these, and it would again.
constexpr auto kPassingOnGauss = std::to_array<std::string_view>({
    "YY",     // GaussDB's nodes lost each other, or a lock was not free in time.
    "SR001",  // openGauss's standby had to end a query.
    // The rest of what GaussDB(DWS) itself tries again outside a transaction, by its retry_ecode_list.
    "42P30",
    "45003",
    "CG003",
    "CG004",
    "F0011",
    "F0012",
    "XX003",
    "XX009",
});
// A session that ends for any other reason is worth opening again.
constexpr auto kLasting = std::to_array<std::string_view>({"0A", "22", "28", "3D", "42", "55P02"});

// A limit such as temp_file_limit, which the same statement would meet again.
constexpr std::string_view kConfiguredLimit = "53400";

ErrorKind classify(const Diagnostics& diagnostics) {
  if (diagnostics.sqlstate == kConfiguredLimit && !diagnostics.ends_session) {
    return ErrorKind::kFailed;
  }
  const auto matches = [&](std::string_view start) { return diagnostics.sqlstate.starts_with(start); };
  const bool passes = std::ranges::any_of(kPassing, matches) ||
                      (!diagnostics.from_postgres && std::ranges::any_of(kPassingOnGauss, matches)) ||
                      (diagnostics.ends_session && std::ranges::none_of(kLasting, matches));
  return passes ? ErrorKind::kOutage : ErrorKind::kFailed;
}

std::string describe(const Diagnostics& diagnostics) {
  return escape_controls(absl::StrCat(diagnostics.message, diagnostics.detail.empty() ? "" : ": ", diagnostics.detail,
                                      " (SQLSTATE ", diagnostics.sqlstate,
                                      diagnostics.hint.empty() ? "" : "; hint: ", diagnostics.hint, ")"));
}

bool has_sqlstate(const Error& error, std::string_view sqlstate) {
  const auto* refusal = dynamic_cast<const ServerError*>(&error);
  return refusal != nullptr && refusal->sqlstate() == sqlstate;
}

}  // namespace

Diagnostics read_diagnostics(std::string_view body, bool from_postgres) {
  static constexpr auto kFields = std::to_array<std::pair<char, std::string Diagnostics::*>>({
      {'C', &Diagnostics::sqlstate},
      {'M', &Diagnostics::message},
      {'D', &Diagnostics::detail},
      {'H', &Diagnostics::hint},
      {'W', &Diagnostics::context},
      {'c', &Diagnostics::column},
      {'n', &Diagnostics::constraint},
  });
  Diagnostics diagnostics{.from_postgres = from_postgres};
  bool names_table = false;
  for (const std::string_view field : absl::StrSplit(body, absl::ByChar('\0'), absl::SkipEmpty())) {
    const std::string_view text = field.substr(1);
    names_table |= field[0] == 't';
    if (field[0] == 'S' || field[0] == 'V') {
      diagnostics.ends_session |= text == "FATAL" || text == "PANIC";
    }
    for (const auto& [code, member] : kFields) {
      if (field[0] == code) {
        diagnostics.*member = text;
      }
    }
  }
  if (!from_postgres && !names_table) {
    diagnostics.column.clear();  // GaussDB sends a number of its own under that letter.
  }
  return diagnostics;
}

ServerError::ServerError(Diagnostics diagnostics)
    : Error(classify(diagnostics), describe(diagnostics)), diagnostics_(std::move(diagnostics)) {}

bool is_cancellation(const Error& error) { return has_sqlstate(error, "57014"); }

bool is_denial(const Error& error) { return has_sqlstate(error, "42501"); }

std::string with_remedy(const Error& error, std::string_view role, std::string_view rights) {
  if (!is_denial(error)) {
    return error.what();
  }
  return absl::StrCat(error.what(), "; the role ", quote(role), " needs USAGE on the schema and, on the table, ",
                      rights);
}

void throw_unreadable(const Error& error, std::string_view table, std::string_view role) {
  throw Error(error.kind(), absl::StrCat("cannot read table ", table, ": ", with_remedy(error, role, "SELECT")));
}

QueryLimit as_query_limit(const Error& cancellation, std::string_view table) {
  return {absl::StrCat("table ", table, ": ", cancellation.what()),
          "raise the role's statement_timeout, or add options=-c%20statement_timeout=0 to the URL"};
}

void TimeoutCount::note(const Error& error, std::string_view table) {
  if (is_cancellation(error)) {
    count_.note(as_query_limit(error, table));
  }
}

}  // namespace millrace::postgres
