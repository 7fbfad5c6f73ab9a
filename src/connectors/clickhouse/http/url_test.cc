#include "connectors/clickhouse/http/url.h"

#include <gmock/gmock.h>

#include "connectors/clickhouse/sql_text.h"
#include "core/error.h"

namespace millrace::clickhouse {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

TEST(ClickHouseUrl, ReadsHostsAndDefaultPorts) {
  const Url url = parse_url(" jdbc:clickhouse://a.example:21425, [::1]:1,b/shop/ ");
  EXPECT_THAT(url.hosts, ElementsAre("a.example:21425", "[::1]:1", "b:8123"));
  EXPECT_EQ(url.database, "shop");
  EXPECT_FALSE(url.tls);
  EXPECT_TRUE(url.compress);
  EXPECT_THAT(parse_url("jdbc:ch:https://a").hosts, ElementsAre("a:8443"));
  EXPECT_THAT(parse_url("jdbc:ch://a?ssl=true#tag").hosts, ElementsAre("a:8443"));
}

TEST(ClickHouseUrl, ReadsParameters) {
  const Url url = parse_url(
      "jdbc:clickhouse://h/a?ssl=true&sslmode=NONE&database=b&user=u&password=p%26q+%&socket_timeout=0&compress=0"
      "&connect_timeout=7&failover=2&use_server_time_zone=false&max_threads=3&custom_settings=a%3D1,b=2"
      "&clickhouse_setting_c=4&proxy_host=p&proxy_port=1");
  EXPECT_TRUE(url.tls);
  EXPECT_FALSE(url.verify_server);
  EXPECT_FALSE(url.compress);
  EXPECT_EQ(url.database, "b");
  EXPECT_EQ(url.user, "u");
  EXPECT_EQ(url.password, "p&q+%");
  EXPECT_EQ(url.silence_timeout_millis, 0);
  EXPECT_EQ(url.connect_timeout_millis, 7);
  EXPECT_EQ(url.proxy, "http://p:1");
  EXPECT_EQ(url.settings, (Settings{{"a", "1"}, {"b", "2"}, {"c", "4"}, {"max_threads", "3"}}));
}

TEST(ClickHouseUrl, DecompressDecidesAboutRequests) {
  EXPECT_TRUE(parse_url("clickhouse://h").compresses_requests());
  EXPECT_FALSE(parse_url("jdbc:ch://h?compress=0").compresses_requests());
  EXPECT_FALSE(parse_url("jdbc:ch://h?compress=1&decompress=false").compresses_requests());
  EXPECT_TRUE(parse_url("jdbc:ch://h?compress=0&decompress=1").compresses_requests());
  EXPECT_TRUE(parse_url("jdbc:ch://h?Decompress=1&compress=0").compresses_requests());
}

TEST(ClickHouseUrl, ReadsALoginBeforeTheHost) {
  const Url url = parse_url("jdbc:ch://me:p@s/s%21@h:1/db");
  EXPECT_EQ(url.user, "me");
  EXPECT_EQ(url.password, "p@s/s!");
  EXPECT_THAT(url.hosts, ElementsAre("h:1"));
  EXPECT_THAT(url.settings, IsEmpty());
}

TEST(ClickHouseUrl, NamesTheFaultButNoValue) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"jdbc:ch:tcp://plum", "HTTP or HTTPS only"},
           {"jdbc:ch:plum", "not a ClickHouse URL"},
           {"jdbc:ch://h:plum/db", "a port"},
           {"jdbc:ch://h:65536", "a port"},
           {"jdbc:ch:///db", "a host"},
           {"jdbc:ch://a,,b", "a host"},
           {"jdbc:ch://[::1", "a host"},
           {"jdbc:ch://h?ssl=plum", "'ssl' must be true or false"},
           {"jdbc:ch://h?sslmode=plum", "strict or none"},
           {"jdbc:ch://h?socket_timeout=-1", "milliseconds"},
           {"jdbc:ch://h?trust_store=plum.jks", "PEM"},
           {"jdbc:ch://h?custom_http_headers=a=plum%0D%0Ab", "line break"},
       }) {
    EXPECT_THAT([&] { parse_url(text); }, ThrowsMessage<Error>(AllOf(HasSubstr(cause), Not(HasSubstr("plum")))));
  }
}

TEST(ClickHouseNames, StayNames) {
  EXPECT_EQ(TableName::parse("t")->sql(), "`t`");
  EXPECT_EQ(TableName::parse("db.t")->shown(), "db.t");
  EXPECT_EQ(TableName::parse("`a.b`.\"c\"\"d\"")->sql(), "`a.b`.`c\"d`");
  EXPECT_EQ(TableName::parse("t` (x) \\")->sql(), "`t\\` (x) \\\\`");
  for (const char* wrong : {"", "a.", ".a", "a.b.c", "`a", "`a`b"}) {
    EXPECT_FALSE(TableName::parse(wrong)) << wrong;
  }
  EXPECT_EQ(quote_literal("it's\n"), "'it\\'s\\n'");
  EXPECT_EQ(parse_tab_separated("a\\tb\t\\'\t\n\tx\n"), (TextRows{{"a\tb", "'", ""}, {"", "x"}}));
}

}  // namespace
}  // namespace millrace::clickhouse
