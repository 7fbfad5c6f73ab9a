#include "connectors/clickhouse/sink/route.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <numeric>

#include "connectors/clickhouse/http/city_hash.h"
#include "core/format_value.h"

namespace millrace::clickhouse {
namespace {

constexpr std::string_view kPadding = "millrace";  // The hash needs 8 bytes.

uint32_t name_hash(std::string_view name) { return static_cast<uint32_t>(stable_hash(name)); }

}  // namespace

uint64_t stable_hash(std::string_view text) { return city_hash_128(absl::StrCat(kPadding, text)).low; }

void format_key(const Batch& batch, std::span<const size_t> columns, size_t row, Bytes& out) {
  static const TimeZone kUtc;
  for (const size_t column : columns) {
    const size_t start = out.size();
    format_value(batch.column(column), row, kUtc, out);
    const size_t length = out.size() - start;
    out.push_back(':');
    format_integer(static_cast<int64_t>(length), out);
    out.push_back(',');
  }
}

Route Route::make(std::vector<uint32_t> weights, std::span<const std::string> key_names) {
  Route route{.weights = std::move(weights)};
  if (route.weights.size() > 1) {
    std::ranges::transform(key_names, std::back_inserter(route.key), name_hash);
    std::ranges::sort(route.key);
  }
  return route;
}

Route Route::parse(std::string_view label) {
  Route route;
  for (const std::string_view part : absl::StrSplit(label, '.', absl::SkipEmpty())) {
    uint32_t number = 0;
    if ((part[0] == 'w' || part[0] == 'k') && absl::SimpleAtoi(part.substr(1), &number)) {
      (part[0] == 'w' ? route.weights : route.key).push_back(number);
    }
  }
  return route;
}

std::string Route::label() const {
  std::string label;
  for (const uint32_t weight : weights) {
    absl::StrAppend(&label, "w", weight, ".");
  }
  for (const uint32_t column : key) {
    absl::StrAppend(&label, "k", column, ".");
  }
  return label;
}

bool Route::fits(size_t shards) const {
  const auto unknown = weights.begin() + static_cast<ptrdiff_t>(std::min(shards, weights.size()));
  return !weights.empty() && std::none_of(unknown, weights.end(), std::identity());
}

uint32_t Route::shard_for(uint64_t number) const {
  uint64_t slot = number % std::accumulate(weights.begin(), weights.end(), uint64_t{0});
  uint32_t index = 0;
  for (; slot >= weights[index]; ++index) {
    slot -= weights[index];
  }
  return index + 1;
}

std::vector<uint32_t> Route::shards_of(const Schema& schema, const Batch& batch) const {
  std::vector<size_t> columns;
  for (const uint32_t hash : key) {
    const auto found = std::ranges::find_if(schema, [&](const Field& field) { return name_hash(field.name) == hash; });
    if (found != schema.end()) {
      columns.push_back(static_cast<size_t>(found - schema.begin()));
    }
  }
  Bytes text;
  std::vector<uint32_t> shards(batch.rows());
  for (size_t row = 0; row < shards.size(); ++row) {
    text.clear();
    append(text, kPadding);
    format_key(batch, columns, row, text);
    shards[row] = shard_for(city_hash_128(view(text)).low);
  }
  return shards;
}

}  // namespace millrace::clickhouse
