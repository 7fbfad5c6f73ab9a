// Writing SQL values as JSON.

#include <absl/strings/str_cat.h>
#include <unicode/utf16.h>

#include <algorithm>
#include <array>
#include <utility>

#include "functions/builtins.h"
#include "functions/clauses.h"
#include "functions/json/value_writer.h"
#include "functions/text/characters.h"
#include "functions/text/hex.h"
#include "functions/vectorize.h"

namespace millrace {
namespace {

using enum Family;
using json::ValueWriter;

// Checks that each argument has a form in JSON, and tells which are JSON already.
std::vector<Alias> aliases_of_values(Binding& binding) {
  binding.expect_all(kAny, 0);
  std::vector<Alias> aliases;
  for (const Expression& argument : binding.arguments) {
    if (!json::is_writable(argument.type)) {
      throw_invalid(absl::StrCat(argument.type.to_string(),
                                 " has no form in JSON, which lacks intervals and whose keys are strings"),
                    binding.span);
    }
    aliases.push_back(argument.type.alias());
  }
  return aliases;
}

// Takes the clause from the end of the arguments.
bool leaves_out_nulls(Binding& binding, bool by_default) {
  if (binding.size() == 0 || !is_keyword(binding.arguments.back())) {
    return by_default;
  }
  const std::string clause = binding.keyword_at(binding.size() - 1);
  if (clause != "NULL ON NULL" && clause != "ABSENT ON NULL") {
    binding.reject();
  }
  binding.arguments.pop_back();
  return clause == "ABSENT ON NULL";
}

Expression bind_array(Binding& binding) {
  const bool absent = leaves_out_nulls(binding, true);
  const auto write = [absent, aliases = aliases_of_values(binding), writer = ValueWriter()](Bytes& out,
                                                                                            Rest values) mutable {
    std::string_view separator;
    out.push_back('[');
    for (size_t i = 0; i < values.size(); ++i) {
      if (!absent || !values[i].is_null()) {
        append(out, std::exchange(separator, ","));
        writer.write(values[i], aliases[i], out);
      }
    }
    out.push_back(']');
  };
  return call_with_clauses(binding, absent ? "" : " NULL ON NULL", Type::string_as(Alias::kJsonText).not_null(),
                           vectorize(write, 0));
}

Expression bind_object(Binding& binding) {
  const bool absent = leaves_out_nulls(binding, false);
  if (binding.size() % 2 != 0) {
    binding.reject();
  }
  std::vector<size_t> order;
  for (size_t i = 0; i < binding.size(); i += 2) {
    binding.expect_at(i, kText);
    order.push_back(i);
  }
  // Constant keys are sorted once.
  if (std::ranges::all_of(order, [&](size_t key) { return binding.constant_text(key).has_value(); })) {
    std::ranges::stable_sort(order, {}, [&](size_t key) { return *binding.constant_text(key); });
  }
  const auto write = [absent, order, aliases = aliases_of_values(binding), writer = ValueWriter(),
                      members = std::vector<ValueWriter::Member>()](Bytes& out, Rest pairs) mutable {
    members.clear();
    for (const size_t key : order) {
      if (pairs[key].is_null()) {
        return Failure{"$0 has a key that is NULL"};
      }
      if (!absent || !pairs[key + 1].is_null()) {
        members.push_back(
            {.key = value_of<std::string_view>(pairs[key]), .value = pairs[key + 1], .alias = aliases[key + 1]});
      }
    }
    writer.write_object(members, out);
    return Failure{};
  };
  return call_with_clauses(binding, absent ? " ABSENT ON NULL" : "", Type::string_as(Alias::kJsonText).not_null(),
                           vectorize(write, 0));
}

Expression bind_string(Binding& binding) {
  binding.expect({kAny});
  const auto write = [alias = aliases_of_values(binding)[0], writer = ValueWriter()](Bytes& out, Cell value) mutable {
    writer.write(value, alias, out);
  };
  return binding.strict_call(Type::string(), vectorize(write));
}

void append_unit_escape(uint32_t unit, Bytes& out) {
  const std::array<char, 2> bytes{static_cast<char>(unit >> 8), static_cast<char>(unit)};
  append(out, "\\u");
  append_hex({bytes.data(), bytes.size()}, kLowerHexDigits, out);
}

void quote_in_ascii(Bytes& out, std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\/\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  out.push_back('"');
  while (!text.empty()) {
    const UChar32 character = take_code_point(text);
    if (character >= ' ' && character < 0x80 && character != '"' && character != '\\' && character != '/') {
      out.push_back(static_cast<char>(character));
    } else if (const size_t known = kEscaped.find(static_cast<char>(character));
               character < 0x80 && known < kEscaped.size()) {
      out.push_back('\\');
      out.push_back(kLetters[known]);
    } else if (U_IS_BMP(character)) {
      append_unit_escape(character, out);
    } else {
      append_unit_escape(U16_LEAD(character), out);
      append_unit_escape(U16_TRAIL(character), out);
    }
  }
  out.push_back('"');
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "JSON_OBJECT",
     .syntax = "JSON_OBJECT([KEY] key VALUE value, ... [NULL|ABSENT ON NULL])",
     .doc =
         "A JSON object with sorted keys. NULL becomes null by default. Objects and arrays from these functions nest.",
     .example = {"JSON_OBJECT('b' VALUE 1, 'a' VALUE JSON_ARRAY('x'))", R"({"a":["x"],"b":1})"},
     .bind = bind_object},
    {.names = "JSON_ARRAY",
     .syntax = "JSON_ARRAY(value, ... [NULL|ABSENT ON NULL])",
     .doc = "A JSON array. NULL is left out by default.",
     .example = {"JSON_ARRAY(1, 'a', TRUE)", R"([1,"a",true])"},
     .bind = bind_array},
    {.names = "JSON_STRING",
     .syntax = "JSON_STRING(a)",
     .doc = "A value as JSON.",
     .example = {"JSON_STRING(MAP['a', 1])", R"({"a":1})"},
     .bind = bind_string},
    {.names = "JSON_QUOTE",
     .syntax = "JSON_QUOTE(string)",
     .doc = "The text as a JSON string, all in ASCII.",
     .example = {"JSON_QUOTE('é')", R"("\u00e9")"},
     .bind =
         [](Binding& binding) { return binding.strict_call({kText}, Type::string(), vectorize<quote_in_ascii>()); }},
};

}  // namespace

std::span<const FunctionDefinition> json_constructor_functions() { return kFunctions; }

}  // namespace millrace
