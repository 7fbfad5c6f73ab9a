// Between bytes or numbers and their text.

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <unicode/ucnv.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <utility>

#include "core/format_value.h"
#include "core/text/utf8.h"
#include "functions/builtins.h"
#include "functions/prepared.h"
#include "functions/text/hex.h"
#include "functions/vectorize.h"

namespace millrace {
namespace {

using enum Family;

template <int kBase>
void write_unsigned(Bytes& out, int64_t value) {
  char* begin = out.extend(64);
  char* end = std::to_chars(begin, out.end(), static_cast<uint64_t>(value), kBase).ptr;
  std::transform(begin, end, begin, absl::ascii_toupper);
  out.resize(end - out.begin());
}

Expression bind_hex(Binding& binding) {
  if (binding.size() == 1 && binding.type(0).is_integer()) {
    return binding.strict_call(Type::string(), vectorize<write_unsigned<16>>());
  }
  return binding.strict_call({kTextOrBytes}, Type::string(), vectorize([](Bytes& out, std::string_view bytes) {
                               append_hex(bytes, kUpperHexDigits, out);
                             }));
}

Failure unhex(Bytes& out, std::string_view text) {
  int all_bits = 0;
  char* place = out.extend((text.size() + 1) / 2);
  for (size_t low = 1 - (text.size() % 2); low < text.size(); low += 2) {
    const int byte = (low == 0 ? 0 : hex_value(text[low - 1]) * 16) + hex_value(text[low]);
    all_bits |= byte;
    *place++ = static_cast<char>(byte);
  }
  return all_bits < 0 ? kNullResult : Failure{};
}

Expression bind_to_base64(Binding& binding) {
  return binding.strict_call({kTextOrBytes}, Type::string(), vectorize([](Bytes& out, std::string_view bytes) {
                               append(out, absl::Base64Escape(bytes));
                             }));
}

Expression bind_from_base64(Binding& binding) {
  const auto decode = [bytes = std::string()](Bytes& out, std::string_view text) mutable {
    // Abseil would pass over blanks, and take dots for padding.
    if (std::ranges::any_of(text, [](char c) { return c <= ' ' || c == '.'; }) || !absl::Base64Unescape(text, &bytes)) {
      return Failure{"$0 finds text that is not base64"};
    }
    append(out, bytes);
    return Failure{};
  };
  return make_cast(binding.strict_call({kTextOrBytes}, Type::bytes(), vectorize(decode)), Type::string(),
                   binding.context, binding.span);
}

using Converter = std::shared_ptr<UConverter>;

Converter open_converter(std::string_view name, bool encodes) {
  // ICU would also take options and paths.
  if (name.empty() ||
      !std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; })) {
    return nullptr;
  }
  // Java writes UTF-16 with a mark, and the high byte first.
  const bool marked = encodes && ucnv_compareNames(std::string(name).c_str(), "UTF-16") == 0;
  UErrorCode status = U_ZERO_ERROR;
  Converter converter(ucnv_open(marked ? "UnicodeBig" : std::string(name).c_str(), &status), ucnv_close);
  if (converter && ucnv_getMinCharSize(converter.get()) == 1) {
    ucnv_setSubstChars(converter.get(), "?", 1, &status);
  }
  return converter;
}

// As in Java, a character that the set lacks becomes ?, and bytes that are no character U+FFFD.
template <bool kEncodes>
Failure transcode(Bytes& out, std::string_view input, std::string_view charset) {
  if (absl::EqualsIgnoreCase(charset, "UTF-8") && (kEncodes || is_utf8(input))) {
    append(out, input);
    return {};
  }
  thread_local Prepared<Converter> converters;
  const Converter& converter =
      converters.get(charset, [](std::string_view name) { return open_converter(name, kEncodes); });
  if (!converter) {
    return {"$0 names an unknown character set"};
  }
  const size_t room = (input.size() + 2) * 8;
  if (input.empty() || !has_room(out, input.size())) {
    return input.empty() ? Failure{} : kTooLong;
  }
  UErrorCode status = U_ZERO_ERROR;
  char* place = out.extend(room);
  const auto capacity = static_cast<int32_t>(room);
  const auto length = static_cast<int32_t>(input.size());
  const int32_t size =
      kEncodes ? ucnv_fromAlgorithmic(converter.get(), UCNV_UTF8, place, capacity, input.data(), length, &status)
               : ucnv_toAlgorithmic(UCNV_UTF8, converter.get(), place, capacity, input.data(), length, &status);
  if (U_FAILURE(status) != 0) {
    return {"$0 cannot convert the text"};
  }
  out.resize(place + size - out.begin());
  return {};
}

Expression bind_transcode(Binding& binding) {
  binding.expect({kTextOrBytes, kText});
  if (const std::optional<std::string_view> name = binding.constant_text(1); name && !open_converter(*name, false)) {
    throw_invalid(absl::StrCat("unknown character set ", quote(*name), "; use a name such as 'UTF-8' or 'GBK'"),
                  binding.span);
  }
  if (binding.name == "DECODE") {
    return binding.strict_call(Type::string(), vectorize<transcode<false>>());
  }
  return binding.strict_call({kText, kText}, Type::bytes(), vectorize<transcode<true>>());
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "BIN",
     .syntax = "BIN(integer)",
     .doc = "The binary digits. A negative number has 64.",
     .example = {"BIN(6)", "110"},
     .bind =
         [](Binding& binding) {
           return binding.strict_call({kInteger}, Type::string(), vectorize<write_unsigned<2>>());
         }},
    {.names = "HEX",
     .syntax = "HEX(integer), HEX(string)",
     .doc = "The hexadecimal digits of a number, or of a string's bytes.",
     .example = {"HEX(255)", "FF"},
     .bind = bind_hex},
    {.names = "UNHEX",
     .syntax = "UNHEX(string)",
     .doc = "The bytes for hexadecimal digits. NULL for other text.",
     .example = {"UNHEX('1FF')", "x'01ff'"},
     .bind = [](Binding& binding) { return binding.call({kText}, Type::bytes(), vectorize<unhex>()); }},
    {.names = "TO_BASE64",
     .syntax = "TO_BASE64(string)",
     .doc = "A string or bytes in base64.",
     .example = {"TO_BASE64('ab')", "YWI="},
     .bind = bind_to_base64},
    {.names = "FROM_BASE64",
     .syntax = "FROM_BASE64(string)",
     .doc = "The text in base64. Bytes that are not UTF-8 are a row error, unless the call is cast to BYTES.",
     .example = {"FROM_BASE64('YWI=')", "ab"},
     .bind = bind_from_base64},
    {.names = "ENCODE,DECODE",
     .syntax = "ENCODE(string, charset), DECODE(bytes, charset)",
     .doc = "Converts between text and its bytes in a character set. What does not convert becomes `?` or U+FFFD.",
     .example = {"ENCODE('中', 'GBK')", "x'd6d0'"},
     .bind = bind_transcode},
};

}  // namespace

std::span<const FunctionDefinition> encoding_functions() { return kFunctions; }

}  // namespace millrace
