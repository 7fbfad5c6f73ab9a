#pragma once

#include <netdb.h>

#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "connectors/postgres/protocol/tls.h"
#include "connectors/postgres/url.h"
#include "core/error.h"

namespace millrace::postgres {

// The outage of a connection that the other side has closed or reset.
class ConnectionClosed : public Error {
 public:
  explicit ConnectionClosed(const std::string& message) : Error(ErrorKind::kOutage, message) {}
};

// A TCP connection that may switch to TLS. Only wait() and what takes a deadline block; deadlines are in
// monotonic_millis(). A wait throws an outage soon after `stop` is requested.
class Socket {
 public:
  Socket(const Address& address, int64_t deadline, std::stop_token stop);

  const Address& address() const { return address_; }
  void set_stop(std::stop_token stop) { stop_ = std::move(stop); }
  const std::stop_token& stop() const { return stop_; }

  void start_tls(const TlsSettings& settings, int64_t deadline);
  // Null without TLS.
  const ssl_st* tls() const { return tls_.get(); }

  // These give how many bytes they moved: 0 means that wait() comes next.
  size_t read(std::span<char> out);
  size_t write(std::string_view bytes);
  // Until a read or write that moved nothing may succeed. Returns false at the deadline.
  bool wait(int64_t deadline);

 private:
  class Descriptor {
   public:
    Descriptor() = default;
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor() { reset(-1); }
    void reset(int number);
    int get() const { return number_; }

   private:
    int number_ = -1;
  };

  int connect_to(const addrinfo& target, int64_t deadline);
  size_t plain_result(int64_t result, int16_t event);
  size_t tls_result(int result);
  [[noreturn]] void throw_closed(int error_number) const;

  Address address_;
  std::stop_token stop_;
  Descriptor descriptor_;
  TlsSession tls_;
  int16_t awaited_events_ = 0;
};

}  // namespace millrace::postgres
