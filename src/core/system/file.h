#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace millrace {

// An open file or folder. Every failure throws an Error that names the path and the system's reason.
class File {
 public:
  // `flags` are open(2)'s. A new file is private to its owner.
  File(std::string path, int flags);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  int descriptor() const { return descriptor_; }
  // Fills `out` from `offset` on, and gives fewer bytes only at the end of the file.
  size_t read_at(uint64_t offset, std::span<char> out) const;
  // Reads on to the end, or to one byte past `limit`. Works on pipes too.
  std::string read_rest(size_t limit) const;
  void write(std::string_view bytes) const;
  void sync() const;

 private:
  std::string path_;
  int descriptor_;
};

// Throws an Error such as "cannot open PATH: Permission denied", from errno.
[[noreturn]] void throw_file_error(std::string_view action, std::string_view path);

// Writes all bytes to standard output, whole before another thread's. If its reader is gone, the process ends by
// SIGPIPE, as other programs in a pipe do.
void write_stdout(std::string_view bytes);
// How long the current write to standard output has taken; 0 if there is none.
int64_t stdout_blocked_millis();

}  // namespace millrace
