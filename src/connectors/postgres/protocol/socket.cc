#include "connectors/postgres/protocol/socket.h"

#include <absl/strings/str_cat.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <system_error>
#include <utility>

#include "core/system/clock.h"

namespace millrace::postgres {
namespace {

constexpr int64_t kStopCheckMillis = 50;
// Firewalls forget connections that are quiet for some minutes.
constexpr int kKeepAliveSeconds = 60;

void set_option(int descriptor, int level, int name, int value) {
  setsockopt(descriptor, level, name, &value, sizeof(value));
}

int tls_size(size_t size) { return static_cast<int>(std::min<size_t>(size, INT_MAX)); }

}  // namespace

void Socket::Descriptor::reset(int number) {
  if (number_ >= 0) {
    ::close(number_);
  }
  number_ = number;
}

Socket::Socket(const Address& address, int64_t deadline, std::stop_token stop)
    : address_(address), stop_(std::move(stop)) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(address.host.c_str(), absl::StrCat(address.port).c_str(), &wanted, &found);
      status != 0) {
    throw_outage(absl::StrCat("cannot find the host ", address.host, ": ", gai_strerror(status)));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> targets(found, freeaddrinfo);
  int error_number = 0;
  for (const addrinfo* target = targets.get(); target != nullptr; target = target->ai_next) {
    // An address that swallows packets must leave time for the next.
    const int64_t own_deadline = deadline - (target->ai_next != nullptr ? (deadline - monotonic_millis()) / 2 : 0);
    error_number = connect_to(*target, own_deadline);
    if (error_number == 0) {
      return;
    }
  }
  throw_outage(
      absl::StrCat("cannot connect to ", address.to_string(), ": ", std::system_category().message(error_number)));
}

int Socket::connect_to(const addrinfo& target, int64_t deadline) {
  descriptor_.reset(socket(target.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int descriptor = descriptor_.get();
  if (descriptor < 0 || (connect(descriptor, target.ai_addr, target.ai_addrlen) != 0 && errno != EINPROGRESS)) {
    return errno;
  }
  set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveSeconds);
  awaited_events_ = POLLOUT;
  int error_number = ETIMEDOUT;
  socklen_t size = sizeof(error_number);
  if (wait(deadline)) {
    getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &error_number, &size);
  }
  return error_number;
}

void Socket::start_tls(const TlsSettings& settings, int64_t deadline) {
  tls_ = make_tls_session(settings, address_.host);
  SSL_set_fd(tls_.get(), descriptor_.get());
  ERR_clear_error();
  while (tls_result(SSL_connect(tls_.get())) == 0) {
    if (!wait(deadline)) {
      throw_outage(absl::StrCat(address_.to_string(), " did not finish the TLS handshake in time"));
    }
  }
}

size_t Socket::read(std::span<char> out) {
  if (!tls_) {
    return plain_result(recv(descriptor_.get(), out.data(), out.size(), 0), POLLIN);
  }
  ERR_clear_error();
  return tls_result(SSL_read(tls_.get(), out.data(), tls_size(out.size())));
}

size_t Socket::write(std::string_view bytes) {
  if (!tls_) {
    return plain_result(send(descriptor_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), POLLOUT);
  }
  ERR_clear_error();
  return tls_result(SSL_write(tls_.get(), bytes.data(), tls_size(bytes.size())));
}

size_t Socket::plain_result(int64_t result, int16_t event) {
  if (result > 0) {
    return result;
  }
  if (result == 0 || (errno != EAGAIN && errno != EINTR)) {
    throw_closed(result == 0 ? 0 : errno);
  }
  awaited_events_ = static_cast<int16_t>(awaited_events_ | event);
  return 0;
}

size_t Socket::tls_result(int result) {
  if (result > 0) {
    return result;
  }
  const int error_number = errno;
  const int reason = SSL_get_error(tls_.get(), result);
  if (reason == SSL_ERROR_WANT_READ || reason == SSL_ERROR_WANT_WRITE) {
    awaited_events_ = static_cast<int16_t>(awaited_events_ | (reason == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT));
    return 0;
  }
  if (reason == SSL_ERROR_SSL) {
    throw_tls_error(*tls_, address_);
  }
  throw_closed(reason == SSL_ERROR_SYSCALL ? error_number : 0);
}

void Socket::throw_closed(int error_number) const {
  const std::string reason = error_number == 0 ? "the server closed it" : std::system_category().message(error_number);
  throw ConnectionClosed(absl::StrCat("lost the connection to ", address_.to_string(), ": ", reason));
}

bool Socket::wait(int64_t deadline) {
  pollfd watched{.fd = descriptor_.get(), .events = std::exchange(awaited_events_, 0)};
  for (int64_t now = monotonic_millis(); now < deadline; now = monotonic_millis()) {
    if (poll(&watched, 1, static_cast<int>(std::min(deadline - now, kStopCheckMillis))) > 0) {
      return true;
    }
    if (stop_.stop_requested()) {
      throw_outage(absl::StrCat("stopped while waiting for ", address_.to_string()));
    }
  }
  return false;
}

}  // namespace millrace::postgres
