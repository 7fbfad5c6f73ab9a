#include "connectors/postgres/protocol/tls.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/store.h>
#include <openssl/ui.h>
#include <openssl/x509v3.h>

#include <array>
#include <vector>

#include "core/error.h"
#include "core/system/file.h"
#include "core/system/installation.h"

namespace millrace::postgres {
namespace {

template <auto Free>
struct Deleter {
  void operator()(auto* object) const { Free(object); }
};
template <typename T, auto Free>
using Owned = std::unique_ptr<T, Deleter<Free>>;
using StoredObject = Owned<OSSL_STORE_INFO, OSSL_STORE_INFO_free>;

std::string_view last_reason() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return reason != nullptr ? reason : "no reason given";
}

int give_password(char* out, int size, int /*writing*/, void* password) {
  return static_cast<int>(static_cast<const std::string*>(password)->copy(out, size));
}

// The objects of one type in a file; at least one.
std::vector<StoredObject> load(const std::string& path, int type, std::string password) {
  const File readable(path, O_RDONLY);  // Its errors are plainer than OpenSSL's.
  const Owned<UI_METHOD, UI_destroy_method> prompt(UI_UTIL_wrap_read_pem_callback(give_password, 0));
  const Owned<OSSL_STORE_CTX, OSSL_STORE_close> store(
      OSSL_STORE_open(path.c_str(), prompt.get(), &password, nullptr, nullptr));
  std::vector<StoredObject> objects;
  while (store && OSSL_STORE_eof(store.get()) == 0) {
    StoredObject object(OSSL_STORE_load(store.get()));
    if (!object) {
      break;
    }
    if (OSSL_STORE_INFO_get_type(object.get()) == type) {
      objects.push_back(std::move(object));
    }
  }
  if (objects.empty()) {
    throw_failed(absl::StrCat("cannot read a ", type == OSSL_STORE_INFO_PKEY ? "private key" : "certificate", " from ",
                              path, "; give PEM, DER or PKCS #12, and sslpassword if it is encrypted"));
  }
  return objects;
}

void trust_roots(SSL_CTX& context, const std::string& path) {
  SSL_CTX_set_verify(&context, SSL_VERIFY_PEER, nullptr);
  if (path.empty() || path == "system") {
    // Either may be absent. Then no authority is trusted, which the handshake reports.
    SSL_CTX_load_verify_file(&context, system_certificates().c_str());
    SSL_CTX_set_default_verify_dir(&context);  // For SSL_CERT_DIR.
    ERR_clear_error();
    return;
  }
  for (const StoredObject& root : load(path, OSSL_STORE_INFO_CERT, "")) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(&context), OSSL_STORE_INFO_get0_CERT(root.get()));
  }
}

void present_certificate(SSL_CTX& context, const TlsSettings& settings) {
  // One file may hold both.
  const std::string& key_path = settings.client_key.empty() ? settings.client_certificate : settings.client_key;
  const std::string& chain_path = settings.client_certificate.empty() ? key_path : settings.client_certificate;
  const auto chain = load(chain_path, OSSL_STORE_INFO_CERT, settings.client_key_password);
  const auto keys = load(key_path, OSSL_STORE_INFO_PKEY, settings.client_key_password);
  if (SSL_CTX_use_cert_and_key(&context, OSSL_STORE_INFO_get0_CERT(chain[0].get()),
                               OSSL_STORE_INFO_get0_PKEY(keys[0].get()), nullptr, 1) != 1) {
    throw_failed(
        absl::StrCat("cannot use the certificate ", chain_path, " with the key ", key_path, ": ", last_reason()));
  }
  for (size_t i = 1; i < chain.size(); ++i) {
    SSL_CTX_add1_chain_cert(&context, OSSL_STORE_INFO_get0_CERT(chain[i].get()));
  }
}

}  // namespace

void TlsSessionDeleter::operator()(ssl_st* session) const { SSL_free(session); }

TlsSession make_tls_session(const TlsSettings& settings, const std::string& host) {
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
  ensure(context != nullptr, "OpenSSL can make a context");
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  // The protocol's own messages show whether an answer is whole.
  SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  if (settings.mode >= TlsMode::kVerifyCa) {
    trust_roots(*context, settings.root_certificate);
  }
  if (!settings.client_certificate.empty() || !settings.client_key.empty()) {
    present_certificate(*context, settings);
  }
  TlsSession session(SSL_new(context.get()));
  if (!Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free>(a2i_IPADDRESS(host.c_str()))) {
    SSL_set_tlsext_host_name(session.get(), host.c_str());
  }
  if (settings.mode == TlsMode::kVerifyFull && SSL_set1_host(session.get(), host.c_str()) != 1) {
    throw_failed(absl::StrCat("cannot check a certificate for the host ", host));
  }
  return session;
}

void throw_tls_error(const ssl_st& session, const Address& address) {
  const int reason = ERR_GET_REASON(ERR_peek_last_error());
  if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
    const int64_t verdict = SSL_get_verify_result(&session);
    const bool wrong_name = verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
    throw_failed(absl::StrCat("the certificate of ", address.to_string(),
                              " is not trusted: ", X509_verify_cert_error_string(verdict),
                              wrong_name ? "; connect by the name that it holds, or set sslmode=verify-ca in the URL"
                                         : "; set sslrootcert in the URL to the file of the authority that signed it"));
  }
  // Under TLS 1.3 the server objects to a client's certificate only after the handshake.
  const bool refused = SSL_is_init_finished(&session) == 0 ||
                       (reason > SSL_AD_REASON_OFFSET && reason != SSL_R_SSLV3_ALERT_BAD_RECORD_MAC);
  throw Error(refused ? ErrorKind::kFailed : ErrorKind::kOutage,
              absl::StrCat("TLS with ", address.to_string(), " failed: ", last_reason()));
}

std::string server_certificate_hash(const ssl_st& session) {
  X509* certificate = SSL_get0_peer_certificate(&session);
  int algorithm = NID_undef;
  X509_get_signature_info(certificate, &algorithm, nullptr, nullptr, nullptr);
  const EVP_MD* digest = algorithm == NID_md5 || algorithm == NID_sha1 ? EVP_sha256() : EVP_get_digestbynid(algorithm);
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  unsigned size = 0;
  if (digest == nullptr || X509_digest(certificate, digest, hash.data(), &size) != 1) {
    throw_failed("channelBinding=require does not work with the signature algorithm of the server's certificate");
  }
  return {hash.begin(), hash.begin() + size};
}

}  // namespace millrace::postgres
