#include <algorithm>
#include <array>
#include <exception>
#include <span>
#include <stop_token>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "api/engine.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/references.h"
#include "core/system/file.h"
#include "core/text/suggest.h"
#include "runtime/allocator_settings.h"
#include "runtime/exit_status.h"
#include "runtime/stop_signals.h"

// A program's command line. Its flags follow the rules of the programs that it replaces, which a library for parsing
// would not allow: a value is the next argument, whatever it looks like, and the last of a repeated flag counts.
namespace millrace::api {
namespace {

using v1::JobError;

struct OwnFlag {
  std::string_view name;
  std::string_view value;  // Empty if it takes none.
  std::string_view help;
  void (*apply)(const std::string& value, v1::Settings& settings);
};

void set_parallelism(const std::string& value, v1::Settings& settings) {
  int threads = 0;
  settings.parallelism = absl::SimpleAtoi(value, &threads) ? threads : 0;
}

void add_setting(const std::string& value, v1::Settings& settings) {
  const size_t equals = value.find('=');
  if (equals == 0 || equals == std::string::npos) {
    throw JobError("-D: a setting is written key=value", kExitUsage);
  }
  settings.values[value.substr(0, equals)] = value.substr(equals + 1);
}

constexpr auto kOwnFlags = std::to_array<OwnFlag>({
    {"-D", "KEY=VALUE", "A setting, like SET before the first statement", add_setting},
    {"-p", "N", "Threads per source (default: parallelism.default, or 1)", set_parallelism},
    {"--parallelism", "N", "The same", set_parallelism},
    {"--state-dir", "DIR", "The job's state (default: .millrace/PROGRAM beside the program)",
     [](const std::string& value, v1::Settings& settings) { settings.state_dir = value; }},
    {"--worker", "I/N", "Do the share of worker I, from 0, of N that have one state folder",
     [](const std::string& value, v1::Settings& settings) { settings.worker = value; }},
    {"--fresh", "", "Discard the state, and start anew",
     [](const std::string& /*value*/, v1::Settings& settings) { settings.fresh = true; }},
    {"--drop-state", "", "Drop the state of steps that an edit has removed or changed",
     [](const std::string& /*value*/, v1::Settings& settings) { settings.drop_state = true; }},
    {"--take-over", "", "Without state, start from the Kafka group's committed offsets",
     [](const std::string& /*value*/, v1::Settings& settings) { settings.take_over = true; }},
});

std::string usage(const v1::Program& program) {
  const std::string path = program_path();
  std::string text = absl::StrCat("Usage: ", path.substr(path.rfind('/') + 1), " [options]\n");
  const auto add_line = [&](std::string flag, std::string_view help) {
    flag.resize(std::max<size_t>(flag.size() + 1, 22), ' ');
    absl::StrAppend(&text, "  ", flag, help, "\n");
  };
  for (const v1::Flag& flag : program.flags) {
    const std::string fallback = flag.fallback.value_or("").empty() ? "" : " (default: " + *flag.fallback + ")";
    add_line(flag.name + " VALUE", flag.help + (flag.fallback ? fallback : " (required)"));
  }
  for (const OwnFlag& flag : kOwnFlags) {
    add_line(absl::StrCat(flag.name, " ", flag.value), flag.help);
  }
  add_line("-h, --help", "Show this text");
  return text;
}

// As in -Dkey=value and -p4.
bool has_joined_value(std::string_view argument) {
  return argument.size() > 2 &&
         (argument.starts_with("-D") || (argument.starts_with("-p") && absl::ascii_isdigit(argument[2])));
}

class CommandLine {
 public:
  CommandLine(std::span<const char* const> arguments, const v1::Program& program)
      : program_(program), rest_(arguments), settings_(with_environment(program.settings)) {
    for (const v1::Flag& flag : program.flags) {
      flags_[flag.name] = flag.fallback.value_or("");
    }
  }

  // Null if help is asked for.
  std::shared_ptr<Engine> read() && {
    while (!rest_.empty()) {
      if (!read_flag()) {
        return nullptr;
      }
    }
    for (const v1::Flag& flag : program_.flags) {
      std::string& value = flags_[flag.name];
      try {
        value = fill_in_references(value);
      } catch (const Error& error) {
        throw JobError(absl::StrCat(flag.name, ": ", error.what()));
      }
      if (!flag.fallback && value.empty()) {
        reject(flag.name + " is required", kExitUsage);
      }
    }
    return Engine::make(settings_, program_.settings.state_dir, std::move(flags_));
  }

 private:
  std::string take() { return std::exchange(rest_, rest_.subspan(1)).front(); }

  [[noreturn]] void reject(const std::string& problem, int status) const {
    std::string text = absl::StrCat(problem, "\n", usage(program_));
    text.pop_back();
    throw JobError(text, status);
  }

  bool read_flag() {
    const std::string argument = take();
    const size_t equals = argument.find('=');
    std::string name = argument.substr(0, equals);
    std::optional<std::string> attached;
    if (!flags_.contains(name) && has_joined_value(argument)) {
      name = argument.substr(0, 2);
      attached = argument.substr(2);
    } else if (equals != std::string::npos) {
      attached = argument.substr(equals + 1);
    }
    const auto value = [&] {
      if (!attached && rest_.empty()) {
        reject(name + " needs a value", program_.unknown_flag_status);
      }
      return attached ? *attached : take();
    };
    const auto* const own = std::ranges::find(kOwnFlags, name, &OwnFlag::name);
    if (flags_.contains(name)) {
      flags_[name] = value();
    } else if (name == "-h" || name == "--help") {
      return false;
    } else if (own == kOwnFlags.end()) {
      reject_unknown(name);
    } else if (own->value.empty() && attached) {
      reject(name + " takes no value", kExitUsage);
    } else if (own->value.empty()) {
      own->apply("", settings_);
    } else if (const std::string given = value(); !given.empty()) {
      own->apply(given, settings_);
    } else {
      // From a shell's unset variable. The default would be another state, or every worker's share.
      reject(name + " needs a value", kExitUsage);
    }
    return true;
  }

  // What is no flag may be part of a password, so it is not shown.
  [[noreturn]] void reject_unknown(const std::string& name) const {
    std::vector<std::string> known;
    for (const v1::Flag& flag : program_.flags) {
      known.push_back(flag.name);
    }
    for (const OwnFlag& flag : kOwnFlags) {
      known.emplace_back(flag.name);
    }
    reject(name.starts_with('-') ? absl::StrCat("unknown flag ", quote(name), did_you_mean(name, known))
                                 : "an argument follows no flag; put a value with blanks in quotes",
           program_.unknown_flag_status);
  }

  const v1::Program& program_;
  std::span<const char* const> rest_;
  v1::Settings settings_;
  FlagValues flags_;
};

int report(const char* message, int status) {
  show_status("");
  print_diagnostic(absl::StrCat("error: ", message));
  return status;
}

}  // namespace
}  // namespace millrace::api

int millrace::v1::detail::run_program(int argc, const char* const* argv, const Program& program,
                                      const std::function<void(std::shared_ptr<Engine>)>& define) {
  try {
    const std::shared_ptr engine = api::CommandLine({argv + std::min(argc, 1), argv + argc}, program).read();
    if (!engine) {
      write_stdout(api::usage(program));
      return 0;
    }
    const std::stop_callback on_signal(watch_stop_signals(), [&] { engine->stop(); });
    define(engine);
    if (engine->has_jobs()) {
      engine->execute();
    }
    return 0;
  } catch (const JobError& error) {
    return api::report(error.what(), error.exit_status());
  } catch (const std::exception& error) {
    return api::report(error.what(), kExitFailed);
  } catch (...) {
    return api::report("the program threw an exception that is not a std::exception", kExitFailed);
  }
}
