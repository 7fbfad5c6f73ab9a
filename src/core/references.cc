#include "core/references.h"

#include <fcntl.h>

#include <cstdlib>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/error.h"
#include "core/system/file.h"

namespace millrace {
namespace {

struct Known {
  std::mutex mutex;
  References preset;
  References used;
};

Known& known() {
  static Known instance;
  return instance;
}

std::string read_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing sets the environment.
  if (value == nullptr) {
    throw_invalid(absl::StrCat("the environment variable ", name, " is not set"));
  }
  return value;
}

std::string read_file(const std::string& path) {
  constexpr size_t kLargestFile = size_t{1} << 20;
  std::string text;
  try {
    text = File(path, O_RDONLY).read_rest(kLargestFile);
  } catch (const Error& error) {
    throw_invalid(error.what());
  }
  if (text.size() > kLargestFile) {
    throw_invalid(absl::StrCat(path, " is larger than 1 MiB"));
  }
  // Editors add a byte-order mark and a last line break, which are never part of a password.
  return std::string(absl::StripSuffix(absl::StripSuffix(absl::StripPrefix(text, "\xEF\xBB\xBF"), "\n"), "\r"));
}

std::string look_up(std::string_view reference) {
  Known& state = known();
  const std::scoped_lock lock(state.mutex);
  if (const auto found = state.preset.find(reference); found != state.preset.end()) {
    return found->second;
  }
  const std::string name(reference.substr(reference.find(':') + 1));
  std::string value = reference.starts_with("env:") ? read_variable(name) : read_file(name);
  state.used.insert_or_assign(std::string(reference), value);
  return value;
}

}  // namespace

std::string fill_in_references(std::string_view text) {
  std::string value;
  for (size_t start = text.find("${"); start != std::string_view::npos; start = text.find("${")) {
    value += text.substr(0, start);
    text.remove_prefix(start + 2);
    const size_t end = text.starts_with("env:") || text.starts_with("file:") ? text.find('}') : std::string_view::npos;
    if (end == std::string_view::npos) {
      value += "${";
      continue;
    }
    value += look_up(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  return absl::StrCat(value, text);
}

References used_references() {
  const std::scoped_lock lock(known().mutex);
  return known().used;
}

void preset_references(References values) {
  const std::scoped_lock lock(known().mutex);
  known().preset = std::move(values);
}

}  // namespace millrace
