#include "functions/time/date_pattern.h"

#include <gtest/gtest.h>

#include <random>

namespace millrace {
namespace {

using enum DateDialect;

TEST(DatePattern, ReadsWhatItWrites) {
  const DatePattern patterns[] = {
      {"yyyyMMddHHmmssSSS", kDateTimeFormatter},
      {"EEEE, d MMMM y G 'at' h:m:s.SSS a[ XXX]", kDateTimeFormatter},
      {"uuuu-DDD A", kDateTimeFormatter},
      {"g kk''mm''ss n Z", kDateTimeFormatter},
      {"yyyyMMddHHmmssSSS", kSimpleDateFormat},
      {"YYYY-'W'ww-u K:mm:ss.S a X", kSimpleDateFormat},
      {"yyyy MMM W EEE HH:mm:ss.SSS", kSimpleDateFormat},
      {"yyyy MM F E HH:mm:ss.SSS", kSimpleDateFormat},
  };
  std::mt19937_64 random(1);
  std::uniform_int_distribution<int64_t> any_millis(-60'000'000'000'000, 250'000'000'000'000);
  for (int round = 0; round < 2000; ++round) {
    const Timestamp wall = Timestamp::from_millis(any_millis(random));
    for (const DatePattern& pattern : patterns) {
      Bytes text;
      ASSERT_TRUE(pattern.format({.wall = wall, .offset_seconds = -3600}, text));
      const WallTime read = pattern.parse(view(text)).value_or(WallTime());
      ASSERT_EQ(read.wall, wall) << pattern.text() << ": " << view(text);
      ASSERT_EQ(read.offset_seconds.value_or(-3600), -3600);
    }
  }
}

TEST(DatePattern, RefusesDaysAndTimesThatDoNotExist) {
  for (const DateDialect dialect : {kDateTimeFormatter, kSimpleDateFormat}) {
    const DatePattern pattern("yyyy-MM-dd HH:mm", dialect);
    EXPECT_TRUE(pattern.parse("2024-02-29 24:00"));
    for (const char* text : {"2023-02-29 00:00", "2024-13-01 00:00", "2024-01-00 00:00", "2024-01-01 24:01",
                             "2024-01-01 00:60", "0000-01-01 00:00", "2024-01-01", ""}) {
      EXPECT_FALSE(pattern.parse(text)) << text;
    }
  }
}

TEST(DatePattern, NamesWhatIsWrongWithIt) {
  EXPECT_EQ(DatePattern("'open", kSimpleDateFormat).problem(), "a quote is not closed");
  EXPECT_EQ(DatePattern("HHH", kDateTimeFormatter).problem(), "the letter H is repeated too often");
  EXPECT_EQ(DatePattern("HH]", kDateTimeFormatter).problem(), "put ] in single quotes");
}

}  // namespace
}  // namespace millrace
