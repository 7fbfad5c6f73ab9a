#include "connectors/postgres/url.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>

#include "connectors/jdbc/url_text.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text/percent_decode.h"
#include "core/text/suggest.h"

namespace millrace::postgres {
namespace {

using jdbc::Parameter;

constexpr int kDefaultPort = 5432;
constexpr std::string_view kForm = "write it as jdbc:postgresql://host:5432[,host:5432...]/database[?name=value&...]";
constexpr auto kSchemes =
    std::to_array<std::string_view>({"jdbc:postgresql:", "jdbc:gaussdb:", "jdbc:opengauss:", "jdbc:dws:"});

// Parameters of the Java drivers that tune what Millrace does not have or does its own way. Compared in any case.
constexpr std::string_view kWithoutEffect =
    "adaptiveFetch adaptiveFetchMaximum adaptiveFetchMinimum allowEncodingChanges assumeMinServerVersion autosave "
    "binaryTransfer binaryTransferDisable binaryTransferEnable cancelSignalTimeout charSet cleanupSavepoints "
    "compatible databaseMetadataCacheFields databaseMetadataCacheFieldsMiB defaultRowFetchSize disableColumnSanitiser "
    "escapeSyntaxCallMode groupStartupParameters gsslib gssResponseTimeout hideUnprivilegedObjects hostRecheckSeconds "
    "jaasApplicationName jaasLogin kerberosServerName loggerFile loggerLevel logLevel logServerErrorDetail "
    "logUnclosedConnections maxResultBuffer maxSendBufferSize preferQueryMode preparedStatementCacheQueries "
    "preparedStatementCacheSizeMiB prepareThreshold protocolVersion quoteReturningIdentifiers readOnly readOnlyMode "
    "receiveBufferSize reWriteBatchedInserts sendBufferSize sslNegotiation sslResponseTimeout sspiServiceClass "
    "stringtype tcpKeepAlive tcpNoDelay unknownLength useSpnego xmlFactoryFactory "
    // Huawei's.
    "allowReadOnly ApplicationType batchMode bitOutput blobMode characterEncoding connectionExtraInfo "
    "enableQuickAutoBalance fetchsize heartbeatPeriod logger loggerDir priorityServers refreshCNIpListTime "
    "socketTimeoutInConnecting TLSCiphersSupperted uppercaseAttributeName usingEip "
    // MySQL's, which are often copied along and which the drivers pass over.
    "allowMultiQueries autoReconnect serverTimezone useSSL useUnicode zeroDateTimeBehavior";

// The parameters whose meaning depends on each other.
struct Draft {
  Endpoint endpoint;
  bool ssl = false;
  std::optional<TlsMode> mode;
  bool trusts_anyone = false;
};

// The index of the value among `choices`; a choice may have several blank-separated spellings.
size_t choose(const Parameter& parameter, const std::vector<std::string_view>& choices) {
  std::vector<std::string_view> names;
  for (const std::string_view spellings : choices) {
    if (jdbc::lists(spellings, parameter.value)) {
      return names.size();
    }
    names.push_back(spellings.substr(0, spellings.find(' ')));
  }
  parameter.reject(absl::StrCat("must be one of ", absl::StrJoin(names, ", ")));
}

void read_mode(Draft& draft, const Parameter& p) {
  draft.mode = static_cast<TlsMode>(choose(p, {"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}));
}

void read_role(Draft& draft, const Parameter& p) {
  draft.endpoint.role = static_cast<ServerRole>(
      choose(p, {"any", "primary master", "secondary slave", "preferPrimary", "preferSecondary preferSlave"}));
}

void read_factory(Draft& draft, const Parameter& p) {
  draft.trusts_anyone = p.value.ends_with(".NonValidatingFactory");
  if (!draft.trusts_anyone && !p.value.ends_with(".LibPQFactory") && !p.value.ends_with(".DefaultJavaSSLFactory")) {
    p.reject("names a Java class that Millrace cannot run; use sslmode, sslrootcert, sslcert and sslkey");
  }
}

void read_binding(Draft& draft, const Parameter& p) {
  draft.endpoint.tls.bind_channel = choose(p, {"require", "prefer", "disable"}) == 0;
}

void read_connect_timeout(Draft& draft, const Parameter& p) {
  draft.endpoint.connect_timeout_millis = p.count("seconds") * 1000;
}

void refuse_java_class(Draft& /*draft*/, const Parameter& p) {
  p.reject("names a Java class that Millrace cannot run");
}

struct Handler {
  std::string_view names;
  void (*read)(Draft& draft, const Parameter& parameter);
};

constexpr auto kHandlers = std::to_array<Handler>({
    {"user", [](Draft& d, const Parameter& p) { d.endpoint.user = p.value; }},
    {"password", [](Draft& d, const Parameter& p) { d.endpoint.password = p.value; }},
    {"currentSchema", [](Draft& d, const Parameter& p) { d.endpoint.search_path = p.value; }},
    {"ApplicationName", [](Draft& d, const Parameter& p) { d.endpoint.application_name = p.value; }},
    {"options", [](Draft& d, const Parameter& p) { d.endpoint.server_options = p.value; }},
    {"targetServerType", read_role},
    {"loadBalanceHosts", [](Draft& d, const Parameter& p) { d.endpoint.shuffle_hosts |= p.flag(); }},
    {"autoBalance", [](Draft& d, const Parameter& p) { d.endpoint.shuffle_hosts |= p.value != "false"; }},
    {"connectTimeout loginTimeout", read_connect_timeout},
    {"socketTimeout",
     [](Draft& d, const Parameter& p) { d.endpoint.silence_timeout_millis = p.count("seconds") * 1000; }},
    {"ssl", [](Draft& d, const Parameter& p) { d.ssl = p.flag(); }},
    {"sslmode", read_mode},
    {"sslfactory", read_factory},
    {"sslrootcert", [](Draft& d, const Parameter& p) { d.endpoint.tls.root_certificate = p.value; }},
    {"sslcert", [](Draft& d, const Parameter& p) { d.endpoint.tls.client_certificate = p.value; }},
    {"sslkey", [](Draft& d, const Parameter& p) { d.endpoint.tls.client_key = p.value; }},
    {"sslpassword", [](Draft& d, const Parameter& p) { d.endpoint.tls.client_key_password = p.value; }},
    {"channelBinding", read_binding},
    {"gssEncMode", [](Draft&, const Parameter& p) { choose(p, {"disable", "allow", "prefer"}); }},
    {"socketFactory sslhostnameverifier sslpasswordcallback authenticationPluginClassName", refuse_java_class},
});

void read_parameter(const Parameter& parameter, Draft& draft) {
  std::string known(kWithoutEffect);
  for (const Handler& handler : kHandlers) {
    if (jdbc::lists(handler.names, parameter.name)) {
      handler.read(draft, parameter);
      return;
    }
    absl::StrAppend(&known, " ", handler.names);
  }
  if (!jdbc::lists(kWithoutEffect, parameter.name)) {
    hide_secret(parameter.name.starts_with("pa") ? parameter.value : "");  // A misspelled password is still one.
    const std::vector<std::string> names = absl::StrSplit(known, ' ');
    const std::string suggestion = did_you_mean(parameter.name, names);
    if (suggestion.empty() && parameter.value.empty()) {  // It may be the rest of a password.
      throw_invalid("a parameter has no value; within a value, write & as %26");
    }
    parameter.reject(absl::StrCat("is unknown", suggestion));
  }
}

TlsMode settle_tls_mode(const Draft& draft, std::string_view url) {
  // For ssl=true PostgreSQL's driver checks the server's certificate, and Huawei's does not.
  const TlsMode with_ssl = absl::StrContainsIgnoreCase(url, kSchemes[0]) ? TlsMode::kVerifyFull : TlsMode::kRequire;
  const TlsMode mode = draft.mode.value_or(draft.ssl ? with_ssl : TlsMode::kPrefer);
  if (draft.trusts_anyone) {
    return std::min(mode, TlsMode::kRequire);
  }
  return mode == TlsMode::kRequire && !draft.endpoint.tls.root_certificate.empty() ? TlsMode::kVerifyCa : mode;
}

// Java's URLDecoder also takes a plus for a blank.
std::string with_blanks(std::string_view text) { return absl::StrReplaceAll(text, {{"+", " "}}); }

std::optional<std::string_view> after_scheme(std::string_view url) {
  url = absl::StripAsciiWhitespace(url);
  for (const std::string_view scheme : kSchemes) {
    if (absl::StartsWithIgnoreCase(url, scheme)) {
      return url.substr(scheme.size());
    }
  }
  return std::nullopt;
}

// Reads "//[user:password@]hosts/database", or a database on this machine.
void read_location(std::string_view text, Endpoint& endpoint) {
  if (!absl::ConsumePrefix(&text, "//")) {
    if (text.find_first_of("/:@") != std::string_view::npos) {
      throw_invalid(absl::StrCat("two slashes must come before the host; ", kForm));
    }
    endpoint.hosts = {{.host = "localhost", .port = kDefaultPort}};
    endpoint.database = percent_decode(with_blanks(text));
    return;
  }
  if (const size_t at = text.rfind('@'); at != std::string_view::npos) {
    std::string_view user = text.substr(0, at);
    if (const std::string_view password = jdbc::cut_tail(user, ':'); !password.empty()) {
      endpoint.password = jdbc::decode_secret(password);
    }
    endpoint.user = percent_decode(user);
    text.remove_prefix(at + 1);
  }
  endpoint.database = percent_decode(with_blanks(absl::StripAsciiWhitespace(jdbc::cut_tail(text, '/'))));
  for (const std::string_view entry : absl::StrSplit(text, ',')) {
    const auto [host, port] = jdbc::read_host(entry, kDefaultPort, kForm);
    endpoint.hosts.push_back({.host = std::string(absl::StripSuffix(absl::StripPrefix(host, "["), "]")), .port = port});
  }
}

}  // namespace

std::string Address::to_string() const {
  return host.contains(':') ? absl::StrCat("[", host, "]:", port) : absl::StrCat(host, ":", port);
}

std::string Endpoint::describe() const {
  const auto add_host = [](std::string* out, const Address& address) { *out += address.to_string(); };
  return absl::StrCat(absl::StrJoin(hosts, ",", add_host), "/", database);
}

Endpoint parse_endpoint(std::string_view url, const EndpointDefaults& defaults) {
  // Secrets are hidden first, because a later error shows the line of the script.
  jdbc::Pairs parameters = jdbc::split_pairs(jdbc::cut_tail(url, '?'), '&');
  for (auto& [name, value] : parameters) {
    const bool secret = absl::StrContainsIgnoreCase(name, "password");
    hide_secret(secret ? value : "");
    value = secret ? jdbc::decode_secret(with_blanks(value)) : percent_decode(with_blanks(value));
  }
  const std::optional<std::string_view> location = after_scheme(url);
  if (!location) {
    throw_invalid(absl::StrCat("it is not a PostgreSQL or GaussDB URL; ", kForm));
  }
  Draft draft{.endpoint = {.user = defaults.user, .password = defaults.password}};
  Endpoint& endpoint = draft.endpoint;
  endpoint.silence_timeout_millis = defaults.silence_timeout_millis.value_or(endpoint.silence_timeout_millis);
  read_location(*location, endpoint);
  for (const auto& [name, value] : parameters) {
    read_parameter({.name = name, .value = value}, draft);
  }
  endpoint.tls.mode = settle_tls_mode(draft, url);
  absl::StripAsciiWhitespace(&endpoint.user);
  if (endpoint.database.empty()) {
    endpoint.database = endpoint.user;
  }
  return endpoint;
}

}  // namespace millrace::postgres
