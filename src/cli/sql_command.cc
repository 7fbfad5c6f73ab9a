#include "cli/sql_command.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cli/planned_script.h"
#include "cli/shell/line_editor.h"
#include "cli/shell/signals.h"
#include "core/log.h"
#include "core/system/file.h"
#include "planner/session.h"
#include "runtime/display/progress_display.h"
#include "runtime/script/script.h"
#include "sql/lexer.h"
#include "sql/parser.h"
#include "sql/statement_splitter.h"

namespace millrace {
namespace {

constexpr std::string_view kHelp = R"(A statement ends with a semicolon, and may take several lines.
  CREATE TABLE t (...) WITH (...);   SHOW TABLES;   DESCRIBE t;   SHOW CREATE TABLE t;
  SELECT ...;   INSERT INTO ...;   EXPLAIN SELECT ...;   SHOW FUNCTIONS LIKE '%TIME%';
  SET;   SET 'key' = 'value';   RESET;
Tab completes a word, the arrows and Ctrl-R recall earlier input.
Ctrl-C stops a query or drops what you have typed. QUIT or Ctrl-D ends the shell.)";

// The word if a statement has only one, and else "".
std::string only_word(std::string_view text) {
  std::vector<sql::Token> tokens = sql::tokenize(text);
  std::erase_if(tokens, [](const sql::Token& token) { return token.is(";"); });
  const bool alone = tokens.size() == 2 && tokens[0].kind == sql::Token::Kind::kWord;
  return alone && tokens[1].kind == sql::Token::Kind::kEnd ? tokens[0].text : "";
}

bool is_shell_word(std::string_view word) {
  return word == "QUIT" || word == "EXIT" || word == "HELP" || word == "CLEAR";
}

bool writes_to_table(const JobPlan& job) {
  return std::ranges::any_of(job.nodes,
                             [](const auto& node) { return std::holds_alternative<SinkNode>(node.operation); });
}

std::string history_file() {
  const char* home = std::getenv("HOME");  // NOLINT(concurrency-mt-unsafe): no other thread runs yet.
  return home == nullptr || *home == '\0' ? "" : absl::StrCat(home, "/.millrace_history");
}

std::string make_temporary_folder() {
  std::error_code ignored;
  std::string path = std::filesystem::temp_directory_path(ignored) / "millrace-sql-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    throw_file_error("create", path);
  }
  return path;
}

class Shell {
 public:
  explicit Shell(const SqlArguments& arguments) : arguments_(arguments) {}

  int run() {
    try {
      session_.emplace(parse_settings(arguments_.settings), connectors_, functions_);
      for (const std::string& path : arguments_.shared_scripts) {
        execute(files_.add(path, read_script(path)));
      }
      interactive_ ? converse() : read_input();
      return 0;
    } catch (const Error& error) {
      return report(error, files_);
    }
  }

 private:
  bool ended() const { return ended_ || signals_.terminated(); }

  void converse() {
    LineEditor editor(signals_, history_file(), [this](std::string_view before, std::string_view after) {
      return complete(absl::StrCat(splitter_.pending(), before), after, session_->context());
    });
    print_diagnostic("A statement ends with a semicolon. HELP tells more, and QUIT ends the shell.");
    std::string entry;
    while (!ended()) {
      const std::optional<LineEditor::Line> line = editor.read(splitter_.idle() ? "millrace> " : "       -> ");
      if (!line) {
        return;
      }
      const bool is_command = splitter_.idle() && is_shell_word(only_word(line->text));
      const std::vector<std::string> statements = is_command ? std::vector{line->text} : splitter_.add(line->text);
      absl::StrAppend(&entry, line->text, "\n");
      if (line->interrupted || splitter_.idle()) {
        splitter_ = {};
        // Half of a statement does not show where its secrets are, so it is not remembered.
        if (absl::StripAsciiWhitespace(&entry); !line->interrupted && !entry.empty()) {
          editor.remember(entry);
        }
        entry.clear();
      }
      try {
        take(statements, "input");
      } catch (const Error& error) {
        report(error, files_);
      }
      next_line_ = 1;
    }
  }

  void read_input() {
    std::string line;
    std::array<char, 1 << 16> buffer{};
    while (!ended()) {
      if (const int signal = signals_.wait(STDIN_FILENO); signal != 0) {
        ended_ = signal == SIGINT;
        continue;
      }
      const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
      if (count < 0) {
        throw_file_error("read", "standard input");
      }
      if (count == 0) {
        take(splitter_.add(line), "stdin");
        take({splitter_.pending()}, "stdin");
        return;
      }
      for (const char byte : std::string_view(buffer.data(), count)) {
        if (byte != '\n') {
          line += byte;
        } else {
          take(splitter_.add(std::exchange(line, "")), "stdin");
        }
      }
      if (splitter_.pending().size() + line.size() > SourceFiles::kMaxBytes) {
        throw_invalid(absl::StrCat("a statement may have at most ", SourceFiles::kMaxBytes >> 20, " MiB"));
      }
    }
  }

  void take(const std::vector<std::string>& statements, const char* origin) {
    for (const std::string& text : statements) {
      if (ended()) {
        return;
      }
      const uint32_t file = files_.add(origin, text, next_line_);
      next_line_ += std::ranges::count(text, '\n');
      if (const std::string word = only_word(files_.text(file)); word == "HELP") {
        print_diagnostic(kHelp);
      } else if (word == "CLEAR") {
        if (interactive_) {
          print_diagnostic("\033[2J\033[H");
        }
      } else if (is_shell_word(word)) {
        ended_ = true;
      } else if (!execute(file)) {
        return;
      }
    }
  }

  // False if a job was stopped; the statements that came with it are then dropped.
  bool execute(uint32_t file) {
    for (const sql::Statement& statement : sql::parse_script(files_.text(file), file)) {
      const ScriptPlan plan = session_->plan(statement);
      if (!plan.jobs.empty() && !run_job(plan)) {
        ended_ = !interactive_;
        return false;
      }
    }
    return true;
  }

  bool run_job(const ScriptPlan& plan) {
    const StopOnSignal stop(signals_);
    RunOptions options{.output = output_style(), .stop = stop.token()};
    if (!writes_to_table(plan.jobs.front())) {
      run_script(plan, connectors_, options);
      return !options.stop.stop_requested();
    }
    ProgressDisplay display;
    options.on_progress = [&](const Progress& progress) { display.update(progress); };
    options.state_folder = make_temporary_folder();
    const absl::Cleanup remove_state = [&] {
      std::error_code ignored;
      std::filesystem::remove_all(options.state_folder, ignored);
    };
    run_script(plan, connectors_, options);
    return !options.stop.stop_requested();
  }

  OutputStyle output_style() const {
    if (arguments_.output == "jsonl") {
      return OutputStyle::kJsonLines;
    }
    const bool on_terminal = isatty(STDOUT_FILENO) != 0 && isatty(STDERR_FILENO) != 0;
    return on_terminal && arguments_.output.empty() ? OutputStyle::kLiveTable : OutputStyle::kTable;
  }

  const SqlArguments& arguments_;
  const bool interactive_ = isatty(STDIN_FILENO) != 0;
  Signals signals_;
  const ConnectorRegistry connectors_ = builtin_connectors();
  const FunctionRegistry functions_ = builtin_functions();
  SourceFiles files_;  // Every statement stays, since a later error may point into it.
  std::optional<PlanningSession> session_;
  sql::StatementSplitter splitter_;
  size_t next_line_ = 1;
  bool ended_ = false;
};

}  // namespace

int sql_command(const SqlArguments& arguments) { return Shell(arguments).run(); }

}  // namespace millrace
