#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "core/pod_vector.h"

namespace millrace {

struct HttpOptions {
  std::string peer = "the server";  // For messages, which go on with " at HOST".
  int64_t connect_timeout_millis = 5000;
  std::string proxy;                 // Such as "http://host:3128". The environment's proxy is never used.
  std::vector<std::string> headers;  // Of every request, each as "Name: value".

  bool verify_server = true;
  std::string root_certificate;  // These three are paths of PEM files. Without the first, the system's serve.
  std::string client_certificate;
  std::string client_key;
  std::string client_key_password;

  // Basic authentication, or the keys for `signature`.
  std::string user;
  std::string password;
  std::string signature;  // Signs as AWS does, for a scope such as "aws:amz:eu-west-1:s3".
  // send() answers a request for SPNEGO with the environment's Kerberos ticket or client keytab, and keeps cookies, so
  // that the server need not ask again.
  bool kerberos = false;

  // The caller's own words for what mends a failure, such as the name of an option.
  struct Advice {
    std::string untrusted = "add its authority's certificate to the system's";
    std::string no_client_certificate = "none was given, or not such a one";
    std::string root_certificate = "the file of trusted certificates";
    std::string client_certificate = "the client certificate and its key";
    std::string silence;
  } advice;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;  // http:// or https://. Messages show only its host and port.
  std::vector<std::string> headers;
  std::string_view body;
  // Whether a body may be sent again unasked, when a kept connection turns out to be closed.
  bool repeatable = true;
  int64_t silence_timeout_millis = 60'000;    // 0 waits without end.
  size_t max_reply_bytes = size_t{64} << 20;  // Bounds what a wrong peer can make send() hold.
};

struct HttpReply {
  int status = 0;
  std::map<std::string, std::string, std::less<>> headers;  // Names in lower case; a repeated one's values joined.
  std::string body;

  bool is_success() const { return status >= 200 && status < 300; }
  std::string_view header(std::string_view name) const;  // Empty if there is none.
};

// A request that got no complete response. Only after kUnreachable and kCertificate is it sure to have had no effect.
class TransportError : public Error {
 public:
  enum class Reason : uint8_t { kUnreachable, kSilent, kBroken, kStopped, kCertificate };

  TransportError(Reason reason, const std::string& message)
      : Error(reason == Reason::kCertificate ? ErrorKind::kFailed : ErrorKind::kOutage, message), reason_(reason) {}

  Reason reason() const { return reason_; }

 private:
  Reason reason_;
};

// HTTP requests over connections that are kept alive. It follows no redirect, and any status is a reply.
//
// Threads: one at a time.
class HttpClient {
 public:
  explicit HttpClient(HttpOptions options = {});
  ~HttpClient();

  // These throw a TransportError.
  HttpReply send(const HttpRequest& request, const std::stop_token& stop = {});

  // Begins a request whose reply is taken piece by piece, and drops an unfinished one. It does not wait, and the
  // request's body must last until the reply's end.
  void start(const HttpRequest& request);
  // Waits for more of the reply, and appends it. Returns false at its end. The server can send only as fast as this
  // is called.
  bool receive(Bytes& body, const std::stop_token& stop);
  // The reply without its body, once receive() has returned.
  HttpReply head() const;

 private:
  class Curl;
  std::unique_ptr<Curl> curl_;
};

// HttpClient::send() for any number of threads at once.
class HttpPool {
 public:
  explicit HttpPool(HttpOptions options) : options_(std::move(options)) {}

  HttpReply send(const HttpRequest& request, const std::stop_token& stop = {});

 private:
  const HttpOptions options_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<HttpClient>> idle_;
};

// Text as one value of a URL's query or one step of its path.
std::string percent_encode(std::string_view text);
// The same, but for the slashes.
std::string percent_encode_path(std::string_view path);
// The host and port of a URL, without a login.
std::string_view host_of(std::string_view url);

}  // namespace millrace
