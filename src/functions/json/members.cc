#include "functions/json/members.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "core/format_value.h"
#include "functions/call.h"
#include "functions/clauses.h"
#include "functions/json/document.h"
#include "functions/json/path.h"

namespace millrace::json {
namespace {

// With fewer, copying the members costs as much as it saves.
constexpr size_t kFewestKeys = 3;
// Each key costs something in every row, even in one that no call reads it from.
constexpr size_t kMostKeys = 64;

// Gives a ROW with a short text for each key, on which a path that begins with the key finds what it would on the
// whole.
class MemberTexts {
 public:
  explicit MemberTexts(std::span<const std::string> keys) : values_(keys.size()) {
    for (const std::string& key : keys) {
      places_.emplace(key, openings_.size());
      Bytes& opening = openings_.emplace_back();
      opening.push_back('{');
      format_json_string(key, opening);
      opening.push_back(':');
    }
  }

  Operand operator()(Call& call) {
    const Operand texts = call.evaluate_argument(0);
    Column& out = call.output();
    for (size_t row = 0; row < call.rows(); ++row) {
      if (call.skipped()[row] != 0 || texts.is_null(row)) {
        out.append_null();
        continue;
      }
      const std::string_view otherwise = find_values(texts.column->bytes(texts[row].row));
      for (size_t i = 0; i < values_.size(); ++i) {
        Bytes& text = out.child(i).data();
        if (values_[i].empty()) {
          append(text, otherwise);
        } else {
          append_padded(text, view(openings_[i]));
          append_padded(text, values_[i]);
          text.push_back('}');
        }
        out.child(i).finish_bytes();
      }
      out.finish_nested();
    }
    return call.result();
  }

 private:
  // Gives the text for a key without a value. Paths tell null, other JSON and broken text apart.
  std::string_view find_values(std::string_view text) {
    std::ranges::fill(values_, Value());
    try {
      const char* first = document_.load(text);
      if (*first != '{') {
        return value_at(first) == "null" ? "null" : "0";
      }
      for_each_member(first, scratch_, [&](std::string_view key, Value value) {
        if (const auto found = places_.find(key); found != places_.end()) {
          values_[found->second] = value;
        }
      });
      return "{}";
    } catch (const BrokenJson&) {
      std::ranges::fill(values_, Value());
      return "?";
    }
  }

  absl::flat_hash_map<std::string, size_t> places_;
  std::vector<Bytes> openings_;
  std::vector<Value> values_;
  Document document_;
  Bytes scratch_;
};

// A failure shows the text that the call was given, so a call that may fail for what it finds keeps the whole.
bool may_get_less(const BoundFunction& function) {
  const std::string_view name = std::string_view(function.name).substr(0, function.name.find(kArgumentsMark));
  const std::string_view clauses = std::string_view(function.name).substr(name.size());
  return (name == "JSON_VALUE" || name == "JSON_QUERY" || name == "JSON_EXISTS") && !clauses.contains("ERROR ON") &&
         function.notation == Notation::kFunction && !function.settings.empty();
}

struct Reading {
  Expression* call;
  size_t key;
};

void read_together(std::span<const std::string> keys, std::span<const Reading> readings) {
  Schema fields;
  for (size_t i = 0; i < keys.size(); ++i) {
    fields.push_back({.name = absl::StrCat(i), .type = Type::string()});
  }
  Expression members{.kind = Expression::Kind::kCall,
                     .type = Type::row(std::move(fields)),
                     .function = std::make_shared<const BoundFunction>(
                         BoundFunction{.name = "JSON_MEMBERS", .kernel = MemberTexts(keys)})};
  for (const auto& [call, key] : readings) {
    Expression row = members;
    row.arguments.push_back(std::move(call->arguments[0]));
    call->arguments[0] = make_field_access(std::move(row), absl::StrCat(key), {});
  }
}

}  // namespace

std::optional<std::string> only_member_read(const Expression& term) {
  if (!term.function || !may_get_less(*term.function) || !term.arguments[1].literal ||
      term.arguments[1].literal->is_null(0)) {
    return std::nullopt;
  }
  const auto path = parse_path(term.arguments[1].literal->bytes(0));
  // A filter may look at the rest of the text.
  if (!path || path->steps.empty() || path->steps[0].kind != Step::Kind::kKeys || path->steps[0].keys.size() != 1 ||
      std::ranges::contains(path->steps, Step::Kind::kFilter, &Step::kind)) {
    return std::nullopt;
  }
  return path->steps[0].keys[0];
}

void read_members_together(std::span<Expression* const> calls) {
  absl::flat_hash_map<std::string, size_t> numbers;
  std::vector<std::string> keys;
  std::vector<std::vector<Reading>> groups;
  for (Expression* call : calls) {
    const auto [entry, is_new] = numbers.try_emplace(only_member_read(*call).value_or(""), keys.size());
    if (is_new) {
      keys.push_back(entry->first);
      groups.resize(((keys.size() - 1) / kMostKeys) + 1);
    }
    groups[entry->second / kMostKeys].push_back({.call = call, .key = entry->second % kMostKeys});
  }
  for (size_t first = 0; first + kFewestKeys <= keys.size(); first += kMostKeys) {
    read_together(std::span(keys).subspan(first, std::min(kMostKeys, keys.size() - first)), groups[first / kMostKeys]);
  }
}

}  // namespace millrace::json
