#include "state/storage/webhdfs_refusal.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"

namespace millrace::webhdfs {
namespace {

using Json = nlohmann::json;

constexpr int kUnauthorized = 401;
constexpr int kForbidden = 403;

// An exception without a message has null there.
std::string text_of(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

}  // namespace

Refusal::Refusal(const HttpReply& reply) {
  const Json body = reply.is_success() ? Json() : Json::parse(reply.body, nullptr, false);
  if (const auto remote = body.find("RemoteException"); remote != body.end()) {
    exception = text_of(*remote, "exception");
    message = text_of(*remote, "message");
    message = message.substr(0, message.find('\n'));  // A stack trace may follow.
  }
}

void throw_refused(const HttpReply& reply, std::string_view action, std::string_view path) {
  const Refusal refusal(reply);
  const std::string start = absl::StrCat("cannot ", action, " ", path, " on HDFS: ");
  if (reply.status == kUnauthorized) {
    throw_failed(start + "it wants a Kerberos login, and took none; run kinit, or name a keytab in KRB5_CLIENT_KTNAME");
  }
  if (refusal.exception.empty()) {
    const std::string message = absl::StrCat(start, "HTTP status ", reply.status);
    if (reply.status >= 500 || reply.status == 429 || reply.status == 408) {
      throw_outage(message);
    }
    throw_failed(message +
                 "; check the login, and that the address is a name node's HTTP port, with dfs.webhdfs.enabled");
  }
  const std::string message = absl::StrCat(start, escape_controls(refusal.message), " (", refusal.exception, ")");
  if (refusal.is("AccessControlException")) {
    throw_failed(message + "; choose a folder of this user's, or another user with HADOOP_USER_NAME or kinit");
  }
  // Most passing troubles, such as a lost data node, come as a plain IOException.
  constexpr std::string_view kLasting[] = {"QuotaExceeded", "ParentNotDirectory", "InvalidPath", "IllegalArgument",
                                           "Security",      "Authorization",      "FileAlready", "Unsupported",
                                           "FileNotFound",  "PathComponent",      "MaxDirectory"};
  if (std::ranges::any_of(kLasting, [&](std::string_view name) { return refusal.exception.contains(name); })) {
    throw_failed(message);
  }
  throw_outage(message);
}

bool is_missing(const HttpReply& reply) { return Refusal(reply).is("FileNotFoundException"); }

bool refuses_token(const HttpReply& reply) {
  const Refusal refusal(reply);
  return refusal.is("InvalidToken") || refusal.is("SecurityException") ||
         (refusal.exception.empty() && (reply.status == kUnauthorized || reply.status == kForbidden));
}

}  // namespace millrace::webhdfs
