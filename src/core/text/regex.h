#pragma once

#include <cstdint>
#include <expected>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace millrace {

// A regular expression in Java's syntax, compiled to machine code.
//
// Threads: any; copies share the compiled pattern.
class Regex {
 public:
  enum class Extent : uint8_t { kAnywhere, kWholeText };

  // The error says what is wrong with the pattern.
  static std::expected<Regex, std::string> compile(std::string_view pattern, Extent extent = Extent::kAnywhere);

  size_t group_count() const { return group_count_; }

 private:
  friend class RegexSearch;

  std::shared_ptr<void> code_;
  size_t group_count_ = 0;
  bool is_machine_code_ = false;
  bool searches_ = true;  // Whether a match may begin after the place where the search does.
};

// Finds the matches in a text one after another, as Java's Matcher.find() does. Its work is bounded.
class RegexSearch {
 public:
  RegexSearch(const Regex& regex, std::string_view text) : regex_(regex), text_(text) {}

  bool next();
  // Whether next() returned false because the pattern needs too much time or memory on this text.
  bool gave_up() const { return gave_up_; }

  std::string_view match() const { return match_; }
  // Nothing if the group took no part. Valid only until this thread's next call of next(), on any search.
  std::optional<std::string_view> group(size_t number) const;

 private:
  bool out_of_time();

  const Regex& regex_;
  std::string_view text_;
  std::string_view match_;
  size_t from_ = 0;
  size_t clock_read_at_ = 0;
  int64_t deadline_nanos_ = 0;
  bool gave_up_ = false;
};

// Matches only whole texts, as Pattern.matches() does.
class WholeMatch {
 public:
  static std::expected<WholeMatch, std::string> compile(std::string_view pattern);

  // Throws an Error if the search gives up.
  bool operator()(std::string_view text) const;

 private:
  Regex regex_;
};

}  // namespace millrace
