#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <random>

#include "absl/time/time.h"
#include "core/compare.h"
#include "core/decimal.h"
#include "core/format_value.h"
#include "core/parse_value.h"
#include "core/text/regex.h"
#include "core/text/suggest.h"
#include "core/text/utf8.h"
#include "core/time_zone.h"

namespace millrace {
namespace {

template <typename Format, typename... Arguments>
std::string text_of(Format format, const Arguments&... arguments) {
  Bytes out;
  format(arguments..., out);
  return std::string(view(out));
}

std::string text_of_double(double value) {
  return text_of([](double number, Bytes& out) { format_floating(number, out); }, value);
}

int64_t seconds_of(std::string_view text) {
  Timestamp value;
  EXPECT_EQ(parse_timestamp(text, TimeSyntax::kSql, value), Parsed::kOk);
  return value.seconds;
}

TEST(Values, DoublesAreSpelledAsInJava) {
  EXPECT_EQ(text_of_double(100), "100.0");
  EXPECT_EQ(text_of_double(1e7), "1.0E7");
  EXPECT_EQ(text_of_double(0.00012), "1.2E-4");
  EXPECT_EQ(text_of_double(4.9e-324), "4.9E-324");
  EXPECT_EQ(text_of_double(-0.0), "-0.0");
  EXPECT_EQ(text_of_double(-INFINITY), "-Infinity");
}

TEST(Values, DoublesOfFewPlacesHaveTheirShortestDigits) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 20'000; ++i) {
    const auto digits = static_cast<int64_t>(random() % static_cast<uint64_t>(kPowersOfTen[1 + (i % 17)]));
    const double value = static_cast<double>(i % 2 == 0 ? digits : -digits) / static_cast<double>(kPowersOfTen[i % 11]);
    std::array<char, 40> buffer{};
    const std::string shortest(buffer.data(),
                               std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::fixed).ptr);
    if (std::abs(value) >= 1e-3 && std::abs(value) < 1e7) {
      ASSERT_EQ(text_of_double(value), shortest.contains('.') ? shortest : shortest + ".0");
    }
  }
  EXPECT_EQ(text_of_double(-0.0), "-0.0");
  EXPECT_EQ(text_of_double(9999999.99999999), "9999999.99999999");
}

TEST(Values, DecimalsKeepTheirZerosOnBothSidesOf64Bits) {
  EXPECT_EQ(text_of(format_decimal, Int128{-5}, 3), "-0.005");
  EXPECT_EQ(text_of(format_decimal, Int128{0}, 0), "0");
  EXPECT_EQ(text_of(format_decimal, Int128{INT64_MAX}, 18), "9.223372036854775807");
  EXPECT_EQ(text_of(format_decimal, Int128{INT64_MAX}, 19), "0.9223372036854775807");
  EXPECT_EQ(text_of(format_decimal, Int128{INT64_MIN}, 1), "-922337203685477580.8");
}

TEST(Values, EscapesAreFoundAtEveryPlace) {
  for (size_t place = 0; place <= 40; ++place) {
    const std::string before(place, 'a');
    const std::string after = std::string(40 - place, 'b') + "中";
    EXPECT_EQ(text_of(format_json_string, before + "\n\"" + after), "\"" + before + "\\n\\\"" + after + "\"");
    EXPECT_EQ(escape_controls(before + "\x7f" + after), before + "\\x7f" + after);
    EXPECT_EQ(display_width(before + "文é" + after), 45U);
  }
}

TEST(Values, TextReadsBack) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 5000; ++i) {
    const auto number = std::bit_cast<double>(random());
    double read_number = 0;
    ASSERT_EQ(parse_floating(text_of_double(number), read_number), Parsed::kOk);
    ASSERT_TRUE(read_number == number || std::isnan(number));

    const int scale = static_cast<int>(random() % 39);
    const Int128 unscaled =
        (Int128{static_cast<int64_t>(random())} * (random() >> 1)) % kPowersOfTen[1 + (random() % 38)];
    Int128 read_unscaled = 0;
    ASSERT_EQ(parse_decimal(text_of(format_decimal, unscaled, scale), 38, scale, read_unscaled), Parsed::kOk);
    ASSERT_TRUE(read_unscaled == unscaled);

    const auto second = static_cast<int64_t>(random() % ((kLastDay - kFirstDay + 1) * kSecondsPerDay));
    const Timestamp time{.seconds = (kFirstDay * kSecondsPerDay) + second,
                         .nanos = static_cast<int64_t>(random() % kNanosPerSecond)};
    Timestamp read_time;
    ASSERT_EQ(parse_timestamp(text_of(format_timestamp, time, 9), TimeSyntax::kSql, read_time), Parsed::kOk);
    ASSERT_EQ(read_time, time);
  }
}

TEST(Values, RescalingRoundsHalfAwayFromZeroAndChecksDigits) {
  EXPECT_TRUE(rescale(-1005, 3, 4, 2) == -101);
  EXPECT_TRUE(rescale(1004, 3, 4, 2) == 100);
  EXPECT_FALSE(rescale(9995, 3, 3, 2).has_value());
  EXPECT_FALSE(rescale(kPowersOfTen[37], 0, 38, 30).has_value());
}

TEST(Values, NullSortsFirstAndNanLast) {
  Column column{Type(TypeId::kDouble)};
  column.append_null();
  column.append(-1.0);
  column.append(double{INFINITY});
  column.append(double{NAN});
  for (size_t a = 0; a < column.size(); ++a) {
    for (size_t b = 0; b < column.size(); ++b) {
      EXPECT_EQ(compare_values(column, a, column, b) <=> 0, a <=> b);
    }
  }
}

TEST(Values, QuotedTextIsShortAndHarmless) {
  EXPECT_EQ(quote("a\n\x1b"), R"('a\n\x1b')");
  EXPECT_EQ(quote("中\xff"), R"('\xe4\xb8\xad\xff')");
  EXPECT_EQ(quote(std::string(79, 'x') + "中文"), "'" + std::string(79, 'x') + "...'");
  EXPECT_EQ(count_of(1'002'003, "row"), "1,002,003 rows");
}

TEST(TimeZones, TakeJavasSpellings) {
  for (const char* name : {"Asia/Shanghai", "GMT+08:00", "UTC+8", "+0800"}) {
    EXPECT_EQ(TimeZone::find(name).value_or(TimeZone()).to_wall(0), 8 * 3600) << name;
  }
  for (const char* name : {"", "Asia/Nowhere", "UTC+19", "/etc/localtime", "Asia/../UTC"}) {
    EXPECT_FALSE(TimeZone::find(name).has_value()) << name;
  }
}

TEST(TimeZones, GapsAndOverlapsResolveAsInJava) {
  const TimeZone zone = TimeZone::find("America/New_York").value_or(TimeZone());
  EXPECT_EQ(zone.to_instant(seconds_of("2024-03-10 02:30:00")), seconds_of("2024-03-10 07:30:00"));
  EXPECT_EQ(zone.to_instant(seconds_of("2024-11-03 01:30:00")), seconds_of("2024-11-03 05:30:00"));
  EXPECT_EQ(zone.to_wall(seconds_of("2024-11-03 06:00:00")), seconds_of("2024-11-03 01:00:00"));
  EXPECT_EQ(zone.to_wall(seconds_of("2024-11-03 05:59:59")), seconds_of("2024-11-03 01:59:59"));
}

TEST(TimeZones, AgreeWithAbseil) {
  std::mt19937_64 random(2);
  for (const char* name : {"America/New_York", "Asia/Shanghai", "Australia/Lord_Howe", "Pacific/Apia", "Asia/Manila",
                           "Africa/Casablanca", "Europe/Dublin", "UTC"}) {
    const TimeZone zone = TimeZone::find(name).value_or(TimeZone());
    absl::TimeZone reference;
    ASSERT_TRUE(absl::LoadTimeZone(name, &reference));
    std::vector<int64_t> seconds = {kFirstDay * kSecondsPerDay, kLastDay * kSecondsPerDay};
    for (int64_t second = -5'000'000'000; second < 20'000'000'000; second += 5'000'000) {
      seconds.push_back(second + static_cast<int64_t>(random() % 20'000'000));
      absl::TimeZone::CivilTransition change;
      if (reference.NextTransition(absl::FromUnixSeconds(second), &change)) {
        for (const int64_t edge : {change.from - absl::CivilSecond(), change.to - absl::CivilSecond(),
                                   absl::ToUnixSeconds(reference.At(change.to).trans)}) {
          seconds.insert(seconds.end(), {edge - 1, edge});
        }
      }
    }
    for (const int64_t second : seconds) {
      ASSERT_EQ(zone.to_wall(second), second + reference.At(absl::FromUnixSeconds(second)).offset) << name << second;
      ASSERT_EQ(zone.to_instant(second), absl::ToUnixSeconds(reference.At(absl::CivilSecond() + second).pre))
          << name << second;
    }
  }
}

TEST(Suggestions, OnlyCloseNamesAreOffered) {
  const std::vector<std::string> names = {"format", "topic", "topic-pattern"};
  EXPECT_EQ(closest("fromat", names), "format");
  EXPECT_EQ(closest("TOPIC", names), "topic");
  EXPECT_EQ(closest("path", names), std::nullopt);
}

TEST(Regex, MatchesWholeTexts) {
  const auto match = WholeMatch::compile(R"(a|a\d+)");
  ASSERT_TRUE(match.has_value());
  EXPECT_TRUE((*match)("a12"));
  EXPECT_FALSE((*match)("a12b"));
  EXPECT_FALSE(WholeMatch::compile("(").has_value());
}

}  // namespace
}  // namespace millrace
