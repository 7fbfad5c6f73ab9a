#include "core/http/http_client.h"

#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/http/spnego.h"
#include "core/system/clock.h"
#include "core/system/installation.h"

namespace millrace {
namespace {

using Reason = TransportError::Reason;

constexpr long kUploadBufferBytes = 512L << 10;
constexpr long kDownloadBufferBytes = 128L << 10;
constexpr int kUnauthorized = 401;

template <typename T, auto Free>
using Owned = std::unique_ptr<T, decltype([](T* owned) { Free(owned); })>;

// One request's progress, which libcurl's callbacks advance.
struct Transfer {
  std::string host;
  std::string_view body;
  bool repeatable = false;
  int64_t silence_timeout_millis = 0;
  size_t sent = 0;
  bool head_complete = false;
  Bytes received;
  std::optional<CURLcode> result;
  int64_t last_progress_millis = monotonic_millis();

  static size_t read(char* buffer, size_t /*one*/, size_t capacity, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    const size_t count = transfer.body.copy(buffer, capacity, transfer.sent);
    transfer.sent += count;
    transfer.last_progress_millis = monotonic_millis();
    return count;
  }
  static int rewind(void* self, curl_off_t offset, int /*origin*/) {
    auto& transfer = *static_cast<Transfer*>(self);
    transfer.sent = static_cast<size_t>(offset);
    return transfer.repeatable ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
  }
  static size_t head_line(const char* data, size_t /*one*/, size_t count, void* self) {
    bool& complete = static_cast<Transfer*>(self)->head_complete;
    const std::string_view line(data, count);
    // A proxy's head, or an interim one, may come before the reply's own.
    complete = line == "\r\n" || line == "\n" || (complete && !line.starts_with("HTTP/"));
    return count;
  }
  static size_t write(const char* data, size_t /*one*/, size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    transfer.received.append(data, count);
    transfer.last_progress_millis = monotonic_millis();
    return count;
  }
};

}  // namespace

class HttpClient::Curl {
 public:
  explicit Curl(HttpOptions options) : options_(std::move(options)) {
    ensure(easy_ && multi_, "libcurl did not start");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_USERAGENT, "Millrace");
    set(CURLOPT_PROXY, options_.proxy.c_str());  // Even if empty, which turns the environment's off.
    set(CURLOPT_CONNECTTIMEOUT_MS, long{options_.connect_timeout_millis});
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_UPLOAD_BUFFERSIZE, kUploadBufferBytes);
    set(CURLOPT_BUFFERSIZE, kDownloadBufferBytes);
    set(CURLOPT_READDATA, &transfer_);
    set(CURLOPT_SEEKDATA, &transfer_);
    set(CURLOPT_WRITEDATA, &transfer_);
    set(CURLOPT_HEADERDATA, &transfer_);
    set(CURLOPT_HEADERFUNCTION, &Transfer::head_line);
    set(CURLOPT_READFUNCTION, &Transfer::read);
    set(CURLOPT_SEEKFUNCTION, &Transfer::rewind);
    set(CURLOPT_WRITEFUNCTION, &Transfer::write);
    configure_tls();
    configure_login();
  }

  ~Curl() { abandon(); }
  Curl(const Curl&) = delete;
  Curl& operator=(const Curl&) = delete;

  HttpReply send(const HttpRequest& request, const std::stop_token& stop) {
    HttpReply reply = exchange(request, false, stop);
    if (options_.kerberos && reply.status == kUnauthorized &&
        absl::StrContainsIgnoreCase(reply.header("www-authenticate"), "Negotiate")) {
      spnego::obtain_ticket(transfer_.host, peer());
      reply = exchange(request, true, stop);
      spnego::require_acceptance(reply, peer());
    }
    return reply;
  }

  void start(const HttpRequest& request, bool negotiate) {
    abandon();
    transfer_ = {.host = std::string(host_of(request.url)),
                 .body = request.body,
                 .repeatable = request.repeatable,
                 .silence_timeout_millis = request.silence_timeout_millis};
    set(CURLOPT_URL, request.url.c_str());
    set_method(request);
    set_headers(request);
    if (options_.kerberos) {
      // libcurl negotiates only if it has a user, even an empty one.
      set(CURLOPT_USERPWD, negotiate ? ":" : nullptr);
      set(CURLOPT_HTTPAUTH, negotiate ? CURLAUTH_NEGOTIATE : CURLAUTH_NONE);
    }
    error_[0] = '\0';
    curl_multi_add_handle(multi_.get(), easy_.get());
    step();
  }

  bool receive(Bytes& body, const std::stop_token& stop) {
    wait(stop);
    if (!transfer_.received.empty()) {
      append(body, view(transfer_.received));
      transfer_.received.clear();
      return true;
    }
    if (const CURLcode code = transfer_.result.value_or(CURLE_OK); code != CURLE_OK) {
      throw explain_failure(code, error_[0] != '\0' ? error_.data() : curl_easy_strerror(code));
    }
    // libcurl takes a reply that is cut off within its head for a whole one with an empty body.
    if (!transfer_.head_complete) {
      throw explain_failure(CURLE_PARTIAL_FILE, "its reply was cut short");
    }
    return false;
  }

  HttpReply head() const {
    long status = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &status);
    HttpReply reply{.status = static_cast<int>(status)};
    for (curl_header* header = nullptr;
         (header = curl_easy_nextheader(easy_.get(), CURLH_HEADER, -1, header)) != nullptr;) {
      std::string& value = reply.headers[absl::AsciiStrToLower(header->name)];
      absl::StrAppend(&value, value.empty() ? "" : ", ", header->value);
    }
    return reply;
  }

 private:
  template <typename T>
  void set(CURLoption option, T value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  // Closes the connection of an unfinished transfer.
  void abandon() { curl_multi_remove_handle(multi_.get(), easy_.get()); }

  std::string peer() const { return absl::StrCat(options_.peer, " at ", transfer_.host); }

  void configure_tls() {
    set(CURLOPT_SSL_VERIFYPEER, options_.verify_server ? 1L : 0L);
    set(CURLOPT_SSL_VERIFYHOST, options_.verify_server ? 2L : 0L);
    set(CURLOPT_CAINFO,
        (options_.root_certificate.empty() ? system_certificates() : options_.root_certificate).c_str());
    if (!options_.client_certificate.empty()) {
      set(CURLOPT_SSLCERT, options_.client_certificate.c_str());
      set(CURLOPT_SSLKEY, options_.client_key.empty() ? nullptr : options_.client_key.c_str());
      set(CURLOPT_KEYPASSWD, options_.client_key_password.c_str());
    }
  }

  void configure_login() {
    if (!options_.user.empty()) {
      set(CURLOPT_USERNAME, options_.user.c_str());
      set(CURLOPT_PASSWORD, options_.password.c_str());
    }
    if (!options_.signature.empty()) {
      set(CURLOPT_AWS_SIGV4, options_.signature.c_str());
    }
    if (options_.kerberos) {
      set(CURLOPT_COOKIEFILE, "");  // In memory only.
    }
  }

  void set_method(const HttpRequest& request) {
    set(CURLOPT_HTTPGET, 1L);
    if (request.method == "HEAD") {
      set(CURLOPT_NOBODY, 1L);
    } else if (request.method == "POST" || request.method == "PUT" || !request.body.empty()) {
      set(CURLOPT_POST, 1L);
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    }
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  }

  void set_headers(const HttpRequest& request) {
    headers_.reset();
    bool has_type = false;
    const auto add = [&](const std::string& header) {
      if (header.find_first_of("\r\n") != std::string::npos) {
        throw_invalid(absl::StrCat("a header for ", peer(), " holds a line break"));
      }
      has_type = has_type || absl::StartsWithIgnoreCase(header, "Content-Type:");
      headers_.reset(curl_slist_append(headers_.release(), header.c_str()));
    };
    std::ranges::for_each(options_.headers, add);
    std::ranges::for_each(request.headers, add);
    if (!has_type && (request.method == "POST" || request.method == "PUT")) {
      add("Content-Type: application/octet-stream");  // libcurl's own choice is a form.
    }
    add("Expect:");  // Saves a round trip.
    set(CURLOPT_HTTPHEADER, headers_.get());
  }

  HttpReply exchange(const HttpRequest& request, bool negotiate, const std::stop_token& stop) {
    start(request, negotiate);
    Bytes body;
    while (receive(body, stop)) {
      if (body.size() > request.max_reply_bytes) {
        abandon();
        throw TransportError(Reason::kBroken, absl::StrCat(transfer_.host, " sends a reply without end"));
      }
    }
    HttpReply reply = head();
    reply.body = view(body);
    return reply;
  }

  // Does what can be done without waiting. Tells whether there are bytes or a result.
  bool step() {
    if (!transfer_.result && transfer_.received.empty()) {
      int count = 0;
      if (curl_multi_perform(multi_.get(), &count) != CURLM_OK) {
        transfer_.result = CURLE_FAILED_INIT;
      } else if (const CURLMsg* done = curl_multi_info_read(multi_.get(), &count)) {
        transfer_.result = done->data.result;
      }
    }
    return transfer_.result || !transfer_.received.empty();
  }

  void wait(const std::stop_token& stop) {
    constexpr int kPollMillis = 250;
    const std::stop_callback wake(stop, [&] { curl_multi_wakeup(multi_.get()); });
    transfer_.last_progress_millis = monotonic_millis();  // The time in which nobody listened is not the server's.
    while (!stop.stop_requested()) {
      if (step()) {
        return;
      }
      const int64_t limit = transfer_.silence_timeout_millis;
      if (limit > 0 && monotonic_millis() - transfer_.last_progress_millis > limit) {
        abandon();
        throw TransportError(Reason::kSilent,
                             absl::StrCat(peer(), " was silent for ", limit, " ms",
                                          options_.advice.silence.empty() ? "" : "; ", options_.advice.silence));
      }
      curl_multi_poll(multi_.get(), nullptr, 0, kPollMillis, nullptr);
    }
    abandon();
    throw TransportError(Reason::kStopped, absl::StrCat("stopped waiting for ", peer()));
  }

  TransportError explain_failure(CURLcode code, std::string_view detail) const {
    const HttpOptions::Advice& advice = options_.advice;
    // TLS alerts, which may come at any step of a request.
    if (detail.contains("alert") && (detail.contains("certificate") || detail.contains("unknown ca"))) {
      return {Reason::kCertificate, absl::StrCat(peer(), " wants a client certificate that it trusts (", detail, "); ",
                                                 advice.no_client_certificate)};
    }
    switch (code) {
      case CURLE_PEER_FAILED_VERIFICATION:
        return {Reason::kCertificate,
                absl::StrCat("cannot trust the certificate of ", peer(), " (", detail, "); ", advice.untrusted)};
      case CURLE_SSL_CACERT_BADFILE:
        return {Reason::kCertificate,
                absl::StrCat("cannot read ", advice.root_certificate, " as a PEM file: ", detail)};
      case CURLE_SSL_CERTPROBLEM:
      case CURLE_BAD_FUNCTION_ARGUMENT:
        return {Reason::kCertificate, absl::StrCat("cannot use ", advice.client_certificate, ": ", detail)};
      case CURLE_URL_MALFORMAT:
      case CURLE_UNSUPPORTED_PROTOCOL:
      case CURLE_COULDNT_RESOLVE_PROXY:
      case CURLE_COULDNT_RESOLVE_HOST:
      case CURLE_COULDNT_CONNECT:
      case CURLE_OPERATION_TIMEDOUT:
        return {Reason::kUnreachable, absl::StrCat("cannot reach ", peer(), ": ", detail)};
      case CURLE_SEND_FAIL_REWIND:
        return {Reason::kBroken, absl::StrCat(peer(), " closed the connection without an answer")};
      default:
        return {Reason::kBroken, absl::StrCat("lost the connection to ", peer(), ": ", detail)};
    }
  }

  const HttpOptions options_;
  Transfer transfer_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  Owned<curl_slist, curl_slist_free_all> headers_;
  Owned<CURLM, curl_multi_cleanup> multi_{curl_multi_init()};
  Owned<CURL, curl_easy_cleanup> easy_{curl_easy_init()};
};

std::string_view HttpReply::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

HttpClient::HttpClient(HttpOptions options) {
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  ensure(kStarted == CURLE_OK, "libcurl did not start");
  curl_ = std::make_unique<Curl>(std::move(options));
}

HttpClient::~HttpClient() = default;

HttpReply HttpClient::send(const HttpRequest& request, const std::stop_token& stop) {
  return curl_->send(request, stop);
}
void HttpClient::start(const HttpRequest& request) { curl_->start(request, false); }
bool HttpClient::receive(Bytes& body, const std::stop_token& stop) { return curl_->receive(body, stop); }
HttpReply HttpClient::head() const { return curl_->head(); }

HttpReply HttpPool::send(const HttpRequest& request, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    idle_.push_back(std::make_unique<HttpClient>(options_));
  }
  std::unique_ptr<HttpClient> client = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  HttpReply reply = client->send(request, stop);
  lock.lock();
  idle_.push_back(std::move(client));
  return reply;
}

std::string percent_encode(std::string_view text) {
  if (text.empty()) {
    return "";  // To libcurl, a length of 0 asks for strlen().
  }
  const Owned<char, curl_free> encoded(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())));
  return encoded.get();
}

std::string percent_encode_path(std::string_view path) {
  return absl::StrReplaceAll(percent_encode(path), {{"%2F", "/"}});
}

std::string_view host_of(std::string_view url) {
  if (const size_t scheme = url.find("://"); scheme != std::string_view::npos) {
    url.remove_prefix(scheme + 3);
  }
  url = url.substr(0, url.find_first_of("/?#"));
  return url.substr(url.rfind('@') + 1);
}

}  // namespace millrace
