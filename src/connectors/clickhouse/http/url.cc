#include "connectors/clickhouse/http/url.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>

#include "connectors/jdbc/url_text.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text/percent_decode.h"

namespace millrace::clickhouse {
namespace {

using jdbc::cut_tail;
using jdbc::decode_secret;
using jdbc::lists;
using jdbc::Parameter;
using jdbc::split_pairs;

constexpr std::string_view kForm = "write it as jdbc:clickhouse://host:8123[,host:8123...]/database[?name=value&...]";

// Parameters of the Java drivers that tune what Millrace does not have or does its own way. Compared in any case.
constexpr std::string_view kWithoutEffect =
    "alive_timeout apache_buffer_size async auto_discovery autoCommit buffer_queue_variation buffer_size "
    "check_all_nodes check_for_redirects clickhouse.jdbc.v1 clickhouse.jdbc.v2 client_name compress_algorithm "
    "compress_level connection_pool_enabled connection_request_timeout connection_ttl continueBatchOnError "
    "createDatabaseIfNotExist custom_socket_factory dataTransferTimeout databaseTerm decompress_algorithm "
    "decompress_alogrithm decompress_level defaultMaxPerRoute dialect externalDatabase failover fetchSize format "
    "health_check_interval health_check_method http_connection_provider http_keep_alive http_keep_alive_timeout "
    "jdbcCompliant jdbc_ignore_unsupported_values keepAliveTimeout load_balancing_policy load_balancing_tags "
    "localFile log_leading_comment max_buffer_size max_open_connections max_queued_buffers max_queued_requests "
    "max_redirects max_threads_per_client maxRetries maxTotal namedParameter node_check_interval "
    "node_discovery_interval node_discovery_limit node_group_size nullAsDefault product_name read_buffer_size "
    "receive_query_progress remember_last_set_roles rename_response_column repeat_on_session_lock request_buffering "
    "request_chunk_size response_buffering retry reuse_value_wrapper server_revision server_time_zone server_version "
    "session_check session_id session_timeout socket_keepalive socket_linger socket_rcvbuf socket_reuseaddr "
    "socket_sndbuf socket_tcp_nodelay sslcerttype sslkeyalg sslprotocol timeToLiveMillis transaction_timeout "
    "transactionSupport typeMappings use_binary_string use_blocking_queue use_compilation use_no_proxy "
    "use_object_pool use_objects_in_arrays use_server_time_zone use_server_time_zone_for_dates use_time_zone "
    "validateAfterInactivityMillis wait_end_of_query widen_unsigned_types wrapperObject write_buffer_size "
    // MySQL's, which are often copied along and which the drivers pass over.
    "autoReconnect characterEncoding rewriteBatchedStatements serverTimezone useUnicode";

void read_ssl_mode(Url& url, const Parameter& mode) {
  url.verify_server = absl::EqualsIgnoreCase(mode.value, "strict");
  if (!url.verify_server && !absl::EqualsIgnoreCase(mode.value, "none")) {
    mode.reject("must be strict or none");
  }
}

void read_settings(Url& url, const Parameter& list) { url.settings.merge(split_pairs(list.value, ',')); }

void read_headers(Url& url, const Parameter& list) {
  if (std::ranges::any_of(list.value, absl::ascii_iscntrl)) {
    list.reject("must not hold a line break or another control character");
  }
  for (const auto& [name, value] : split_pairs(list.value, ',')) {
    url.headers.push_back(absl::StrCat(name, ": ", value));
  }
}

void refuse_java_store(Url& /*url*/, const Parameter& store) {
  store.reject("names a Java key store; export it to PEM files, and give those as sslrootcert, sslcert and sslkey");
}

struct Handler {
  std::string_view names;
  void (*read)(Url& url, const Parameter& parameter);
};

constexpr auto kHandlers = std::to_array<Handler>({
    {"database", [](Url& url, const Parameter& p) { url.database = p.value; }},
    {"user username", [](Url& url, const Parameter& p) { url.user = p.value; }},
    {"password", [](Url& url, const Parameter& p) { url.password = p.value; }},
    {"ssl useSSL", [](Url& url, const Parameter& p) { url.tls |= p.flag(); }},
    {"sslmode ssl_mode", read_ssl_mode},
    {"sslrootcert", [](Url& url, const Parameter& p) { url.root_certificate = p.value; }},
    {"sslcert", [](Url& url, const Parameter& p) { url.client_certificate = p.value; }},
    {"sslkey ssl_key", [](Url& url, const Parameter& p) { url.client_key = p.value; }},
    {"key_store_password", [](Url& url, const Parameter& p) { url.client_key_password = p.value; }},
    {"trust_store key_store_type ssl_key_store", refuse_java_store},
    {"compress", [](Url& url, const Parameter& p) { url.compress = p.flag(); }},
    {"decompress", [](Url& url, const Parameter& p) { url.decompress = p.flag(); }},
    {"connect_timeout connection_timeout",
     [](Url& url, const Parameter& p) { url.connect_timeout_millis = p.millis(); }},
    {"socket_timeout", [](Url& url, const Parameter& p) { url.silence_timeout_millis = p.millis(); }},
    {"path web_context", [](Url& url, const Parameter& p) { url.path = absl::StripPrefix(p.value, "/"); }},
    {"custom_settings custom_http_params", read_settings},
    {"custom_http_headers", read_headers},
});

void read_parameter(const Parameter& parameter, Url& url) {
  for (const Handler& handler : kHandlers) {
    if (lists(handler.names, parameter.name)) {
      handler.read(url, parameter);
      return;
    }
  }
  if (!lists(kWithoutEffect, parameter.name)) {
    url.settings[std::string(absl::StripPrefix(parameter.name, "clickhouse_setting_"))] = parameter.value;
  }
}

std::string take(Settings& parameters, const std::string& name) {
  const auto entry = parameters.extract(name);
  return entry ? entry.mapped() : "";
}

std::string take_proxy(Settings& parameters) {
  const std::string type = absl::AsciiStrToLower(take(parameters, "proxy_type"));
  const std::string host = take(parameters, "proxy_host");
  const std::string port = take(parameters, "proxy_port");
  if (host.empty() || type == "direct" || type == "ignore") {
    return "";
  }
  const std::string address = absl::StrCat(host, port.empty() ? "" : ":", port);
  jdbc::read_host(address, 0, "check proxy_host and proxy_port");  // libcurl takes localhost/PATH for a Unix socket.
  return absl::StrCat(type == "socks" ? "socks5h://" : "http://", address);
}

// Removes all up to "//" and tells whether it asks for TLS.
bool take_scheme(std::string_view& text) {
  const size_t slashes = text.find("//");
  const std::string scheme = absl::AsciiStrToLower(text.substr(0, slashes));
  std::string_view protocol = scheme;
  absl::ConsumePrefix(&protocol, "jdbc:");
  if (slashes == std::string_view::npos ||
      !(absl::ConsumePrefix(&protocol, "clickhouse:") || absl::ConsumePrefix(&protocol, "ch:"))) {
    throw_invalid(absl::StrCat("it is not a ClickHouse URL; ", kForm));
  }
  if (!protocol.empty() && protocol != "http:" && protocol != "https:") {
    throw_invalid(absl::StrCat("Millrace reaches ClickHouse over HTTP or HTTPS only; ", kForm));
  }
  text.remove_prefix(slashes + 2);
  return protocol == "https:";
}

}  // namespace

Url parse_url(std::string_view text, Settings properties) {
  text = absl::StripAsciiWhitespace(text);
  cut_tail(text, '#');  // Tags choose among the driver's nodes.
  // Secrets are hidden first, because a later error shows the line of the script.
  Settings parameters = split_pairs(cut_tail(text, '?'), '&');
  for (auto& [name, value] : parameters) {
    value = absl::StrContainsIgnoreCase(name, "password") ? decode_secret(value) : percent_decode(value);
  }
  for (const auto& [name, value] : properties) {
    if (absl::StrContainsIgnoreCase(name, "password")) {
      hide_secret(value);
    }
  }
  parameters.merge(properties);
  Url url;
  url.tls = take_scheme(text);
  if (const size_t at = text.rfind('@'); at != std::string_view::npos) {
    std::string_view user = text.substr(0, at);
    url.password = decode_secret(cut_tail(user, ':'));
    url.user = percent_decode(user);
    text.remove_prefix(at + 1);
  }
  url.database = percent_decode(absl::StripSuffix(cut_tail(text, '/'), "/"));
  url.proxy = take_proxy(parameters);
  for (const auto& [name, value] : parameters) {
    read_parameter({.name = name, .value = value}, url);
  }
  for (const std::string_view host : absl::StrSplit(text, ',')) {
    const jdbc::HostAndPort address = jdbc::read_host(host, url.tls ? 8443 : 8123, kForm);
    url.hosts.push_back(absl::StrCat(address.host, ":", address.port));
  }
  return url;
}

std::vector<std::string> driver_parameters() {
  std::string names;
  for (const Handler& handler : kHandlers) {
    absl::StrAppend(&names, handler.names, " ");
  }
  return absl::StrSplit(absl::StrCat(names, kWithoutEffect), ' ');
}

}  // namespace millrace::clickhouse
