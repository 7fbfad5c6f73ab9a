#include "server/accounts/accounts.h"

#include <algorithm>

#include "core/format_value.h"
#include "core/system/clock.h"
#include "nlohmann/json.hpp"
#include "server/api/refusal.h"
#include "server/store/vault.h"

namespace millrace::server {
namespace {

constexpr int64_t kUseNotedEveryMillis = 60'000;  // Spares most requests a write.

Caller caller_of_user(Database& database, const Json& row) {
  Caller caller{.user = row.at("name"),
                .role = parse_role(row.value("role", "")),
                .must_change_password = row.at("must_change_password")};
  for (const Json& application :
       database.all("SELECT name FROM applications WHERE ? OR name IN (SELECT application FROM members WHERE user = ?) "
                    "ORDER BY name",
                    {caller.role == Role::kAdministrator, caller.user})) {
    caller.applications.push_back(application.at("name"));
  }
  return caller;
}

}  // namespace

bool Caller::sees(const std::string& application) const { return std::ranges::contains(applications, application); }

Caller caller_of_session(Database& database, const std::string& secret) {
  const std::string hash = sha256_hex(secret);
  const Json row =
      database.one("SELECT users.* FROM sessions JOIN users ON name = user WHERE hash = ? AND expires_at > ?",
                   {hash, wall_millis()});
  if (row.is_null()) {
    return {};
  }
  Caller caller = caller_of_user(database, row);
  caller.session = hash;
  return caller;
}

Caller caller_of_token(Database& database, const std::string& secret) {
  const int64_t now = wall_millis();
  const Json row = database.one(
      "SELECT users.*, id, tokens.role AS token_role, last_used_at FROM tokens JOIN users ON users.name = user "
      "WHERE hash = ? AND (expires_at IS NULL OR expires_at > ?)",
      {sha256_hex(secret), now});
  if (row.is_null()) {
    return {};
  }
  if (row.value("last_used_at", int64_t{0}) + kUseNotedEveryMillis < now) {
    database.run("UPDATE tokens SET last_used_at = ? WHERE id = ?", {now, row.at("id")});
  }
  Caller caller = caller_of_user(database, row);
  caller.role = std::min(caller.role, parse_role(row.value("token_role", "")));
  return caller;
}

std::string open_session(Database& database, const std::string& user) {
  const int64_t now = wall_millis();
  std::string secret = random_text(32);
  Database::Transaction transaction(database);
  database.run("DELETE FROM sessions WHERE expires_at <= ?", {now});
  database.run("INSERT INTO sessions VALUES (?, ?, ?)", {sha256_hex(secret), user, now + kSessionSeconds * 1000});
  database.run("UPDATE users SET last_login_at = ? WHERE name = ?", {now, user});
  transaction.commit();
  return secret;
}

std::string reset_password(Database& database, const std::string& user) {
  std::string password = sha256_hex(random_text(32)).substr(0, 24);  // A double click selects all of it.
  const std::string hash = hash_password(password);
  Database::Transaction transaction(database);
  if (database.run("UPDATE users SET password_hash = ?, must_change_password = 1 WHERE name = ?", {hash, user}) == 0) {
    refuse_missing("user " + quote(user));
  }
  database.run("DELETE FROM sessions WHERE user = ?", {user});
  database.run("DELETE FROM tokens WHERE user = ?", {user});
  transaction.commit();
  return password;
}

std::string add_first_user(Database& database) {
  Database::Transaction transaction(database);
  if (!database.all("SELECT 1 FROM users LIMIT 1").empty()) {
    return "";
  }
  database.run("INSERT INTO users VALUES ('admin', 'administrator', '', 1, ?, NULL)", {wall_millis()});
  database.run("INSERT INTO applications (name, description, created_at) VALUES ('default', '', ?)", {wall_millis()});
  std::string password = reset_password(database, "admin");
  transaction.commit();
  return password;
}

}  // namespace millrace::server
