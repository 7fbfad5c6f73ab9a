#include "connectors/clickhouse/http/reply.h"

#include <gmock/gmock.h>

namespace millrace::clickhouse {
namespace {

Cause of_exception(int code, const std::string& text = "") {
  return classify({.status = 500, .body = "Code: " + std::to_string(code) + ". DB::Exception: " + text});
}

TEST(ClickHouseReply, RetriesWhatMayPass) {
  for (const int code : {3,   32,  107, 159, 202, 203, 209, 210, 216, 225, 236, 241, 242, 243, 279,
                         285, 286, 319, 394, 425, 439, 574, 696, 700, 733, 745, 749, 762, 999}) {
    EXPECT_EQ(of_exception(code), Cause::kOutage) << code;
  }
  for (const int status : {408, 429, 500, 502, 503, 504}) {
    EXPECT_EQ(classify({.status = status, .body = "<html>Error Code: 60</html>"}), Cause::kOutage) << status;
  }
}

TEST(ClickHouseReply, StopsAtWhatWillNot) {
  EXPECT_EQ(of_exception(60), Cause::kNoTable);
  EXPECT_EQ(of_exception(516), Cause::kLogin);
  EXPECT_EQ(of_exception(469), Cause::kBadRow);
  for (const int code : {16, 53, 62, 497, 577}) {
    EXPECT_EQ(of_exception(code), Cause::kOther) << code;
  }
  EXPECT_EQ(classify({.status = 401}), Cause::kLogin);
  EXPECT_EQ(classify({.status = 413}), Cause::kTooLarge);
  EXPECT_EQ(classify({.status = 400, .body = "Port 9000 is for clickhouse-client program."}), Cause::kNativePort);
}

TEST(ClickHouseReply, TellsApartWhatSharesACode) {
  EXPECT_EQ(of_exception(252, "Too many parts (300)"), Cause::kTooManyParts);
  EXPECT_EQ(of_exception(252, "Too many partitions for single INSERT block"), Cause::kTooManyPartitions);
  EXPECT_EQ(of_exception(164, "Cannot execute query in readonly mode"), Cause::kOther);
  EXPECT_EQ(of_exception(164, "Replica is not active right now"), Cause::kOutage);
  EXPECT_EQ(of_exception(76, "Cannot open file a.bin, errno: 28, strerror: No space left on device"), Cause::kOutage);
  EXPECT_EQ(of_exception(76, "Cannot open file a.bin, errno: 24, strerror: Too many open files"), Cause::kOutage);
  EXPECT_EQ(of_exception(1001, "filesystem error: in create_directories: No space left on device"), Cause::kOutage);
  EXPECT_EQ(of_exception(76, "Cannot open file a.bin, errno: 13, strerror: Permission denied"), Cause::kOther);
  EXPECT_EQ(of_exception(469, "Column values: s = 'No space left on device'"), Cause::kBadRow);
}

TEST(ClickHouseReply, NamesOnlyTheLimitsOfTheQueryItself) {
  const auto limit = [](int code, const char* text) {
    return Refusal({.status = 500, .exception_code = code, .body = text}, "h:1").query_limit();
  };
  EXPECT_EQ(limit(159, "Timeout exceeded: elapsed 5.1 seconds, maximum: 5"), "max_execution_time");
  EXPECT_EQ(limit(159, "Timeout exceeded while reading from socket"), "");
  EXPECT_EQ(limit(241, "Memory limit (for query) exceeded: would use 9.31 GiB"), "max_memory_usage");
  EXPECT_EQ(limit(241, "Query memory limit exceeded: would use 31.52 MiB"), "max_memory_usage");
  EXPECT_EQ(limit(241, "Memory limit (total) exceeded: would use 9.31 GiB"), "");
}

TEST(ClickHouseReply, FindsTheCodeInTheHeaderOrInALateBody) {
  EXPECT_EQ(classify({.status = 404, .exception_code = 242}), Cause::kOutage);
  const Refusal late({.status = 200, .body = "__exception__\nCode: 241. DB::Exception: memory\nStack trace:\n0."},
                     "h:1");
  EXPECT_EQ(late.kind(), ErrorKind::kOutage);
  EXPECT_STREQ(late.what(), "ClickHouse at h:1 answered: __exception__ Code: 241. DB::Exception: memory");
}

}  // namespace
}  // namespace millrace::clickhouse
