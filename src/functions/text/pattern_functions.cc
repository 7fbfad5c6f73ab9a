#include <absl/strings/str_cat.h>

#include <algorithm>
#include <string>

#include "core/format_value.h"
#include "functions/builtins.h"
#include "functions/text/characters.h"
#include "functions/vectorize.h"

namespace millrace {
namespace {

using enum Family;

// A LIKE pattern, as the pieces between its % signs. The first piece must begin the text and the last must end it;
// taking the leftmost match of each of the others never needs a second try.
class LikePattern {
 public:
  // False if the escape is not one character, or precedes anything but itself or a wildcard.
  bool compile(std::string_view pattern, std::optional<std::string_view> escape) {
    pieces_.assign(1, "");
    const auto next = [&pattern] {
      const std::string_view character = first_characters(pattern, 1);
      pattern.remove_prefix(character.size());
      return character;
    };
    while (!pattern.empty()) {
      const std::string_view character = next();
      if (character == escape) {
        const std::string_view escaped = next();
        if (escaped != escape && escaped != "%" && escaped != "_") {
          return false;
        }
        pieces_.back() += escaped;
      } else if (character == "%") {
        pieces_.emplace_back();
      } else {
        pieces_.back() += character == "_" ? std::string_view(&kAnyCharacter, 1) : character;
      }
    }
    has_any_character_ =
        std::ranges::any_of(pieces_, [](const std::string& each) { return each.contains(kAnyCharacter); });
    return !escape || count_characters(*escape) == 1;
  }

  bool matches(std::string_view text) const {
    if (!take_prefix(pieces_.front(), text)) {
      return false;
    }
    if (pieces_.size() == 1) {
      return text.empty();
    }
    for (size_t i = 1; i + 1 < pieces_.size(); ++i) {
      if (!take_through(pieces_[i], text)) {
        return false;
      }
    }
    if (!has_any_character_) {
      return text.ends_with(pieces_.back());
    }
    text = last_characters(text, count_characters(pieces_.back()));
    return take_prefix(pieces_.back(), text);
  }

 private:
  // Stands for _. UTF-8 has no such byte.
  static constexpr char kAnyCharacter = '\xFF';

  static bool take_prefix(std::string_view piece, std::string_view& text) {
    std::string_view rest = text;
    for (const char byte : piece) {
      if (rest.empty() || (byte != kAnyCharacter && byte != rest.front())) {
        return false;
      }
      rest.remove_prefix(byte == kAnyCharacter ? first_characters(rest, 1).size() : 1);
    }
    text = rest;
    return true;
  }

  // Drops the text up to the end of the piece's first match.
  bool take_through(std::string_view piece, std::string_view& text) const {
    if (!has_any_character_) {
      const size_t found = find_text(text, piece);
      if (found != std::string_view::npos) {
        text.remove_prefix(found + piece.size());
      }
      return found != std::string_view::npos;
    }
    while (!take_prefix(piece, text)) {
      if (text.empty()) {
        return false;
      }
      text.remove_prefix(first_characters(text, 1).size());
    }
    return true;
  }

  std::vector<std::string> pieces_;
  bool has_any_character_ = false;
};

constexpr std::string_view kEscapeRule = "the escape must be one character, followed by %, _ or itself";

Kernel like_kernel(const Binding& binding, bool negated) {
  const std::optional<std::string_view> pattern = binding.constant_text(1);
  const std::optional<std::string_view> escape = binding.size() == 3 ? binding.constant_text(2) : std::nullopt;
  if (pattern && (escape || binding.size() == 2)) {
    LikePattern compiled;
    if (!compiled.compile(*pattern, escape)) {
      throw_invalid(absl::StrCat("wrong LIKE pattern ", quote(*pattern), ": ", kEscapeRule), binding.span);
    }
    return vectorize([compiled, negated](std::string_view text) { return compiled.matches(text) != negated; });
  }
  auto match = [compiled = LikePattern(), negated](std::string_view text, std::string_view row_pattern,
                                                   std::optional<std::string_view> row_escape) mutable -> Result<bool> {
    if (!compiled.compile(row_pattern, row_escape)) {
      return Failure{"$0 has a wrong escape"};
    }
    return compiled.matches(text) != negated;
  };
  if (binding.size() == 2) {
    return vectorize([match](std::string_view a, std::string_view b) mutable { return match(a, b, std::nullopt); });
  }
  return vectorize(
      [match](std::string_view a, std::string_view b, std::string_view c) mutable { return match(a, b, c); });
}

Expression bind_like(Binding& binding) {
  binding.expect({kText, kText, kText}, 1);
  return binding.strict_call(Type::boolean(), like_kernel(binding, binding.name == "NOT LIKE"));
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "LIKE,NOT LIKE",
     .syntax = "string [NOT] LIKE pattern [ESCAPE character]",
     .doc = "Matches the whole string: `%` is any run of characters and `_` is one. There is no escape by default.",
     .example = {"'100%' LIKE '1_0!%' ESCAPE '!'", "TRUE"},
     .bind = bind_like},
};

}  // namespace

std::span<const FunctionDefinition> pattern_functions() { return kFunctions; }

}  // namespace millrace
