// Applications, and what only an administrator adds to them: a webhook, credentials and function libraries.
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/http/http_client.h"
#include "core/system/clock.h"
#include "server/routes/call.h"
#include "server/store/files.h"

namespace millrace::server {
namespace {

constexpr std::string_view kCredentialColumns =
    "name, kind, size, sha256, principal, has_password, uploaded_at, uploaded_by";
constexpr std::string_view kLibraryColumns = "name, size, sha256, uploaded_at, uploaded_by";

Json read_applications(Database& database, const Json& names) {
  return database.all(
      "SELECT name, description, created_at, stall_seconds, webhook_host, "
      "(SELECT count(*) FROM jobs WHERE application = applications.name) AS jobs "
      "FROM applications WHERE name IN (SELECT value FROM json_each(?)) ORDER BY name",
      {names});
}

Json get_application(Call& call) { return read_applications(call.database, Json::array({call.application})).at(0); }

Json create_application(Call& call) {
  call.application = call.body.at("name");
  if (call.database.run("INSERT OR IGNORE INTO applications (name, description, created_at) VALUES (?, ?, ?)",
                        {call.application, call.body.value("description", ""), wall_millis()}) == 0) {
    refuse_conflict("there is already an application named " + quote(call.application));
  }
  return get_application(call);
}

Json update_application(Call& call) {
  Database::Transaction transaction(call.database);
  call.database.run(
      "UPDATE applications SET description = coalesce(?, description), stall_seconds = coalesce(?, stall_seconds) "
      "WHERE name = ?",
      {call.body.value("description", Json()), call.body.value("stall_seconds", Json()), call.application});
  if (call.body.contains("webhook_url")) {
    const std::string url = call.body.at("webhook_url");
    const std::string host(host_of(url));
    if (host.empty() && !url.empty()) {
      refuse_invalid("the webhook's URL has no host", "webhook_url");
    }
    call.database.run("UPDATE applications SET webhook_host = NULLIF(?, ''), sealed = ? WHERE name = ?",
                      {host, call.store.seal(url, call.application), call.application});
  }
  transaction.commit();
  return get_application(call);
}

Json delete_application(Call& call) {
  Database::Transaction transaction(call.database);
  if (const uint64_t jobs = get_application(call).at("jobs"); jobs > 0) {
    refuse_conflict(absl::StrCat("the application has ", count_of(jobs, "job"), "; delete those first"));
  }
  call.database.run("DELETE FROM applications WHERE name = ?", {call.application});
  remove_tree(call.store.library_folder(call.application));
  transaction.commit();
  return {};
}

Json test_webhook(Call& call) {
  const std::string failure = call.services.webhooks.test(call.application);
  return {{"ok", failure.empty()}, {"message", failure.empty() ? "the webhook took the event" : failure}};
}

std::string uploaded_bytes(const Call& call) {
  std::string bytes;
  if (!absl::Base64Unescape(call.body.at("content_base64").get_ref<const std::string&>(), &bytes) || bytes.empty()) {
    refuse_invalid("'content_base64' must be a file's bytes in Base64", "content_base64");
  }
  return bytes;
}

Json list_uploads(Call& call, std::string_view columns, std::string_view table) {
  return call.database.all(absl::StrCat("SELECT ", columns, " FROM ", table, " WHERE application = ? ORDER BY name"),
                           {call.application});
}

Json list_credentials(Call& call) { return list_uploads(call, kCredentialColumns, "credentials"); }

Json save_credential(Call& call) {
  const Json& name = call.parameters.at("name");
  const Json& kind = call.body.at("kind");
  const std::string bytes = uploaded_bytes(call);
  if (kind == "keytab" && !bytes.starts_with("\x05\x02") && !bytes.starts_with("\x05\x01")) {
    refuse_invalid("this file is not a keytab", "content_base64");
  }
  Database::Transaction transaction(call.database);
  for (const Json& other : list_credentials(call)) {
    if (other.at("kind") == kind && other.at("name") != name) {
      refuse_conflict(absl::StrCat("the application has one of this kind, ", quote(other.value("name", "")),
                                   "; replace or delete that"));
    }
  }
  call.database.run("INSERT OR REPLACE INTO credentials VALUES (?, ?, ?, ?, ?, NULLIF(?, ''), ?, ?, ?, ?)",
                    {call.application, name, kind, bytes.size(), sha256_hex(bytes), call.body.value("principal", ""),
                     !call.body.value("password", "").empty(), wall_millis(), call.caller.user,
                     call.store.seal(call.body.dump(), call.application)});
  Json saved = call.database.one(
      absl::StrCat("SELECT ", kCredentialColumns, " FROM credentials WHERE application = ? AND name = ?"),
      {call.application, name});
  transaction.commit();
  return saved;
}

Json delete_credential(Call& call) {
  delete_named(call, "credentials", "credential");
  return {};
}

std::string library_path(const Call& call) {
  return absl::StrCat(call.store.library_folder(call.application), "/", call.parameters.value("name", ""));
}

Json save_library(Call& call) {
  const std::string bytes = uploaded_bytes(call);
  if (!bytes.starts_with("\177ELF")) {
    refuse_invalid("this file is not a shared library for Linux; a JAR cannot be loaded", "content_base64");
  }
  const std::string digest = sha256_hex(bytes);
  Database::Transaction transaction(call.database);
  make_folder(call.store.library_folder(call.application));
  replace_file(library_path(call), bytes);  // A running job keeps the file that it has loaded.
  Json saved = call.database.one(
      absl::StrCat("INSERT OR REPLACE INTO libraries VALUES (?, ?, ?, ?, ?, ?) RETURNING ", kLibraryColumns),
      {call.application, call.parameters.at("name"), bytes.size(), digest, wall_millis(), call.caller.user});
  transaction.commit();
  return saved;
}

Json delete_library(Call& call) {
  delete_named(call, "libraries", "library");
  remove_tree(library_path(call));
  return {};
}

}  // namespace

void delete_named(Call& call, std::string_view table, const std::string& noun) {
  const std::string name = call.parameters.at("name");
  if (call.database.run(absl::StrCat("DELETE FROM ", table, " WHERE application = ? AND name = ?"),
                        {call.application, name}) == 0) {
    refuse_missing(absl::StrCat(noun, " ", quote(name)));
  }
}

Handlers application_routes() {
  return {{"listApplications", [](Call& call) { return read_applications(call.database, call.caller.applications); }},
          {"createApplication", create_application},
          {"updateApplication", update_application},
          {"deleteApplication", delete_application},
          {"testWebhook", test_webhook},
          {"listCredentials", list_credentials},
          {"saveCredential", save_credential},
          {"deleteCredential", delete_credential},
          {"listLibraries", [](Call& call) { return list_uploads(call, kLibraryColumns, "libraries"); }},
          {"saveLibrary", save_library},
          {"deleteLibrary", delete_library}};
}

}  // namespace millrace::server
