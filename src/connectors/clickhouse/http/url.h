#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::clickhouse {

// Server settings or HTTP parameters, by name.
using Settings = std::map<std::string, std::string, std::less<>>;

// What a JDBC URL says.
struct Url {
  std::vector<std::string> hosts;  // Each as "host:port".
  std::string database;
  std::string user;
  std::string password;

  bool tls = false;
  bool verify_server = true;
  std::string root_certificate;  // These three are paths of PEM files.
  std::string client_certificate;
  std::string client_key;
  std::string client_key_password;

  bool compress = true;            // In the drivers, this is about replies,
  std::optional<bool> decompress;  // and this about requests.
  int64_t connect_timeout_millis = 5000;
  std::optional<int64_t> silence_timeout_millis;  // 0 waits without end.

  std::string path;   // Of the HTTP interface, without the leading slash.
  std::string proxy;  // Such as "http://host:3128"; empty for none.
  std::vector<std::string> headers;

  // Every parameter that is not the driver's. Only the server can tell whether it is a setting or a typo.
  Settings settings;

  bool compresses_requests() const { return decompress.value_or(compress); }
};

// Throws an Error of kind kInvalid, whose message repeats no part of the URL that could be a secret.
// `properties` are further parameters, which the URL's own override.
Url parse_url(std::string_view text, Settings properties = {});

// The names of the driver's parameters, for suggestions.
std::vector<std::string> driver_parameters();

}  // namespace millrace::clickhouse
