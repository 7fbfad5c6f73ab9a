#include "cli/completions_command.h"

#include <algorithm>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/system/file.h"

namespace millrace {
namespace {

constexpr std::string_view kBash = R"sh(_millrace() {
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" | cut -f1)
}
complete -o default -F _millrace millrace
)sh";

constexpr std::string_view kZsh = R"sh(#compdef millrace
local -a found
found=(${(f)"$(${(Q)~words[1]} __complete "${(@)words[2,CURRENT]}")"})
found=(${found/$'\t'/:})
_describe millrace found || _files
)sh";

constexpr std::string_view kFish = R"sh(function __millrace_complete
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    $words[1] __complete $words[2..] "$last"
end
complete -c millrace -n '__millrace_complete | string length -q' -f -a '(__millrace_complete)'
)sh";

// An option's fixed values show in its type, as "table|jsonl" or as "TEXT:{options,functions}".
std::vector<std::string> choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  if (const size_t brace = type.find('{'); brace != std::string::npos) {
    return absl::StrSplit(type.substr(brace + 1, type.find('}') - brace - 1), ',');
  }
  return type.contains('|') ? absl::StrSplit(type, '|') : std::vector<std::string>();
}

// What the words before the last have chosen.
struct Place {
  const CLI::App* command = nullptr;
  const CLI::Option* awaits_value = nullptr;
  size_t positionals = 0;

  void advance(const std::string& word) {
    if (awaits_value != nullptr) {
      awaits_value = word == "=" ? awaits_value : nullptr;  // Bash makes three words of --output=table.
    } else if (word.starts_with('-')) {
      const CLI::Option* option = command->get_option_no_throw(word);
      awaits_value = option != nullptr && option->get_items_expected_min() > 0 ? option : nullptr;
    } else if (const auto named = command->get_subcommands([&](const CLI::App* sub) { return sub->check_name(word); });
               !named.empty()) {
      command = named.front();
    } else {
      ++positionals;
    }
  }
};

struct Candidate {
  std::string word;
  std::string description;
};

std::vector<Candidate> candidates_at(const Place& place, bool wants_flag) {
  std::vector<Candidate> candidates;
  const auto add_choices = [&](const CLI::Option& option) {
    for (const std::string& choice : choices_of(option)) {
      candidates.push_back({.word = choice});
    }
  };
  if (place.awaits_value != nullptr) {
    add_choices(*place.awaits_value);
    return candidates;
  }
  size_t positional = 0;
  for (const CLI::Option* option : place.command->get_options()) {
    if (option->get_positional()) {
      if (positional++ == place.positionals) {
        add_choices(*option);
      }
    } else if (wants_flag && !option->get_group().empty()) {  // An empty group hides from --help.
      for (const std::string& name : option->get_snames()) {
        candidates.push_back({.word = "-" + name, .description = option->get_description()});
      }
      for (const std::string& name : option->get_lnames()) {
        candidates.push_back({.word = "--" + name, .description = option->get_description()});
      }
    }
  }
  for (const CLI::App* command : place.command->get_subcommands({})) {
    if (!command->get_group().empty()) {
      candidates.push_back({.word = command->get_name(), .description = command->get_description()});
    }
  }
  return candidates;
}

}  // namespace

CLI::App* add_completions(CLI::App& app) {
  CLI::App* command = app.add_subcommand("completions", "Print a shell's script for tab completion");
  command->add_option("shell")->check(CLI::IsMember({"bash", "zsh", "fish"}))->required();
  return command;
}

int completions_command(const CLI::App& parsed) {
  const std::string& shell = parsed.get_option("shell")->results().front();
  if (shell == "bash") {
    write_stdout(kBash);
  } else {
    write_stdout(shell == "zsh" ? kZsh : kFish);
  }
  return 0;
}

int complete_command(const CLI::App& app, const std::vector<std::string>& words) {
  Place place{.command = &app};
  for (size_t index = 0; index + 1 < words.size(); ++index) {
    place.advance(words[index]);
  }
  const std::string typed = words.empty() || words.back() == "=" ? "" : words.back();
  for (const auto& [word, description] : candidates_at(place, typed.starts_with('-'))) {
    if (word.starts_with(typed)) {
      write_stdout(absl::StrCat(word, "\t", description.substr(0, description.find('\n')), "\n"));
    }
  }
  return 0;
}

}  // namespace millrace
