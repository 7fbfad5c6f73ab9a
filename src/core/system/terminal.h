#pragma once

#include <cstddef>

namespace millrace {

struct TerminalSize {
  size_t columns = 80;
  size_t rows = 24;
};

// Of the terminal on standard error.
TerminalSize terminal_size();

// Whether standard input has bytes that can be read at once, as when text is pasted.
bool is_input_waiting();

}  // namespace millrace
