#pragma once

#include <string>
#include <vector>

#include "core/http/http_client.h"
#include "core/options.h"

namespace millrace::avro {

// The options of the formats that have a schema registry.
OptionTable registry_option_table();

// Checked without any I/O.
struct RegistryConfig {
  explicit RegistryConfig(Options checked);

  // Reads the stores of certificates.
  HttpOptions http_options(size_t url) const;

  Options options;
  std::vector<std::string> urls;    // Without a login or a last slash.
  std::vector<HttpOptions> logins;  // One for each URL.
  std::string subject;
  Option schema;  // Whichever of its names the table uses.
};

}  // namespace millrace::avro
