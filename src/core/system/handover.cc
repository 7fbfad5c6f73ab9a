#include "core/system/handover.h"

#include <fcntl.h>

#include <cstdlib>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/error.h"
#include "core/system/file.h"

namespace millrace {

// A line each, in Base64: the arguments, then the references' names and values in turn.
std::string encode_handover(const std::vector<std::string>& arguments, const References& references) {
  std::string text;
  for (const std::string& argument : arguments) {
    absl::StrAppend(&text, absl::Base64Escape(argument), "\n");
  }
  for (const auto& [name, value] : references) {
    absl::StrAppend(&text, absl::Base64Escape(name), "\n", absl::Base64Escape(value), "\n");
  }
  return text;
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started.
void take_handover(int argc, char** argv) {
  const char* path = std::getenv(kHandoverVariable);
  if (path == nullptr) {
    return;
  }
  const std::string text = File(path, O_RDONLY).read_rest(size_t{64} << 20);
  unsetenv(kHandoverVariable);            // A program that this one starts has arguments of its own.
  static std::vector<std::string> lines;  // The arguments point into them.
  lines.clear();
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    ensure(absl::Base64Unescape(line, &lines.emplace_back()), "a handover is Base64");
  }
  size_t next = 0;
  for (int index = 1; index < argc; ++index) {
    argv[index] = lines.at(next++).data();
  }
  References references;
  for (; next + 1 < lines.size(); next += 2) {
    references[lines[next]] = lines[next + 1];
  }
  preset_references(std::move(references));
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace millrace
