// Sessions, API tokens, users and the audit log.
#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/system/clock.h"
#include "server/routes/call.h"

namespace millrace::server {
namespace {

constexpr int kMostHashing = 16;
constexpr int64_t kDayMillis = 86'400'000;
constexpr std::string_view kTokenColumns = "id, name, user, role, created_at, expires_at, last_used_at";

// Counts against the limit on guesses, and takes as long for a user who does not exist.
bool try_password(Call& call, const std::string& user, const std::string& password) {
  const Seat seat(call.services.hashing, kMostHashing);
  if (const int64_t seconds = call.services.logins.begin(user, call.request.address, monotonic_millis()); seconds > 0) {
    call.response.headers["Retry-After"] = std::to_string(seconds);
    throw Refusal(429, "too_many_requests", absl::StrCat("too many wrong passwords; try again in ", seconds, " s"));
  }
  const Json row = call.database.one("SELECT password_hash FROM users WHERE name = ?", {user});
  if (row.is_null()) {
    hash_password(password);
    return false;
  }
  call.caller.user = user;
  const bool right = password_matches(password, row.at("password_hash"));
  if (right) {
    call.services.logins.succeed(user, call.request.address);
  }
  return right;
}

void set_cookie(Call& call, const std::string& secret, int64_t seconds) {
  const bool secure =
      !call.services.options.tls_certificate.empty() || call.request.header("origin").starts_with("https:");
  call.response.headers["Set-Cookie"] = absl::StrCat(kSessionCookie, "=", secret, "; Path=/; Max-Age=", seconds,
                                                     "; HttpOnly; SameSite=Strict", secure ? "; Secure" : "");
}

Json get_session(Call& call) {
  return {{"user", call.caller.user},
          {"role", role_name(call.caller.role)},
          {"applications", call.caller.applications},
          {"must_change_password", call.caller.must_change_password},
          {"version", call.services.options.version}};
}

Json log_in(Call& call) {
  if (!try_password(call, call.body.at("user"), call.body.at("password"))) {
    throw Refusal(401, "unauthenticated", "the user name or password is wrong");
  }
  const std::string secret = open_session(call.database, call.caller.user);
  set_cookie(call, secret, kSessionSeconds);
  call.caller = caller_of_session(call.database, secret);
  return get_session(call);
}

Json log_out(Call& call) {
  call.database.run("DELETE FROM sessions WHERE hash = ?", {call.caller.session});
  set_cookie(call, "", 0);
  return {};
}

Json change_password(Call& call) {
  const std::string user = call.caller.user;
  if (!try_password(call, user, call.body.at("current_password"))) {
    refuse_invalid("the current password is wrong", "current_password");
  }
  if (call.body.at("new_password") == call.body.at("current_password")) {
    refuse_invalid("the new password must differ from the current one", "new_password");
  }
  const std::string hash = hash_password(call.body.value("new_password", ""));
  Database::Transaction transaction(call.database);
  call.database.run("UPDATE users SET password_hash = ?, must_change_password = 0 WHERE name = ?", {hash, user});
  call.database.run("DELETE FROM sessions WHERE user = ? AND hash != ?", {user, call.caller.session});
  transaction.commit();
  return {};
}

Json list_tokens(Call& call) {
  return call.database.all(absl::StrCat("SELECT ", kTokenColumns, " FROM tokens WHERE ? OR user = ? ORDER BY id"),
                           {call.caller.role == Role::kAdministrator, call.caller.user});
}

Json create_token(Call& call) {
  if (call.caller.session.empty()) {
    refuse_forbidden("a token cannot make another; log in with a password");
  }
  const std::string role = call.body.value("role", role_name(call.caller.role));
  if (parse_role(role) > call.caller.role) {
    refuse_forbidden("a token cannot have a higher role than its user");
  }
  const std::string secret = "mrt_" + random_text(32);
  const int64_t now = wall_millis();
  const int64_t days = call.body.value("expires_in_days", 0);
  const Json token = call.database.one(
      absl::StrCat("INSERT INTO tokens VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL) RETURNING ", kTokenColumns),
      {sha256_hex(secret), call.body.at("name"), call.caller.user, role, now,
       days == 0 ? Json() : Json(now + days * kDayMillis)});
  return {{"token", token}, {"secret", secret}};
}

Json delete_token(Call& call) {
  const Json& id = call.parameters.at("token");
  const Json token = call.database.one("SELECT role FROM tokens WHERE id = ? AND (? OR user = ?)",
                                       {id, call.caller.role == Role::kAdministrator, call.caller.user});
  if (token.is_null()) {
    refuse_missing("token " + id.dump());
  }
  if (call.caller.session.empty() && parse_role(token.value("role", "")) > call.caller.role) {
    refuse_forbidden("a token cannot revoke one of a higher role; log in with a password");
  }
  call.database.run("DELETE FROM tokens WHERE id = ?", {id});
  return {};
}

// All of them, for a null name.
Json read_users(Database& database, const Json& name) {
  Json users = database.all(
      "SELECT name, role, must_change_password, created_at, last_login_at, "
      "(SELECT json_group_array(application ORDER BY application) FROM members WHERE user = name) AS applications "
      "FROM users WHERE ?1 IS NULL OR name = ?1 ORDER BY name",
      {name});
  for (Json& user : users) {
    user["applications"] = Json::parse(user.value("applications", ""));
  }
  return users;
}

void set_memberships(Call& call, const std::string& user) {
  if (!call.body.contains("applications")) {
    return;
  }
  call.database.run("DELETE FROM members WHERE user = ?", {user});
  for (const std::string application : call.body.at("applications")) {
    if (!call.caller.sees(application)) {
      refuse_invalid("there is no application " + quote(application), "applications");
    }
    call.database.run("INSERT OR IGNORE INTO members VALUES (?, ?)", {user, application});
  }
}

void require_an_administrator(Database& database) {
  if (database.all("SELECT 1 FROM users WHERE role = 'administrator'").empty()) {
    refuse_conflict("this is the last administrator; make another first");
  }
}

Json saved_user(Call& call, const std::string& name, bool reset) {
  Json answer = Json::object();
  if (reset) {
    answer["one_time_password"] = reset_password(call.database, name);
  }
  answer["user"] = read_users(call.database, name).at(0);
  return answer;
}

Json create_user(Call& call) {
  const std::string name = call.body.at("name");
  const bool chosen = call.body.contains("password");
  const std::string hash = chosen ? hash_password(call.body.value("password", "")) : "";
  Database::Transaction transaction(call.database);
  if (call.database.run("INSERT OR IGNORE INTO users VALUES (?, ?, ?, 0, ?, NULL)",
                        {name, call.body.at("role"), hash, wall_millis()}) == 0) {
    refuse_conflict("there is already a user named " + quote(name));
  }
  set_memberships(call, name);
  transaction.commit();
  return saved_user(call, name, !chosen);
}

Json update_user(Call& call) {
  const std::string name = call.parameters.at("user");
  Database::Transaction transaction(call.database);
  if (call.database.run("UPDATE users SET role = coalesce(?, role) WHERE name = ?",
                        {call.body.value("role", Json()), name}) == 0) {
    refuse_missing("user " + quote(name));
  }
  set_memberships(call, name);
  require_an_administrator(call.database);
  transaction.commit();
  return saved_user(call, name, call.body.value("reset_password", false));
}

Json delete_user(Call& call) {
  const std::string name = call.parameters.at("user");
  Database::Transaction transaction(call.database);
  if (call.database.run("DELETE FROM users WHERE name = ?", {name}) == 0) {
    refuse_missing("user " + quote(name));
  }
  require_an_administrator(call.database);
  transaction.commit();
  return {};
}

Json list_audit(Call& call) {
  return call.database.all("SELECT * FROM audit WHERE id < ? ORDER BY id DESC LIMIT ?",
                           {call.parameters.value("before", INT64_MAX), call.parameters.at("limit")});
}

}  // namespace

Handlers account_routes() {
  return {{"logIn", log_in},
          {"getSession", get_session},
          {"logOut", log_out},
          {"changePassword", change_password},
          {"listTokens", list_tokens},
          {"createToken", create_token},
          {"deleteToken", delete_token},
          {"listUsers", [](Call& call) { return read_users(call.database, nullptr); }},
          {"createUser", create_user},
          {"updateUser", update_user},
          {"deleteUser", delete_user},
          {"listAudit", list_audit}};
}

}  // namespace millrace::server
