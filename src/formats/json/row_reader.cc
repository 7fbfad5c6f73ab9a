#include "formats/json/row_reader.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"

#include "core/format_value.h"
#include "core/text/utf8.h"
#include "formats/json/scalars.h"

namespace millrace::json {
namespace {

// Notices, without a false negative, when a map may have had a key before.
class KeyFilter {
 public:
  // Requires readable padding after the key.
  void add(std::string_view key) {
    const uint64_t hash = KeyDigest(key).hash;
    uint64_t& word = words_[hash >> 61];
    const uint64_t bits = (uint64_t{1} << ((hash >> 55) & 63)) | (uint64_t{1} << ((hash >> 49) & 63));
    may_repeat_ |= (word & bits) == bits;
    word |= bits;
  }
  bool may_repeat() const { return may_repeat_; }

 private:
  std::array<uint64_t, 8> words_{};
  bool may_repeat_ = false;
};

// Marks the entries of the current map whose key comes again. Empty if there are none.
std::vector<bool> find_replaced_entries(Target& map) {
  const size_t size = map.list_size();
  std::vector<bool> replaced;
  absl::flat_hash_set<std::string_view> later(size);
  for (size_t entry = size; entry-- > 0;) {
    if (!later.insert(map.child(0).bytes(map.list_start() + entry, entry + 1 == size)).second) {
      replaced.resize(size);
      replaced[entry] = true;
    }
  }
  return replaced;
}

const char* text_problem(bool whole_characters) {
  return whole_characters ? "is not valid UTF-8; the data must be written as UTF-8"
                          : "holds half of a surrogate pair, which is not a character";
}

[[noreturn]] void throw_missing(const Target& parent, const Key& key) {
  const std::string outer = parent.path();
  throw BadValue{.path = absl::StrCat(outer, outer.empty() ? "" : ".", key.name),
                 .reason = "the key is missing, and 'json.fail-on-missing-field' is set"};
}

}  // namespace

const char* RowReader::reject(Target& target, size_t row, const char* p, auto problem) {
  const char* end = skip_value(p, target.depth());
  if (!options_.ignore_parse_errors) {
    const std::string_view shown = *p == '"' ? std::string_view(p + 1, end - 1) : std::string_view(p, end);
    throw BadValue{.path = target.path(), .reason = absl::StrCat(quote(shown), " ", problem())};
  }
  target.store_null(row);
  ++nulled_values_;
  return end;
}

const char* RowReader::reject_null(Target& target, size_t row, const char* p, const Target& part) {
  if (!options_.ignore_parse_errors) {
    throw BadValue{
        .path = part.path(),
        .reason = absl::StrCat("the value is null or missing, but its type is ", part.type().not_null().to_string())};
  }
  return reject(target, row, p, [] { return ""; });
}

[[gnu::always_inline]] inline const char* RowReader::read_text(Target& target, size_t row, const char* p) {
  bool whole_characters = true;
  const char* end = append_string(p, target.start_bytes(row), whole_characters);
  return whole_characters && utf8_checked_ ? end : check_text(target, row, p, end, whole_characters);
}

const char* RowReader::check_text(Target& target, size_t row, const char* p, const char* end, bool whole_characters) {
  if (whole_characters && (utf8_checked_ || is_utf8({p, end}))) {
    return end;
  }
  return reject(target, row, p, [&] { return text_problem(whole_characters); });
}

// Gives null, with nothing stored, unless the value is spelled as its type usually is.
[[gnu::always_inline]] inline const char* RowReader::read_usual(Target& target, size_t row, const char* p) {
  switch (target.id()) {
    case TypeId::kBoolean:
      return store_boolean(target, row, p);
    case TypeId::kTinyInt:
      return store_number<int8_t>(target, row, p);
    case TypeId::kSmallInt:
      return store_number<int16_t>(target, row, p);
    case TypeId::kInt:
      return store_number<int32_t>(target, row, p);
    case TypeId::kBigInt:
      return store_number<int64_t>(target, row, p);
    case TypeId::kFloat:
      return store_number<float>(target, row, p);
    case TypeId::kDouble:
      return store_number<double>(target, row, p);
    case TypeId::kDecimal:
      return store_number<Int128>(target, row, p);
    case TypeId::kChar:
    case TypeId::kVarchar:
      return *p == '"' ? read_text(target, row, p) : nullptr;
    case TypeId::kDate:
      return store_temporal<TypeId::kDate>(target, row, p, options_.time_syntax);
    case TypeId::kTime:
      return store_temporal<TypeId::kTime>(target, row, p, options_.time_syntax);
    case TypeId::kTimestamp:
      return store_temporal<TypeId::kTimestamp>(target, row, p, options_.time_syntax);
    case TypeId::kTimestampLtz:
      return store_temporal<TypeId::kTimestampLtz>(target, row, p, options_.time_syntax);
    case TypeId::kArray:
      return *p == '[' ? read_array(target, row, p) : nullptr;
    case TypeId::kMap:
    case TypeId::kMultiset:
      return *p == '{' ? read_map(target, row, p) : nullptr;
    case TypeId::kRow:
      return *p == '{' ? read_row(target, row, p) : nullptr;
    default:
      return nullptr;
  }
}

[[gnu::always_inline]] inline const char* RowReader::read_value(Target& target, size_t row, const char* p) {
  if (starts_with(p, "null")) {
    target.store_null(row);
    return p + 4;
  }
  const char* end = read_usual(target, row, p);
  return end != nullptr ? end : read_unusual(target, row, p);
}

// The one copy of read_value() outside the hot loops.
[[gnu::noinline]] const char* RowReader::read_element(Target& target, size_t row, const char* p) {
  return read_value(target, row, p);
}

[[gnu::noinline]] const char* RowReader::read_unusual(Target& target, size_t row, const char* p) {
  if (is_blank(*p)) {  // There are more blanks than were predicted.
    return read_element(target, row, skip_blanks(p));
  }
  const bool quoted = *p == '"';
  std::string_view text;
  const char* end = quoted ? read_string(p, scratch_, text) : skip_value(p, target.depth());
  if (!quoted) {
    text = {p, end};
  }
  if (target.type().is_text()) {
    bool whole_characters = true;
    append_compact(text, target.start_bytes(row), whole_characters);
    return check_text(target, row, p, end, whole_characters);
  }
  const Parsed parsed = convert_scalar(target, row, text, quoted, options_.time_syntax);
  if (parsed == Parsed::kOk) {
    return end;
  }
  return reject(target, row, p, [&] { return explain_mismatch(target.type(), text, parsed, options_.time_syntax); });
}

const char* RowReader::read_fields(Target& target, size_t row, const char* p) {
  KeyIndex& keys = target.keys();
  const uint64_t object = ++objects_;
  ++p;
  for (Key* key = &keys.start();;) {
    if (key->next.matches(p)) [[likely]] {
      p += key->next.size();
      key = key->next.key();
    } else {
      const KeyIndex::Step step = keys.step(*key, p);
      p = step.end;
      key = step.key;
    }
    if (key == nullptr) {
      break;
    }
    key->last_object = object;
    if (key->target != nullptr) {
      p = read_value(*key->target, row, p);
    } else {
      p = *p == '"' ? skip_string(p) : skip_value(skip_blanks(p), target.depth() + 1);
    }
  }
  if (options_.fail_on_missing_field) {
    if (const Key* missing = keys.find_missing(object); missing != nullptr) {
      throw_missing(target, *missing);
    }
  }
  return p;
}

bool RowReader::read_queues(const ValueQueues::Queues& queues) {
  for (const auto& queue : queues) {
    for (const ValueQueues::Value& value : queue) {
      const char* end =
          value.target != nullptr ? read_value(*value.target, value.row, value.text) : skip_value(value.text, 1);
      if (end != value.end()) {
        return false;
      }
    }
  }
  return true;
}

const char* RowReader::read_row(Target& target, size_t row, const char* p) {
  target.start_nested(row);
  const char* end = read_fields(target, row, p);
  for (const Target* field : target.required_fields()) {
    if (field->is_null(row)) {
      return reject_null(target, row, p, *field);
    }
  }
  return end;
}

const char* RowReader::read_array(Target& target, size_t row, const char* p) {
  const char* begin = p++;
  Target& elements = target.child(0);
  target.start_list(row);
  for (bool first = true; next_item<']'>(p, first); first = false) {
    const size_t element = target.add_element();
    p = read_element(elements, element, p);
    if (!elements.type().nullable() && elements.is_null(element)) {
      return reject_null(target, row, begin, elements);
    }
  }
  return p;
}

// The last of equal keys wins. They are rare, so such a map is simply read again without the others.
const char* RowReader::read_map(Target& target, size_t row, const char* p) {
  const uint64_t nulled_before = nulled_values_;
  bool keys_may_repeat = false;
  const char* end = read_entries(target, row, p, {}, keys_may_repeat);
  if (keys_may_repeat) {
    if (const std::vector<bool> replaced = find_replaced_entries(target); !replaced.empty()) {
      nulled_values_ = nulled_before;
      read_entries(target, row, p, replaced, keys_may_repeat);
    }
  }
  return end;
}

const char* RowReader::read_entries(Target& target, size_t row, const char* p, const std::vector<bool>& dropped,
                                    bool& keys_may_repeat) {
  const char* begin = p++;
  Target& keys = target.child(0);
  Target& values = target.child(1);
  const bool nullable = values.type().nullable() && target.id() != TypeId::kMultiset;
  KeyFilter filter;
  target.start_list(row);
  for (size_t index = 0; next_item<'}'>(p, index == 0); ++index) {
    expect_key(p);
    if (!dropped.empty() && dropped[index]) {
      p = skip_value(skip_colon(skip_string(p)), values.depth());
      continue;
    }
    const size_t entry = target.add_element();
    Bytes& key_bytes = keys.start_bytes(entry);
    const size_t key_start = key_bytes.size();
    bool whole_characters = true;
    p = skip_colon(append_string(p, key_bytes, whole_characters));
    const std::string_view key(key_bytes.data() + key_start, key_bytes.end());
    if (!whole_characters || (!utf8_checked_ && !is_utf8(key))) {
      return reject(target, row, begin,
                    [&] { return absl::StrCat("has a key that ", text_problem(whole_characters)); });
    }
    filter.add(key);
    p = read_element(values, entry, p);
    if (!nullable && values.is_null(entry)) {
      return reject_null(target, row, begin, values);
    }
  }
  keys_may_repeat = filter.may_repeat();
  return p;
}

}  // namespace millrace::json
