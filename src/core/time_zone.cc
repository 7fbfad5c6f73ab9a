#include "core/time_zone.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "core/calendar.h"
#include "core/system/installation.h"

namespace millrace {
namespace {

// Abseil lists changes for about 400 years and repeats them after that, so the list is whole only before this second.
constexpr int64_t kListedUntil = 13'000'000'000;

// "+8", "+08", "+0800" or "+08:00", alone or after UTC, GMT or UT.
std::optional<int> parse_offset(std::string_view text) {
  const bool prefixed =
      absl::ConsumePrefix(&text, "UTC") || absl::ConsumePrefix(&text, "GMT") || absl::ConsumePrefix(&text, "UT");
  if (prefixed ? text.empty() : text == "Z") {
    return 0;
  }
  const bool west = absl::ConsumePrefix(&text, "-");
  if (!west && !absl::ConsumePrefix(&text, "+")) {
    return std::nullopt;
  }
  std::string digits(text);
  if (digits.size() > 3 && digits[digits.size() - 3] == ':') {
    digits.erase(digits.size() - 3, 1);
  }
  int number = 0;
  if (digits.size() > 4 || !std::ranges::all_of(digits, absl::ascii_isdigit) || !absl::SimpleAtoi(digits, &number)) {
    return std::nullopt;
  }
  const int hours = digits.size() > 2 ? number / 100 : number;
  const int minutes = digits.size() > 2 ? number % 100 : 0;
  const int seconds = (hours * 3600) + (minutes * 60);
  if (minutes > 59 || seconds > 18 * 3600) {
    return std::nullopt;
  }
  return west ? -seconds : seconds;
}

// The system's rules come first, since they get updates. The package's serve a machine or an image without any.
bool load_zone(std::string_view name, absl::TimeZone& zone) {
  if (absl::LoadTimeZone(name, &zone)) {
    return true;
  }
  const std::optional<std::string> packaged = installed_path(absl::StrCat("share/millrace/zoneinfo/", name));
  return packaged && absl::LoadTimeZone(*packaged, &zone);
}

}  // namespace

// Stretches that follow each other from the dawn of time to kListedUntil, and an index that finds one in a step or two.
class TimeZone::Stretches {
 public:
  explicit Stretches(int64_t first_offset) : all_{{.begin = INT64_MIN, .end = kListedUntil, .offset = first_offset}} {}

  int64_t last_offset() const { return all_.back().offset; }

  void change_at(int64_t second, int64_t offset) {
    while (kIndexedFrom + (std::ssize(first_of_slot_) << kSlotBits) < second) {
      first_of_slot_.push_back(static_cast<uint32_t>(all_.size() - 1));
    }
    all_.back().end = second;
    all_.push_back({.begin = second, .end = kListedUntil, .offset = offset});
  }

  // Requires a second before kListedUntil.
  const Stretch& find(int64_t second) const {
    size_t index = 0;
    if (second >= kIndexedFrom) {
      const auto slot = static_cast<size_t>((second - kIndexedFrom) >> kSlotBits);
      index = slot < first_of_slot_.size() ? first_of_slot_[slot] : all_.size() - 1;
    }
    index +=
        second >= all_[index].end ? 1 : 0;  // Without a branch, for the one change that a slot usually has at most.
    while (second >= all_[index].end) {
      ++index;
    }
    return all_[index];
  }

 private:
  static constexpr int64_t kIndexedFrom = -4'000'000'000;  // 1843.
  static constexpr int kSlotBits = 23;                     // 97 days.

  std::vector<Stretch> all_;
  std::vector<uint32_t> first_of_slot_;
};

struct TimeZone::Rules {
  Rules(std::string zone_name, absl::TimeZone rules)
      : name(std::move(zone_name)), zone(rules), of_instants(zone.At(kLongAgo).offset), of_walls(of_instants) {
    absl::TimeZone::CivilTransition change;
    for (absl::Time time = kLongAgo; zone.NextTransition(time, &change);) {
      const int64_t before = of_instants.last_offset();
      const int64_t instant = (change.from - absl::CivilSecond()) - before;
      if (instant >= kListedUntil) {
        break;
      }
      const int64_t after = before + (change.to - change.from);
      of_instants.change_at(instant, after);
      // Skipped and repeated wall clocks both keep the earlier offset.
      of_walls.change_at(instant + std::max(before, after), after);
      time = absl::FromUnixSeconds(instant);
    }
  }

  static constexpr absl::Time kLongAgo = absl::FromUnixSeconds(kFirstDay * kSecondsPerDay);

  std::string name;
  absl::TimeZone zone;
  Stretches of_instants;
  Stretches of_walls;
};

TimeZone::TimeZone() : TimeZone(std::make_shared<const Rules>("UTC", absl::UTCTimeZone())) {}

TimeZone::TimeZone(std::shared_ptr<const Rules> rules) : rules_(std::move(rules)) {}

std::optional<TimeZone> TimeZone::find(std::string_view name) {
  absl::TimeZone zone;
  if (const std::optional<int> offset = parse_offset(name)) {
    zone = absl::FixedTimeZone(*offset);
  } else {
    // Abseil would also take a path, and open any file.
    const bool plain = !name.empty() && absl::ascii_isupper(name.front()) && !absl::StrContains(name, '.');
    if (!plain || !load_zone(name, zone)) {
      return std::nullopt;
    }
  }
  return TimeZone(std::make_shared<const Rules>(std::string(name), zone));
}

TimeZone TimeZone::local() {
  const char* chosen = std::getenv("TZ");  // NOLINT(concurrency-mt-unsafe): nothing sets the environment.
  const std::string_view name = absl::StripPrefix(chosen == nullptr ? "" : chosen, ":");
  if (absl::TimeZone named; !name.empty() && load_zone(name, named)) {
    return TimeZone(std::make_shared<const Rules>(std::string(name), named));
  }
  const absl::TimeZone zone = absl::LocalTimeZone();
  return TimeZone(std::make_shared<const Rules>(zone.name(), zone));
}

const std::string& TimeZone::name() const { return rules_->name; }

void TimeZone::move_to_instant(int64_t instant) const {
  if (instant < kListedUntil) [[likely]] {
    of_instants_ = rules_->of_instants.find(instant);
    return;
  }
  of_instants_ = {.offset = rules_->zone.At(absl::FromUnixSeconds(instant)).offset};
}

void TimeZone::move_to_wall(int64_t wall) const {
  if (wall < kListedUntil) [[likely]] {
    of_walls_ = rules_->of_walls.find(wall);
    return;
  }
  of_walls_ = {.offset = wall - absl::ToUnixSeconds(rules_->zone.At(absl::CivilSecond() + wall).pre)};
}

}  // namespace millrace
