#include "core/http/key_stores.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/sha.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/error.h"
#include "core/handle.h"
#include "core/system/file.h"

namespace millrace {
namespace {

using Bio = Handle<BIO, BIO_free>;
using Certificate = Handle<X509, X509_free>;
using Key = Handle<EVP_PKEY, EVP_PKEY_free>;

constexpr std::string_view kJksMagic = "\xFE\xED\xFE\xED";
constexpr std::string_view kPemStart = "-----BEGIN ";
constexpr std::string_view kDashes = "-----";
constexpr size_t kDigestBytes = SHA_DIGEST_LENGTH;

const unsigned char* unsigned_data(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

// Decodes DER with one of OpenSSL's d2i functions.
template <typename T>
T* decode(T* (*d2i)(T**, const unsigned char**, long), std::string_view bytes) {
  const unsigned char* start = unsigned_data(bytes);
  return d2i(nullptr, &start, std::ssize(bytes));
}

std::string text_of(const Bio& bio) {
  char* start = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(bio.get(), &start));
  return {start, size};
}

std::string sha1(std::string_view bytes) {
  std::string digest(kDigestBytes, '\0');
  SHA1(unsigned_data(bytes), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

std::string to_utf16(const std::string& text) {
  int size = 0;
  unsigned char* units = OPENSSL_utf82uni(text.c_str(), -1, nullptr, &size);
  std::string bytes(reinterpret_cast<char*>(units), std::max(size - 2, 0));  // Without the terminator.
  OPENSSL_free(units);
  return bytes;
}

class StoreReader {
 public:
  StoreReader(std::string_view title, const StorePassword& password, const StorePassword* key_password)
      : title_(title), password_(password), key_password_(key_password) {}

  KeyStore read(std::string_view bytes) {
    if (bytes.starts_with(kJksMagic)) {
      read_jks(bytes);
    } else if (const Handle<PKCS12, PKCS12_free> store{decode(d2i_PKCS12, bytes)}) {
      read_pkcs12(store.get());
    } else if (bytes.contains(kPemStart)) {
      read_pem(bytes);
    } else {
      fail("is not JKS, PKCS12 or PEM");
    }
    ERR_clear_error();
    if (key_password_ != nullptr && store_.key.empty()) {
      fail("holds no private key");
    }
    if (store_.certificates.empty()) {
      fail("holds no certificate");
    }
    return store_;
  }

 private:
  [[noreturn]] void fail(std::string_view problem) const {
    ERR_clear_error();
    throw_failed(absl::StrCat(title_, " ", problem));
  }

  [[noreturn]] void refuse(const StorePassword& password) const {
    fail(absl::StrCat("cannot be opened: '", password.option, "' is ", password.text.empty() ? "missing" : "wrong"));
  }

  void add_certificate(X509* certificate) {
    const Bio pem(BIO_new(BIO_s_mem()));
    if (certificate == nullptr || PEM_write_bio_X509(pem.get(), certificate) != 1) {
      fail("holds a damaged certificate");
    }
    store_.certificates += text_of(pem);
  }

  void add_certificate(std::string_view der) { add_certificate(Certificate(decode(d2i_X509, der)).get()); }

  void set_key(const Key& key) {
    const Bio pem(BIO_new(BIO_s_mem()));
    if (!key || PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) != 1) {
      fail("holds a damaged key, or one that is encrypted otherwise than by PKCS #8");
    }
    store_.key = text_of(pem);
  }

  bool wants_key() const { return key_password_ != nullptr && store_.key.empty(); }

  // As in Java, line breaks do not matter: text pasted into an option often has blanks, \ or \n in their place.
  void read_pem(std::string_view text) {
    for (size_t at = text.find(kPemStart); at != std::string_view::npos; at = text.find(kPemStart)) {
      rest_ = text.substr(at + kPemStart.size());
      const std::string_view label = take(rest_.find(kDashes));
      take(kDashes.size());
      std::string body = absl::StrReplaceAll(take(rest_.find(kDashes)), {{"\\n", ""}, {"\\r", ""}, {"\\", ""}});
      std::erase_if(body, [](char c) { return absl::ascii_isspace(c); });
      std::string der;
      absl::Base64Unescape(body, &der);  // A failure leaves it empty, which does not decode.
      if (label == "CERTIFICATE") {
        add_certificate(der);
      } else if (label.ends_with("PRIVATE KEY") && wants_key()) {
        set_key(label.starts_with("ENCRYPTED") ? decrypt_pkcs8(der) : Key(decode(d2i_AutoPrivateKey, der)));
      }
      text = rest_;
    }
  }

  Key decrypt_pkcs8(std::string_view der) const {
    const Handle<X509_SIG, X509_SIG_free> sealed(decode(d2i_X509_SIG, der));
    if (!sealed) {
      return nullptr;
    }
    const Handle<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free> plain(
        PKCS8_decrypt(sealed.get(), key_password_->text.c_str(), -1));
    if (!plain) {
      refuse(*key_password_);
    }
    return Key(EVP_PKCS82PKEY(plain.get()));
  }

  void read_pkcs12(PKCS12* store) {
    EVP_PKEY* key = nullptr;
    X509* own = nullptr;
    STACK_OF(X509)* others = nullptr;
    if (PKCS12_parse(store, password_.text.c_str(), &key, &own, &others) != 1) {
      if (PKCS12_verify_mac(store, password_.text.c_str(), -1) != 1) {
        refuse(password_);
      }
      fail(
          "uses an outdated cipher such as RC2, or a key password of its own; convert it with a current "
          "keytool -importkeystore");
    }
    const Key owned_key(key);
    std::vector<Certificate> certificates;
    if (own != nullptr) {
      certificates.emplace_back(own);
    }
    while (X509* other = sk_X509_shift(others)) {
      certificates.emplace_back(other);
    }
    sk_X509_free(others);
    for (const Certificate& certificate : certificates) {
      add_certificate(certificate.get());
    }
    if (owned_key && wants_key()) {
      set_key(owned_key);
    }
  }

  std::string_view take(size_t size) {
    if (size > rest_.size()) {
      fail("is cut short");
    }
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  size_t take_number(size_t bytes) {
    size_t number = 0;
    for (const char byte : take(bytes)) {
      number = (number << 8) | static_cast<unsigned char>(byte);
    }
    return number;
  }

  std::string_view take_jks_certificate() {
    take(take_number(2));  // Its type.
    return take(take_number(4));
  }

  // A header, the entries, and a digest of both with the password. As in Java, no password means no check.
  void read_jks(std::string_view bytes) {
    constexpr size_t kKeyEntry = 1;
    rest_ = bytes;
    take(kJksMagic.size() + 4);  // The version has been 2 since Java 1.2.
    for (size_t entries = take_number(4); entries > 0; --entries) {
      const bool has_key = take_number(4) == kKeyEntry;
      take(take_number(2) + 8);  // Its alias and date.
      const std::string_view sealed_key = has_key ? take(take_number(4)) : "";
      const bool chosen = has_key && wants_key();
      const size_t count = has_key ? take_number(4) : 1;
      for (size_t index = 0; index < count; ++index) {
        const std::string_view certificate = take_jks_certificate();
        if (chosen || (key_password_ == nullptr && index == 0)) {
          add_certificate(certificate);
        }
      }
      if (chosen) {
        set_key(decrypt_jks_key(sealed_key));
      }
    }
    const std::string_view content = bytes.substr(0, bytes.size() - rest_.size());
    if (!password_.text.empty() &&
        take(kDigestBytes) != sha1(absl::StrCat(to_utf16(password_.text), "Mighty Aphrodite", content))) {
      refuse(password_);
    }
  }

  // A salt, the key XORed with a chain of digests that starts from it, and a digest of the key.
  Key decrypt_jks_key(std::string_view der) const {
    const Handle<X509_SIG, X509_SIG_free> sealed(decode(d2i_X509_SIG, der));
    const ASN1_OCTET_STRING* octets = nullptr;
    if (sealed) {
      X509_SIG_get0(sealed.get(), nullptr, &octets);
    }
    if (octets == nullptr || static_cast<size_t>(ASN1_STRING_length(octets)) < 2 * kDigestBytes) {
      return nullptr;
    }
    const std::string_view bytes(reinterpret_cast<const char*>(ASN1_STRING_get0_data(octets)),
                                 ASN1_STRING_length(octets));
    const std::string password = to_utf16(key_password_->text);
    std::string pad(bytes.substr(0, kDigestBytes));
    std::string key(bytes.substr(kDigestBytes, bytes.size() - (2 * kDigestBytes)));
    for (size_t index = 0; index < key.size(); ++index) {
      if (index % kDigestBytes == 0) {
        pad = sha1(password + pad);
      }
      key[index] = static_cast<char>(key[index] ^ pad[index % kDigestBytes]);
    }
    if (!bytes.ends_with(sha1(password + key))) {
      refuse(*key_password_);
    }
    return Key(decode(d2i_AutoPrivateKey, key));
  }

  std::string_view title_;
  const StorePassword& password_;
  const StorePassword* key_password_;
  std::string_view rest_;
  KeyStore store_;
};

}  // namespace

KeyStore read_store(std::string_view bytes, std::string_view title, const StorePassword& password,
                    const StorePassword* key_password) {
  return StoreReader(title, password, key_password).read(bytes);
}

std::string keep_in_memory(std::string_view bytes) {
  // Three digits each, so that no such path starts with another.
  constexpr int kFirstDescriptor = 100;
  const int made = memfd_create("credential", MFD_CLOEXEC);
  const int kept = made < 0 ? -1 : fcntl(made, F_DUPFD_CLOEXEC, kFirstDescriptor);
  if (kept < 0) {
    throw_file_error("create", "a file in memory");
  }
  close(made);
  std::string path = absl::StrCat("/proc/self/fd/", kept);
  File(path, O_WRONLY).write(bytes);
  return path;
}

}  // namespace millrace
