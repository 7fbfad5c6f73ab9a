#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The answers that prove a password. `request` is the body of the server's message after its code.
namespace millrace::postgres {

// Hashing cannot be interrupted, so a server may ask for this many rounds at most: a second or two of work.
inline constexpr int64_t kMaxIterations = 2'000'000;
// What GaussDB's own driver assumes when a request has no count.
inline constexpr int32_t kAssumedIterations = 2048;

std::string md5_answer(std::string_view user, std::string_view password, std::string_view request);

enum class GaussHash : uint8_t { kSha256, kSm3 };

// GaussDB's sha256 and sm3 logins. A request is a method, a salt, a token and mostly a count.
std::string gauss_answer(GaussHash hash, std::string_view user, std::string_view password, std::string_view request);
// GaussDB's md5 login for a password that is stored as sha256.
std::string gauss_md5_answer(std::string_view password, std::string_view request,
                             int32_t iterations = kAssumedIterations);

// The client's side of SCRAM-SHA-256 (RFC 7677).
class Scram {
 public:
  // With a `certificate_hash` the login is bound to that TLS session. PostgreSQL ignores `user`.
  Scram(std::string_view user, std::string_view nonce, std::string certificate_hash);
  static std::string random_nonce();

  std::string_view mechanism() const;
  std::string first_message() const;
  std::string answer(std::string_view password, std::string_view challenge);
  // Whether the server's last message shows that it knows the password.
  bool verify(std::string_view outcome) const;

 private:
  std::string_view header() const;

  std::string nonce_;
  std::string greeting_;
  std::string certificate_hash_;
  std::string expected_outcome_;
};

}  // namespace millrace::postgres
