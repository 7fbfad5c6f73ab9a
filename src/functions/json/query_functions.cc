// Reading JSON that a string holds.

#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <utility>

#include "core/format_value.h"
#include "core/parse_value.h"
#include "functions/builtins.h"
#include "functions/clauses.h"
#include "functions/json/selector.h"
#include "functions/prepared.h"
#include "functions/vectorize_nested.h"

namespace millrace {
namespace {

using enum Family;
using enum json::Selection::Outcome;
using json::Selection;

constexpr Failure kHalfCharacter{"$0 finds half of a surrogate pair, which is no character"};

Failure unless_broken(bool whole_characters) { return whole_characters ? Failure{} : kHalfCharacter; }

// What follows the text and the path. Taking them leaves those two as the only arguments.
struct Clauses {
  struct Behaviour {
    std::string word;  // Such as NULL, ERROR, DEFAULT or EMPTY ARRAY. Empty if the clause is left out.
    Expression value = null_literal();
  };

  std::optional<Type> returning;
  std::string wrapper = "WITHOUT WRAPPER";
  Behaviour on_empty;
  Behaviour on_error;
  std::string text;  // Without the values of DEFAULT.

  Clauses(Binding& binding, std::initializer_list<std::string_view> allowed) {
    for (size_t i = 2; i < binding.size(); ++i) {
      binding.expect_at(i, kKeyword);
      std::string_view word = binding.keyword_at(i);
      absl::StrAppend(&text, " ", word);
      if (word == "RETURNING") {
        returning = binding.type(++i);
        absl::StrAppend(&text, " ", returning->with_nullable(true).to_string());
      } else if (word.ends_with(" WRAPPER")) {
        wrapper = std::exchange(word, "WRAPPER");
      } else {
        Behaviour& behaviour = absl::ConsumeSuffix(&word, " ON EMPTY") ? on_empty : on_error;
        absl::ConsumeSuffix(&word, " ON ERROR");
        behaviour = {.word = std::string(word), .value = word == "DEFAULT" ? binding.arguments[++i] : null_literal()};
      }
      if (!std::ranges::contains(allowed, word)) {
        binding.reject();
      }
    }
    binding.arguments.resize(std::min<size_t>(binding.size(), 2));
    binding.expect({kText, kText});
  }
};

class PathArgument {
 public:
  // Refuses a wrong constant.
  PathArgument(const Binding& binding, const Clauses& clauses)
      : if_empty_(clauses.on_empty.word), if_error_(clauses.on_error.word) {
    if (const std::optional<std::string_view> text = binding.constant_text(1)) {
      if (const auto& path = paths_.get(*text, json::parse_path); !path) {
        for (const char* name :
             {"min", "max", "avg", "sum", "stddev", "keys", "first", "last", "index", "concat", "append"}) {
          if (text->contains(absl::StrCat(".", name, "("))) {
            throw_unsupported(absl::StrCat(name, "() in a JSON path"), binding.span);
          }
        }
        throw_invalid(absl::StrCat("wrong JSON path ", quote(*text), ": ", path.error()), binding.span);
      }
    }
  }

  Selection select(std::string_view text, std::string_view path_text) {
    const auto& path = paths_.get(path_text, json::parse_path);
    lax_ = path && path->lax;
    return path ? selector_.select(text, *path) : Selection{.outcome = kError};
  }
  // What it means that the last path found a value of the wrong kind.
  Selection::Outcome mismatch() const { return lax_ ? kEmpty : kError; }

  const std::string& behaviour(Selection::Outcome outcome) const { return outcome == kEmpty ? if_empty_ : if_error_; }
  // The failure, if the outcome is one under the call's clauses.
  std::optional<Failure> failure(Selection::Outcome outcome) const {
    if (outcome == kGaveUp) {
      return Failure{"$0 gave up: the path matches too much of this text"};
    }
    if (outcome == kFound || behaviour(outcome) != "ERROR") {
      return std::nullopt;
    }
    return Failure{outcome == kEmpty ? "$0 finds nothing, and the call says ERROR ON EMPTY"
                                     : "$0 finds no such value or no JSON, and the call says ERROR ON ERROR"};
  }

 private:
  std::string if_empty_;
  std::string if_error_;
  Prepared<std::expected<json::Path, std::string>> paths_;
  json::Selector selector_;
  bool lax_ = false;
};

Expression bind_exists(Binding& binding) {
  const Clauses clauses(binding, {"TRUE", "FALSE", "UNKNOWN", "ERROR"});
  const auto exists = [path = PathArgument(binding, clauses)](std::string_view text,
                                                              std::string_view steps) mutable -> Result<bool> {
    const Selection found = path.select(text, steps);
    if (const std::optional<Failure> failure = path.failure(found.outcome)) {
      return *failure;
    }
    if (found.outcome != kError) {
      return found.outcome == kFound && !found.no_matches;
    }
    return path.behaviour(kError) == "UNKNOWN" ? Result<bool>(kNullResult) : path.behaviour(kError) == "TRUE";
  };
  return call_with_clauses(binding, clauses.text, Type::boolean(), vectorize(exists));
}

Expression bind_value(Binding& binding) {
  Clauses clauses(binding, {"RETURNING", "NULL", "ERROR", "DEFAULT"});
  const Type type = clauses.returning.value_or(Type::string());
  const auto value = [path = PathArgument(binding, clauses), whole = type.is_integer()](
                         Bytes& out, std::string_view text, std::string_view steps, Rest defaults) mutable {
    const Selection found = path.select(text, steps);
    if (found.outcome == kFound && !json::is_container(found.value)) {
      const bool has_fraction = whole && found.value.contains('.');  // A cast would cut it off.
      return has_fraction ? Failure{"$0 finds a value that is no integer"}
                          : unless_broken(json::append_text(found.value, out));
    }
    const Selection::Outcome outcome = found.outcome == kFound ? path.mismatch() : found.outcome;
    const size_t index = outcome == kEmpty ? 0 : 1;
    if (outcome == kGaveUp || index >= defaults.size() || defaults[index].is_null()) {
      return path.failure(outcome).value_or(kNullResult);
    }
    append(out, value_of<std::string_view>(defaults[index]));
    return Failure{};
  };
  if (clauses.on_empty.word == "DEFAULT" || clauses.on_error.word == "DEFAULT") {
    for (Clauses::Behaviour* behaviour : {&clauses.on_empty, &clauses.on_error}) {
      binding.arguments.push_back(coerce(std::move(behaviour->value), Type::string(), binding.context, binding.span));
    }
  }
  return coerce(call_with_clauses(binding, clauses.text, Type::string(), vectorize(value, 2)), type, binding.context,
                binding.span);
}

// What JSON_QUERY finds.
class Query {
 public:
  Query(const Binding& binding, const Clauses& clauses) : path_(binding, clauses), wrapper_(clauses.wrapper) {}

  Result<json::Value> find(std::string_view text, std::string_view steps, bool as_array) {
    Selection found = path_.select(text, steps);
    if (found.outcome == kFound) {
      if (wrapper_ == "WITH UNCONDITIONAL WRAPPER" ||
          (wrapper_ == "WITH CONDITIONAL WRAPPER" && found.value[0] != '[')) {
        return made_.load_whole(absl::StrCat("[", found.value, "]"));
      }
      if (found.value[0] == '[' || (found.value[0] == '{' && !as_array)) {
        return found.value;
      }
      found.outcome = found.value[0] == '{' ? kError : path_.mismatch();
    }
    const std::string& behaviour = path_.behaviour(found.outcome);
    if (found.outcome == kGaveUp || !behaviour.starts_with("EMPTY")) {
      return path_.failure(found.outcome).value_or(kNullResult);
    }
    return made_.load_whole(behaviour == "EMPTY ARRAY" ? "[]" : "{}");
  }

 private:
  PathArgument path_;
  std::string wrapper_;
  json::Document made_;
};

Expression bind_query(Binding& binding) {
  const Clauses clauses(binding, {"RETURNING", "WRAPPER", "NULL", "ERROR", "EMPTY ARRAY", "EMPTY OBJECT"});
  Query query(binding, clauses);
  if (!clauses.returning || clauses.returning->is_text()) {
    return call_with_clauses(binding, clauses.text, Type::string(),
                             vectorize([query](Bytes& out, std::string_view text, std::string_view steps) mutable {
                               const Result<json::Value> found = query.find(text, steps, false);
                               return found.value.empty() ? found.failure
                                                          : unless_broken(json::append_text(found.value, out));
                             }));
  }
  if (clauses.returning->id() != TypeId::kArray || !clauses.returning->child(0).is_text()) {
    throw_invalid("JSON_QUERY returns STRING or ARRAY<STRING>", binding.span);
  }
  const auto elements = [query](Column& out, std::string_view text, std::string_view steps) mutable {
    const Result<json::Value> found = query.find(text, steps, true);
    if (found.value.empty()) {
      return found.failure;
    }
    bool whole_characters = true;
    for (const json::Value element : json::children_of(found.value)) {
      if (element == "null") {
        out.child(0).append_null();
      } else {
        whole_characters &= json::append_text(element, out.child(0).data());
        out.child(0).finish_bytes();
      }
    }
    return unless_broken(whole_characters);
  };
  return call_with_clauses(binding, clauses.text, Type::array(Type::string()), vectorize(elements));
}

// The scanner lets these pass.
bool has_control_character_in_string(std::string_view value) {
  bool in_string = false;
  for (size_t i = 0; i < value.size(); i += value[i] == '\\' ? 2 : 1) {
    in_string ^= value[i] == '"';
    if (in_string && static_cast<unsigned char>(value[i]) < ' ') {
      return true;
    }
  }
  return false;
}

// Empty if the text is not JSON.
json::Value checked_value(json::Document& document, std::string_view text) {
  // An exception is slow, and most text that is not JSON shows it at once.
  if (const std::string_view trimmed = trim(text);
      trimmed.empty() || !std::string_view("{[\"tfn-0123456789").contains(trimmed[0])) {
    return {};
  }
  try {
    const json::Value value = document.load_whole(text);
    const bool suspect = holds(value, [](Chunk chunk) { return (chunk >= 0) & (chunk < ' '); });
    return suspect && has_control_character_in_string(value) ? json::Value() : value;
  } catch (const json::BrokenJson&) {
    return {};
  }
}

Expression bind_is_json(Binding& binding) {
  binding.expect({kText, kKeyword}, 1);
  const char kind = binding.size() == 2 ? binding.keyword_at(1).front() : 'V';
  const std::string clause = kind == 'V' ? "" : " " + binding.keyword_at(1);
  binding.arguments.resize(1);
  const auto test = [kind, negated = binding.name.contains("NOT"),
                     document = json::Document()](std::string_view text) mutable {
    const json::Value value = checked_value(document, text);
    if (value.empty()) {
      return negated;
    }
    const char found = json::is_container(value) ? (value[0] == '[' ? 'A' : 'O') : 'S';
    return (kind == 'V' || kind == found) != negated;
  };
  // A NULL holds no bytes, so it is no JSON.
  return call_with_clauses(binding, clause, Type::boolean().not_null(), vectorize(test, 0));
}

Expression bind_unquote(Binding& binding) {
  const auto unquote = [document = json::Document()](Bytes& out, std::string_view text) mutable {
    const json::Value value =
        text.starts_with('"') && text.ends_with('"') ? checked_value(document, text) : json::Value();
    if (value.empty()) {
      append(out, text);
      return Failure{};
    }
    return unless_broken(json::append_text(value, out));
  };
  return binding.strict_call({kText}, Type::string(), vectorize(unquote));
}

Expression bind_parse(Binding& binding) {
  binding.expect({kText, kBoolean}, 1);
  const bool is_variant = binding.name != "JSON";
  const bool tries = binding.name == "TRY_PARSE_JSON";
  const auto parse = [is_variant, tries, document = json::Document()](Bytes& out, std::string_view text,
                                                                      Rest flag) mutable {
    const json::Value value = checked_value(document, text);
    if (value.empty()) {
      return tries || (!is_variant && trim(text).empty()) ? kNullResult : Failure{"$0 finds text that is not JSON"};
    }
    const json::Normalized written = json::append_normalized(value, out, is_variant);
    const bool refuses = written.repeated_key && is_variant && (flag.size() == 0 || value_of<int64_t>(flag[0]) == 0);
    const Failure failure = refuses ? Failure{"$0 finds a key twice"} : unless_broken(written.whole_characters);
    return failure.message != nullptr && tries ? kNullResult : failure;
  };
  return binding.call(Type::string_as(is_variant ? Alias::kVariant : Alias::kJsonText), vectorize(parse));
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "IS JSON,IS NOT JSON",
     .syntax = "string IS [NOT] JSON [VALUE|SCALAR|ARRAY|OBJECT]",
     .doc = "Whether the text is JSON, of that kind. NULL is not.",
     .example = {"'[1]' IS JSON ARRAY", "TRUE"},
     .bind = bind_is_json,
     .notation = Notation::kPostfix},
    {.names = "JSON_EXISTS",
     .syntax = "JSON_EXISTS(string, path [TRUE|FALSE|UNKNOWN|ERROR ON ERROR])",
     .doc = "Whether a path finds a value other than null. Paths have keys, indexes, slices, `*`, `..`, filters and "
            "`length()`. What is missing is an error, or after `lax` an empty result.",
     .example = {R"(JSON_EXISTS('{"a": [1, 5]}', '$.a[?(@ > 3)]'))", "TRUE"},
     .bind = bind_exists},
    {.names = "JSON_VALUE",
     .syntax = "JSON_VALUE(string, path [RETURNING type] [NULL|ERROR|DEFAULT value ON EMPTY|ERROR]...)",
     .doc = "The scalar at a path, by default as a string, and NULL if there is none.",
     .example = {R"(JSON_VALUE('{"a": {"b": 7}}', '$.a.b'))", "7"},
     .bind = bind_value},
    {.names = "JSON_QUERY",
     .syntax = "JSON_QUERY(string, path [RETURNING ARRAY<STRING>] [WITH [CONDITIONAL] WRAPPER] [NULL|ERROR|EMPTY "
               "ARRAY|EMPTY OBJECT ON EMPTY|ERROR]...)",
     .doc = "The array or object at a path, with sorted keys. A wrapper puts what is found into an array.",
     .example = {R"(JSON_QUERY('[{"a": 1}, {"a": 2}]', '$[*].a'))", "[1,2]"},
     .bind = bind_query},
    {.names = "JSON_UNQUOTE",
     .syntax = "JSON_UNQUOTE(string)",
     .doc = "The text of a JSON string. Other text stays as it is.",
     .example = {R"(JSON_UNQUOTE('"\u00e9"'))", "é"},
     .bind = bind_unquote},
    {.names = "JSON",
     .syntax = "JSON(string)",
     .doc = "Text that JSON_OBJECT and JSON_ARRAY take as JSON, and do not quote. NULL for blank text.",
     .example = {"JSON_ARRAY(JSON('[1, 2]'))", "[[1,2]]"},
     .bind = bind_parse},
    {.names = "PARSE_JSON,TRY_PARSE_JSON",
     .syntax = "PARSE_JSON(string [, allow_repeated_keys]), TRY_PARSE_JSON(string [, allow_repeated_keys])",
     .doc = "The JSON as a VARIANT. Other text is a row error, or NULL under TRY_PARSE_JSON.",
     .example = {"PARSE_JSON('[1, true]')", "[1,true]"},
     .bind = bind_parse},
};

}  // namespace

std::span<const FunctionDefinition> json_query_functions() { return kFunctions; }

}  // namespace millrace
