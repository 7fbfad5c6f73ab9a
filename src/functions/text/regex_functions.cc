#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <utility>

#include "core/format_value.h"
#include "core/text/regex.h"
#include "functions/builtins.h"
#include "functions/collection/cell_set.h"
#include "functions/prepared.h"
#include "functions/text/characters.h"
#include "functions/vectorize_nested.h"

namespace millrace {
namespace {

using enum Family;
using Compiled = std::expected<Regex, std::string>;

constexpr Failure kWrongRegex{"$0 has a wrong regular expression"};
constexpr Failure kGaveUp{"$0 gave up: the regular expression backtracks too much on this text"};

Compiled compile_regex(std::string_view pattern) { return Regex::compile(pattern); }

class RegexArgument {
 public:
  // Refuses a wrong constant. A wrong pattern in a column gives `if_wrong`.
  RegexArgument(const Binding& binding, size_t index, Failure if_wrong = kWrongRegex) : if_wrong_(if_wrong) {
    if (const std::optional<std::string_view> constant = binding.constant_text(index)) {
      if (const Compiled& regex = patterns_.get(*constant, compile_regex); !regex) {
        throw_invalid(absl::StrCat("wrong regular expression ", quote(*constant), ": ", regex.error()), binding.span);
      }
    }
  }

  // Gives what `use` makes of a search, which reads the groups up to `last_group`. NULL if there is no such group.
  template <typename Use, typename Outcome = std::invoke_result_t<Use, RegexSearch&>>
  Outcome search(std::string_view text, std::string_view pattern, int64_t last_group, const Use& use) {
    const Compiled& regex = patterns_.get(pattern, compile_regex);
    if (!regex || last_group < 0 || std::cmp_greater(last_group, regex->group_count())) {
      return regex ? kNullResult : if_wrong_;
    }
    RegexSearch search(*regex, text);
    const Outcome outcome = use(search);
    return search.gave_up() ? kGaveUp : outcome;
  }

 private:
  Failure if_wrong_;
  Prepared<Compiled> patterns_;
};

std::string_view between(const char* begin, std::string_view match) { return {begin, match.begin()}; }

Expression bind_regexp(Binding& binding) {
  binding.expect({kText, kText});
  const auto test = [regex = RegexArgument(binding, 1)](std::string_view text, std::string_view pattern) mutable {
    return regex.search(text, pattern, 0, [](RegexSearch& search) { return Result(search.next()); });
  };
  return binding.strict_call(Type::boolean(), vectorize(test));
}

Expression bind_count_or_instr(Binding& binding) {
  binding.expect({kText, kText});
  const auto measure = [counts = binding.name == "REGEXP_COUNT", regex = RegexArgument(binding, 1, kNullResult)](
                           std::string_view text, std::string_view pattern) mutable {
    return regex.search(text, pattern, 0, [&](RegexSearch& search) -> Result<int64_t> {
      int64_t count = 0;
      for (; search.next(); ++count) {
        if (!counts) {
          return static_cast<int64_t>(count_characters(between(text.begin(), search.match()))) + 1;
        }
      }
      return count;
    });
  };
  return binding.call(Type::integer(), vectorize(measure));
}

Expression bind_extract(Binding& binding) {
  const bool is_substr = binding.name == "REGEXP_SUBSTR";
  is_substr ? binding.expect({kText, kText}) : binding.expect({kText, kText, kInteger}, 1);
  binding.default_at(2, integer_literal(0));
  const auto extract = [regex = RegexArgument(binding, 1, is_substr ? kNullResult : kWrongRegex)](
                           Bytes& out, std::string_view text, std::string_view pattern, int64_t group) mutable {
    return regex.search(text, pattern, group, [&](RegexSearch& search) {
      const std::optional<std::string_view> found = search.next() ? search.group(group) : std::nullopt;
      append(out, found.value_or(""));
      return found ? Failure{} : kNullResult;
    });
  };
  return binding.call(Type::string(), vectorize(extract));
}

Expression bind_extract_all(Binding& binding) {
  binding.expect({kText, kText, kInteger}, 1);
  binding.default_at(2, integer_literal(1));
  const auto extract = [regex = RegexArgument(binding, 1, kNullResult)](
                           Column& out, std::string_view text, std::string_view pattern, int64_t group) mutable {
    return regex.search(text, pattern, group, [&](RegexSearch& search) {
      Column& parts = out.child(0);
      const size_t begin = parts.data().size();
      while (search.next()) {
        const std::optional<std::string_view> found = search.group(group);
        found ? parts.append_bytes(*found) : parts.append_null();
        if (!has_room(parts.data(), parts.data().size() - begin)) {
          return kTooLong;
        }
      }
      return Failure{};
    });
  };
  return binding.call(Type::array(Type::string()), vectorize(extract));
}

Expression bind_replace(Binding& binding) {
  binding.expect({kText, kText, kText});
  const auto replace = [regex = RegexArgument(binding, 1)](Bytes& out, std::string_view text, std::string_view pattern,
                                                           std::string_view replacement) mutable {
    return regex.search(text, pattern, 0, [&](RegexSearch& search) {
      const size_t begin = out.size();
      const char* copied = text.begin();
      for (; search.next(); copied = search.match().end()) {
        append_padded(out, between(copied, search.match()));
        append_padded(out, replacement);
        if (!has_room(out, out.size() - begin)) {
          return kTooLong;
        }
      }
      append(out, {copied, text.end()});
      return Failure{};
    });
  };
  return binding.strict_call(Type::string(), vectorize(replace));
}

class TextToMap {
 public:
  explicit TextToMap(const Binding& binding) : between_pairs_(binding, 1), inside_pair_(binding, 2) {}

  Failure operator()(Column& out, std::string_view text, std::string_view pair_pattern, std::string_view key_pattern) {
    keys_.clear();
    values_.clear();
    distinct_.clear();
    places_.clear();
    pairs_.clear();
    if (const Failure failure = split(between_pairs_, text, pair_pattern, SIZE_MAX, pairs_);
        failure.message != nullptr) {
      return failure;
    }
    while (!pairs_.empty() && pairs_.back().empty()) {
      pairs_.pop_back();
    }
    for (const std::string_view pair : pairs_) {
      halves_.clear();
      if (const Failure failure = split(inside_pair_, pair, key_pattern, 2, halves_); failure.message != nullptr) {
        return failure;
      }
      put(halves_[0], halves_.size() == 2 ? std::optional(halves_[1]) : std::nullopt);
    }
    append_cells(distinct_.values(), out.child(0));
    out.child(1).append_rows(values_, places_);
    return {};
  }

 private:
  // As Java's String.split(): an empty match at the start splits nothing off.
  static Failure split(RegexArgument& regex, std::string_view text, std::string_view pattern, size_t most_parts,
                       std::vector<std::string_view>& parts) {
    if (!pattern.empty() && pattern.find_first_of(R"(\^$.|?*+()[{)") == std::string_view::npos) {
      for (size_t end = 0; parts.size() + 1 < most_parts && (end = find_text(text, pattern)) < text.size();) {
        parts.push_back(text.substr(0, end));
        text.remove_prefix(end + pattern.size());
      }
      parts.push_back(text);
      return {};
    }
    return regex.search(text, pattern, 0, [&](RegexSearch& search) {
      const char* begin = text.begin();
      while (parts.size() + 1 < most_parts && search.next()) {
        if (search.match().end() != text.begin()) {
          parts.push_back(between(std::exchange(begin, search.match().end()), search.match()));
        }
      }
      parts.emplace_back(begin, text.end());
      return Failure{};
    });
  }

  void put(std::string_view key, std::optional<std::string_view> value) {
    const auto row = static_cast<uint32_t>(keys_.size());
    keys_.append_bytes(key);
    value ? values_.append_bytes(*value) : values_.append_null();
    const size_t place = distinct_.insert({.column = &keys_, .row = row});
    places_.resize(distinct_.values().size());
    places_[place] = row;
  }

  RegexArgument between_pairs_;
  RegexArgument inside_pair_;
  std::vector<std::string_view> pairs_;
  std::vector<std::string_view> halves_;
  Column keys_{Type::string()};
  Column values_{Type::string()};
  CellSet distinct_;
  std::vector<uint32_t> places_;  // The row of each distinct key's last value.
};

Expression bind_str_to_map(Binding& binding) {
  if (binding.size() == 1) {
    binding.arguments.insert(binding.arguments.end(), {text_literal(","), text_literal("=")});
  }
  binding.expect({kText, kText, kText});
  return binding.strict_call(Type::map(Type::string(), Type::string()), vectorize(TextToMap(binding)));
}

// SQL's patterns are regular expressions with LIKE's wildcards, and with no meaning for . ^ $ and the backslash.
Compiled compile_similar(std::string_view pattern, std::string_view escape) {
  std::string regex = "(?s)";
  bool in_class = false;
  const auto add_plain = [&](std::string_view character) {
    absl::StrAppend(&regex, absl::ascii_ispunct(character.front()) ? "\\" : "", character);
  };
  while (!pattern.empty()) {
    const bool escaped = !escape.empty() && absl::ConsumePrefix(&pattern, escape);
    const std::string_view character = first_characters(pattern, 1);
    if (escaped && character != escape &&
        (character.empty() || !std::string_view("[]()|^-+*_%?{}").contains(character))) {
      return std::unexpected("the escape must be followed by a special character or by itself");
    }
    if (const size_t end = pattern.find(":]"); !escaped && in_class && pattern.starts_with("[:") && end < 13) {
      const std::string name = absl::AsciiStrToUpper(pattern.substr(2, end - 2));
      absl::StrAppend(&regex, name == "SPACE" ? " " : absl::StrCat("\\p{", name == "WHITESPACE" ? "Space" : name, "}"));
      pattern.remove_prefix(end + 2);
      continue;
    }
    pattern.remove_prefix(character.size());
    if (!escaped && !in_class && (character == "%" || character == "_")) {
      regex += character == "%" ? ".*" : ".";
    } else if (!escaped && std::string_view(in_class ? "]^-" : "[()|+*?{},").contains(character)) {
      in_class = in_class ? character != "]" : character == "[";
      regex += character;
    } else {
      add_plain(character);
    }
  }
  return Regex::compile(regex, Regex::Extent::kWholeText);
}

Expression bind_similar(Binding& binding) {
  binding.expect({kText, kText, kText}, 1);
  const std::optional<std::string_view> escape = binding.size() == 3 ? binding.constant_text(2) : "";
  if (!escape || count_characters(*escape) != binding.size() - 2) {
    throw_invalid("the escape of SIMILAR TO must be one constant character", binding.span);
  }
  const auto compile = [escape = std::string(*escape)](std::string_view text) { return compile_similar(text, escape); };
  Prepared<Compiled> patterns;
  if (const std::optional<std::string_view> constant = binding.constant_text(1)) {
    if (const Compiled& regex = patterns.get(*constant, compile); !regex) {
      throw_invalid(absl::StrCat("wrong SIMILAR TO pattern ", quote(*constant), ": ", regex.error()), binding.span);
    }
  }
  const auto test = [patterns, compile, negated = binding.name.starts_with("NOT")](
                        std::string_view text, std::string_view pattern) mutable -> Result<bool> {
    const Compiled& regex = patterns.get(pattern, compile);
    if (!regex) {
      return Failure{"$0 has a wrong pattern"};
    }
    RegexSearch search(*regex, text);
    const bool matches = search.next();
    return search.gave_up() ? Result<bool>(kGaveUp) : matches != negated;
  };
  return binding.strict_call(Type::boolean(), vectorize(test));
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "SIMILAR TO,NOT SIMILAR TO",
     .syntax = "string [NOT] SIMILAR TO pattern [ESCAPE character]",
     .doc = "Like LIKE, with the groups, alternatives, classes and repeats of regular expressions.",
     .example = {"'ab12' SIMILAR TO '%[0-9]{2}'", "TRUE"},
     .bind = bind_similar},
    {.names = "REGEXP",
     .syntax = "REGEXP(string, regex)",
     .doc = "Whether a regular expression in Java's syntax matches anywhere.",
     .example = {"REGEXP('order-12', '[0-9]+')", "TRUE"},
     .bind = bind_regexp},
    {.names = "REGEXP_COUNT,REGEXP_INSTR",
     .syntax = "REGEXP_COUNT(string, regex), REGEXP_INSTR(string, regex)",
     .doc = "The number of matches, or where the first begins, counted from 1. Either is 0 without a match.",
     .example = {"REGEXP_COUNT('a1b22', '[0-9]+')", "2"},
     .bind = bind_count_or_instr},
    {.names = "REGEXP_EXTRACT,REGEXP_SUBSTR",
     .syntax = "REGEXP_EXTRACT(string, regex [, group]), REGEXP_SUBSTR(string, regex)",
     .doc = "The first match, or one of its groups. NULL if there is none.",
     .example = {"REGEXP_EXTRACT('order-12', '-([0-9]+)', 1)", "12"},
     .bind = bind_extract},
    {.names = "REGEXP_EXTRACT_ALL",
     .syntax = "REGEXP_EXTRACT_ALL(string, regex [, group])",
     .doc = "An array with a group of each match, by default the first. Group 0 is the whole match.",
     .example = {"REGEXP_EXTRACT_ALL('a1b22', '([0-9]+)')", "[1, 22]"},
     .bind = bind_extract_all},
    {.names = "REGEXP_REPLACE",
     .syntax = "REGEXP_REPLACE(string, regex, new)",
     .doc = "Replaces each match. The new text is plain: `$1` stands for itself.",
     .example = {"REGEXP_REPLACE('a1b22', '[0-9]+', '#')", "a#b#"},
     .bind = bind_replace},
    {.names = "STR_TO_MAP",
     .syntax = "STR_TO_MAP(string [, between_pairs, inside_pair])",
     .doc = "Splits text into a map, at two regular expressions that are by default `,` and `=`.",
     .example = {"STR_TO_MAP('a=1,b=2')", "{a=1, b=2}"},
     .bind = bind_str_to_map},
};

}  // namespace

std::span<const FunctionDefinition> regex_functions() { return kFunctions; }

}  // namespace millrace
