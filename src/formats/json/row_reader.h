#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/parse_value.h"
#include "formats/json/target.h"
#include "formats/json/value_queues.h"

namespace millrace::json {

struct ReadOptions {
  bool fail_on_missing_field = false;
  bool ignore_parse_errors = false;
  TimeSyntax time_syntax = TimeSyntax::kSql;
};

// Thrown for well-formed JSON that the schema does not take.
struct BadValue {
  std::string path;
  std::string reason;
};

// Reads JSON objects into their targets in one pass, directed by the schema. The text must be laid out as syntax.h
// says. Under ignore_parse_errors a bad value becomes NULL instead of a BadValue.
class RowReader {
 public:
  explicit RowReader(ReadOptions options) : options_(options) {}

  // Reads the object at `p` into a row of the children of `target`.
  const char* read_fields(Target& target, size_t row, const char* p);

  // Reads the values of the root's objects. Errors are found, but not in order: after a throw, or if this gives false,
  // erase those rows, and let read_fields() say what is wrong. It does not notice a missing key.
  bool read_queues(const ValueQueues::Queues& queues);

  // Unless the whole text is known to be valid UTF-8, each text value is checked.
  void set_utf8_checked(bool checked) { utf8_checked_ = checked; }
  // Counts since the last call.
  uint64_t take_nulled_values() { return std::exchange(nulled_values_, 0); }

 private:
  const char* read_value(Target& target, size_t row, const char* p);
  const char* read_usual(Target& target, size_t row, const char* p);
  const char* read_unusual(Target& target, size_t row, const char* p);
  const char* read_element(Target& target, size_t row, const char* p);
  const char* read_text(Target& target, size_t row, const char* p);
  const char* check_text(Target& target, size_t row, const char* p, const char* end, bool whole_characters);
  const char* read_row(Target& target, size_t row, const char* p);
  const char* read_array(Target& target, size_t row, const char* p);
  const char* read_map(Target& target, size_t row, const char* p);
  const char* read_entries(Target& target, size_t row, const char* p, const std::vector<bool>& dropped,
                           bool& keys_may_repeat);

  // Makes the value at `p` NULL and skips it, or throws with `problem()` after the value.
  const char* reject(Target& target, size_t row, const char* p, auto problem);
  // The same for a container at `p`, because `part` of it is NULL but must not be.
  const char* reject_null(Target& target, size_t row, const char* p, const Target& part);

  ReadOptions options_;
  bool utf8_checked_ = false;
  uint64_t objects_ = 0;
  uint64_t nulled_values_ = 0;
  Bytes scratch_;
};

}  // namespace millrace::json
