#include "connectors/clickhouse/http/url.h"

#include "connectors/postgres/url.h"
#include "core/options.h"
#include "fuzz.h"

namespace millrace::fuzz {

void run(std::string_view input) {
  mask_url(input);
  if (input.starts_with("jdbc:c") || input.starts_with('c')) {
    ensure(!clickhouse::parse_url(input).hosts.empty(), "a URL has a host");
  } else {
    postgres::parse_endpoint(input, {});
  }
}

}  // namespace millrace::fuzz
