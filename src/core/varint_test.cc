#include "core/varint.h"

#include <gtest/gtest.h>

#include <string>

namespace millrace {
namespace {

std::optional<uint64_t> decode(std::string_view bytes) {
  size_t at = 0;
  return decode_varint([&] { return bytes.at(at++); });
}

TEST(Varint, PutsTheLowestBitsFirst) {
  Bytes out;
  append_varint(0, out);
  append_varint(300, out);
  EXPECT_EQ(view(out), std::string_view("\x00\xAC\x02", 3));
}

TEST(Varint, ReadsBackEveryLength) {
  for (uint64_t value = UINT64_MAX; value > 0; value >>= 1) {
    Bytes out;
    append_varint(value, out);
    EXPECT_LE(out.size(), kMaxVarintBytes);
    EXPECT_EQ(decode(view(out)), value);
  }
}

TEST(Varint, RefusesMoreThan64Bits) {
  EXPECT_EQ(decode(std::string(9, '\xFF') + '\x02'), std::nullopt);
  EXPECT_EQ(decode(std::string(20, '\x80')), std::nullopt);
}

}  // namespace
}  // namespace millrace
