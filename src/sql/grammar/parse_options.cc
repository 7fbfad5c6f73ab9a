#include <utility>

#include "absl/strings/ascii.h"

#include "sql/grammar/grammar.h"
#include "sql/masking.h"

// Options and hints.
namespace millrace::sql {
namespace {

Name parse_hint_word(TokenCursor& in) {
  const SourceSpan span = in.here();
  if (in.at(Token::Kind::kString) || in.at(Token::Kind::kNumber)) {
    return {.text = in.take().text, .span = span};
  }
  return in.any_name("a hint's argument");
}

Hint parse_hint(TokenCursor& in) {
  Hint hint{.name = in.any_name("a hint")};
  absl::AsciiStrToUpper(&hint.name.text);
  if (hint.name.text == "OPTIONS") {
    hint.options = parse_options(in);
  } else if (!in.accept("( )") && in.accept("(")) {
    do {
      Name word = parse_hint_word(in);
      if (in.accept("=")) {
        hint.options.push_back(make_option(std::move(word), parse_hint_word(in)));
      } else {
        hint.arguments.push_back(std::move(word));
      }
    } while (in.accept(","));
    in.close_list();
  }
  return hint;
}

}  // namespace

RawOption make_option(Name key, Name value) {
  return {.key = std::move(key.text), .value = std::move(value.text), .key_span = key.span, .value_span = value.span};
}

Name parse_option_key(TokenCursor& in) {
  Name key = in.string("a key");
  // Later messages quote the key, so it must not be a key and a secret that lost the quotes between them.
  if (!looks_like_key(key.text)) {
    throw_invalid("this is no key; an option is written 'key' = 'value', so a quote may be missing", key.span);
  }
  return key;
}

Names parse_option_keys(TokenCursor& in) {
  in.expect("(");
  Names keys = in.list(parse_option_key);
  in.close_list();
  return keys;
}

RawOption parse_option(TokenCursor& in) {
  Name key = parse_option_key(in);
  in.expect("=");
  return make_option(std::move(key), in.string("a value"));
}

RawOptions parse_options(TokenCursor& in) {
  in.expect("(");
  // A comma may end the list: guides tell their readers to delete its last lines.
  RawOptions options;
  while (!in.at(")")) {
    options.push_back(parse_option(in));
    if (!in.accept(",")) {
      break;
    }
  }
  in.close_list();
  return options;
}

Hints parse_hints(TokenCursor& in) {
  Hints hints;
  if (in.accept("/*+")) {
    while (!in.accept("*/")) {
      hints.push_back(parse_hint(in));
      in.accept(",");
    }
  }
  return hints;
}

}  // namespace millrace::sql
