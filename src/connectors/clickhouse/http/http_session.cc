#include "connectors/clickhouse/http/http_session.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <utility>

namespace millrace::clickhouse {
namespace {

HttpOptions http_options(const Url& url) {
  HttpOptions options{
      .peer = "ClickHouse",
      .connect_timeout_millis = url.connect_timeout_millis,
      .proxy = url.proxy,
      .headers = url.headers,
      .verify_server = url.verify_server,
      .root_certificate = url.root_certificate,
      .client_certificate = url.client_certificate,
      .client_key = url.client_key,
      .client_key_password = url.client_key_password,
      .advice = {.untrusted = "add sslrootcert=/path/of/ca.pem to the URL, or sslmode=none to go without the check",
                 .no_client_certificate = "give one as sslcert and sslkey in the URL",
                 .root_certificate = "the URL's sslrootcert",
                 .client_certificate = "the URL's sslcert and sslkey",
                 .silence = "the URL's socket_timeout sets this limit"}};
  if (url.tls && !url.client_certificate.empty() && !url.user.empty() && url.password.empty()) {
    options.headers.push_back("X-ClickHouse-User: " + url.user);
    options.headers.emplace_back("X-ClickHouse-SSL-Certificate-Auth: on");
  } else if (!url.user.empty() || !url.password.empty()) {
    options.user = url.user.empty() ? "default" : url.user;
    options.password = url.password;
  }
  return options;
}

Reply to_reply(HttpReply reply) {
  int code = 0;
  const bool has_code = absl::SimpleAtoi(reply.header("x-clickhouse-exception-code"), &code);
  return {.status = reply.status,
          .exception_code = has_code ? std::optional(code) : std::nullopt,
          .body = std::move(reply.body)};
}

}  // namespace

HttpSession::HttpSession(const Url& url)
    : scheme_(url.tls ? "https://" : "http://"), path_(url.path), client_(http_options(url)) {}

HttpRequest HttpSession::to_http(const Request& request) const {
  std::string address = absl::StrCat(scheme_, request.host, "/", path_);
  std::string_view separator = "?";
  for (const auto& [name, value] : request.parameters) {
    absl::StrAppend(&address, std::exchange(separator, "&"), percent_encode(name), "=", percent_encode(value));
  }
  return {.method = "POST",
          .url = std::move(address),
          .body = request.body,
          .repeatable = request.repeatable,
          .silence_timeout_millis = request.silence_timeout_millis};
}

Reply HttpSession::post(const Request& request, const std::stop_token& stop) {
  return to_reply(client_.send(to_http(request), stop));
}

void HttpSession::start(const Request& request) { client_.start(to_http(request)); }
bool HttpSession::receive(Bytes& body, const std::stop_token& stop) { return client_.receive(body, stop); }
Reply HttpSession::head() const { return to_reply(client_.head()); }

}  // namespace millrace::clickhouse
