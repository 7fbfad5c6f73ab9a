#include "formats/json/json_decoder.h"

#include "absl/strings/str_cat.h"

#include "core/format_value.h"
#include "core/text/utf8.h"
#include "formats/record_checks.h"

namespace millrace::json {
namespace {

constexpr size_t kGroupBytes = 8192;  // Leaves most of the first-level cache to the columns.
static_assert(kPadding <= kVectorSlack);

// Reading by type pays once a key is mispredicted this often. It then goes on for some groups.
constexpr size_t kBytesPerSurprise = 60;
constexpr int kGroupsByType = 64;
constexpr size_t kMaxQueuedBytes = size_t{1} << 20;  // The queues take several times the text's memory.

// Names the usual ways in which a producer writes something that is nearly JSON.
std::string_view likely_cause(std::string_view before, std::string_view rest) {
  if (rest.starts_with("NaN") || rest.starts_with("Infinity") || rest.starts_with("-Infinity")) {
    return "; JSON has no NaN or Infinity: write null, or put the word in double quotes";
  }
  if ((rest.starts_with('}') || rest.starts_with(']')) && trim(before).ends_with(',')) {
    return "; remove the comma before it";
  }
  if (rest.starts_with("//") || rest.starts_with("/*")) {
    return "; JSON has no comments";
  }
  if (before.empty() && rest.starts_with('\0')) {
    return "; the record may be binary, or start with a Schema Registry header";
  }
  return "";
}

// Bytes are counted from 1, as editors count columns.
std::string explain(const BrokenJson& broken, std::string_view text) {
  const auto at = static_cast<size_t>(broken.at - text.data());
  if (broken.expected == nullptr) {
    return absl::StrCat("the JSON is nested deeper than the limit of ", kMaxDepth, " levels, at byte ", at + 1);
  }
  if (at >= text.size()) {
    const std::string_view expected = at > text.size() ? "the closing quote of a string" : broken.expected;
    return absl::StrCat("invalid JSON: it ends after byte ", text.size(), ", without ", expected);
  }
  constexpr size_t kShownBytes = 24;
  std::string_view shown = text.substr(at, kShownBytes);
  if (const size_t whole = find_invalid_utf8(shown).value_or(0); whole > 0) {  // Does not cut a character in two.
    shown = shown.substr(0, whole);
  }
  return absl::StrCat("invalid JSON at byte ", at + 1, ": expected ", broken.expected, ", found ", quote(shown),
                      likely_cause(text.substr(0, at), text.substr(at)));
}

// Fetches the start of a record from memory while an earlier one is parsed. The processor follows a long one itself.
[[gnu::always_inline]] inline void prefetch(std::string_view bytes) {
  constexpr size_t kLineBytes = 64;
  for (size_t line = 0; line < 6; ++line) {
    __builtin_prefetch(bytes.data() + std::min(line * kLineBytes, bytes.size()), 0, 2);
  }
}

// Gives the copies in `group` of the first `count` records, and meanwhile fetches the next group's.
[[gnu::always_inline]] inline void for_each_copy(const Bytes& group, std::span<const Record> records, size_t count,
                                                 auto use) {
  const char* p = group.data();
  for (size_t i = 0; i < count; ++i) {
    if (count + i < records.size()) {
      prefetch(records[count + i].bytes);
    }
    const std::string_view text(p, records[i].bytes.size());
    use(text, records[i].origin);
    p += text.size() + kTerminator.size();
  }
}

[[noreturn]] void throw_not_an_object(const char* p) {
  const std::string_view value(p, skip_value(p, 0));
  throw BadValue{.reason = absl::StrCat("expected a JSON object, or an array of objects, but found ", quote(value))};
}

}  // namespace

JsonDecoder::JsonDecoder(const DecodeColumns& columns, ReadOptions options)
    : options_(options), root_(columns), reader_(options) {}

void JsonDecoder::decode(std::span<const Record> records, Batch& out, DecodeReport& report) {
  if (records.empty()) {
    return;
  }
  root_.open(out, records.size());
  while (!records.empty()) {
    if (records[0].bytes.size() > kMaxRecordBytes) {
      refuse({.origin = records[0].origin, .reason = oversized_record_reason()}, report);
      records = records.subspan(1);
      continue;
    }
    const size_t count = copy_group(records);
    const bool group_is_utf8 = is_utf8(view(group_));
    if (groups_by_type_ > 0 && group_is_utf8 && group_.size() <= kMaxQueuedBytes &&
        decode_by_type(records, count, out, report)) {
      --groups_by_type_;
    } else {
      decode_in_order(records, count, group_is_utf8, out, report);
      const bool surprising = root_.keys().take_steps() * kBytesPerSurprise > group_.size();
      groups_by_type_ = surprising && !options_.fail_on_missing_field ? kGroupsByType : 0;
    }
    records = records.subspan(count);
  }
  root_.close_columns(out.rows());
}

size_t JsonDecoder::copy_group(std::span<const Record> records) {
  group_.clear();
  size_t count = 0;
  do {
    append(group_, records[count].bytes);
    append(group_, kTerminator);
  } while (++count < records.size() && group_.size() + records[count].bytes.size() <= kGroupBytes);
  return count;
}

[[gnu::always_inline]] inline void JsonDecoder::read_rows(std::string_view text, Origin origin, Batch& out,
                                                          auto read_object) {
  const auto read_row = [&] [[gnu::always_inline]] (const char* p) {
    if (*p != '{') {
      throw_not_an_object(p);
    }
    const size_t row = out.rows();
    root_.make_room_for(row);
    out.finish_row(origin);  // First, so that a row that fails halfway is erased like the others.
    return read_object(row, p);
  };
  const char* p = text.data();
  if (*p != '{') [[unlikely]] {
    p = skip_blanks(starts_with(p, kByteOrderMark) ? p + kByteOrderMark.size() : p);
  }
  if (*p == '[') {
    ++p;
    for (bool first = true; next_item<']'>(p, first); first = false) {
      p = read_row(p);
    }
  } else if (p != text.end()) {
    p = read_row(p);
  }
  if (p != text.end() && skip_blanks(p) != text.end()) {
    throw_broken(skip_blanks(p), "the end of the record");
  }
}

void JsonDecoder::decode_in_order(std::span<const Record> records, size_t count, bool utf8_checked, Batch& out,
                                  DecodeReport& report) {
  for_each_copy(group_, records, count, [&](std::string_view text, Origin origin) {
    decode_record(text, origin, utf8_checked || is_utf8(text), out, report);
  });
}

bool JsonDecoder::decode_by_type(std::span<const Record> records, size_t count, Batch& out, DecodeReport& report) {
  const size_t first_row = out.rows();
  bool good = false;
  try {
    reader_.set_utf8_checked(true);
    queues_.clear();
    for_each_copy(group_, records, count, [&](std::string_view text, Origin origin) {
      read_rows(text, origin, out, [&](size_t row, const char* p) { return queues_.add_object(root_.keys(), row, p); });
    });
    good = reader_.read_queues(queues_.queues());
  } catch (const BrokenJson&) {
    good = false;
  } catch (const BadValue&) {
    good = false;
  }
  if (!good) {
    erase_rows(first_row, out);
  }
  report.nulled_values += reader_.take_nulled_values();
  return good;
}

void JsonDecoder::decode_record(std::string_view text, Origin origin, bool utf8_checked, Batch& out,
                                DecodeReport& report) {
  const size_t first_row = out.rows();
  const auto discard = [&](std::string column, std::string reason) {
    erase_rows(first_row, out);
    refuse({.origin = origin, .column = std::move(column), .reason = std::move(reason)}, report);
  };
  try {
    reader_.set_utf8_checked(utf8_checked);
    read_rows(text, origin, out, [&](size_t row, const char* p) { return reader_.read_fields(root_, row, p); });
    if (!utf8_checked && !options_.ignore_parse_errors) {  // The bad bytes are in no column that was read.
      throw_broken(text.data() + find_invalid_utf8(text).value_or(0), "UTF-8");
    }
    report.nulled_values += reader_.take_nulled_values();
  } catch (const BrokenJson& broken) {
    discard("", explain(broken, text));
  } catch (const BadValue& bad) {
    discard(bad.path, bad.reason);
  }
}

void JsonDecoder::erase_rows(size_t first_row, Batch& out) {
  root_.erase(first_row, out.rows());
  out.kinds.resize(first_row);
  out.origins.resize(first_row);
  reader_.take_nulled_values();
}

void JsonDecoder::refuse(RowError error, DecodeReport& report) const {
  if (options_.ignore_parse_errors) {
    ++report.skipped_records;
  } else {
    report.errors.push_back(std::move(error));
  }
}

}  // namespace millrace::json
