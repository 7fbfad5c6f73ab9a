#include "formats/avro/registry_options.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/format_value.h"
#include "core/http/key_stores.h"
#include "core/log.h"
#include "core/parse_value.h"
#include "core/sandbox.h"
#include "core/system/file.h"
#include "core/text/percent_decode.h"

namespace millrace::avro {
namespace {

using enum OptionType;
using enum OptionUse;

// An option, and its older name or its name among the Java client's properties.
struct Setting {
  Option usual;
  Option other;

  constexpr Setting(Option option, std::string_view other_key) : usual(option), other(option) {
    other.key = other_key;
    other.doc = "Another name for the option above.";
  }
  const Option& in(const Options& options) const { return options.has(other) && !options.has(usual) ? other : usual; }
  std::string text(const Options& options) const { return options.text(in(options)); }
};

constexpr Setting kAddress{
    {.key = "url", .type = kUrl, .use = kLogin, .doc = "The registry's URL, or several with `,` between them. Needed."},
    "schema-registry.url"};
constexpr Setting kSubject{{.key = "subject",
                            .use = kData,
                            .doc = "Where a sink registers its schema; by default `TOPIC-value` or `TOPIC-key`."},
                           "schema-registry.subject"};
constexpr Setting kSchema{{.key = "schema",
                           .use = kData,
                           .doc = "The Avro schema to write with, or to take defaults, aliases and enums from."},
                          "schema-registry.schema"};
constexpr Setting kBasicSource{{.key = "basic-auth.credentials-source",
                                .type = kChoice,
                                .choices = "URL|USER_INFO|SASL_INHERIT",
                                .use = kLogin,
                                .doc = "Where the login is; by default wherever one is given. No SASL_INHERIT yet."},
                               "properties.basic.auth.credentials.source"};
constexpr Setting kUserInfo{{.key = "basic-auth.user-info", .type = kSecret, .use = kLogin, .doc = "`user:password`."},
                            "properties.basic.auth.user.info"};
constexpr Setting kBearerSource{
    {.key = "bearer-auth.credentials-source", .use = kLogin, .doc = "Only STATIC_TOKEN is supported."},
    "properties.bearer.auth.credentials.source"};
constexpr Setting kToken{{.key = "bearer-auth.token", .type = kSecret, .use = kLogin, .doc = "A bearer token."},
                         "properties.bearer.auth.token"};
constexpr Setting kTrustStore{
    {.key = "ssl.truststore.location", .use = kFile, .doc = "JKS, PKCS12 or PEM file of the authorities to trust."},
    "properties.schema.registry.ssl.truststore.location"};
constexpr Setting kTrustPassword{
    {.key = "ssl.truststore.password", .type = kSecret, .use = kLogin, .doc = "Its password."},
    "properties.schema.registry.ssl.truststore.password"};
constexpr Setting kKeyStore{{.key = "ssl.keystore.location",
                             .use = kFile,
                             .doc = "JKS, PKCS12 or PEM file of the client's certificate and key."},
                            "properties.schema.registry.ssl.keystore.location"};
constexpr Setting kKeyPassword{{.key = "ssl.keystore.password", .type = kSecret, .use = kLogin, .doc = "Its password."},
                               "properties.schema.registry.ssl.keystore.password"};
constexpr Option kOtherProperties{.key = "properties*",
                                  .type = kSecret,
                                  .use = kLogin,
                                  .doc = "The Java client's other properties are not supported."};

constexpr auto kOptions = [] {
  constexpr std::array kSettings{kAddress, kSubject,    kSchema,        kBasicSource, kUserInfo,   kBearerSource,
                                 kToken,   kTrustStore, kTrustPassword, kKeyStore,    kKeyPassword};
  std::array<Option, (2 * kSettings.size()) + 1> options;
  for (size_t i = 0; i < kSettings.size(); ++i) {
    options[2 * i] = kSettings[i].usual;
    options[(2 * i) + 1] = kSettings[i].other;
  }
  options.back() = kOtherProperties;
  return options;
}();

// Gives the URL without its login, which goes to `user_info`.
std::string read_url(const Options& options, std::string_view url, std::string& user_info) {
  const bool is_http = absl::StartsWithIgnoreCase(url, "http://") || absl::StartsWithIgnoreCase(url, "https://");
  if (!is_http || url.find_first_of("?# ") != std::string_view::npos) {
    options.reject(kAddress.in(options), "must look like http://host:8081 or https://host/path");
  }
  const size_t host = url.find("//") + 2;
  const size_t at = url.rfind('@');
  if (at == std::string_view::npos) {
    return std::string(absl::StripSuffix(url, "/"));
  }
  const std::string_view login = url.substr(host, at - host);
  hide_secret(login.substr(login.find(':') + 1));
  user_info = percent_decode(login);
  return absl::StrCat(url.substr(0, host), absl::StripSuffix(url.substr(at + 1), "/"));
}

void read_basic_login(const Options& options, std::string user_info, HttpOptions& http) {
  const std::string source = kBasicSource.text(options);
  if (source == "SASL_INHERIT") {
    throw_unsupported("SASL_INHERIT for the schema registry's login", options.span(kBasicSource.in(options)));
  }
  if (const std::string given = kUserInfo.text(options); source == "USER_INFO" || (source.empty() && !given.empty())) {
    if (!given.contains(':')) {
      options.reject(kUserInfo.in(options), "must be user:password");
    }
    user_info = given;
  }
  std::tie(http.user, http.password) =
      std::pair<std::string, std::string>(absl::StrSplit(user_info, absl::MaxSplits(':', 1)));
  hide_secret(http.password);
}

void read_token(const Options& options, HttpOptions& http) {
  if (const std::string source = kBearerSource.text(options); !source.empty() && source != "STATIC_TOKEN") {
    throw_unsupported(absl::StrCat("bearer tokens from ", quote(source)), options.span(kBearerSource.in(options)));
  }
  const std::string token(trim(kToken.text(options)));
  if (token.empty()) {
    return;
  }
  if (!std::ranges::all_of(token, absl::ascii_isgraph)) {
    options.reject(kToken.in(options), "must not hold blanks or line breaks");
  }
  if (!http.user.empty()) {
    options.reject(kToken.in(options), "cannot be used together with a user and password; remove one of them");
  }
  hide_secret(token);
  http.headers.push_back("Authorization: Bearer " + token);
}

// Gives the path of a PEM file, or none.
std::string open_store(const Options& options, const Setting& location, const Setting& password, bool with_key) {
  const std::string path = location.text(options);
  if (path.empty()) {
    return "";
  }
  StorePassword opener{.text = password.text(options), .option = password.in(options).key};
  if (opener.text.empty() && options.sandbox() != nullptr) {
    opener.text = options.sandbox()->password_of(path);
  }
  const KeyStore store = read_store(File(path, O_RDONLY).read_rest(kLargestStoreBytes),
                                    absl::StrCat("the file ", path, " of '", location.in(options).key, "'"), opener,
                                    with_key ? &opener : nullptr);
  return keep_in_memory(store.certificates + store.key);
}

}  // namespace

OptionTable registry_option_table() { return kOptions; }

RegistryConfig::RegistryConfig(Options checked)
    : options(std::move(checked)), subject(kSubject.text(options)), schema(kSchema.in(options)) {
  const std::string list = kAddress.text(options);
  for (const std::string_view url : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
    std::string user_info;
    urls.push_back(read_url(options, trim(url), user_info));
    read_basic_login(options, std::move(user_info), logins.emplace_back());
    read_token(options, logins.back());
  }
  if (urls.empty()) {
    options.reject(kAddress.usual, "is missing; give the schema registry's URL");
  }
  for (const RawOption& property : options.matching(kOtherProperties)) {
    throw_unsupported(absl::StrCat("the schema registry's option ", quote("properties" + property.key)),
                      property.key_span);
  }
}

HttpOptions RegistryConfig::http_options(size_t url) const {
  HttpOptions http = logins[url];
  http.peer = "the schema registry";
  http.headers.emplace_back("Accept: application/vnd.schemaregistry.v1+json, application/json");
  http.root_certificate = open_store(options, kTrustStore, kTrustPassword, false);
  if (http.root_certificate.empty() && options.sandbox() != nullptr) {
    http.root_certificate = options.sandbox()->trusted_certificates;
  }
  http.client_key = http.client_certificate = open_store(options, kKeyStore, kKeyPassword, true);
  http.advice.untrusted = "name its authority's certificate in the format's 'ssl.truststore.location'";
  http.advice.no_client_certificate = "see the format's 'ssl.keystore.location'";
  return http;
}

}  // namespace millrace::avro
