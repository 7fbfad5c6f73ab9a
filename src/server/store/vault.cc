#include "server/store/vault.h"

#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include <array>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/system/file.h"
#include "server/store/files.h"

namespace millrace::server {
namespace {

constexpr size_t kKeyBytes = crypto_aead_xchacha20poly1305_ietf_KEYBYTES;
constexpr size_t kNonceBytes = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES;
constexpr size_t kTagBytes = crypto_aead_xchacha20poly1305_ietf_ABYTES;
// libsodium maps this memory for each hash and gives it back after.
constexpr size_t kArgonBytes = size_t{32} << 20;
constexpr unsigned kArgonPasses = 2;

std::mutex argon_turn;

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* room_in(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  randombytes_buf(bytes.data(), count);
  return bytes;
}

}  // namespace

Vault::Vault(const std::string& key_file, bool may_create) : key_file_(key_file) {
  ensure(sodium_init() >= 0, "libsodium starts");
  if (::access(key_file.c_str(), F_OK) != 0) {
    if (!may_create) {
      throw_failed(absl::StrCat("the key ", key_file,
                                " is missing, and the saved passwords cannot be read without it; ",
                                "put it back, or name it with --key-file"));
    }
    replace_file(key_file, absl::Base64Escape(random_bytes(kKeyBytes)) + "\n");
  }
  const std::string text = File(key_file, O_RDONLY).read_rest(4 * kKeyBytes);
  if (!absl::Base64Unescape(absl::StripAsciiWhitespace(text), &key_) || key_.size() != kKeyBytes) {
    throw_failed(absl::StrCat("the key ", key_file, " is not ", kKeyBytes, " bytes in Base64"));
  }
}

std::string Vault::seal(std::string_view secret, std::string_view owner) const {
  std::string sealed = random_bytes(kNonceBytes);
  sealed.resize(kNonceBytes + secret.size() + kTagBytes);
  crypto_aead_xchacha20poly1305_ietf_encrypt(room_in(sealed) + kNonceBytes, nullptr, bytes_of(secret), secret.size(),
                                             bytes_of(owner), owner.size(), nullptr, bytes_of(sealed), bytes_of(key_));
  return absl::Base64Escape(sealed);
}

std::string Vault::open(std::string_view sealed, std::string_view owner) const {
  std::string bytes;
  if (absl::Base64Unescape(sealed, &bytes) && bytes.size() >= kNonceBytes + kTagBytes) {
    std::string secret(bytes.size() - kNonceBytes - kTagBytes, '\0');
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(room_in(secret), nullptr, nullptr, bytes_of(bytes) + kNonceBytes,
                                                   bytes.size() - kNonceBytes, bytes_of(owner), owner.size(),
                                                   bytes_of(bytes), bytes_of(key_)) == 0) {
      return secret;
    }
  }
  throw_failed(absl::StrCat("the key ", key_file_, " does not open the saved secrets; use the key that saved them"));
}

std::string random_text(size_t bytes) { return absl::WebSafeBase64Escape(random_bytes(bytes)); }

std::string sha256_hex(std::string_view bytes) {
  std::string hash(crypto_hash_sha256_BYTES, '\0');
  crypto_hash_sha256(room_in(hash), bytes_of(bytes), bytes.size());
  return absl::BytesToHexString(hash);
}

std::string hash_password(std::string_view password) {
  const std::scoped_lock lock(argon_turn);
  std::array<char, crypto_pwhash_STRBYTES> hash{};
  if (crypto_pwhash_str(hash.data(), password.data(), password.size(), kArgonPasses, kArgonBytes) != 0) {
    throw_outage("there is not enough memory to hash a password");
  }
  return hash.data();
}

bool password_matches(std::string_view password, const std::string& hash) {
  const std::scoped_lock lock(argon_turn);
  return crypto_pwhash_str_verify(hash.c_str(), password.data(), password.size()) == 0;
}

}  // namespace millrace::server
