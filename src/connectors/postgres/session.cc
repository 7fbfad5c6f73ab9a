#include "connectors/postgres/session.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <optional>
#include <random>
#include <set>

#include "connectors/postgres/protocol/login.h"
#include "connectors/postgres/protocol/statement.h"
#include "connectors/postgres/sql_text.h"

namespace millrace::postgres {
namespace {

// Poolers refuse most settings in the startup message, so they are set here.
constexpr std::string_view kSettings =
    "SET client_encoding = 'UTF8'; SET standard_conforming_strings = on; SET DateStyle = 'ISO, MDY'; "
    "SET TimeZone = 'UTC'; SET extra_float_digits = 3; SET bytea_output = 'hex'; ";
// GaussDB's modes have several names and switches, so the question is about their effect.
constexpr std::string_view kQuestions =
    "SELECT version(), ''::text IS NULL, current_setting('server_encoding'), pg_backend_pid(), "
    "current_setting('transaction_read_only'), 'a'::text = 'a '::text OR 'a'::text = 'A'::text";
constexpr size_t kAnswers = 6;

struct Brand {
  std::string_view mark;  // In version(), before the product's own number.
  Product product;
  std::string_view name;
};

// The first match counts: GaussDB also names the PostgreSQL that it grew from.
constexpr auto kBrands = std::to_array<Brand>({
    {"openGauss", Product::kOpenGauss, "openGauss"},
    {"MogDB", Product::kOpenGauss, "MogDB"},
    {"GaussDB Kernel", Product::kOpenGauss, "GaussDB Kernel"},
    {"GaussDB", Product::kDws, "GaussDB(DWS)"},
    {"Gauss200", Product::kDws, "GaussDB(DWS)"},
    {"PostgreSQL", Product::kPostgres, "PostgreSQL"},
});

// Such as "8.1.3" from " A 8.1.3 build 39137c2d".
std::string_view leading_version(std::string_view text) {
  text = text.substr(0, text.find(" build"));
  for (const std::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (absl::ascii_isdigit(word[0])) {
      return word.substr(0, word.find_first_not_of("0123456789."));
    }
  }
  return "";
}

int version_number(std::string_view version, Product product) {
  const std::vector<std::string_view> parts = absl::StrSplit(version, '.');
  const auto part = [&](size_t index) {
    int number = 0;
    return index < parts.size() && absl::SimpleAtoi(parts[index], &number) && number < 10'000 ? number : 0;
  };
  const bool has_two_parts = product == Product::kPostgres && part(0) >= 10;
  return (part(0) * 10'000) + (has_two_parts ? part(1) : (part(1) * 100) + part(2));
}

std::vector<Row> ask(const Session& session, std::string_view sql) {
  send_statement(*session.wire, sql, {});
  return read_answer(*session.wire).rows;
}

// Otherwise values that do not fit are cut, a name in double quotes is a string, and \x00 is four bytes.
std::string strict_sql_mode(std::string_view mode) {
  std::set<std::string_view> flags = absl::StrSplit(mode, absl::ByAnyChar(", "), absl::SkipEmpty());
  flags.insert({"sql_mode_strict", "ansi_quotes"});
  flags.erase("disable_escape_bytea");
  return absl::StrJoin(flags, ",");
}

// Undoes the settings under which GaussDB would lose or change what it has acknowledged. SET reaches all its nodes.
void adjust_gauss_settings(Session& session) {
  for (const Row& row : ask(session,
                            "SELECT name, setting FROM pg_catalog.pg_settings WHERE name IN "
                            "('td_compatible_truncation', 'synchronous_commit', 'dolphin.sql_mode')")) {
    const std::string name = row.at(0).value_or("");
    const std::string value = row.at(1).value_or("");
    if (name == "dolphin.sql_mode") {
      session.server.dolphin = true;
      ask(session, "SET dolphin.sql_mode = " + quote_literal(strict_sql_mode(value)));
    } else if (name == "td_compatible_truncation" && value == "on") {
      ask(session, "SET td_compatible_truncation = off");
    } else if (name == "synchronous_commit" && value == "off") {
      ask(session, "SET synchronous_commit = 'local'");
    }
  }
}

Session open_at(const Endpoint& endpoint, const Address& address, const std::stop_token& stop) {
  Session session{.wire = log_in(endpoint, address, stop)};
  std::string sql(kSettings);
  if (!endpoint.search_path.empty()) {
    absl::StrAppend(&sql, "SELECT set_config('search_path', ", quote_literal(endpoint.search_path), ", false); ");
  }
  const std::vector<Row> rows = ask(session, absl::StrCat(sql, kQuestions));
  if (rows.empty() || rows.back().size() != kAnswers) {
    throw_malformed("description of itself");
  }
  const Row& facts = rows.back();
  session.server = identify_server(facts[0].value_or(""));
  session.wire->is_postgres = session.server.is_postgres();
  session.server.oracle_mode = is_true(facts[1]);
  session.server.encoding = facts[2].value_or("");
  session.backend = facts[3].value_or("");
  session.read_only = facts[4] == "on";
  session.server.loose_text = is_true(facts[5]);
  if (!session.server.is_postgres()) {
    adjust_gauss_settings(session);
  }
  if (session.server.product == Product::kOpenGauss) {
    // With a pool of threads, pg_backend_pid() changes from one transaction to the next.
    session.backend = ask(session, "SELECT pg_current_sessid()").at(0).at(0).value_or("");
  }
  return session;
}

}  // namespace

ServerInfo identify_server(std::string_view version_text) {
  for (const Brand& brand : kBrands) {
    if (const size_t at = version_text.find(brand.mark); at != std::string_view::npos) {
      const std::string_view version = leading_version(version_text.substr(at + brand.mark.size()));
      return {.product = brand.product,
              .version = version_number(version, brand.product),
              .name = absl::StrCat(brand.name, version.empty() ? "" : " ", version)};
    }
  }
  return {.name = "a server like PostgreSQL"};
}

Session open_session(const Endpoint& endpoint, const std::stop_token& stop) {
  std::vector<Address> hosts = endpoint.hosts;
  if (endpoint.shuffle_hosts) {
    std::ranges::shuffle(hosts, std::random_device());
  }
  const ServerRole role = endpoint.role;
  const bool wants_standby = role == ServerRole::kStandby || role == ServerRole::kPreferStandby;
  std::optional<Session> second_choice;
  std::vector<std::string> problems;
  for (const Address& address : hosts) {
    try {
      Session session = open_at(endpoint, address, stop);
      if (role == ServerRole::kAny || session.read_only == wants_standby) {
        return session;
      }
      problems.push_back(absl::StrCat(address.to_string(), session.read_only ? " is a standby" : " is a primary",
                                      ", which targetServerType rules out"));
      if (!second_choice && (role == ServerRole::kPreferPrimary || role == ServerRole::kPreferStandby)) {
        second_choice = std::move(session);
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kOutage || stop.stop_requested()) {
        throw;
      }
      problems.emplace_back(error.what());
    }
  }
  if (!second_choice) {
    throw_outage(absl::StrJoin(problems, "; "));
  }
  return std::move(*second_choice);
}

}  // namespace millrace::postgres
