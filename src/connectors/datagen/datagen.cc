#include "connectors/datagen/datagen.h"

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "absl/strings/str_cat.h"
#include "connectors/datagen/field_generator.h"
#include "core/format_value.h"
#include "core/system/clock.h"

namespace millrace {
namespace {

constexpr Option kRate{.key = "rows-per-second",
                       .type = OptionType::kInteger,
                       .fallback = "10000",
                       .min = 1,
                       .use = OptionUse::kData,
                       .doc = "The most rows to make in a second."};
constexpr Option kRows{
    .key = "number-of-rows", .type = OptionType::kInteger, .use = OptionUse::kData, .doc = "Where the table ends."};
constexpr Option kParallelism{.key = "scan.parallelism",
                              .type = OptionType::kInteger,
                              .min = 1,
                              .use = OptionUse::kData,
                              .doc = "Accepted; one thread makes the rows."};
constexpr std::array kOptions = {kRate, kRows, kParallelism};

constexpr const char* kRowsMade = "rows";
// The fewest lanes that workers cut the rows into; it divides evenly among 2, 3, 4 or 6 of them.
constexpr int kFewestLanes = 12;
constexpr int64_t kTickMillis = 20;

struct Recipe {
  std::vector<datagen::FieldGenerator> fields;  // The wanted ones.
  int64_t rows_per_second = 0;
  std::optional<int64_t> rows;
};

// With L lanes, each has every Lth row. There is one until workers first divide the table.
struct Lane {
  std::string key;
  int64_t next = 0;
};

std::string lane_key(int64_t lane) { return absl::StrCat("lane ", lane); }

void cut_into_lanes(int workers, Positions& positions) {
  const int64_t made = stored_number(positions, kRowsMade).value_or(0);
  positions.erase(kRowsMade);
  const int lanes = (kFewestLanes + workers - 1) / workers * workers;
  for (int lane = 0; lane < lanes; ++lane) {
    positions[lane_key(lane)] = absl::StrCat(made + lane);
  }
}

std::vector<Lane> lanes_of(const Positions& positions) {
  std::vector<Lane> lanes;
  while (const std::optional<int64_t> next = stored_number(positions, lane_key(std::ssize(lanes)))) {
    lanes.push_back({.key = lane_key(std::ssize(lanes)), .next = *next});
  }
  if (lanes.empty()) {
    lanes.push_back({.key = kRowsMade, .next = stored_number(positions, kRowsMade).value_or(0)});
  }
  return lanes;
}

class DatagenReader final : public SourceReader {
 public:
  // It has `lanes` of `stride` in all.
  DatagenReader(const Recipe& recipe, std::vector<Lane> lanes, int64_t stride)
      : recipe_(recipe), lanes_(std::move(lanes)), stride_(stride) {}

  bool read(Batch& out, DecodeReport& /*report*/) override {
    lane_ = &*std::ranges::min_element(lanes_, {}, &Lane::next);
    const int64_t end = recipe_.rows.value_or(INT64_MAX);
    if (lane_->next >= end) {
      return false;
    }
    const int64_t left = ((end - lane_->next - 1) / stride_) + 1;
    if (refill() < 1) {
      sleep_millis(kTickMillis, {});
    }
    const auto allowed = static_cast<int64_t>(std::min<double>(refill(), kBatchRecords));
    size_t bytes = 0;
    for (count_ = 0; count_ < std::min(left, allowed) && bytes < kBatchBytes; ++count_) {
      const int64_t row = lane_->next + (count_ * stride_);
      for (size_t i = 0; i < recipe_.fields.size(); ++i) {
        recipe_.fields[i].append(row, random_, *out.columns[i]);
      }
      out.finish_row({.record = static_cast<uint32_t>(count_), .offset = row + 1});
      if (count_ % 16 == 0) {
        bytes = std::ranges::fold_left(out.columns, size_t{0},
                                       [](size_t sum, const ColumnPtr& column) { return sum + column->byte_size(); });
      }
    }
    allowance_ -= static_cast<double>(count_);
    out.split_labels = labels_;
    return true;
  }

  void advance(std::optional<uint32_t> stop_at, Positions& moved) override {
    if (count_ > 0) {
      lane_->next += stop_at.value_or(count_) * stride_;
      moved[lane_->key] = absl::StrCat(lane_->next);
    }
  }

 private:
  // A pause earns at most one second's rows.
  double refill() {
    const auto rate = static_cast<double>(recipe_.rows_per_second) * static_cast<double>(lanes_.size()) /
                      static_cast<double>(stride_);
    const int64_t now = monotonic_millis();
    allowance_ = std::min(std::max(rate, 1.0),
                          allowance_ + (rate * static_cast<double>(now - std::exchange(refilled_at_, now)) / 1000));
    return allowance_;
  }

  const Recipe& recipe_;
  std::vector<Lane> lanes_;
  int64_t stride_;
  Lane* lane_ = nullptr;  // Of the last read.
  int64_t count_ = 0;
  double allowance_ = 1;
  int64_t refilled_at_ = monotonic_millis();
  std::mt19937_64 random_{std::random_device()()};
  std::shared_ptr<const SplitLabels> labels_ = std::make_shared<SplitLabels>(1, "datagen row");
};

class Datagen final : public Source {
 public:
  explicit Datagen(Recipe recipe) : recipe_(std::move(recipe)) {}

  bool bounded() const override { return recipe_.rows.has_value(); }
  bool divisible() const override { return true; }
  std::string describe() const override {
    return absl::StrCat("datagen at ", count_of(recipe_.rows_per_second, "row"), " a second");
  }
  std::string probe() override { return recipe_.rows ? count_of(*recipe_.rows, "row") : "without end"; }

  std::vector<std::unique_ptr<SourceReader>> open(const SourceStart& start, Positions& positions) override {
    if (start.share.prepares() && !positions.contains(lane_key(0))) {
      cut_into_lanes(start.share.count, positions);
    }
    const std::vector<Lane> lanes = lanes_of(positions);
    std::vector<Lane> own;
    for (size_t lane = 0; lane < lanes.size(); ++lane) {
      if (start.share.owns(lane)) {
        own.push_back(lanes[lane]);
      }
    }
    std::vector<std::unique_ptr<SourceReader>> readers;
    if (!own.empty()) {
      readers.push_back(std::make_unique<DatagenReader>(recipe_, std::move(own), std::ssize(lanes)));
    }
    return readers;
  }

 private:
  Recipe recipe_;
};

std::unique_ptr<Source> make_source(const SourceSpec& spec, OptionReader& reader,
                                    const ConnectorRegistry& /*registry*/) {
  const Options options = reader.read(kOptions);
  Recipe recipe{.rows_per_second = options.number(kRate)};
  if (options.has(kRows)) {
    recipe.rows = options.number(kRows);
  }
  for (size_t column = 0; column < spec.table.columns.size(); ++column) {
    const auto& [name, type] = spec.table.columns[column];
    datagen::FieldGenerator field = datagen::make_field_generator(name, type, reader);
    if (field.rows) {
      recipe.rows = std::min(*field.rows, recipe.rows.value_or(INT64_MAX));
    }
    if (std::ranges::binary_search(spec.wanted, column)) {
      recipe.fields.push_back(std::move(field));
    }
  }
  reader.reject_unknown();
  return std::make_unique<Datagen>(std::move(recipe));
}

// For the reference page: the table's options, then those of a field.
OptionTable documented_options() {
  static std::deque<std::string> keys;
  static const std::vector<Option> kAll = [] {
    std::vector<Option> all(kOptions.begin(), kOptions.end());
    for (Option option : datagen::field_options()) {
      option.key = keys.emplace_back(absl::StrCat("fields.*.", option.key));
      all.push_back(option);
    }
    return all;
  }();
  return kAll;
}

}  // namespace

Connector datagen_connector() {
  return {.name = "datagen",
          .title = "Datagen",
          .options = documented_options(),
          .make_source = make_source,
          .sandboxed = true};
}

}  // namespace millrace
