#include "server/sql/formatter.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/system/file.h"
#include "functions/function_registry.h"
#include "planner/planner.h"
#include "server/sql/script_text.h"

namespace millrace::server {
namespace {

TEST(Formatter, LaysOutAJob) {
  EXPECT_EQ(format_sql(
                "set 'a'='b';set c.d=1 min;\r\n-- the source\ncreate table t(id int,m MAP<STRING,ARRAY<INT>>, -- 映射\n"
                "primary key(id) not enforced)with('connector'='datagen');insert into s select -id,t.end,"
                "COUNT(*)from t left join(select * from u)v on t.id=v.id where id between 1 and 2 and m['a'][1]>- -1"),
            R"(SET 'a' = 'b';
SET c.d=1 min;

-- the source
CREATE TABLE t (
  id int,
  m MAP<STRING, ARRAY<INT>>, -- 映射
  PRIMARY key (id) NOT enforced
) WITH (
  'connector' = 'datagen'
);

INSERT INTO s
SELECT
  -id,
  t.end,
  COUNT(*)
FROM t
LEFT JOIN (
  SELECT *
  FROM u
) v ON t.id = v.id
WHERE id BETWEEN 1 AND 2
  AND m['a'][1] > - -1
)");
}

TEST(Formatter, NamesTheLineThatItCannotRead) {
  EXPECT_THAT([] { format_sql("SELECT\n'a"); }, testing::ThrowsMessage<Error>(testing::HasSubstr("line 2: ")));
}

// The tokens, and the plan with its columns or else the error.
std::string meaning(const std::string& sql) {
  std::string text;
  for (const sql::Token& token : tokens_of(sql)) {
    absl::StrAppend(&text, token.text, "\n");
  }
  try {
    static const FunctionRegistry kFunctions = builtin_functions();
    SourceFiles files;
    files.add("", sql);
    for (const JobPlan& job : plan_script(files, {}, known_connectors(), kFunctions).jobs) {
      absl::StrAppend(&text, explain(job, known_connectors()), Type::row(job.nodes.back().schema).to_string());
    }
  } catch (const Error& error) {
    text += error.what();
  }
  return text;
}

void expect_faithful(const std::string& sql) {
  const std::string formatted = format_sql(sql);
  EXPECT_EQ(format_sql(formatted), formatted);
  EXPECT_EQ(meaning(formatted), meaning(sql)) << formatted;
}

TEST(Formatter, KeepsWhatBlanksAndCaseDecide) {
  for (const char* sql : {"SELECT 'a'\n'b', 1 - -1, 2 - - - 3", "SELECT CAST(ROW(1, 2) AS ROW<end INT, from INT>)",
                          "SELECT CAST(ROW(1) AS ROW(end INT))", "SET table.local-time-zone = Asia/Shanghai;SELECT 1",
                          "/* a */ SELECT /* b */ 1 -- c\n/* d */ /* e */ , 2 // f\n; -- g\n-- h", ")) (( ;; ,", ""}) {
    expect_faithful(sql);
  }
  EXPECT_EQ(format_sql("SELECT 1 /* a */ -- b\n-- c\n"), "SELECT 1 /* a */ -- b\n-- c\n");
}

TEST(Formatter, KeepsTheMeaningOfEveryConformanceCase) {
  namespace fs = std::filesystem;
  size_t cases = 0;
  for (const auto& file : fs::directory_iterator(MILLRACE_CASES)) {
    std::string setup;
    for (const std::string_view part :
         absl::StrSplit("\n" + File(file.path(), O_RDONLY).read_rest(SIZE_MAX), "\n=== ")) {
      const size_t start = part.find("\n--- sql\n");
      if (start == std::string_view::npos) {
        continue;
      }
      const std::string_view rest = part.substr(start + 9);
      const std::string sql = absl::StrCat(rest.substr(0, rest.find("\n--- ")), "\n");
      if (part.starts_with("setup")) {
        setup = sql;
      } else if (sql::tokenize(sql).back().kind == sql::Token::Kind::kEnd) {
        expect_faithful(setup + sql);
        ++cases;
      }
    }
  }
  EXPECT_GT(cases, 500);
}

}  // namespace
}  // namespace millrace::server
