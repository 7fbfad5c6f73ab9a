#pragma once

#include <memory>
#include <string>

#include "connectors/postgres/url.h"

struct ssl_st;

namespace millrace::postgres {

struct TlsSessionDeleter {
  void operator()(ssl_st* session) const;
};
using TlsSession = std::unique_ptr<ssl_st, TlsSessionDeleter>;

// A client's side before the handshake. Certificates and keys may be PEM, DER or PKCS #12.
TlsSession make_tls_session(const TlsSettings& settings, const std::string& host);

// Explains the failure of this thread's last call on the session.
[[noreturn]] void throw_tls_error(const ssl_st& session, const Address& address);

// What ties a SCRAM login to the session: RFC 5929's tls-server-end-point.
std::string server_certificate_hash(const ssl_st& session);

}  // namespace millrace::postgres
