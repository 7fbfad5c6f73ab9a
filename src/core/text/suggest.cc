#include "core/text/suggest.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace millrace {
namespace {

// Insertions, deletions, replacements and swaps of neighbours, ignoring case.
size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> old(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, size_t{0});
  for (size_t i = 1; i <= a.size(); ++i) {
    std::swap(older, old);
    std::swap(old, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> closest(std::string_view word, std::span<const std::string> candidates) {
  constexpr size_t kLongestWord = 200;
  if (word.size() > kLongestWord) {
    return std::nullopt;
  }
  const std::string lower = absl::AsciiStrToLower(word);
  std::optional<std::string> best;
  size_t best_distance = std::clamp<size_t>(word.size() / 3, word.size() > 1 ? 1 : 0, 6) + 1;
  for (const std::string& candidate : candidates) {
    if (candidate.size() < word.size() + best_distance) {
      const size_t distance = edit_distance(lower, absl::AsciiStrToLower(candidate));
      if (distance < best_distance) {
        best = candidate;
        best_distance = distance;
      }
    }
  }
  return best;
}

std::string did_you_mean(std::string_view word, std::span<const std::string> candidates) {
  const std::optional<std::string> match = closest(word, candidates);
  return match ? absl::StrCat("; did you mean '", *match, "'?") : "";
}

}  // namespace millrace
