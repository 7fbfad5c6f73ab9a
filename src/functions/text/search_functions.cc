// Finding plain text in a string, and splitting at it.

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <utility>

#include "core/parse_value.h"
#include "functions/builtins.h"
#include "functions/text/characters.h"
#include "functions/vectorize_nested.h"

namespace millrace {
namespace {

using enum Family;

constexpr size_t kNone = std::string_view::npos;

int64_t position_at(std::string_view text, size_t byte) {
  return byte == kNone ? 0 : static_cast<int64_t>(count_characters(text.substr(0, byte))) + 1;
}

int64_t find_forwards(std::string_view text, std::string_view needle, int64_t from, int64_t occurrence) {
  if (needle.empty()) {
    return 1;
  }
  size_t found = find_text(text, needle, first_characters(text, std::max<int64_t>(from, 1) - 1).size());
  while (--occurrence > 0 && found != kNone) {
    found = find_text(text, needle, found + 1);
  }
  return position_at(text, found);
}

// The needle must end before the last `skipped` characters.
int64_t find_backwards(std::string_view text, std::string_view needle, size_t skipped, int64_t occurrence) {
  if (needle.empty()) {
    return position_at(text, text.size());
  }
  size_t found = text.substr(0, text.size() - last_characters(text, skipped).size()).rfind(needle);
  while (--occurrence > 0 && found != kNone) {
    found = found == 0 ? kNone : text.rfind(needle, found - 1);
  }
  return position_at(text, found);
}

Expression bind_position(Binding& binding) {
  binding.default_at(2, integer_literal(1));
  return binding.strict_call({kText, kText, kInteger}, Type::integer(),
                             vectorize([](std::string_view needle, std::string_view text, int64_t from) {
                               return find_forwards(text, needle, from, 1);
                             }));
}

Result<int64_t> instr(std::string_view text, std::string_view needle, int64_t from, int64_t occurrence) {
  if (occurrence < 1) {
    return Failure{"$0 counts occurrences from 1"};
  }
  if (from == 0) {
    return 0;
  }
  return from > 0 ? find_forwards(text, needle, from, occurrence)
                  : find_backwards(text, needle, -(from + 1), occurrence);
}

Expression bind_instr(Binding& binding) {
  binding.default_at(2, integer_literal(1));
  binding.default_at(3, integer_literal(1));
  return binding.strict_call({kText, kText, kInteger, kInteger}, Type::integer(), vectorize<instr>());
}

Expression bind_starts_or_ends_with(Binding& binding) {
  const auto test = [at_start = binding.name == "STARTSWITH"](std::string_view text, std::string_view part) {
    return at_start ? text.starts_with(part) : text.ends_with(part);
  };
  return binding.strict_call({kTextOrBytes, kTextOrBytes}, Type::boolean(), vectorize(test));
}

// An empty separator stands for any blank.
Failure split_index(Bytes& out, std::string_view text, std::string_view separator, int64_t index) {
  if (text.empty() || index < 0) {
    return kNullResult;
  }
  const auto next = [&] { return separator.empty() ? text.find_first_of(" \t\n\v\f\r") : find_text(text, separator); };
  for (; index > 0; --index) {
    const size_t found = next();
    if (found == kNone) {
      return kNullResult;
    }
    text.remove_prefix(found + std::max<size_t>(separator.size(), 1));
  }
  append_padded(out, text.substr(0, next()));
  return {};
}

Expression bind_split_index(Binding& binding) {
  if (binding.size() == 3 && binding.type(1).is_integer()) {
    Expression in_range =
        binding.resolve("BETWEEN", {binding.copies(1, 2)[0], integer_literal(1), integer_literal(255)});
    binding.arguments[1] = binding.resolve("CASE", std::move(in_range), binding.resolve("CHR", binding.arguments[1]));
  }
  return binding.call({kText, kText, kInteger}, Type::string(), vectorize<split_index>());
}

Failure split(Column& out, std::string_view text, std::string_view separator) {
  for (bool more = !text.empty(); more;) {
    const size_t end = separator.empty() ? first_characters(text, 1).size() : find_text(text, separator);
    out.child(0).append_bytes(text.substr(0, end));
    more = end < text.size();
    text.remove_prefix(more ? end + separator.size() : 0);
  }
  return {};
}

template <UBool (*kTest)(UChar32)>
bool consists_of(std::string_view text) {
  const bool any = !text.empty();
  while (!text.empty()) {
    if (kTest(take_code_point(text)) == 0) {
      return false;
    }
  }
  return any;
}

// Whatever Java's parsers of numbers take.
bool is_decimal(std::string_view text) {
  std::string_view number = trim(text);
  if (number.ends_with('d') || number.ends_with('D') || number.ends_with('f') || number.ends_with('F')) {
    number.remove_suffix(1);
  }
  double value = 0;
  return parse_floating(number, value) != Parsed::kMalformed || consists_of<u_isdigit>(absl::StripPrefix(text, "-"));
}

Expression bind_test(Binding& binding) {
  binding.expect({kAny});
  const Type type = binding.type(0);
  Kernel kernel;
  if (!type.is_text()) {
    const bool holds =
        binding.name == "IS_DIGIT" ? type.is_integer() : binding.name == "IS_DECIMAL" && type.is_numeric();
    kernel = vectorize([holds](Cell) { return holds; });
  } else if (binding.name == "IS_DECIMAL") {
    kernel = vectorize<is_decimal>();
  } else {
    kernel = binding.name == "IS_DIGIT" ? vectorize<consists_of<u_isdigit>>() : vectorize<consists_of<u_isalpha>>();
  }
  return binding.resolve("IS TRUE", binding.strict_call(Type::boolean(), std::move(kernel)));
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "POSITION,LOCATE",
     .syntax = "POSITION(part IN string [FROM start]), LOCATE(part, string [, start])",
     .doc = "Where a part first occurs, counted in characters from 1, or 0.",
     .example = {"POSITION('race' IN 'Millrace')", "5"},
     .bind = bind_position},
    {.names = "INSTR",
     .syntax = "INSTR(string, part [, start [, occurrence]])",
     .doc = "Like POSITION, for any occurrence. A negative start searches backwards from the end.",
     .example = {"INSTR('a.b.c', '.', -1)", "4"},
     .bind = bind_instr},
    {.names = "STARTSWITH,ENDSWITH",
     .syntax = "STARTSWITH(string, part), ENDSWITH(string, part)",
     .doc = "Tests an end of a string, or of bytes.",
     .example = {"STARTSWITH('Millrace', 'Mill')", "TRUE"},
     .bind = bind_starts_or_ends_with},
    {.names = "SPLIT_INDEX",
     .syntax = "SPLIT_INDEX(string, separator, index)",
     .doc = "One of the parts between separators, counted from 0, or NULL. The separator is plain text, or a "
            "character's code.",
     .example = {"SPLIT_INDEX('a,b,c', ',', 1)", "b"},
     .bind = bind_split_index},
    {.names = "SPLIT",
     .syntax = "SPLIT(string, separator)",
     .doc = "An array of the parts between separators. An empty separator splits into characters.",
     .example = {"SPLIT('a,b', ',')", "[a, b]"},
     .bind =
         [](Binding& binding) {
           return binding.strict_call({kText, kText}, Type::array(Type::string()), vectorize<split>());
         }},
    {.names = "IS_DIGIT,IS_ALPHA,IS_DECIMAL",
     .syntax = "IS_DIGIT(string), IS_ALPHA(string), IS_DECIMAL(string)",
     .doc = "Tests for nothing but digits, nothing but letters, or a number. FALSE for NULL and the empty string.",
     .example = {"IS_DIGIT('-1')", "FALSE"},
     .bind = bind_test},
};

}  // namespace

std::span<const FunctionDefinition> search_functions() { return kFunctions; }

}  // namespace millrace
