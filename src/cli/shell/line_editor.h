#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cli/shell/completion.h"
#include "cli/shell/signals.h"

struct editline;
struct history;

namespace millrace {

// Reads lines from the terminal, with editing, history and completion.
class LineEditor {
 public:
  // Gets the line before and after the cursor.
  using Completer = std::function<Completion(std::string_view, std::string_view)>;

  struct Line {
    std::string text;          // Without its line break.
    bool interrupted = false;  // By Ctrl-C.
  };

  // The history is not kept if `history_file` is empty.
  LineEditor(Signals& signals, std::string history_file, Completer completer);
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  // Nothing at the end of the input.
  std::optional<Line> read(std::string prompt);
  // This session can recall the entry as it is. The file gets it without anything that may be a secret.
  void remember(const std::string& entry);

 private:
  static LineEditor& of(editline* editor);
  int read_character(wchar_t& character);
  unsigned char complete_at_cursor();
  void save(const std::string& entry);

  Signals& signals_;
  std::string history_file_;
  Completer completer_;
  editline* editor_;
  struct history* history_;
  std::string prompt_;
  bool interrupted_ = false;
  size_t saved_entries_ = 0;
};

}  // namespace millrace
