#include "connectors/kafka/security/listener.h"

#include <curl/curl.h>
#include <poll.h>

#include <array>

#include "core/handle.h"
#include "core/system/clock.h"

namespace millrace::kafka {
namespace {

using std::string_view_literals::operator""sv;

constexpr long kWaitMillis = 1000;
// SaslHandshake, version 1, with correlation id 7, no client id and a mechanism without a name.
constexpr std::string_view kQuestion = "\0\0\0\x0c\0\x11\0\x01\0\0\0\x07\0\0\0\0"sv;
// What follows the reply's length: that id, and an error code.
constexpr std::string_view kUnsupportedMechanism = "\0\0\0\x07\0\x21"sv;
constexpr std::string_view kIllegalSaslState = "\0\0\0\x07\0\x22"sv;
constexpr std::string_view kTlsAlert = "\x15\x03";
constexpr size_t kLengthBytes = 4;

// The start of the reply, which is short if the other side hangs up. Nothing if it is absent or silent.
std::optional<std::string> ask(const std::string& url) {
  const Handle<CURL, curl_easy_cleanup> curl(curl_easy_init());
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(curl.get(), CURLOPT_CONNECT_ONLY, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_CONNECTTIMEOUT_MS, kWaitMillis);
  curl_easy_setopt(curl.get(), CURLOPT_SSL_VERIFYPEER, 0L);  // The answer only words an error.
  curl_easy_setopt(curl.get(), CURLOPT_SSL_VERIFYHOST, 0L);
  size_t size = 0;
  pollfd socket{.events = POLLIN};
  if (curl_easy_perform(curl.get()) != CURLE_OK ||
      curl_easy_getinfo(curl.get(), CURLINFO_ACTIVESOCKET, &socket.fd) != CURLE_OK ||
      curl_easy_send(curl.get(), kQuestion.data(), kQuestion.size(), &size) != CURLE_OK) {
    return std::nullopt;
  }
  std::string reply;
  const int64_t deadline = monotonic_millis() + kWaitMillis;
  while (reply.size() < kLengthBytes + kIllegalSaslState.size()) {
    std::array<char, 64> buffer{};
    const CURLcode code = curl_easy_recv(curl.get(), buffer.data(), buffer.size(), &size);
    if (code == CURLE_AGAIN) {
      const int64_t left = deadline - monotonic_millis();
      if (left <= 0 || poll(&socket, 1, static_cast<int>(left)) == 0) {
        return std::nullopt;
      }
    } else if (code != CURLE_OK || size == 0) {
      break;
    } else {
      reply.append(buffer.data(), size);
    }
  }
  return reply;
}

}  // namespace

std::optional<std::string_view> find_listener_protocol(const std::string& address) {
  std::optional<std::string_view> found;
  for (const bool tls : {false, true}) {
    const std::optional<std::string> reply = ask((tls ? "https://" : "http://") + address);
    if (!reply) {
      break;
    }
    if (reply->find(kUnsupportedMechanism) == kLengthBytes) {
      return tls ? "SASL_SSL" : "SASL_PLAINTEXT";
    }
    if (reply->find(kIllegalSaslState) == kLengthBytes) {
      return tls ? "SSL" : "PLAINTEXT";
    }
    if (reply->starts_with(kTlsAlert)) {
      found = kSomeTls;
    }
  }
  return found;
}

}  // namespace millrace::kafka
