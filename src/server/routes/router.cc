#include "server/routes/router.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/error.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "server/api/same_site.h"
#include "server/jobs/drafts.h"
#include "server/web_assets.h"

namespace millrace::server {
namespace {

constexpr int64_t kAuditEntriesKept = 1'000'000;

void add_safety_headers(HttpResponse& response) {
  response.headers.insert({
      {"Content-Security-Policy",
       "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; "
       "frame-ancestors 'none'"},
      {"X-Content-Type-Options", "nosniff"},
      {"Referrer-Policy", "same-origin"},
      {"Cross-Origin-Opener-Policy", "same-origin"},
      {"Cross-Origin-Resource-Policy", "same-origin"},
      {"Cache-Control", "no-store"},
  });
}

void write_refusal(const Refusal& refusal, HttpResponse& response) {
  Json error = {{"code", refusal.code}, {"message", refusal.what()}};
  if (!refusal.field.empty()) {
    error["field"] = refusal.field;
  }
  response.status = refusal.status;
  response.content_type = "application/json";
  response.body = to_text({{"error", error}});
  if (refusal.status == 401) {
    response.headers["WWW-Authenticate"] = "Bearer";
  }
}

// Call it in a catch block.
Refusal current_refusal() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInvalid || error.kind() == ErrorKind::kUnsupported) {
      return {400, "invalid", error.what()};
    }
    return {error.kind() == ErrorKind::kOutage ? 503 : 422, "failed", error.what()};
  } catch (const std::exception& error) {
    log_warning(absl::StrCat("a request failed: ", error.what()));
    return {500, "failed", "the server failed; its log says why"};
  }
}

bool serve_page(const HttpRequest& request, HttpResponse& response) {
  const WebAsset* asset = request.method == "GET" ? find_web_asset(request.path) : nullptr;
  if (asset != nullptr) {
    response = {.content_type = std::string(asset->content_type),
                .body = std::string(asset->gzipped),
                .headers = {{"Content-Encoding", "gzip"},
                            {"Cache-Control", asset->immutable ? "max-age=31536000, immutable" : "no-cache"}}};
  }
  return asset != nullptr;
}

std::string session_secret(const std::string& cookies) {
  for (std::string_view cookie : absl::StrSplit(cookies, ';')) {
    cookie = absl::StripAsciiWhitespace(cookie);
    if (absl::ConsumePrefix(&cookie, kSessionCookie) && absl::ConsumePrefix(&cookie, "=")) {
      return std::string(cookie);
    }
  }
  return "";
}

void authorize(Call& call, const Route& route) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string authorization = call.request.header("authorization");
  const bool with_token = route.role != Role::kPublic && absl::StartsWithIgnoreCase(authorization, kScheme);
  if (route.role != Role::kPublic) {
    call.caller = with_token ? caller_of_token(call.database, authorization.substr(kScheme.size()))
                             : caller_of_session(call.database, session_secret(call.request.header("cookie")));
    if (call.caller.role == Role::kPublic) {
      throw Refusal(401, "unauthenticated",
                    with_token ? "the API token is wrong, revoked or expired" : "log in, or send an API token");
    }
  }
  if (!with_token && route.method != "GET") {
    check_origin(call.request, call.services.options);
  }
  if (call.caller.must_change_password && !route.before_password_change) {
    throw Refusal(403, "password_change_required", "choose a password of your own first");
  }
}

// Finds the application and the job that `fields` name. Those of others are missing, not forbidden.
void enter_scope(Call& call, const Json& fields) {
  if (fields.contains("application")) {
    call.application = fields.at("application");
    if (!call.caller.sees(call.application)) {
      refuse_missing("application " + quote(call.application));
    }
  }
  if (fields.contains("job")) {
    call.job = job_row(call.database, fields.at("job"));
    const std::string owner = call.job.at("application");
    if (!call.caller.sees(owner) || (!call.application.empty() && call.application != owner)) {
      refuse_missing("job " + fields.at("job").dump());
    }
    call.application = owner;
    call.target = call.job.at("name");
  }
  for (const char* key : {"name", "user", "token"}) {
    if (fields.contains(key) && fields.at(key) != call.target) {
      const Json& value = fields.at(key);
      absl::StrAppend(&call.target, call.target.empty() ? "" : ": ",
                      value.is_string() ? value.get<std::string>() : value.dump());
    }
  }
}

Json receive_body(const HttpRequest& request, const Route& route) {
  const std::string type = request.header("content-type");
  const std::optional<std::string> text = request.read_body(route.most_body_bytes);
  if (!text) {
    throw Refusal(413, "too_large",
                  absl::StrCat("the body is longer than this route's ", route.most_body_bytes, " bytes, or broke off"));
  }
  if (!absl::StartsWithIgnoreCase(type, "application/json") && (!text->empty() || type.starts_with("multipart/"))) {
    throw Refusal(415, "unsupported_media_type", "the body must have the Content-Type application/json");
  }
  return read_body(route, *text);
}

void audit(Call& call, const Route& route) {
  Database::Transaction transaction(call.database);
  call.database.run("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, NULLIF(?, ''), ?, ?)",
                    {wall_millis(), call.caller.user, call.request.address, route.id, call.application, call.target,
                     call.response.status});
  call.database.run("DELETE FROM audit WHERE id <= last_insert_rowid() - ?", {kAuditEntriesKept});
  transaction.commit();
}

}  // namespace

Router::Router(Services& services) : services_(services) {
  for (const auto more : {account_routes, application_routes, cluster_routes, saved_routes, editor_routes, job_routes,
                          monitoring_routes}) {
    handlers_.merge(more());
  }
  ensure(handlers_.size() == routes().size() &&
             std::ranges::all_of(routes(), [&](const Route& route) { return handlers_.contains(route.id); }),
         "the handlers are those of the description");
}

void Router::dispatch(Call& call, const RouteMatch& match) {
  const Route& route = *match.route;
  authorize(call, route);
  call.parameters = read_parameters(match, call.request.query);
  enter_scope(call, call.parameters);
  if (call.caller.role < route.role) {
    refuse_forbidden(
        absl::StrCat("this needs the role ", role_name(route.role), ", not ", role_name(call.caller.role)));
  }
  if (route.body_schema != nullptr) {
    call.body = receive_body(call.request, route);
    if (route.role != Role::kPublic) {  // A password may be typed where the user's name belongs.
      enter_scope(call, call.body);
    }
  }
  const Json answer = handlers_.at(route.id)(call);
  call.response.status = route.status;
  call.response.content_type = route.content_type;
  call.response.body = answer.is_string() ? answer.get<std::string>() : to_text(answer);
}

HttpResponse Router::answer(const HttpRequest& request) {
  Call call{
      .services = services_, .store = services_.store, .database = services_.store.database(), .request = request};
  RouteMatch match;
  try {
    check_host(request, services_.options);
    if (!serve_page(request, call.response)) {
      match = find_route(request.method, request.path);
      dispatch(call, match);
    }
  } catch (const std::exception&) {
    write_refusal(current_refusal(), call.response);
  }
  // Only known users are logged, so that strangers cannot push the entries out.
  if (match.route != nullptr && match.route->audited && !call.caller.user.empty()) {
    try {
      audit(call, *match.route);
    } catch (const Error& error) {
      log_warning(absl::StrCat("cannot audit ", match.route->id, " by ", call.caller.user, ": ", error.what()));
    }
  }
  add_safety_headers(call.response);
  return std::move(call.response);
}

HttpResponse refuse_unreadable(int status) {
  HttpResponse response;
  const bool too_large = status == 413 || status == 414;
  write_refusal(too_large ? Refusal(status, "too_large", "the request is too long")
                          : Refusal(status, status < 500 ? "invalid" : "failed",
                                    "the request is malformed, or its path or headers are too long"),
                response);
  add_safety_headers(response);
  return response;
}

}  // namespace millrace::server
