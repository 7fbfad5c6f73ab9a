#include "connectors/clickhouse/http/client.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "core/log.h"
#include "core/system/clock.h"

namespace millrace::clickhouse {
namespace {

constexpr int64_t kDefaultSilenceMillis = 30'000;
constexpr int64_t kMaxInsertTimeoutFactor = 16;
constexpr int64_t kProbeMillis = 2000;

}  // namespace

Client::Client(Url url)
    : url_(std::move(url)),
      query_timeout_millis_(url_.silence_timeout_millis.value_or(kDefaultSilenceMillis)),
      insert_timeout_millis_(query_timeout_millis_) {}

void Client::move_to_next_host() { current_ = (current_ + 1) % url_.hosts.size(); }

TextRows Client::query(std::string_view sql, size_t columns, const std::stop_token& stop) {
  std::vector<std::string> failures;
  while (failures.size() < url_.hosts.size()) {
    try {
      TextRows rows = query_current_host(sql, columns, stop);
      if (!failures.empty()) {
        log_warning(absl::StrCat(absl::StrJoin(failures, "; "), "; going on with ", host()));
      }
      return rows;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kOutage || stop.stop_requested()) {
        throw;
      }
      failures.emplace_back(error.what());
      move_to_next_host();
    }
  }
  throw_outage(absl::StrJoin(failures, "; "));
}

TextRows Client::query_if_allowed(std::string_view sql, size_t columns, const std::stop_token& stop) {
  try {
    return query(sql, columns, stop);
  } catch (const Refusal&) {
    return {};
  }
}

TextRows Client::query_current_host(std::string_view sql, size_t columns, const std::stop_token& stop) {
  const std::string body = absl::StrCat(sql, " FORMAT TabSeparated");
  Reply reply;
  try {
    reply = post({.body = body, .repeatable = true, .silence_timeout_millis = query_timeout_millis_}, stop);
  } catch (const TransportError& error) {
    if (!has_answered_ && error.reason() == TransportError::Reason::kBroken) {
      check_scheme(stop);
    }
    throw;
  }
  if (!reply.is_success()) {
    throw Refusal(reply, host());
  }
  TextRows rows = parse_tab_separated(reply.body);
  if (std::ranges::any_of(rows, [&](const auto& row) { return row.size() < columns; })) {
    throw_failed(absl::StrCat(host(), " does not answer as ClickHouse does; check the URL's host and port"));
  }
  has_answered_ = true;
  return rows;
}

void Client::insert(Settings parameters, std::string_view body, const std::stop_token& stop) {
  const int64_t start_millis = monotonic_millis();
  try {
    const Reply reply = post(
        {.parameters = std::move(parameters), .body = body, .silence_timeout_millis = insert_timeout_millis_}, stop);
    // An error that comes after the headers is appended to the body, under status 200.
    if (!reply.is_success() || !reply.body.empty()) {
      throw Refusal(reply, host());
    }
    if (2 * (monotonic_millis() - start_millis) < query_timeout_millis_) {
      insert_timeout_millis_ = query_timeout_millis_;
    }
  } catch (const TransportError& error) {
    if (error.reason() == TransportError::Reason::kSilent) {
      // The server may only be slow, and then goes on with the insert. With a fixed limit it would get it without end.
      insert_timeout_millis_ = std::min(2 * insert_timeout_millis_, kMaxInsertTimeoutFactor * query_timeout_millis_);
    }
    throw;
  }
}

HttpSession& Client::session() {
  if (!session_) {
    session_ = std::make_unique<HttpSession>(url_);
  }
  return *session_;
}

Reply Client::post(Request request, const std::stop_token& stop) {
  request.host = host();
  request.parameters["wait_end_of_query"] = "1";
  return session().post(request, stop);
}

// A port that speaks the other scheme looks like a broken connection, which would be retried without end. So ask it
// in the other scheme, without the login.
void Client::check_scheme(const std::stop_token& stop) const {
  HttpSession other(Url{.tls = !url_.tls,
                        .verify_server = false,
                        .connect_timeout_millis = kProbeMillis,
                        .path = url_.path,
                        .proxy = url_.proxy});
  Reply reply;
  try {
    reply = other.post({.host = host(), .body = "SELECT 1", .silence_timeout_millis = kProbeMillis}, stop);
  } catch (const TransportError&) {
    return;
  }
  const Cause cause = classify(reply);
  if (cause == Cause::kNativePort) {
    throw Refusal(reply, host());
  }
  // A balancer's HTTPS port also answers plain HTTP, with an error.
  if (reply.is_success() || cause == Cause::kLogin) {
    throw_failed(absl::StrCat("ClickHouse at ", host(),
                              url_.tls ? " speaks plain HTTP, but the URL asks for HTTPS; use the HTTPS port (usually "
                                         "8443), or drop ssl=true"
                                       : " speaks HTTPS, but the URL asks for plain HTTP; add ssl=true to the URL"));
  }
}

}  // namespace millrace::clickhouse
