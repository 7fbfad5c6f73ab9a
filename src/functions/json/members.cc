#include "functions/json/members.h"

#include <absl/container/flat_hash_map.h>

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
// Each key costs something in every row that is scanned, even in one that no call reads it from.
constexpr size_t kMostKeys = 64;

// Gives an ARRAY with the value of each key, empty if it has none, and lastly a text that stands for those that have
// none. Unlike with a ROW, a skipped row costs nothing for each key, and each branch of a CASE skips most rows.
class MemberValues {
 public:
  explicit MemberValues(std::span<const std::string> keys) : values_(keys.size()) {
    for (const std::string& key : keys) {
      places_.emplace(key, places_.size());
    }
  }

  Operand operator()(Call& call) {
    const uint8_t* nulls = call.evaluate_strictly();
    const Operand texts = call.argument(0);
    Column& elements = call.output().child(0);
    uint32_t* ends = call.output().offsets().extend(call.rows());
    for (size_t row = 0; row < call.rows(); ++row) {
      if (nulls[row] == 0) {
        add_elements(texts.column->bytes(texts[row].row), elements);
      }
      ends[row] = static_cast<uint32_t>(elements.size());
    }
    return call.result();
  }

 private:
  void add_elements(std::string_view text, Column& elements) {
    const std::string_view otherwise = find_values(text);
    elements.nulls().append_copies(values_.size(), 0);
    uint32_t* end = elements.offsets().extend(values_.size());
    for (const Value value : values_) {
      append_padded(elements.data(), value);
      *end++ = static_cast<uint32_t>(elements.data().size());
    }
    elements.append_bytes(otherwise);
  }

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
  std::vector<Value> values_;
  Document document_;
  Bytes scratch_;
};

// Makes of those a short text, on which a path that begins with the key finds what it would on the whole.
Kernel member_text(std::string_view key, size_t place) {
  Bytes opening;
  opening.push_back('{');
  format_json_string(key, opening);
  opening.push_back(':');
  return [opening, place](Call& call) {
    const uint8_t* nulls = call.evaluate_strictly();
    const Column& lists = *call.argument(0).column;
    Bytes& text = call.output().data();
    uint32_t* ends = call.output().offsets().extend(call.rows());
    for (size_t row = 0; row < call.rows(); ++row) {
      if (nulls[row] == 0) {
        if (const Value value = lists.child(0).bytes(lists.offsets()[row] + place); value.empty()) {
          append_padded(text, lists.child(0).bytes(lists.offsets()[row + 1] - 1));
        } else {
          append_padded(text, view(opening));
          append_padded(text, value);
          text.push_back('}');
        }
      }
      ends[row] = static_cast<uint32_t>(text.size());
    }
    return call.result();
  };
}

// A failure shows the text that the call was given. That of an ERROR clause is about what the text lacks, so such a
// call keeps the whole. Other failures are about the value, and show only its member.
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

using FunctionPtr = std::shared_ptr<const BoundFunction>;

FunctionPtr make_function(std::string name, Kernel kernel) {
  return std::make_shared<const BoundFunction>(BoundFunction{.name = std::move(name), .kernel = std::move(kernel)});
}

// Unlike make_call(), leaves the function in common, by which its calls count as the same.
Expression call_of(FunctionPtr function, Type type, Expression argument) {
  Expression call{.kind = Expression::Kind::kCall, .type = std::move(type), .function = std::move(function)};
  call.arguments.push_back(std::move(argument));
  return call;
}

void read_together(std::span<const std::string> keys, std::span<const Reading> readings) {
  const Type list = Type::array(Type::string());
  const FunctionPtr values = make_function("JSON_MEMBERS", MemberValues(keys));
  std::vector<FunctionPtr> texts;
  for (const std::string& key : keys) {
    texts.push_back(make_function("JSON_MEMBER", member_text(key, texts.size())));
  }
  for (const auto& [call, key] : readings) {
    Expression& text = call->arguments[0];
    text = call_of(texts[key], Type::string(), call_of(values, list, std::move(text)));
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

bool scans_a_column(const Expression& term) {
  return term.function && term.function->kernel.target<MemberValues>() != nullptr &&
         term.arguments[0].kind == Expression::Kind::kColumn;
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
