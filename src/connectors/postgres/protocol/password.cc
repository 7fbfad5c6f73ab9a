#include "connectors/postgres/protocol/password.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <unicode/unistr.h>
#include <unicode/usprep.h>

#include <algorithm>
#include <vector>

#include "connectors/postgres/protocol/wire.h"
#include "core/error.h"
#include "core/format_value.h"
#include "core/text/utf8.h"

namespace millrace::postgres {
namespace {

constexpr size_t kKeyBytes = 32;
constexpr size_t kSaltDigits = 64;
constexpr size_t kTokenDigits = 8;
constexpr size_t kMd5SaltBytes = 4;
constexpr int32_t kStoredAsMd5 = 1;

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* writable_bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void require_crypto(bool succeeded) {
  if (!succeeded) {
    throw_failed("OpenSSL refuses the hash that the server's login needs");
  }
}

std::string digest(const EVP_MD* algorithm, std::string_view data) {
  std::string hash(EVP_MD_get_size(algorithm), '\0');
  require_crypto(EVP_Digest(data.data(), data.size(), writable_bytes(hash), nullptr, algorithm, nullptr) == 1);
  return hash;
}

std::string md5_hex(std::string_view data) { return absl::BytesToHexString(digest(EVP_md5(), data)); }

std::string hmac(std::string_view key, std::string_view data) {
  std::string code(kKeyBytes, '\0');
  require_crypto(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes_of(data), data.size(),
                      writable_bytes(code), nullptr) != nullptr);
  return code;
}

std::string stretch(const EVP_MD* algorithm, std::string_view password, std::string_view salt, int64_t iterations) {
  if (iterations < 1 || iterations > kMaxIterations) {
    throw_failed(absl::StrCat("the server asks for ", iterations,
                              " rounds of password hashing, and Millrace does 1 to ", with_commas(kMaxIterations),
                              "; lower auth_iteration_count or scram_iterations there, and set the password again"));
  }
  std::string key(kKeyBytes, '\0');
  require_crypto(PKCS5_PBKDF2_HMAC(password.data(), static_cast<int>(password.size()), bytes_of(salt),
                                   static_cast<int>(salt.size()), static_cast<int>(iterations), algorithm, kKeyBytes,
                                   writable_bytes(key)) == 1);
  return key;
}

std::string proof(const EVP_MD* algorithm, std::string_view stretched, std::string_view challenge) {
  const std::string client_key = hmac(stretched, "Client Key");
  std::string result = hmac(digest(algorithm, client_key), challenge);
  std::ranges::transform(result, client_key, result.begin(), [](char a, char b) { return static_cast<char>(a ^ b); });
  return result;
}

std::string from_hex(std::string_view digits) {
  std::string bytes;
  if (!absl::HexStringToBytes(digits, &bytes)) {
    throw_malformed("login request");
  }
  return bytes;
}

// RFC 4013. As in PostgreSQL, a password that it does not allow is used as it is.
std::string sasl_prepare(std::string_view password) {
  if (std::ranges::all_of(password, absl::ascii_isascii) || !is_utf8(password)) {
    return std::string(password);
  }
  constexpr size_t kLongestExpansion = 18;
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUStringPrepProfilePointer profile(usprep_openByType(USPREP_RFC4013_SASLPREP, &status));
  const icu::UnicodeString typed = icu::UnicodeString::fromUTF8(password);
  std::u16string prepared(password.size() * kLongestExpansion, u'\0');
  const int32_t length = usprep_prepare(profile.getAlias(), typed.getBuffer(), typed.length(), prepared.data(),
                                        static_cast<int32_t>(prepared.size()), USPREP_DEFAULT, nullptr, &status);
  if (status > U_ZERO_ERROR || length == 0) {
    return std::string(password);
  }
  std::string result;
  icu::UnicodeString(prepared.data(), length).toUTF8String(result);
  return result;
}

}  // namespace

std::string md5_answer(std::string_view user, std::string_view password, std::string_view request) {
  return absl::StrCat("md5", md5_hex(absl::StrCat(md5_hex(absl::StrCat(password, user)), request)));
}

std::string gauss_answer(GaussHash hash, std::string_view user, std::string_view password, std::string_view request) {
  if (request.size() == 4 + kMd5SaltBytes && load_number<int32_t>(request.data()) == kStoredAsMd5) {
    const std::string salted = absl::StrCat(md5_hex(absl::StrCat(password, user)), request.substr(4));
    return absl::StrCat("sha256", absl::BytesToHexString(digest(EVP_sha256(), salted)));
  }
  constexpr size_t kFixedBytes = 4 + kSaltDigits + kTokenDigits;
  if (request.size() < kFixedBytes) {
    throw_malformed("login request");
  }
  const bool has_count = request.size() == kFixedBytes + 4;
  const std::string stretched = stretch(EVP_sha1(), password, from_hex(request.substr(4, kSaltDigits)),
                                        has_count ? load_number<int32_t>(&request[kFixedBytes]) : kAssumedIterations);
  const std::string token = from_hex(request.substr(4 + kSaltDigits, kTokenDigits));
  return absl::BytesToHexString(proof(hash == GaussHash::kSm3 ? EVP_sm3() : EVP_sha256(), stretched, token));
}

std::string gauss_md5_answer(std::string_view password, std::string_view request, int32_t iterations) {
  if (request.size() != kSaltDigits + kMd5SaltBytes) {
    throw_malformed("login request");
  }
  const std::string_view salt = request.substr(0, kSaltDigits);
  const std::string stretched = stretch(EVP_sha1(), password, from_hex(salt), iterations);
  const std::string server_key = hmac(stretched, "Sever Key");  // The misspelling is part of the protocol.
  const std::string stored_key = digest(EVP_sha256(), hmac(stretched, "Client Key"));
  return absl::StrCat("md5", md5_hex(absl::StrCat(salt, absl::BytesToHexString(server_key),
                                                  absl::BytesToHexString(stored_key), request.substr(kSaltDigits))));
}

Scram::Scram(std::string_view user, std::string_view nonce, std::string certificate_hash)
    : nonce_(nonce),
      greeting_(absl::StrCat("n=", user, ",r=", nonce)),
      certificate_hash_(std::move(certificate_hash)) {}

std::string Scram::random_nonce() {
  std::string bytes(18, '\0');
  ensure(RAND_bytes(writable_bytes(bytes), static_cast<int>(bytes.size())) == 1, "the system gives random bytes");
  return absl::Base64Escape(bytes);
}

std::string_view Scram::mechanism() const { return certificate_hash_.empty() ? "SCRAM-SHA-256" : "SCRAM-SHA-256-PLUS"; }

std::string_view Scram::header() const { return certificate_hash_.empty() ? "n,," : "p=tls-server-end-point,,"; }

std::string Scram::first_message() const { return absl::StrCat(header(), greeting_); }

std::string Scram::answer(std::string_view password, std::string_view challenge) {
  std::vector<std::string_view> parts = absl::StrSplit(challenge, ',');
  std::string salt;
  int64_t iterations = 0;
  if (parts.size() < 3 || !parts[0].starts_with(absl::StrCat("r=", nonce_)) || !absl::ConsumePrefix(&parts[1], "s=") ||
      !absl::Base64Unescape(parts[1], &salt) || !absl::ConsumePrefix(&parts[2], "i=") ||
      !absl::SimpleAtoi(parts[2], &iterations)) {
    throw_malformed("SCRAM challenge");
  }
  const std::string stretched = stretch(EVP_sha256(), sasl_prepare(password), salt, iterations);
  const std::string unsigned_answer =
      absl::StrCat("c=", absl::Base64Escape(absl::StrCat(header(), certificate_hash_)), ",", parts[0]);
  const std::string transcript = absl::StrCat(greeting_, ",", challenge, ",", unsigned_answer);
  expected_outcome_ = absl::StrCat("v=", absl::Base64Escape(hmac(hmac(stretched, "Server Key"), transcript)));
  return absl::StrCat(unsigned_answer, ",p=", absl::Base64Escape(proof(EVP_sha256(), stretched, transcript)));
}

bool Scram::verify(std::string_view outcome) const {
  return !expected_outcome_.empty() && outcome.substr(0, outcome.find(',')) == expected_outcome_;
}

}  // namespace millrace::postgres
