// Strings that are padded, repeated or rewritten by character.

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <array>
#include <utility>

#include "functions/builtins.h"
#include "functions/prepared.h"
#include "functions/text/characters.h"
#include "functions/type_rules.h"
#include "functions/vectorize_nested.h"

namespace millrace {
namespace {

using enum Family;

Expression bind_left_or_right(Binding& binding) {
  binding.expect({kText, kInteger});
  const auto cut = [left = binding.name == "LEFT"](Bytes& out, std::string_view text, int64_t length) {
    const auto count = static_cast<size_t>(std::max<int64_t>(length, 0));
    append_padded(out, left ? first_characters(text, count) : last_characters(text, count));
  };
  return binding.strict_call(Type(TypeId::kVarchar, binding.type(0).length()), vectorize(cut));
}

Failure repeat(Bytes& out, std::string_view text, int64_t times) {
  if (times <= 0 || text.empty()) {
    return {};
  }
  if (!has_room(out, UInt128{text.size()} * times)) {
    return kTooLong;
  }
  if (text.size() == 1) {
    out.append_copies(times, text.front());
    return {};
  }
  for (; times > 0; --times) {
    append_padded(out, text);
  }
  return {};
}

template <bool kLeft>
Failure pad(Bytes& out, std::string_view text, int64_t length, std::string_view filler) {
  const auto cycle = static_cast<int64_t>(count_characters(filler));
  if (length < 0 || cycle == 0) {
    return kNullResult;
  }
  text = first_characters(text, length);
  const auto missing = length - static_cast<int64_t>(count_characters(text));
  append_padded(out, kLeft ? "" : text);
  const Failure failure = repeat(out, filler, missing / cycle);
  append_padded(out, first_characters(filler, missing % cycle));
  append_padded(out, kLeft ? text : "");
  return failure;
}

Expression bind_pad(Binding& binding) {
  return binding.call({kText, kInteger, kText}, Type::string(),
                      binding.name == "LPAD" ? vectorize<pad<true>>() : vectorize<pad<false>>());
}

void reverse(Bytes& out, std::string_view text) {
  char* place = out.extend(text.size());
  if (is_ascii(text)) {
    std::ranges::reverse_copy(text, place);
    return;
  }
  while (!text.empty()) {
    const std::string_view character = last_characters(text, 1);
    place = std::ranges::copy(character, place).out;
    text.remove_suffix(character.size());
  }
}

void overlay(Bytes& out, std::string_view text, std::string_view replacement, int64_t from, Rest length) {
  if (text.empty() || from < 1) {
    append(out, text);
    return;
  }
  const std::string_view head = first_characters(text, from - 1);
  text.remove_prefix(head.size());
  const size_t replaced =
      length.size() == 0 ? count_characters(replacement) : std::max<int64_t>(value_of<int64_t>(length[0]), 0);
  append_padded(out, head);
  append_padded(out, replacement);
  append_padded(out, text.substr(first_characters(text, replaced).size()));
}

Expression bind_overlay(Binding& binding) {
  binding.expect({kText, kText, kInteger, kInteger}, 1);
  const int64_t length =
      std::min<int64_t>(int64_t{binding.type(0).length()} + binding.type(1).length(), Type::kMaxLength);
  return binding.strict_call(Type(TypeId::kVarchar, static_cast<int32_t>(length)), vectorize<overlay>());
}

void initcap(Bytes& out, std::string_view text) {
  bool in_word = false;
  while (!text.empty()) {
    const UChar32 character = take_code_point(text);
    if (character < 0x80) {
      out.push_back(in_word ? absl::ascii_tolower(character) : absl::ascii_toupper(character));
      in_word = absl::ascii_isalnum(character);
    } else {
      append_code_point(in_word ? u_tolower(character) : u_totitle(character), out);
      in_word = u_hasBinaryProperty(character, UCHAR_CASED) != 0;
    }
  }
}

Expression bind_initcap(Binding& binding) {
  binding.expect({kText});
  return binding.strict_call(plain(binding.type(0)), vectorize<initcap>());
}

// What each character becomes.
class Translation {
 public:
  Translation(std::string_view from, std::string_view to) {
    while (!from.empty()) {
      const UChar32 original = take_code_point(from);
      others_.try_emplace(original, to.empty() ? kRemoved : take_code_point(to));
    }
    for (UChar32 character = 0; character < 0x80; ++character) {
      ascii_[character] = look_up(character);
    }
  }

  void apply(std::string_view text, Bytes& out) const {
    while (!text.empty()) {
      const UChar32 character = take_code_point(text);
      if (const UChar32 result = character < 0x80 ? ascii_[character] : look_up(character); result != kRemoved) {
        append_code_point(result, out);
      }
    }
  }

 private:
  static constexpr UChar32 kRemoved = -1;

  UChar32 look_up(UChar32 character) const {
    const auto found = others_.find(character);
    return found == others_.end() ? character : found->second;
  }

  std::array<UChar32, 0x80> ascii_{};
  absl::flat_hash_map<UChar32, UChar32> others_;
};

Expression bind_translate(Binding& binding) {
  binding.expect({kText, kText, kText});
  // A NULL holds no bytes, so it counts as empty.
  const auto translate = [tables = Prepared<Prepared<Translation>>()](
                             Bytes& out, std::string_view text, std::string_view from, std::string_view to) mutable {
    tables.get(from, [](std::string_view) { return Prepared<Translation>(); })
        .get(to, [from](std::string_view new_to) { return Translation(from, new_to); })
        .apply(text, out);
  };
  return binding.call(Type::string().with_nullable(binding.type(0).nullable()), vectorize(translate, 1));
}

int64_t ascii(std::string_view text) { return text.empty() ? 0 : take_code_point(text); }

Failure chr(Bytes& out, int64_t code) {
  if (code >= 0 && !is_code_point(code)) {
    return {"$0: no character has that code"};
  }
  if (code >= 0) {
    append_code_point(static_cast<UChar32>(code), out);
  }
  return {};
}

Result<Cell> elt(int64_t index, Rest choices) {
  return index >= 1 && std::cmp_less_equal(index, choices.size()) ? choices[index - 1] : Cell{};
}

Expression bind_elt(Binding& binding) {
  if (binding.size() < 2) {
    binding.reject();
  }
  binding.expect_at(0, kInteger);
  std::vector<size_t> choices;
  for (size_t i = 1; i < binding.size(); ++i) {
    binding.expect_at(i, kTextOrBytes);
    choices.push_back(i);
  }
  return binding.call(binding.unify(choices).with_nullable(true), vectorize<elt>(1));
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "LEFT,RIGHT",
     .syntax = "LEFT(string, length), RIGHT(string, length)",
     .doc = "The first or last characters.",
     .example = {"RIGHT('Millrace', 4)", "race"},
     .bind = bind_left_or_right},
    {.names = "LPAD,RPAD",
     .syntax = "LPAD(string, length, filler), RPAD(string, length, filler)",
     .doc = "Fills up to a length on the left or right, or cuts to it. NULL for a negative length or an empty filler.",
     .example = {"LPAD('7', 3, '0')", "007"},
     .bind = bind_pad},
    {.names = "REPEAT",
     .syntax = "REPEAT(string, times)",
     .doc = "The string so many times.",
     .example = {"REPEAT('ab', 2)", "abab"},
     .bind =
         [](Binding& binding) { return binding.strict_call({kText, kInteger}, Type::string(), vectorize<repeat>()); }},
    {.names = "REVERSE",
     .syntax = "REVERSE(string)",
     .doc = "The characters from last to first.",
     .example = {"REVERSE('né')", "én"},
     .bind = [](Binding& binding) { return binding.strict_call({kText}, Type::string(), vectorize<reverse>()); }},
    {.names = "OVERLAY",
     .syntax = "OVERLAY(string PLACING new FROM start [FOR length])",
     .doc = "Replaces some characters, by default as many as the new text has. An empty string stays empty.",
     .example = {"OVERLAY('13812345678' PLACING '****' FROM 4)", "138****5678"},
     .bind = bind_overlay},
    {.names = "INITCAP",
     .syntax = "INITCAP(string)",
     .doc = "Begins each word with a capital, and puts the rest in lower case.",
     .example = {"INITCAP('mill RACE')", "Mill Race"},
     .bind = bind_initcap},
    {.names = "TRANSLATE,TRANSLATE3",
     .syntax = "TRANSLATE(string, from, to)",
     .doc = "Replaces each character of `from` with the one at its place in `to`, or removes it. These two count as "
            "empty if NULL.",
     .example = {"TRANSLATE('a-b_c', '-_', '.')", "a.bc"},
     .bind = bind_translate},
    {.names = "ASCII",
     .syntax = "ASCII(string)",
     .doc = "The code point of the first character, or 0.",
     .example = {"ASCII('A')", "65"},
     .bind = [](Binding& binding) { return binding.strict_call({kText}, Type::integer(), vectorize<ascii>()); }},
    {.names = "CHR",
     .syntax = "CHR(code)",
     .doc = "The character with a code point. Empty for a negative one.",
     .example = {"CHR(233)", "é"},
     .bind = [](Binding& binding) { return binding.strict_call({kInteger}, Type::string(), vectorize<chr>()); }},
    {.names = "ELT",
     .syntax = "ELT(index, string, ...)",
     .doc = "One of the strings, counted from 1, or NULL.",
     .example = {"ELT(2, 'a', 'b')", "b"},
     .bind = bind_elt},
};

}  // namespace

std::span<const FunctionDefinition> reshape_functions() { return kFunctions; }

}  // namespace millrace
