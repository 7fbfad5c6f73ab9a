#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/regex.h"

// A JSON path in the dialect of Jayway's JsonPath, which Flink uses.
namespace millrace::json {

struct Condition;

struct Step {
  enum class Kind : uint8_t {
    kKeys,         // .a  ['a', 'b']
    kIndexes,      // [0, -1]
    kSlice,        // [1:3]; `indexes` holds the two ends
    kChildren,     // *
    kDescendants,  // ..
    kFilter,       // [?(...)]
    kLength,       // .length()
  };

  Kind kind;
  std::vector<std::string> keys;
  std::vector<int64_t> indexes;
  std::vector<Condition> filter;  // One.
};
using Steps = std::vector<Step>;

struct Condition {
  enum class Kind : uint8_t { kAny, kAll, kNot, kExists, kCompare, kMatches };
  // A path from the value under test or from the root, or else a constant in JSON.
  struct Term {
    char origin = 0;  // @ or $
    Steps steps;
    std::string constant;  // Ends as a Document does.
  };

  Kind kind;
  std::vector<Condition> parts;
  std::vector<Term> terms;
  std::string accepted;  // For kCompare: among <, = and >, and ? for values that have no order and differ.
  std::optional<Regex> regex;
};

struct Path {
  bool lax = false;  // What is missing is then empty, and no error.
  Steps steps;
};

// The error says what is wrong.
std::expected<Path, std::string> parse_path(std::string_view text);

}  // namespace millrace::json
