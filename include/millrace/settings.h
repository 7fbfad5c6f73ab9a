// How a program's job runs, and how it fails.
#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// Strings and containers cross into libmillrace.so. With another layout a program would link, and then crash.
#if !defined(__GLIBCXX__) || !_GLIBCXX_USE_CXX11_ABI || defined(_GLIBCXX_DEBUG)
#error "millrace: a program needs libstdc++ as it is by default: no libc++, _GLIBCXX_DEBUG or _GLIBCXX_USE_CXX11_ABI=0"
#endif

#define MILLRACE_API __attribute__((visibility("default")))

namespace millrace::v1 {

// The version of the library that the program runs with, such as "0.1.0".
MILLRACE_API std::string_view version();

// Says that a job is invalid or has failed. what() is what `millrace run` prints after "error: ".
class MILLRACE_API JobError : public std::runtime_error {
 public:
  explicit JobError(const std::string& message, int exit_status = 1)
      : std::runtime_error(message), exit_status_(exit_status) {}

  // 1; or 2 for wrong usage; or 3 for valid Flink SQL that Millrace cannot run yet.
  int exit_status() const { return exit_status_; }

 private:
  int exit_status_;
};

enum class Mode {
  kStream,
  kBatch,  // Refuses a source that never ends.
};

// Each field has the meaning of the flag of `millrace run` beside it.
struct Settings {
  Mode mode = Mode::kStream;
  std::map<std::string, std::string> values{};  // -D
  std::optional<int> parallelism{};             // -p
  // The environment variables MILLRACE_STATE_DIR and MILLRACE_WORKER override these two.
  std::string state_dir{};  // --state-dir; by default .millrace/PROGRAM beside the program
  std::string worker{};     // --worker, as in "0/2"
  bool fresh = false;       // --fresh
  bool take_over = false;   // --take-over
  bool drop_state = false;  // --drop-state
};

// A flag of a program's own. Each takes a value.
struct Flag {
  std::string name;  // Such as "--table".
  std::string help{};
  std::optional<std::string> fallback{};  // Without one, the flag needs a value that is not empty.
};

struct Program {
  Settings settings{};  // The command line overrides them.
  std::vector<Flag> flags{};
  int unknown_flag_status = 2;  // Also for a flag that ends the command line without its value.
};

}  // namespace millrace::v1
