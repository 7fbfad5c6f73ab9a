#include "core/options.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/parse_value.h"
#include "core/references.h"
#include "core/sandbox.h"
#include "core/text/suggest.h"

namespace millrace {
namespace {

struct Unit {
  std::string_view names;
  int64_t factor;
};
// Flink's spellings. The empty name is a number with no unit.
constexpr auto kNoUnits = std::to_array<Unit>({{"", 1}});
constexpr auto kDurationUnits = std::to_array<Unit>({{"|ms|milli|millis|millisecond|milliseconds", 1},
                                                     {"s|sec|secs|second|seconds", 1000},
                                                     {"m|min|mins|minute|minutes", 60'000},
                                                     {"h|hour|hours", 3'600'000},
                                                     {"d|day|days", 86'400'000}});
constexpr auto kSizeUnits = std::to_array<Unit>({{"|b|bytes", 1},
                                                 {"k|kb|kib|kibibytes", int64_t{1} << 10},
                                                 {"m|mb|mib|mebibytes", int64_t{1} << 20},
                                                 {"g|gb|gib|gibibytes", int64_t{1} << 30},
                                                 {"t|tb|tib|tebibytes", int64_t{1} << 40}});

std::optional<std::string_view> find_choice(std::string_view choices, std::string_view text) {
  for (const std::string_view choice : absl::StrSplit(choices, '|')) {
    if (absl::EqualsIgnoreCase(choice, text)) {
      return choice;
    }
  }
  return std::nullopt;
}

std::optional<int64_t> parse_number(OptionType type, std::string_view text) {
  std::span<const Unit> units = kNoUnits;
  if (type != OptionType::kInteger) {
    units = type == OptionType::kDuration ? std::span<const Unit>(kDurationUnits) : kSizeUnits;
  }
  const size_t digits_end = std::min(text.find_first_not_of("+-0123456789"), text.size());
  int64_t value = 0;
  if (parse_integer(text.substr(0, digits_end), value) == Parsed::kOk) {
    for (const Unit& unit : units) {
      if (find_choice(unit.names, trim(text.substr(digits_end)))) {
        return __builtin_mul_overflow(value, unit.factor, &value) ? std::nullopt : std::optional(value);
      }
    }
  }
  return std::nullopt;
}

std::string describe_range(const Option& option, std::string_view unit) {
  if (option.max != INT64_MAX) {
    return absl::StrCat(", from ", option.min, " to ", option.max, unit);
  }
  return option.min == INT64_MIN ? "" : absl::StrCat(", at least ", option.min, unit);
}

// What the value should have been, or nothing if it is right. Spells a choice as declared.
std::optional<std::string> normalize(const Option& option, std::string& value) {
  switch (option.type) {
    case OptionType::kString:
    case OptionType::kSecret:
    case OptionType::kUrl:
      return std::nullopt;
    case OptionType::kBoolean:
    case OptionType::kChoice: {
      const std::string_view choices = option.type == OptionType::kBoolean ? "true|false" : option.choices;
      if (const auto choice = find_choice(choices, value)) {
        value = *choice;
        return std::nullopt;
      }
      return absl::StrCat("one of ", absl::StrReplaceAll(choices, {{"|", ", "}}));
    }
    default:
      break;
  }
  const std::optional<int64_t> number = parse_number(option.type, value);
  if (number && *number >= option.min && *number <= option.max) {
    return std::nullopt;
  }
  if (option.type == OptionType::kInteger) {
    return "a whole number" + describe_range(option, "");
  }
  return option.type == OptionType::kDuration ? "a duration such as 500ms, 10s or 5min" + describe_range(option, " ms")
                                              : "a size such as 64mb" + describe_range(option, " bytes");
}

std::string fill_in(const RawOption& raw) {
  try {
    return fill_in_references(raw.value);
  } catch (const Error& error) {
    throw_invalid(absl::StrCat("option '", raw.key, "': ", error.what()), raw.value_span);
  }
}

// The text that the pattern's '*' stands for; empty for a pattern without one.
std::optional<std::string_view> match_key(std::string_view pattern, std::string_view key) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) {
    return pattern == key ? std::optional<std::string_view>("") : std::nullopt;
  }
  const bool matches =
      absl::ConsumePrefix(&key, pattern.substr(0, star)) && absl::ConsumeSuffix(&key, pattern.substr(star + 1));
  return matches && !key.empty() ? std::optional(key) : std::nullopt;
}

// How a script that uses these aliases would write a declared key.
std::string their_key(OptionAliases aliases, const std::string& key) {
  for (const OptionAlias& alias : aliases) {
    if (const auto rest = match_key(alias.ours, key)) {
      return absl::StrReplaceAll(alias.theirs, {{"*", *rest}});
    }
  }
  return key;
}

// The value of an option in a sandbox.
std::string confine(const Option& option, const RawOption& raw, const Sandbox& sandbox) {
  if (option.use == OptionUse::kUndeclared) {
    throw_invalid(absl::StrCat("a job on the server cannot set '", raw.key, "'; remove it"), raw.key_span);
  }
  if (raw.value.contains("${env:") || raw.value.contains("${file:")) {
    throw_invalid(absl::StrCat("option '", raw.key,
                               "': a job on the server cannot read its environment or files; write the value itself, "
                               "or use a saved connection"),
                  raw.value_span);
  }
  return option.use == OptionUse::kFile ? sandbox.file(trim(raw.value), raw.value_span) : raw.value;
}

RawOption validate(const Option& option, const RawOption& raw, const Sandbox* sandbox) {
  RawOption valid = raw;
  valid.value = sandbox != nullptr ? confine(option, raw, *sandbox) : fill_in(raw);
  if (option.type == OptionType::kSecret) {
    hide_secret(valid.value);
    return valid;
  }
  // A lone blank or tab is a delimiter, not padding.
  if (option.type != OptionType::kString || !trim(valid.value).empty()) {
    valid.value = std::string(trim(valid.value));
  }
  if (const std::optional<std::string> wanted = normalize(option, valid.value)) {
    throw_invalid(absl::StrCat("option '", raw.key, "' must be ", *wanted, ", not ", quote(raw.value)), raw.value_span);
  }
  return valid;
}

}  // namespace

const RawOption* find_option(const RawOptions& raw, std::string_view key) {
  const auto found = std::find_if(raw.rbegin(), raw.rend(), [&](const RawOption& entry) { return entry.key == key; });
  return found == raw.rend() ? nullptr : &*found;
}

std::string declared_key(OptionAliases aliases, const std::string& key) {
  for (const OptionAlias& alias : aliases) {
    if (const auto rest = match_key(alias.theirs, key)) {
      return absl::StrReplaceAll(alias.ours, {{"*", *rest}});
    }
  }
  return key;
}

const Option* find_declaration(OptionTable table, std::string_view key) {
  auto option = std::ranges::find(table, key, &Option::key);
  if (option == table.end()) {
    option = std::ranges::find_if(table, [&](const Option& each) { return match_key(each.key, key).has_value(); });
  }
  return option == table.end() ? nullptr : &*option;
}

const RawOption* Options::find(const Option& option) const {
  const auto found = std::ranges::find(entries_, option.key, &Entry::declared_key);
  return found == entries_.end() ? nullptr : &found->raw;
}

bool Options::has(const Option& option) const { return find(option) != nullptr; }

std::string Options::text(const Option& option) const {
  const RawOption* raw = find(option);
  return raw != nullptr ? raw->value : std::string(option.fallback);
}

bool Options::boolean(const Option& option) const { return text(option) == "true"; }

int64_t Options::number(const Option& option) const {
  const std::optional<int64_t> number = parse_number(option.type, text(option));
  if (!number) {
    crash("the option is set or has a fallback");
  }
  return *number;
}

RawOptions Options::matching(const Option& option) const {
  RawOptions matches;
  for (const Entry& entry : entries_) {
    if (entry.declared_key == option.key) {
      matches.push_back(entry.raw);
      matches.back().key = match_key(option.key, entry.raw.key).value_or("");
    }
  }
  return matches;
}

SourceSpan Options::span(const Option& option) const {
  const RawOption* raw = find(option);
  return raw != nullptr ? raw->value_span : owner_;
}

void Options::reject(const Option& option, std::string_view problem) const {
  const auto entry = std::ranges::find(entries_, option.key, &Entry::declared_key);
  const bool written = entry != entries_.end() && !option.key.contains('*');
  const std::string key = written ? entry->written_key : their_key(aliases_, absl::StrCat(prefix_, option.key));
  throw_invalid(absl::StrCat("option '", key, "' ", problem), span(option));
}

OptionReader::OptionReader(RawOptions raw, SourceSpan owner, const Sandbox* sandbox)
    : owner_(owner), sandbox_(sandbox) {
  // Keeps the last entry of each key, sorted by key.
  std::ranges::reverse(raw);
  std::ranges::stable_sort(raw, {}, &RawOption::key);
  raw.erase(std::ranges::unique(raw, {}, &RawOption::key).begin(), raw.end());
  raw_ = std::move(raw);
  claimed_.resize(raw_.size());
}

void OptionReader::accept(OptionAliases aliases) {
  aliases_.insert(aliases_.end(), aliases.begin(), aliases.end());
  for (const OptionAlias& alias : aliases) {
    declared_keys_.emplace_back(alias.theirs);
  }
  for (size_t i = 0; i < raw_.size(); ++i) {
    const std::string ours = declared_key(aliases_, raw_[i].key);
    claimed_[i] = claimed_[i] || (ours.empty() && !raw_[i].key.empty());
    if (!ours.empty() && ours != raw_[i].key && find_option(raw_, ours) != nullptr) {
      throw_invalid(absl::StrCat("the options '", raw_[i].key, "' and '", ours, "' mean the same; remove one of them"),
                    raw_[i].key_span);
    }
  }
}

Options OptionReader::read(OptionTable table, std::string_view prefix) {
  Options options;
  options.sandbox_ = sandbox_;
  options.prefix_ = prefix;
  options.owner_ = owner_;
  options.aliases_ = aliases_;
  for (const Option& option : table) {
    declared_keys_.push_back(absl::StrCat(prefix, option.key));
  }
  // A wide table may be read once for each column. Without aliases, the keys with the prefix lie together.
  const std::string_view start = aliases_.empty() ? prefix : "";
  for (size_t i = std::ranges::lower_bound(raw_, start, {}, &RawOption::key) - raw_.begin();
       i < raw_.size() && raw_[i].key.starts_with(start); ++i) {
    const std::string full_key = declared_key(aliases_, raw_[i].key);
    std::string_view key = full_key;
    if (!absl::ConsumePrefix(&key, prefix)) {
      continue;
    }
    if (const Option* option = find_declaration(table, key)) {
      claimed_[i] = true;
      options.entries_.push_back(
          {.declared_key = option->key, .raw = validate(*option, raw_[i], sandbox_), .written_key = raw_[i].key});
      options.entries_.back().raw.key = key;
    }
  }
  for (const Option& option : table) {
    if (option.required && !options.has(option)) {
      reject_missing(absl::StrCat(prefix, option.key));
    }
  }
  return options;
}

void OptionReader::reject_missing(const std::string& declared) const {
  const std::string key = their_key(aliases_, declared);
  for (const RawOption& raw : raw_) {
    if (closest(raw.key, declared_keys_) == key) {
      throw_invalid(absl::StrCat("unknown option ", quote(raw.key), "; did you mean '", key, "'?"), raw.key_span);
    }
  }
  throw_invalid(absl::StrCat("the option '", key, "' is missing"), owner_);
}

void OptionReader::reject_unknown() const {
  for (size_t i = 0; i < raw_.size(); ++i) {
    if (claimed_[i]) {
      continue;
    }
    // For a pattern, suggests the key with the user's own word in place of the '*'.
    const std::vector<std::string> words = absl::StrSplit(raw_[i].key, '.');
    std::vector<std::string> candidates;
    for (const std::string& key : declared_keys_) {
      std::string_view middle = words.size() > 1 ? std::string_view(words[1]) : "*";
      if (key.ends_with('*') && words.size() > 1) {
        middle = std::string_view(raw_[i].key).substr(words[0].size() + 1);
      }
      candidates.push_back(absl::StrReplaceAll(key, {{"*", middle}}));
    }
    // A short form is too many letters away to pass for a misspelling.
    const std::string_view meant = raw_[i].key == "user" ? "username" : std::string_view(raw_[i].key);
    throw_invalid(absl::StrCat("unknown option ", quote(raw_[i].key), did_you_mean(meant, candidates)),
                  raw_[i].key_span);
  }
}

std::string mask_url(std::string_view url) {
  const size_t scheme_end = url.find("//");
  const size_t host = scheme_end == std::string_view::npos ? 0 : scheme_end + 2;
  const size_t parameters = std::min(url.find_first_of("?;#"), url.size());
  const size_t at = url.rfind('@');
  if (at == std::string_view::npos || at < host) {
    return std::string(url.substr(0, parameters));
  }
  // With an '@' after the '?', either part could be inside a password.
  return absl::StrCat(url.substr(0, std::min(host, parameters)),
                      at < parameters ? url.substr(at + 1, parameters - at - 1) : "...");
}

std::string to_markdown(OptionTable table, std::string_view prefix) {
  std::string text = "| Option | Default | Meaning |\n|---|---|---|\n";
  for (const Option& option : table) {
    const std::string fallback = option.fallback.empty() ? "" : absl::StrCat("`", option.fallback, "`");
    const std::string choices =
        option.choices.empty() ? ""
                               : absl::StrCat(" One of `", absl::StrReplaceAll(option.choices, {{"|", "`, `"}}), "`.");
    absl::StrAppend(&text, "| `", prefix, option.key, "` | ", option.required ? "required" : fallback, " | ",
                    option.doc, choices, " |\n");
  }
  return text;
}

std::string to_markdown(OptionAliases aliases) {
  std::string text = "| Option | Stands for |\n|---|---|\n";
  for (const OptionAlias& alias : aliases) {
    absl::StrAppend(&text, "| `", alias.theirs, "` | ",
                    alias.ours.empty() ? "No effect." : absl::StrCat("`", alias.ours, "`"), " |\n");
  }
  return text;
}

}  // namespace millrace
