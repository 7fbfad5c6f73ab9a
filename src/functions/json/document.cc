#include "functions/json/document.h"

#include <absl/strings/strip.h>

#include <string>
#include <utility>

#include "core/format_value.h"
#include "core/parse_value.h"
#include "core/text/utf8.h"
#include "functions/cast/written_number.h"

namespace millrace::json {
namespace {

constexpr size_t kUsualItems = 8;

class Normalizer {
 public:
  Normalizer(Bytes& out, bool as_variant) : out_(out), as_variant_(as_variant) {}

  Normalized outcome;

  void write(Value value) {
    if (value.front() == '{') {
      write_object(value);
    } else if (value.front() == '[') {
      write_list('[', children_of(value), ']', [this](Value element) { write(element); });
    } else if (value.front() == '"') {
      append_compact(value, out_, outcome.whole_characters);
    } else if (is_number(value) && as_variant_) {
      write_variant_number(value);
    } else if (is_number(value) && !is_plain(value)) {
      WrittenNumber(value).append_as_big_decimal(out_);
    } else {
      append(out_, value);
    }
  }

 private:
  using Member = std::pair<std::string, Value>;

  // Whether Java surely writes the number as it stands.
  static bool is_plain(Value number) {
    return !number.starts_with("-0") && !number.starts_with("0.000000") &&
           std::ranges::none_of(number, [](char c) { return c > '9'; });
  }

  void write_variant_number(Value number) {
    const bool has_exponent = number.find_first_of("eE") != Value::npos;
    if (double real = 0; has_exponent && parse_floating(number, real) == Parsed::kOk) {
      format_floating(real, out_);
    } else if (!has_exponent && number.contains('.')) {
      append(out_, absl::StripSuffix(number.substr(0, number.find_last_not_of('0') + 1), "."));
    } else {
      append(out_, number);
    }
  }

  void write_object(Value object) {
    std::vector<Member> members;
    members.reserve(kUsualItems);
    for_each_member(object.data(), scratch_,
                    [&](std::string_view key, Value value) { members.emplace_back(key, value); });
    outcome.repeated_key |= !sort_members(members, &Member::first);
    write_list('{', members, '}', [this](const Member& member) {
      outcome.whole_characters &= is_utf8(member.first);
      format_json_string(member.first, out_);
      out_.push_back(':');
      write(member.second);
    });
  }

  void write_list(char open, const auto& items, char close, const auto& write_item) {
    out_.push_back(open);
    for (const auto& item : items) {
      append(out_, &item == items.data() ? "" : ",");
      write_item(item);
    }
    out_.push_back(close);
  }

  Bytes& out_;
  bool as_variant_;
  Bytes scratch_;
};

}  // namespace

const char* Document::load(std::string_view text) {
  static_assert(kVectorSlack >= kPadding);
  text_.clear();
  append(text_, text);
  append(text_, kTerminator);
  return skip_blanks(text_.data());
}

Value Document::load_whole(std::string_view text) {
  const Value value = value_at(load(text));
  if (const char* end = skip_blanks(value.end()); end != text_.data() + text.size()) {
    throw_broken(end, "the end");
  }
  return value;
}

std::vector<Value> children_of(Value value) {
  std::vector<Value> children;
  children.reserve(is_container(value) ? kUsualItems : 0);
  if (value.front() == '{') {
    Bytes scratch;
    for_each_member(value.data(), scratch, [&](std::string_view, Value child) { children.push_back(child); });
  } else if (value.front() == '[') {
    for (const char* p = value.data() + 1; next_item<']'>(p, children.empty()); p = children.back().end()) {
      children.push_back(value_at(p));
    }
  }
  return children;
}

bool append_text(Value value, Bytes& out) {
  if (value.front() != '"') {
    return append_normalized(value, out).whole_characters;
  }
  bool whole_characters = true;
  out.reserve(1);
  append_string(value.data(), out, whole_characters);
  return whole_characters;
}

Normalized append_normalized(Value value, Bytes& out, bool as_variant) {
  out.reserve(1);
  Normalizer normalizer(out, as_variant);
  normalizer.write(value);
  return normalizer.outcome;
}

}  // namespace millrace::json
