#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <string_view>

#include "connectors/clickhouse/http/reply.h"
#include "connectors/clickhouse/http/url.h"
#include "core/http/http_client.h"
#include "core/pod_vector.h"

namespace millrace::clickhouse {

struct Request {
  std::string_view host;
  Settings parameters;
  std::string_view body;
  // Whether it may be sent again unasked, when a kept connection turns out to be closed.
  bool repeatable = false;
  int64_t silence_timeout_millis = 0;  // 0 waits without end.
};

// POST requests with a URL's login and TLS settings, over connections that are kept alive.
//
// Threads: one at a time.
class HttpSession {
 public:
  explicit HttpSession(const Url& url);

  // These throw a TransportError.
  Reply post(const Request& request, const std::stop_token& stop);

  // As HttpClient's.
  void start(const Request& request);
  bool receive(Bytes& body, const std::stop_token& stop);
  Reply head() const;

 private:
  HttpRequest to_http(const Request& request) const;

  std::string_view scheme_;
  std::string path_;
  HttpClient client_;
};

}  // namespace millrace::clickhouse
