#include <unicode/ucasemap.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "functions/builtins.h"
#include "functions/text/characters.h"
#include "functions/type_rules.h"
#include "functions/vectorize.h"

namespace millrace {
namespace {

using enum Family;

// The type of a part of a string.
Type varying(const Type& text) { return Type(TypeId::kVarchar, text.length()); }

int64_t char_length(std::string_view text) { return static_cast<int64_t>(count_characters(text)); }

Expression bind_char_length(Binding& binding) {
  binding.expect({kText});
  return binding.strict_call(Type::integer(), vectorize<char_length>());
}

// Unicode's full mapping, in which one character may become several.
void append_mapped_case(bool upper, std::string_view text, Bytes& out) {
  UErrorCode status = U_ZERO_ERROR;
  static const std::unique_ptr<UCaseMap, decltype(&ucasemap_close)> kRootLocale(ucasemap_open("", 0, &status),
                                                                                ucasemap_close);
  constexpr size_t kMaxGrowth = 3;
  const size_t begin = out.size();
  const size_t room = std::min<size_t>(text.size() * kMaxGrowth, INT32_MAX);
  const auto map = upper ? ucasemap_utf8ToUpper : ucasemap_utf8ToLower;
  const int32_t size = map(kRootLocale.get(), out.extend(room), static_cast<int32_t>(room), text.data(),
                           static_cast<int32_t>(text.size()), &status);
  ensure(U_SUCCESS(status) != 0, "a change of case fits its buffer");
  out.resize(begin + static_cast<size_t>(size));
}

template <bool kUpper>
void change_case(Bytes& out, std::string_view text) {
  char* place = out.extend(text.size());
  bool other_letters = false;
  for (const char byte : text) {
    const bool changes = static_cast<unsigned char>(byte - (kUpper ? 'a' : 'A')) < 26;
    *place++ = static_cast<char>(byte ^ (changes ? 'a' ^ 'A' : 0));
    // The characters that begin with E3 to E9 are Chinese and Japanese, and have no case.
    other_letters |= static_cast<unsigned char>(byte) >= 0xC0 && static_cast<unsigned char>(byte - 0xE3) > 6;
  }
  if (other_letters) {
    out.resize(out.size() - text.size());
    append_mapped_case(kUpper, text, out);
  }
}

template <bool kUpper>
Expression bind_change_case(Binding& binding) {
  binding.expect({kText});
  return binding.strict_call(plain(binding.type(0)), vectorize<change_case<kUpper>>());
}

// Joins the arguments. With a separator, which comes first, the others are left out where they are NULL.
Kernel join(bool has_separator) {
  return [has_separator](Call& call) {
    call.evaluate_arguments();
    Column& out = call.output();
    copy_mask(call.skipped(), out.nulls());
    for (size_t i = 0; i < (has_separator ? 1 : call.argument_count()); ++i) {
      mark_nulls(call.argument(i), out.nulls());
    }
    const auto text = [&](size_t index, size_t row) { return Reader<std::string_view>(call.argument(index))[row]; };
    for (size_t row = 0; row < call.rows(); ++row) {
      std::string_view separator;
      for (size_t i = has_separator ? 1 : 0; i < call.argument_count() && !out.is_null(row); ++i) {
        if (!has_separator) {
          append(out.data(), text(i, row));
        } else if (!call.argument(i).is_null(row)) {
          append(out.data(), std::exchange(separator, text(0, row)));
          append(out.data(), text(i, row));
        }
      }
      call.limit_string(row);
      out.offsets().push_back(static_cast<uint32_t>(out.data().size()));
    }
    return call.result();
  };
}

Expression bind_concat_operator(Binding& binding) {
  binding.expect({kText, kText});
  const int64_t length = int64_t{binding.type(0).length()} + binding.type(1).length();
  const Type type(std::max(binding.type(0).id(), binding.type(1).id()), static_cast<int32_t>(length));
  // A chain becomes one call, which copies each part once.
  if (Expression& left = binding.arguments[0];
      left.function && left.function->name == "||" && left.arguments.size() > 1) {
    std::vector<Expression> parts = std::move(left.arguments);
    parts.push_back(std::move(binding.arguments[1]));
    binding.arguments = std::move(parts);
  }
  return binding.strict_call(length >= Type::kMaxLength ? Type::string() : type, join(false));
}

Expression bind_concat(Binding& binding) {
  binding.expect_all(kText, 1);
  return binding.strict_call(Type::string(), join(false));
}

Expression bind_concat_ws(Binding& binding) {
  binding.expect_all(kText, 2);
  return binding.strict_call(Type::string(), join(true));
}

Failure substring(Bytes& out, std::string_view text, int64_t from, int64_t length) {
  if (length < 0) {
    return kNullResult;
  }
  if (from < 0) {
    from += char_length(text) + 1;
    if (from <= 0) {
      return {};
    }
  }
  text.remove_prefix(first_characters(text, static_cast<size_t>(std::max<int64_t>(from, 1) - 1)).size());
  append(out, first_characters(text, static_cast<size_t>(length)));
  return {};
}

Expression bind_substring(Binding& binding) {
  binding.expect({kText, kInteger, kInteger}, 1);
  const Type type = varying(binding.type(0));
  if (binding.size() == 2) {
    return binding.call(type, vectorize([](Bytes& out, std::string_view text, int64_t from) {
                          substring(out, text, from, INT64_MAX);
                        }));
  }
  return binding.call(type, vectorize<substring>());
}

Expression bind_trim(Binding& binding) {
  if (binding.size() == 1) {
    binding.expect({kText});
    binding.arguments.insert(binding.arguments.begin(), {keyword("BOTH"), text_literal(" ")});
  }
  binding.expect({kKeyword, kText, kText});
  const bool leading = binding.keyword_at(0) != "TRAILING";
  const bool trailing = binding.keyword_at(0) != "LEADING";
  const auto trim = [=](Bytes& out, Cell /*side*/, std::string_view characters, std::string_view text) {
    while (leading && !text.empty() && characters.contains(first_characters(text, 1))) {
      text.remove_prefix(first_characters(text, 1).size());
    }
    while (trailing && !text.empty() && characters.contains(last_characters(text, 1))) {
      text.remove_suffix(last_characters(text, 1).size());
    }
    append(out, text);
  };
  return binding.strict_call(varying(binding.type(2)), vectorize(trim));
}

Expression bind_side_trim(Binding& binding) {
  binding.expect({kText, kText}, 1);
  binding.default_at(1, text_literal(" "));
  const std::string_view side = binding.name == "BTRIM" ? "BOTH" : (binding.name == "LTRIM" ? "LEADING" : "TRAILING");
  Expression trimmed =
      binding.resolve("TRIM", {keyword(side), std::move(binding.arguments[1]), std::move(binding.arguments[0])});
  return side == "BOTH" ? coerce(std::move(trimmed), Type::string(), binding.context, binding.span) : trimmed;
}

Failure replace(Bytes& out, std::string_view text, std::string_view old_text, std::string_view new_text) {
  const size_t begin = out.size();
  if (old_text.empty()) {
    if (!has_room(out, UInt128{text.size()} * new_text.size())) {
      return kTooLong;
    }
    // The empty string is found before every character and at the end.
    for (append(out, new_text); !text.empty(); append(out, new_text)) {
      const std::string_view character = first_characters(text, 1);
      append(out, character);
      text.remove_prefix(character.size());
    }
    return {};
  }
  for (size_t found = find_text(text, old_text); found != std::string_view::npos; found = find_text(text, old_text)) {
    append_padded(out, text.substr(0, found));
    append_padded(out, new_text);
    text.remove_prefix(found + old_text.size());
    if (!has_room(out, out.size() - begin)) {
      return kTooLong;
    }
  }
  append_padded(out, text);
  return {};
}

Expression bind_replace(Binding& binding) {
  binding.expect({kText, kText, kText});
  return binding.strict_call(Type::string(), vectorize<replace>());
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "||",
     .syntax = "string || string",
     .doc = "Joins two strings.",
     .example = {"'a' || 'b'", "ab"},
     .bind = bind_concat_operator,
     .notation = Notation::kOperator},
    {.names = "CONCAT",
     .syntax = "CONCAT(string, ...)",
     .doc = "Joins strings.",
     .example = {"CONCAT('a', '-', 'b')", "a-b"},
     .bind = bind_concat},
    {.names = "CONCAT_WS",
     .syntax = "CONCAT_WS(separator, string, ...)",
     .doc = "Joins the strings that are not NULL, with the separator between them.",
     .example = {"CONCAT_WS('-', 'a', CAST(NULL AS STRING), 'b')", "a-b"},
     .bind = bind_concat_ws},
    {.names = "CHAR_LENGTH,CHARACTER_LENGTH",
     .syntax = "CHAR_LENGTH(string)",
     .doc = "Counts the characters. Also spelled CHARACTER_LENGTH.",
     .example = {"CHAR_LENGTH('né')", "2"},
     .bind = bind_char_length},
    {.names = "UPPER",
     .syntax = "UPPER(string)",
     .doc = "The string in upper case.",
     .example = {"UPPER('Straße')", "STRASSE"},
     .bind = bind_change_case<true>},
    {.names = "LOWER",
     .syntax = "LOWER(string)",
     .doc = "The string in lower case.",
     .example = {"LOWER('ÉCLAIR')", "éclair"},
     .bind = bind_change_case<false>},
    {.names = "SUBSTRING,SUBSTR",
     .syntax = "SUBSTRING(string FROM start [FOR length]), SUBSTR(string, start [, length])",
     .doc = "A part of the string. The start counts from 1, or from the end if negative. NULL for a negative length.",
     .example = {"SUBSTRING('Millrace' FROM 5 FOR 4)", "race"},
     .bind = bind_substring},
    {.names = "TRIM",
     .syntax = "TRIM([BOTH|LEADING|TRAILING] [characters] [FROM] string)",
     .doc = "Removes blanks, or any of the given characters, from the ends.",
     .example = {"TRIM(LEADING '0' FROM '0070')", "70"},
     .bind = bind_trim},
    {.names = "LTRIM,RTRIM,BTRIM",
     .syntax = "LTRIM(string [, characters]), RTRIM, BTRIM",
     .doc = "TRIM on the left, on the right or on both sides.",
     .example = {"RTRIM('1.500', '0')", "1.5"},
     .bind = bind_side_trim},
    {.names = "REPLACE",
     .syntax = "REPLACE(string, old, new)",
     .doc = "Replaces every occurrence of a string.",
     .example = {"REPLACE('a.b.c', '.', '/')", "a/b/c"},
     .bind = bind_replace},
};

}  // namespace

std::span<const FunctionDefinition> string_functions() { return kFunctions; }

}  // namespace millrace
