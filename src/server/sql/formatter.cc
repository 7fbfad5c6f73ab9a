#include "server/sql/formatter.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "sql/lexer.h"
#include "sql/reserved_words.h"
#include "sql/source_files.h"

// The layout depends only on the tokens, the comments, and whether a comment or a continued string starts its line.
// It keeps all of those, so a second pass gives the same text.
namespace millrace::server {
namespace {

using sql::Token;
using Kind = Token::Kind;

constexpr int kDeepestIndent = 24;

// What comes before the next token. A stronger gap wins.
enum class Gap : uint8_t { kNone, kSpace, kLine, kEmptyLine };

// A statement, or what stands between brackets.
struct Frame {
  enum class Shape : uint8_t { kQuery, kList, kInline, kType };

  Shape shape = Shape::kQuery;
  int indent = 0;
  bool angled = false;  // It ends at ">".
  bool item_per_line = false;
  bool in_condition = false;
  bool in_between = false;
  int open_cases = 0;
};
using Shape = Frame::Shape;

class Formatter {
 public:
  explicit Formatter(std::string_view text) : text_(text), tokens_(sql::tokenize(text)) {}

  std::string run() && {
    if (const Token& last = tokens_.back(); last.kind == Kind::kInvalid) {
      throw_invalid(absl::StrCat("line ", 1 + std::ranges::count(text_.substr(0, last.begin), '\n'), ": ", last.text));
    }
    for (; token().kind != Kind::kEnd; ++at_) {
      if (at_ == statement_ && is_any(token(), {"SET", "RESET"})) {
        copy_setting();
        continue;
      }
      place();
      write_comments();
      write(spelling());
      follow();
    }
    break_line(0, out_.ends_with(';') ? Gap::kEmptyLine : Gap::kLine);
    write_comments();
    return out_.empty() ? "" : out_ + "\n";
  }

 private:
  const Token& token(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& earlier(size_t back = 1) const { return at_ >= back ? tokens_[at_ - back] : tokens_.back(); }
  std::string_view written(const Token& token) const { return text_.substr(token.begin, token.end - token.begin); }
  std::string_view gap_text() const {
    const size_t begin = at_ == 0 ? 0 : earlier().end;
    return text_.substr(begin, token().begin - begin);
  }
  Frame& frame() { return frames_.back(); }

  // A reserved word may still name a field, an argument or a hint's key, and names keep their case.
  bool is_keyword() const {
    const bool in_type = std::ranges::contains(frames_.end() - std::min<std::ptrdiff_t>(2, std::ssize(frames_)),
                                               frames_.end(), Shape::kType, &Frame::shape);
    const bool starts_field = in_type && is_any(earlier(), {"<", "(", ","});
    return sql::is_reserved(token()) && !earlier().is(".") && !is_any(token(1), {"=>", "."}) && !in_hint_ &&
           !starts_field;
  }
  std::string_view spelling() const { return is_keyword() ? token().text : written(token()); }

  void break_line(int indent, Gap gap = Gap::kLine) {
    gap_ = std::max(gap_, gap);
    indent_ = std::min(indent, kDeepestIndent);
  }

  void write(std::string_view text) {
    if (!out_.empty() && gap_ >= Gap::kLine) {
      out_.append(gap_ == Gap::kLine ? 1 : 2, '\n').append(2 * static_cast<size_t>(indent_), ' ');
    } else if (!out_.empty() && gap_ == Gap::kSpace) {
      out_ += ' ';
    }
    out_ += text;
    gap_ = Gap::kNone;
  }

  void write_comments() {
    std::string_view gap = gap_text();
    for (size_t start = gap.find_first_of("-/"); start != std::string_view::npos; start = gap.find_first_of("-/")) {
      const bool starts_line = out_.empty() || gap.substr(0, start).contains('\n');
      gap.remove_prefix(start);
      const bool is_block = gap.starts_with("/*");
      const std::string_view comment = gap.substr(0, is_block ? gap.find("*/", 2) + 2 : gap.find('\n'));
      gap.remove_prefix(comment.size());
      if (gap_ < Gap::kLine) {
        indent_ = std::min(frame().indent + 1, kDeepestIndent);
      }
      if (starts_line) {
        gap_ = std::max(gap_, Gap::kLine);
        write(absl::StripTrailingAsciiWhitespace(comment));
      } else {
        absl::StrAppend(&out_, " ", absl::StripTrailingAsciiWhitespace(comment));
      }
      gap_ = std::max(gap_, starts_line || !is_block ? Gap::kLine : Gap::kSpace);
    }
  }

  // Keys and values without quotes mean their very text.
  void copy_setting() {
    write_comments();
    const bool quoted = token(1).kind == Kind::kString && token(2).is("=") && token(3).kind == Kind::kString;
    write(token().text);
    while (token(1).kind != Kind::kEnd && !token(1).is(";")) {
      ++at_;
      const bool tidy = quoted && at_ <= statement_ + 3 && absl::StripAsciiWhitespace(gap_text()).empty();
      absl::StrAppend(&out_, tidy ? " " : gap_text(), written(token()));
    }
  }

  bool starts_clause() const {
    if (is_any(token(), {"LEFT", "RIGHT", "FULL", "INNER", "CROSS", "NATURAL", "JOIN"})) {
      return (token().is("JOIN") || !token(1).is("(")) &&
             !is_any(earlier(), {"LEFT", "RIGHT", "FULL", "INNER", "CROSS", "NATURAL", "OUTER"});
    }
    return token().is("FROM") ? !earlier().is("DISTINCT")
                              : is_any(token(), {"SELECT", "WHERE", "HAVING", "LIMIT", "UNION", "INTERSECT", "EXCEPT",
                                                 "MINUS", "VALUES", "WINDOW", "QUALIFY", "INSERT"}) ||
                                    (is_any(token(), {"GROUP", "ORDER"}) && token(1).is("BY"));
  }

  bool opens_list() const {
    const bool of_columns = frames_.size() == 1 && declares_table_ && !token(1).is(")");
    return of_columns || (is_any(earlier(), {"WITH", "SET"}) && token(1).kind == Kind::kString);
  }
  bool opens_type() const {
    return (token().is("<") && is_any(earlier(), {"ARRAY", "MAP", "MULTISET", "ROW"})) ||
           (token().is("(") && earlier().is("ROW"));
  }

  bool wants_space() const {
    const Token& before = earlier();
    if (is_any(token(), {",", ")", "]", ";", "[", "."}) || is_any(before, {"(", "[", "."}) || after_sign_ ||
        (token().is(">") && frames_.back().angled) || opens_type() || (before.is("<") && frames_.back().angled)) {
      return would_merge();
    }
    if (token().is("(") && !opens_list() && !earlier(2).is("INTO")) {
      const bool is_name =
          before.kind == Kind::kQuotedName || (before.kind == Kind::kWord && !sql::is_reserved(before));
      return is_any(before, {"KEY", "EXISTS"}) || !(is_name || is_any(before, {"LEFT", "RIGHT", "TABLE"}));
    }
    return true;
  }

  // As "-" and "-" would, or "1" and ".".
  bool would_merge() const {
    const std::vector<Token> joined = sql::tokenize(absl::StrCat(written(earlier()), written(token())));
    return !earlier().is("*/") && (joined.size() != 3 || joined[0].end != written(earlier()).size());
  }

  // Chooses the gap before the token.
  void place() {
    if (at_ == 0) {
      return;
    }
    const bool is_text = token().kind == Kind::kString || token().kind == Kind::kBinary;
    if (is_text && earlier().kind == token().kind && gap_text().contains('\n')) {
      break_line(frame().indent + 1);  // It continues the string before it.
    }
    gap_ = std::max(gap_, wants_space() ? Gap::kSpace : Gap::kNone);
    if (token().is(")") && frames_.size() > 1 && frame().shape <= Shape::kList) {
      break_line(frame().indent - 1);
    }
    if (frame().shape != Shape::kQuery || !is_keyword()) {
      return;
    }
    if (starts_clause()) {
      break_line(frame().indent);
      frame() = {.indent = frame().indent, .in_condition = is_any(token(), {"WHERE", "HAVING", "QUALIFY"})};
    } else if (token().is("BETWEEN")) {
      frame().in_between = true;
    } else if (is_any(token(), {"CASE", "END"})) {
      frame().open_cases += token().is("CASE") ? 1 : -1;
    } else if (is_any(token(), {"AND", "OR"}) && !std::exchange(frame().in_between, false) && frame().in_condition &&
               frame().open_cases == 0) {
      break_line(frame().indent + 1);
    }
  }

  // Notes what the token opens or closes.
  void follow() {
    const bool operand_due = earlier().kind == Kind::kSymbol
                                 ? !is_any(earlier(), {")", "]"})
                                 : sql::is_reserved(earlier()) && !is_any(earlier(), {"END", "NULL"});
    after_sign_ = is_any(token(), {"-", "+"}) && operand_due;
    in_hint_ = token().is("/*+") || (in_hint_ && !token().is("*/"));
    if (token().is(";")) {
      end_statement();
    } else if (is_any(token(), {"(", "["}) || opens_type()) {
      open_frame();
    } else if (is_any(token(), {")", "]"}) || (token().is(">") && frame().angled)) {
      frames_.resize(std::max<size_t>(frames_.size() - 1, 1));
    } else if (token().is(",") && frame().item_per_line) {
      break_line(frame().indent + (frame().shape == Shape::kQuery ? 1 : 0));
    } else if (frame().shape == Shape::kQuery) {
      follow_word();
    }
  }

  void follow_word() {
    if (is_any(token(), {"TABLE", "AS", "LIKE", "WITH"})) {
      declares_table_ = token().is("TABLE") && tokens_[statement_].is("CREATE") && at_ <= statement_ + 2;
    }
    const bool starts_items =
        is_any(token(), {"SELECT", "VALUES"}) || (token().is("DISTINCT") && earlier().is("SELECT"));
    const bool is_alone = is_any(token(2), {"FROM", ";"}) || token(2).kind == Kind::kEnd;
    if (starts_items && is_keyword() && !token(1).is("DISTINCT") && !is_alone) {
      frame().item_per_line = true;
      break_line(frame().indent + 1);
    }
  }

  void open_frame() {
    const bool is_subquery = token().is("(") && is_any(token(1), {"SELECT", "WITH", "VALUES"});
    if (opens_type() || in_hint_ || token().is("[") || !(is_subquery || opens_list())) {
      frames_.push_back(
          {.shape = opens_type() ? Shape::kType : Shape::kInline, .indent = frame().indent, .angled = token().is("<")});
      return;
    }
    const int indent = frame().indent + (frame().item_per_line || frame().in_condition ? 2 : 1);
    frames_.push_back(
        {.shape = is_subquery ? Shape::kQuery : Shape::kList, .indent = indent, .item_per_line = !is_subquery});
    declares_table_ = false;
    break_line(indent);
  }

  void end_statement() {
    break_line(0, tokens_[statement_].is("SET") && token(1).is("SET") ? Gap::kLine : Gap::kEmptyLine);
    frames_.assign(1, {});
    statement_ = at_ + 1;
    declares_table_ = false;
  }

  std::string_view text_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
  size_t statement_ = 0;  // Its first token.
  std::vector<Frame> frames_{1};
  bool declares_table_ = false;  // The next parenthesis opens a table's columns.
  bool in_hint_ = false;
  bool after_sign_ = false;

  std::string out_;
  Gap gap_ = Gap::kLine;
  int indent_ = 0;
};

}  // namespace

std::string format_sql(std::string_view sql) {
  SourceFiles files;
  return Formatter(files.text(files.add("the script", std::string(sql)))).run();
}

}  // namespace millrace::server
