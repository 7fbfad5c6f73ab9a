#include "sql/parser.h"

#include <utility>

#include "absl/strings/str_cat.h"

#include "core/text/suggest.h"
#include "sql/grammar/grammar.h"
#include "sql/masking.h"

namespace millrace::sql {
namespace {

using Body = decltype(Statement::body);

// Takes a whole statement that has no rule of its own, if one is there.
std::optional<std::string> skip_other_statement(TokenCursor& in) {
  std::string feature(in.accept_any(
      {"SHOW JOBS", "SHOW PARTITIONS", "SHOW CREATE MODEL", "SHOW CREATE MATERIALIZED TABLE", "CALL", "UPDATE",
       "DELETE", "HELP", "TRUNCATE TABLE", "ANALYZE TABLE", "ADD JAR", "REMOVE JAR", "LOAD MODULE", "UNLOAD MODULE",
       "USE MODULES", "STOP JOB", "COMPILE PLAN", "COMPILE AND EXECUTE", "EXECUTE PLAN"}));
  if (in.at_any({"DESCRIBE", "DESC"}) && in.at_any({"JOB", "MODEL"}, 1) &&
      (in.at_name(2) || in.at(Token::Kind::kString, 2))) {
    feature = "DESCRIBE " + in.peek(1).text;
  }
  if (feature.empty() && in.at_any({"CREATE", "ALTER", "DROP"})) {
    size_t noun = 1;
    while (in.at_any({"OR", "ALTER", "REPLACE", "TEMPORARY", "SYSTEM"}, noun) && noun < 5) {
      ++noun;
    }
    if (in.at_any({"MODEL", "CONNECTION", "MATERIALIZED TABLE"}, noun) || (in.at("ALTER") && in.at("FUNCTION", noun))) {
      feature = absl::StrCat(in.peek().text, " ", in.peek(noun).text, in.at("MATERIALIZED", noun) ? " TABLE" : "");
    }
  }
  if (feature.empty()) {
    return std::nullopt;
  }
  const bool holds_set = in.finds_ahead("STATEMENT SET BEGIN");
  while (holds_set ? !in.accept("; END") : !in.at_statement_end()) {
    in.take();
  }
  return feature;
}

SelectItem parse_partition_value(TokenCursor& in) {
  Name column = in.name("a partition column");
  in.expect("=");
  return {.value = parse_arithmetic(in), .alias = std::move(column)};
}

Insert parse_insert(TokenCursor& in) {
  in.expect("INSERT");
  Insert insert;
  insert.overwrite = in.expect_any({"INTO", "OVERWRITE"}) == "OVERWRITE";
  in.accept("TABLE");
  insert.table = in.path("a table's name");
  insert.hints = parse_hints(in);
  if (in.accept("PARTITION (")) {
    insert.partition = in.list(parse_partition_value);
    in.close_list();
  }
  if (in.at("(") && !in.at_query(1)) {
    insert.columns = in.names_in_parentheses();
  }
  insert.query = parse_query(in);
  return insert;
}

void expect_statement_end(const TokenCursor& in) {
  if (!in.at_statement_end()) {
    in.fail("';' or the next part of the statement");
  }
}

void skip_semicolons(TokenCursor& in) {
  while (in.accept(";")) {
  }
}

// Starts after the opening words.
Inserts parse_statement_set(TokenCursor& in) {
  Inserts set;
  skip_semicolons(in);
  while (set.inserts.empty() || !in.accept("END")) {
    in.accept("EXECUTE");
    if (!in.at("INSERT")) {
      in.fail(set.inserts.empty() ? "an INSERT in the statement set" : "another INSERT, or the statement set's END");
    }
    set.inserts.push_back(parse_insert(in));
    if (!in.at("END")) {
      expect_statement_end(in);
    }
    skip_semicolons(in);
  }
  return set;
}

Target parse_target(TokenCursor& in, bool temporary, std::string_view leniency) {
  const bool lenient = in.accept(leniency);
  return {.path = in.path("a name"), .temporary = temporary, .lenient = lenient};
}

CreateView parse_view_query(TokenCursor& in, CreateView view) {
  in.expect("AS");
  const SourceSpan start = in.here();
  view.query = parse_query(in);
  view.text = in.text_since(start);
  return view;
}

// Takes FUNCTION or SYSTEM FUNCTION if either is there, and says whether it was the second.
std::optional<bool> accept_function(TokenCursor& in, bool temporary) {
  if (!temporary && in.at("SYSTEM FUNCTION")) {
    in.fail("TEMPORARY before SYSTEM FUNCTION");
  }
  const std::string_view words = in.accept_any({"FUNCTION", "SYSTEM FUNCTION"});
  return words.empty() ? std::nullopt : std::optional(words != "FUNCTION");
}

// Starts after the function's name.
CreateFunction parse_create_function(TokenCursor& in, Target target, bool system) {
  in.expect("AS");
  CreateFunction function{
      .target = std::move(target), .system = system, .identifier = in.string("the function's name in its library")};
  if (in.accept("LANGUAGE")) {
    function.language = in.expect_any({"CPP", "JAVA", "SCALA", "PYTHON"});
  } else {
    function.language = in.at("USING LIBRARY") ? "CPP" : "JAVA";
  }
  if (function.language == "CPP") {
    in.expect("USING LIBRARY");
    function.library = in.string("the path of a shared library");
    return function;
  }
  while (!in.at_statement_end()) {
    in.take();
  }
  return function;
}

Body parse_create(TokenCursor& in) {
  const bool temporary = in.accept("TEMPORARY");
  if (const std::optional<bool> system = accept_function(in, temporary)) {
    return parse_create_function(in, parse_target(in, temporary, "IF NOT EXISTS"), *system);
  }
  const std::string_view noun =
      temporary ? in.expect_any({"TABLE", "VIEW"}) : in.expect_any({"TABLE", "VIEW", "DATABASE", "CATALOG"});
  Target target = parse_target(in, temporary, "IF NOT EXISTS");
  if (noun == "TABLE") {
    return parse_create_table(in, std::move(target));
  }
  if (noun == "VIEW") {
    Names columns = in.at("(") ? in.names_in_parentheses() : Names();
    return parse_view_query(
        in, {.target = std::move(target), .columns = std::move(columns), .comment = parse_comment_clause(in)});
  }
  std::string comment = parse_comment_clause(in);
  RawOptions options = in.accept("WITH") ? parse_options(in) : RawOptions();
  if (noun == "DATABASE") {
    return CreateDatabase{.target = std::move(target)};
  }
  return CreateCatalog{.target = std::move(target), .options = std::move(options), .comment = std::move(comment)};
}

// Starts at the table's name.
CreateTable parse_replace_table(TokenCursor& in, bool may_create) {
  CreateTable create = parse_create_table(in, {.path = in.path("a name"), .lenient = may_create});
  if (!create.query) {
    in.fail("AS and a query, since only a table that is made from one can replace another");
  }
  create.replace = true;
  return create;
}

AlterCatalog parse_alter_catalog(TokenCursor& in) {
  AlterCatalog alter{.path = in.path("a name")};
  const std::string_view verb = in.expect_any({"SET", "RESET", "COMMENT"});
  if (verb == "SET") {
    alter.options = parse_options(in);
  } else if (verb == "RESET") {
    alter.keys = parse_option_keys(in);
  } else {
    alter.comment = in.string("a comment").text;
  }
  return alter;
}

Body parse_alter(TokenCursor& in) {
  const std::string_view noun = in.expect_any({"TABLE", "VIEW", "DATABASE", "CATALOG"});
  if (noun == "CATALOG") {
    return parse_alter_catalog(in);
  }
  if (noun == "DATABASE") {
    AlterDatabase alter{.path = in.path("a name")};
    in.expect("SET");
    parse_options(in);
    return alter;
  }
  const bool view = noun == "VIEW";
  Target target = parse_target(in, false, "IF EXISTS");
  if (in.accept("RENAME TO")) {
    return Rename{.target = std::move(target), .view = view, .new_path = in.path("the new name")};
  }
  if (!view) {
    return parse_alter_table(in, std::move(target));
  }
  return parse_view_query(in, {.target = std::move(target), .replace = true});
}

Body parse_drop(TokenCursor& in) {
  const bool temporary = in.accept("TEMPORARY");
  if (const std::optional<bool> system = accept_function(in, temporary)) {
    return DropFunction{.target = parse_target(in, temporary, "IF EXISTS"), .system = *system};
  }
  const std::string_view noun =
      temporary ? in.expect_any({"TABLE", "VIEW"}) : in.expect_any({"TABLE", "VIEW", "DATABASE", "CATALOG"});
  Target target = parse_target(in, temporary, "IF EXISTS");
  if (noun == "DATABASE") {
    return DropDatabase{.target = std::move(target), .cascade = in.accept_any({"RESTRICT", "CASCADE"}) == "CASCADE"};
  }
  if (noun == "CATALOG") {
    return DropCatalog{.target = std::move(target)};
  }
  return Drop{.target = std::move(target), .view = noun == "VIEW"};
}

// Flink's client also takes SET key = value, where either side may lack its quotes.
Name parse_setting_key(TokenCursor& in) {
  if (!in.at(Token::Kind::kWord)) {
    return parse_option_key(in);
  }
  Name key = in.unquoted_text("=");
  if (!looks_like_key(key.text)) {
    throw_invalid("this is no key; a setting is written SET 'key' = 'value'", key.span);
  }
  return key;
}

Body parse_set(TokenCursor& in) {
  if (in.at_statement_end()) {
    return Show{.kind = Show::Kind::kSettings};
  }
  Name key = parse_setting_key(in);
  in.expect("=");
  const bool is_bare = in.at(Token::Kind::kWord) || in.at(Token::Kind::kNumber);
  Name value = is_bare ? in.unquoted_text(";") : in.string("a value");
  return Set{.setting = make_option(std::move(key), std::move(value))};
}

// A statement that starts a job, if one is there; but not CREATE TABLE, which only may.
std::optional<Body> parse_job(TokenCursor& in) {
  if (!in.accept_any({"BEGIN STATEMENT SET", "EXECUTE STATEMENT SET BEGIN", "STATEMENT SET BEGIN"}).empty()) {
    return parse_statement_set(in);
  }
  in.accept("EXECUTE");
  if (in.at("INSERT")) {
    return Inserts{.inserts = {parse_insert(in)}};
  }
  if (in.at_query() || in.at("(")) {
    return parse_query(in);
  }
  if (const std::string_view words = in.accept_any({"REPLACE TABLE", "CREATE OR REPLACE TABLE"}); !words.empty()) {
    return parse_replace_table(in, words.starts_with("CREATE"));
  }
  return std::nullopt;
}

// Starts after EXPLAIN. There is one kind of plan, whatever details are asked for.
Explain parse_explain(TokenCursor& in) {
  while (!in.accept_any({"ESTIMATED_COST", "CHANGELOG_MODE", "PLAN_ADVICE", "JSON_EXECUTION_PLAN"}).empty()) {
    in.accept(",");
  }
  in.accept("PLAN FOR");
  const SourceSpan span = in.here();
  std::optional<Body> body = parse_job(in);
  if (!body && in.accept("CREATE TABLE")) {
    if (CreateTable create = parse_create_table(in, parse_target(in, false, "IF NOT EXISTS")); create.query) {
      body = std::move(create);
    }
  }
  if (!body) {
    throw_invalid("EXPLAIN takes a query, an INSERT, a statement set or CREATE TABLE ... AS", span);
  }
  return {.statement = std::make_shared<const Statement>(span, std::move(*body))};
}

Body parse_statement(TokenCursor& in) {
  if (std::optional<std::string> feature = skip_other_statement(in)) {
    return OtherStatement{.feature = std::move(*feature)};
  }
  if (std::optional<Body> job = parse_job(in)) {
    return std::move(*job);
  }
  if (in.accept("EXPLAIN")) {
    return parse_explain(in);
  }
  if (const std::string_view verb = in.accept_any({"SHOW", "DESCRIBE", "DESC"}); !verb.empty()) {
    return verb == "SHOW" ? parse_show(in) : parse_describe(in);
  }
  if (in.accept("CREATE")) {
    if (in.at_any({"OR REPLACE VIEW", "OR REPLACE TEMPORARY VIEW"})) {
      in.accept("OR REPLACE");  // Flink takes these words, and replaces nothing.
    }
    return parse_create(in);
  }
  if (in.accept("ALTER")) {
    return parse_alter(in);
  }
  if (in.accept("DROP")) {
    return parse_drop(in);
  }
  if (in.accept("USE")) {
    const bool catalog = in.accept("CATALOG");
    return Use{.path = in.path("a name"), .catalog = catalog};
  }
  if (in.accept("SET")) {
    return parse_set(in);
  }
  if (in.accept("RESET")) {
    return in.at_statement_end() ? Reset{} : Reset{.key = parse_setting_key(in)};
  }
  const std::vector<std::string> verbs = {"ALTER", "CREATE", "DESCRIBE", "DROP", "EXPLAIN", "INSERT",
                                          "RESET", "SELECT", "SET",      "SHOW", "USE"};
  in.fail(absl::StrCat("a statement", in.at(Token::Kind::kWord) ? did_you_mean(in.peek().text, verbs) : ""));
}

Statement parse_whole_statement(TokenCursor& in) {
  Statement statement{.span = in.here(), .body = parse_statement(in)};
  expect_statement_end(in);
  return statement;
}

}  // namespace

void parse_each(std::string_view text, uint32_t file, const std::function<void(Statement)>& take,
                const std::function<void(const Error&)>& on_fault) {
  TokenCursor in(text, file);
  for (skip_semicolons(in); !in.at(Token::Kind::kEnd) && !in.at_any({"QUIT", "EXIT"}); skip_semicolons(in)) {
    try {
      take(parse_whole_statement(in));
    } catch (const Error& error) {
      on_fault(error);
      while (!in.at_statement_end()) {
        if (in.at(Token::Kind::kInvalid)) {
          return;
        }
        in.take();
      }
    }
  }
}

std::vector<Statement> parse_script(std::string_view text, uint32_t file) {
  std::vector<Statement> statements;
  parse_each(
      text, file, [&](Statement statement) { statements.push_back(std::move(statement)); },
      [](const Error& error) { throw error; });
  return statements;
}

}  // namespace millrace::sql
