#include "cli/shell/line_editor.h"

#include <fcntl.h>
#include <histedit.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/system/file.h"
#include "core/system/installation.h"
#include "core/system/terminal.h"
#include "core/text/utf8.h"
#include "sql/masking.h"

namespace millrace {
namespace {

constexpr int kHistoryEntries = 1000;
constexpr size_t kMostListed = 200;

constexpr std::pair<const char*, const char*> kBindings[] = {{"^I", "complete"},
                                                             {"^R", "em-inc-search-prev"},
                                                             {"^W", "ed-delete-prev-word"},
                                                             {"\\e[3~", "ed-delete-next-char"},
                                                             {"\\e[1~", "ed-move-to-beg"},
                                                             {"\\e[4~", "ed-move-to-end"},
                                                             {"\\e[1;5D", "ed-prev-word"},
                                                             {"\\e[1;5C", "em-next-word"}};

History* make_history() {
  History* entries = history_init();
  HistEvent event;
  ::history(entries, &event, H_SETSIZE, kHistoryEntries);
  ::history(entries, &event, H_SETUNIQUE, 1);
  return entries;
}

void load_history(const std::string& file, History* entries) {
  HistEvent event;
  ::history(entries, &event, H_LOAD, file.c_str());  // There may be none yet.
}

bool write_history(History* entries, const std::string& file, bool append) {
  std::FILE* stream = std::fopen(file.c_str(), append ? "ae" : "we");
  if (stream == nullptr) {
    return false;
  }
  HistEvent event;
  const bool written = ::history(entries, &event, H_SAVE_FP, stream) >= 0;  // Only an empty file gets the header.
  return std::fclose(stream) == 0 && written;
}

bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

// Of words that are in order.
std::string common_start(const std::vector<std::string>& words) {
  const std::string& first = words.front();
  auto end = std::ranges::mismatch(first, words.back()).in1;
  while (end != first.end() && continues_character(*end)) {
    --end;
  }
  return {first.begin(), end};
}

std::string in_columns(const std::vector<std::string>& words) {
  std::vector<std::string> shown;
  size_t width = 0;
  for (size_t i = 0; i < std::min(words.size(), kMostListed); ++i) {
    shown.push_back(escape_controls(absl::StripSuffix(words[i], "'")));
    width = std::max(width, display_width(shown.back()) + 2);
  }
  const size_t per_line = std::max<size_t>(1, terminal_size().columns / width);
  std::string text;
  for (size_t i = 0; i < shown.size(); ++i) {
    absl::StrAppend(&text, i % per_line == 0 ? "\n" : "", shown[i], std::string(width - display_width(shown[i]), ' '));
  }
  return absl::StrCat(text,
                      words.size() > shown.size() ? absl::StrCat("\nand ", words.size() - shown.size(), " more") : "");
}

}  // namespace

LineEditor::LineEditor(Signals& signals, std::string history_file, Completer completer)
    : signals_(signals), history_file_(std::move(history_file)), completer_(std::move(completer)) {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs yet.
  static_cast<void>(std::setlocale(LC_CTYPE, "C.UTF-8"));  // As scripts are, whatever the environment says.
  // Every terminal obeys a VT100's commands, and many new ones have a name that no database knows.
  const char* terminal = std::getenv("TERM");
  setenv("TERM", terminal == nullptr || std::string_view(terminal) == "dumb" ? "dumb" : "vt100", 1);
  if (const std::optional<std::string> terminals = installed_path("share/millrace/terminfo")) {
    setenv("TERMINFO_DIRS", terminals->c_str(), 1);
  }
  // NOLINTEND(concurrency-mt-unsafe)
  history_ = make_history();
  load_history(history_file_, history_);
  editor_ = el_init("millrace", stdin, stderr, stderr);
  el_set(editor_, EL_CLIENTDATA, this);
  el_set(editor_, EL_EDITOR, "emacs");
  el_set(editor_, EL_HIST, ::history, history_);
  el_set(editor_, EL_PROMPT, +[](EditLine* editor) { return of(editor).prompt_.data(); });
  el_set(editor_, EL_GETCFN, +[](EditLine* editor, wchar_t* out) { return of(editor).read_character(*out); });
  el_set(
      editor_, EL_ADDFN, "complete", "Complete a word",
      +[](EditLine* editor, int /*key*/) { return of(editor).complete_at_cursor(); });
  for (const auto& [keys, action] : kBindings) {
    el_set(editor_, EL_BIND, keys, action, nullptr);
  }
  el_source(editor_, nullptr);
}

LineEditor::~LineEditor() {
  el_end(editor_);
  history_end(history_);
}

LineEditor& LineEditor::of(EditLine* editor) {
  void* self = nullptr;
  el_get(editor, EL_CLIENTDATA, &self);
  return *static_cast<LineEditor*>(self);
}

std::optional<LineEditor::Line> LineEditor::read(std::string prompt) {
  prompt_ = std::move(prompt);
  interrupted_ = false;
  el_resize(editor_);
  el_set(editor_, EL_PREP_TERM, 1);  // Before the prompt, or keys that come at once would be echoed twice.
  int count = 0;
  const char* text = el_gets(editor_, &count);
  if (text != nullptr && !interrupted_) {
    return Line{.text = std::string(absl::StripSuffix(text, "\n"))};
  }
  el_reset(editor_);
  print_diagnostic(interrupted_ ? "^C" : "");
  return interrupted_ ? std::optional(Line{.interrupted = true}) : std::nullopt;
}

// Gives 1 for a character, and 0 to end the line.
int LineEditor::read_character(wchar_t& character) {
  std::mbstate_t state{};
  while (!interrupted_ && !signals_.terminated()) {
    const int signal = signals_.wait(STDIN_FILENO);
    char byte = 0;
    if (signal == SIGINT) {
      interrupted_ = true;
    } else if (signal == SIGWINCH) {
      el_resize(editor_);
    } else if (signal == SIGCONT) {
      el_set(editor_, EL_PREP_TERM, 0);  // Another program has had the terminal.
      el_set(editor_, EL_PREP_TERM, 1);
      el_set(editor_, EL_REFRESH);
    } else if (signal != 0 || ::read(STDIN_FILENO, &byte, 1) != 1) {
      break;
    } else if (const size_t taken = std::mbrtowc(&character, &byte, 1, &state); taken != static_cast<size_t>(-2)) {
      character = taken == static_cast<size_t>(-1) ? L'\uFFFD' : character;
      return 1;
    }
  }
  return 0;
}

unsigned char LineEditor::complete_at_cursor() {
  const LineInfo& line = *el_line(editor_);
  const std::string before(line.buffer, line.cursor);
  // Pasted text is often indented with tabs, which must not pick a word.
  if (is_input_waiting() || absl::StripAsciiWhitespace(before).empty()) {
    el_insertstr(editor_, before.ends_with(' ') || before.empty() ? "  " : " ");
    return CC_REFRESH;
  }
  const Completion completion = completer_(before, {line.cursor, line.lastchar});
  if (completion.words.empty() || completion.typed_bytes > before.size()) {
    return CC_ERROR;
  }
  const std::string typed = before.substr(before.size() - completion.typed_bytes);
  const std::string common = common_start(completion.words);
  if (completion.words.size() > 1 && common.size() <= typed.size()) {
    print_diagnostic(in_columns(completion.words));
    return CC_REDISPLAY;
  }
  el_deletestr(editor_, static_cast<int>(std::ranges::count_if(typed, std::not_fn(continues_character))));
  el_insertstr(editor_, common.c_str());
  return CC_REFRESH;
}

void LineEditor::remember(const std::string& entry) {
  HistEvent event;
  ::history(history_, &event, H_ENTER, entry.c_str());
  try {
    if (!history_file_.empty()) {
      save(sql::mask_secrets(entry));
    }
  } catch (const Error& error) {
    print_diagnostic(absl::StrCat("warning: the history is not kept: ", error.what()));
    history_file_.clear();
  }
}

// Other shells add to the file too. It is cut to its size only now and then, since that takes long and a pasted script
// brings many entries.
void LineEditor::save(const std::string& entry) {
  const File file(history_file_, O_WRONLY | O_CREAT);
  struct stat status{};
  if (fstat(file.descriptor(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return;  // A link to /dev/null is the usual way to keep none.
  }
  if (fchmod(file.descriptor(), S_IRUSR | S_IWUSR) != 0) {
    throw_file_error("protect", history_file_);
  }
  flock(file.descriptor(), LOCK_EX);
  const bool append = saved_entries_++ % kHistoryEntries != 0;
  History* entries = make_history();
  if (!append) {
    load_history(history_file_, entries);
  }
  HistEvent event;
  ::history(entries, &event, H_ENTER, entry.c_str());
  const bool saved = write_history(entries, history_file_, append);
  history_end(entries);
  if (!saved) {
    throw_file_error("write", history_file_);
  }
}

}  // namespace millrace
