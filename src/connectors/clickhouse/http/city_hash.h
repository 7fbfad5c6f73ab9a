#pragma once

#include <cstdint>
#include <string_view>

namespace millrace::clickhouse {

struct Hash128 {
  uint64_t low = 0;
  uint64_t high = 0;
};

// CityHash128 as of version 1.0.2, the checksum of ClickHouse's compressed frames. Later versions, which are the ones
// that libraries ship, give other values. Requires 8 bytes or more.
Hash128 city_hash_128(std::string_view bytes);

}  // namespace millrace::clickhouse
