#include "connectors/kafka/security/security.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "connectors/kafka/options.h"
#include "connectors/kafka/properties.h"
#include "connectors/kafka/security/jaas.h"
#include "connectors/kafka/security/kerberos.h"
#include "connectors/kafka/security/listener.h"
#include "connectors/kafka/security/options.h"
#include "connectors/table.h"
#include "core/format_value.h"
#include "core/http/key_stores.h"
#include "core/log.h"
#include "core/sandbox.h"
#include "core/system/file.h"
#include "core/text/suggest.h"

namespace millrace::kafka {
namespace {

// These choose among Java's own parts, or tune what Millrace decides itself. A store's content tells its type.
constexpr std::string_view kWithoutEffect =
    "sasl.kerberos.kinit.cmd sasl.kerberos.min.time.before.relogin sasl.kerberos.ticket.renew.jitter "
    "sasl.kerberos.ticket.renew.window.factor sasl.login.connect.timeout.ms sasl.login.read.timeout.ms "
    "sasl.login.refresh.buffer.seconds sasl.login.refresh.min.period.seconds sasl.login.refresh.window.factor "
    "sasl.login.refresh.window.jitter sasl.login.retry.backoff.max.ms sasl.login.retry.backoff.ms "
    "ssl.enabled.protocols ssl.keymanager.algorithm ssl.keystore.type ssl.protocol ssl.provider "
    "ssl.secure.random.implementation ssl.trustmanager.algorithm ssl.truststore.type";

void check_other_properties(const Options& options) {
  std::vector<std::string> known = absl::StrSplit(kWithoutEffect, ' ');
  for (const RawOption& property : options.matching(kProperties)) {
    const std::string& key = property.key;
    if (!is_security_property(key) || std::ranges::contains(known, key)) {
      continue;
    }
    if (key.ends_with(".class") || key.starts_with("sasl.oauthbearer.") || key == "ssl.cipher.suites") {
      throw_unsupported("the Kafka property " + quote("properties." + key), property.key_span);
    }
    for (std::string& name : known) {
      name.insert(0, "properties.");
    }
    for (const Option& option : option_table(false)) {
      known.emplace_back(option.key);
    }
    throw_invalid(
        absl::StrCat("unknown Kafka property ", quote("properties." + key), did_you_mean("properties." + key, known)),
        property.key_span);
  }
}

LoginModule read_login_module(const Options& options, std::initializer_list<std::string_view> names) {
  auto login = parse_jaas(options.text(kJaas));
  if (!login) {
    options.reject(kJaas, login.error());
  }
  hide_secret(login->options["password"]);
  if (!std::ranges::contains(names, login->name)) {
    options.reject(kJaas, absl::StrCat("must name ", *names.begin(), ", since '", kMechanism.key, "' is ",
                                       options.text(kMechanism), options.has(kMechanism) ? "" : " by default"));
  }
  return *std::move(login);
}

std::string or_else(const std::string& text, const std::string& fallback) { return text.empty() ? fallback : text; }

// `report` is one of librdkafka's.
bool mentions(std::string_view report, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](auto phrase) { return absl::StrContainsIgnoreCase(report, phrase); });
}

// The file that `location` names; in a sandbox, the uploaded store serves a table that gives none in any form.
std::string store_path(const Options& options, const Option& location, const std::string& inline_text) {
  const Sandbox* sandbox = options.sandbox();
  if (sandbox == nullptr || !options.text(location).empty() || !inline_text.empty()) {
    return options.text(location);
  }
  return location.key == kTrustStore.key ? sandbox->trusted_certificates : sandbox->key_store.path;
}

// `path` is that of the store which it opens.
StorePassword read_password(const Options& options, const Option& option, const std::string& path = "") {
  const Sandbox* sandbox = options.sandbox();
  return {.text = or_else(options.text(option), sandbox != nullptr ? sandbox->password_of(path) : ""),
          .option = option.key};
}

// The tickets and keytabs of the server's own user are not an editor's to use.
void confine(KerberosConfig& config, const Options& options, const Sandbox& sandbox) {
  if (!config.ticket_cache.empty()) {
    options.reject(kJaas, "names a ticket cache, which a job on the server cannot use; remove it");
  }
  if (config.keytab.empty()) {
    config.keytab = sandbox.keytab;
    config.origin = "the application's credentials";
  } else if (options.has(kJaas)) {
    config.keytab = sandbox.file(config.keytab, options.span(kJaas));
  }
  if (config.keytab.empty()) {
    options.reject(kProtocol,
                   "asks for Kerberos, but this application has no keytab; ask an administrator to upload one");
  }
  config.principal = or_else(config.principal, sandbox.principal);
}

// From the file that `location` names, or else from `text`, which is the value of `inline_option` and what goes with
// it.
KeyStore load_store(const Options& options, const Option& location, const Option& inline_option,
                    const std::string& text, const StorePassword& password, const StorePassword* key_password) {
  const std::string path = store_path(options, location, text);
  if (path.empty()) {
    return read_store(text, absl::StrCat("option '", inline_option.key, "'"), password, key_password);
  }
  const std::string title = absl::StrCat("the file ", path, " of '", location.key, "'");
  std::string bytes;
  try {
    bytes = File(path, O_RDONLY).read_rest(kLargestStoreBytes);
  } catch (const Error& error) {
    throw_failed(absl::StrCat("option '", location.key, "': ", error.what()));
  }
  if (bytes.size() > kLargestStoreBytes) {
    throw_failed(title + " is larger than 16 MiB");
  }
  return read_store(bytes, title, password, key_password);
}

}  // namespace

Security::Security(const TableSpec& table, Options options)
    : options_(std::move(options)), protocol_(options_.text(kProtocol)) {
  if (protocol_ == kProtocol.fallback) {
    return;  // Nor does the Java client look at the other properties then.
  }
  settings_["security.protocol"] = protocol_;
  check_other_properties(options_);
  if (protocol_.starts_with("SASL")) {
    read_sasl(table);
  }
  if (protocol_.ends_with("SSL")) {
    check_tls();
  }
}

void Security::read_sasl(const TableSpec& table) {
  const std::string mechanism = absl::AsciiStrToUpper(options_.text(kMechanism));
  settings_["sasl.mechanism"] = mechanism;
  if (mechanism == "GSSAPI") {
    KerberosConfig config{.keytab = table.keytab,
                          .principal = table.principal,
                          .origin = "the settings 'security.kerberos.login.keytab' and '.principal'"};
    std::string service = "kafka";
    if (options_.has(kJaas)) {
      auto values = read_login_module(options_, {"Krb5LoginModule"}).options;
      config = {.keytab = absl::EqualsIgnoreCase(values["useKeyTab"], "false") ? "" : values["keyTab"],
                .principal = values["principal"],
                .ticket_cache = values["ticketCache"],
                .origin = absl::StrCat("'", kJaas.key, "'")};
      service = or_else(values["serviceName"], service);
    }
    if (options_.sandbox() != nullptr) {
      confine(config, options_, *options_.sandbox());
    }
    config.domain = options_.text(kDomainName);
    kerberos_ = std::make_shared<KerberosLogin>(std::move(config));
    settings_["sasl.kerberos.service.name"] = or_else(options_.text(kServiceName), service);
    settings_["sasl.kerberos.min.time.before.relogin"] = "0";  // Or librdkafka runs kinit through a shell.
  } else if (mechanism == "PLAIN" || mechanism == "SCRAM-SHA-256" || mechanism == "SCRAM-SHA-512") {
    if (!options_.has(kJaas)) {
      options_.reject(kJaas, absl::StrCat("is missing: ", mechanism, " takes the user name and password from it"));
    }
    auto values = read_login_module(options_, {mechanism == "PLAIN" ? "PlainLoginModule" : "ScramLoginModule",
                                               "PlainLoginModule", "ScramLoginModule"})
                      .options;
    if (absl::EqualsIgnoreCase(values["tokenauth"], "true")) {
      throw_unsupported("a login with a delegation token", options_.span(kJaas));
    }
    if (values["username"].empty() || values["password"].empty()) {
      options_.reject(kJaas, "must give both a username and a password");
    }
    settings_["sasl.username"] = values["username"];
    settings_["sasl.password"] = values["password"];
  } else if (mechanism == "OAUTHBEARER" || mechanism == "AWS_MSK_IAM") {
    throw_unsupported("the SASL mechanism " + mechanism, options_.span(kMechanism));
  } else {
    options_.reject(kMechanism, "must be one of GSSAPI, PLAIN, SCRAM-SHA-256, SCRAM-SHA-512");
  }
}

void Security::check_tls() const {
  const auto given = [&](const Option& option) { return !options_.text(option).empty(); };
  for (const auto& [file, text] : {std::pair(kTrustStore, kTrustedCertificates), std::pair(kKeyStore, kPrivateKey)}) {
    if (given(file) && given(text)) {
      options_.reject(file, absl::StrCat("and '", text.key, "' cannot both be set"));
    }
  }
  if (given(kPrivateKey) != given(kCertificateChain)) {
    options_.reject(kCertificateChain, absl::StrCat("and '", kPrivateKey.key, "' must be set together"));
  }
  if (const std::string check = options_.text(kHostCheck);
      !absl::StripAsciiWhitespace(check).empty() && !absl::EqualsIgnoreCase(check, kHostCheck.fallback)) {
    options_.reject(kHostCheck, "must be https or empty");
  }
}

std::map<std::string, std::string> Security::settings() const {
  std::map<std::string, std::string> settings = settings_;
  if (!protocol_.ends_with("SSL")) {
    return settings;
  }
  settings["ssl.endpoint.identification.algorithm"] =
      absl::EqualsIgnoreCase(options_.text(kHostCheck), kHostCheck.fallback) ? "https" : "none";
  const std::string trusted = options_.text(kTrustedCertificates);
  if (const std::string path = store_path(options_, kTrustStore, trusted); !trusted.empty() || !path.empty()) {
    const StorePassword password = read_password(options_, kTrustStorePassword, path);
    settings["ssl.ca.pem"] =
        load_store(options_, kTrustStore, kTrustedCertificates, trusted, password, nullptr).certificates;
  } else if (std::getenv("SSL_CERT_FILE") == nullptr && std::getenv("SSL_CERT_DIR") == nullptr) {
    settings["ssl.ca.location"] = "probe";  // The system's, rather than those that came with OpenSSL.
  }
  const std::string key = options_.text(kPrivateKey) + options_.text(kCertificateChain);
  if (const std::string path = store_path(options_, kKeyStore, key); !key.empty() || !path.empty()) {
    const StorePassword password = read_password(options_, kKeyStorePassword, path);
    StorePassword key_password = read_password(options_, kKeyPassword);
    if (key_password.text.empty() && !password.text.empty()) {
      key_password = {.text = password.text,
                      .option = "properties.ssl.keystore.password' or 'properties.ssl.key.password"};
    }
    const KeyStore store = load_store(options_, kKeyStore, kPrivateKey, key, password, &key_password);
    settings["ssl.certificate.pem"] = store.certificates;
    settings["ssl.key.pem"] = store.key;
  }
  return settings;
}

void Security::attach(rd_kafka_conf_t* configuration) const {
  if (kerberos_) {
    kerberos_->attach(configuration);
  }
}

Error Security::explain(rd_kafka_resp_err_t code, std::string_view report) const {
  const std::string reason(report.substr(0, report.find(" (after ")));  // The rest is the library's own state.
  if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION) {
    return explain_login(reason);
  }
  if (mentions(reason, {"certificate verify failed"})) {
    return {ErrorKind::kFailed,
            absl::StrCat("the certificate of the Kafka broker ", reason.substr(0, reason.find(": ")),
                         " is not trusted, has expired or names another host; check '", kTrustStore.key, "' and '",
                         kHostCheck.key, "'")};
  }
  if (mentions(reason, {"alert bad certificate", "alert certificate", "alert unknown ca", "alert handshake failure"})) {
    return {ErrorKind::kFailed, absl::StrCat("Kafka refuses the TLS connection; check the client's certificate in '",
                                             kKeyStore.key, "': ", reason)};
  }
  return {ErrorKind::kOutage, reason};
}

Error Security::explain_login(std::string_view reason) const {
  if (kerberos_ && reason.contains(kNoTicketReport)) {
    return kerberos_->failure().value_or(Error(ErrorKind::kOutage, "there was no Kerberos ticket for a moment"));
  }
  // librdkafka gives one code both to a refusal and to a connection that breaks during the login.
  if (mentions(reason,
               {"Local: ", "Disconnected", "send failed", "receive failed", "Cannot contact any KDC",
                "Cannot resolve network address", "A service is not available", "Ticket expired", "is a replay"})) {
    return {ErrorKind::kOutage, std::string(reason)};
  }
  std::string suspects = absl::StrCat("'", kJaas.key, "'");
  if (mentions(reason, {"not valid in current SASL state"})) {
    suspects = absl::StrCat("'", kProtocol.key, "', since this listener takes no SASL");
  } else if (mentions(reason, {"mechanism handshake failed"})) {
    suspects = absl::StrCat("'", kMechanism.key, "'");
  } else if (mentions(reason, {"Clock skew too great", "Ticket not yet valid"})) {
    suspects = "that the clocks of this host, the brokers and the KDC agree";
  } else if (kerberos_) {
    suspects = absl::StrCat("that the brokers' principal is ", settings_.at("sasl.kerberos.service.name"), "/",
                            or_else(kerberos_->domain(), "HOST"), ", as '", kServiceName.key, "' and '",
                            kDomainName.key, "' say");
  }
  // The cause follows several layers of words that say nothing.
  constexpr std::string_view kPreamble = "may provide more information (";
  if (const size_t at = reason.find(kPreamble); at != std::string_view::npos) {
    reason = absl::StripSuffix(reason.substr(at + kPreamble.size()), ")");
  }
  return {ErrorKind::kFailed, absl::StrCat("cannot log in to Kafka: ", reason, "; check ", suspects)};
}

void Security::require_same_protocol(std::string_view servers) const {
  std::string_view server = servers.substr(0, servers.find(','));
  if (const size_t scheme = server.find("://"); scheme != std::string_view::npos) {
    server.remove_prefix(scheme + 3);
  }
  const std::optional<std::string_view> found = find_listener_protocol(std::string(server));
  if (found && *found != protocol_ && (*found != kSomeTls || !protocol_.ends_with("SSL"))) {
    throw_failed(absl::StrCat("Kafka at ", server, " speaks ", *found, ", but '", kProtocol.key, "' is ", protocol_,
                              "; change it, or use the port of another listener"));
  }
}

}  // namespace millrace::kafka
