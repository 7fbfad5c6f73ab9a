#include "functions/time/zone_names.h"

#include <absl/time/time.h>

#include <algorithm>
#include <string>
#include <utility>

#include "functions/prepared.h"

namespace millrace {
namespace {

using OldName = std::pair<std::string_view, std::string_view>;
constexpr OldName kOldNames[] = {
    {"ACT", "Australia/Darwin"},
    {"AET", "Australia/Sydney"},
    {"AGT", "America/Argentina/Buenos_Aires"},
    {"ART", "Africa/Cairo"},
    {"AST", "America/Anchorage"},
    {"BET", "America/Sao_Paulo"},
    {"BST", "Asia/Dhaka"},
    {"CAT", "Africa/Harare"},
    {"CNT", "America/St_Johns"},
    {"CST", "America/Chicago"},
    {"CTT", "Asia/Shanghai"},
    {"EAT", "Africa/Addis_Ababa"},
    {"ECT", "Europe/Paris"},
    {"IET", "America/Indiana/Indianapolis"},
    {"IST", "Asia/Kolkata"},
    {"JST", "Asia/Tokyo"},
    {"MIT", "Pacific/Apia"},
    {"NET", "Asia/Yerevan"},
    {"NST", "Pacific/Auckland"},
    {"PLT", "Asia/Karachi"},
    {"PNT", "America/Phoenix"},
    {"PRT", "America/Puerto_Rico"},
    {"PST", "America/Los_Angeles"},
    {"SST", "Pacific/Guadalcanal"},
    {"VST", "Asia/Ho_Chi_Minh"},
};

using Abbreviation = std::pair<std::string_view, int>;
constexpr Abbreviation kHoursAhead[] = {
    {"HST", -10}, {"AKST", -9}, {"AKDT", -8}, {"PST", -8},  {"PDT", -7},  {"MST", -7},  {"MDT", -6},
    {"CST", -6},  {"CDT", -5},  {"EST", -5},  {"EDT", -4},  {"WET", 0},   {"WEST", 1},  {"BST", 1},
    {"CET", 1},   {"CEST", 2},  {"EET", 2},   {"EEST", 3},  {"MSK", 3},   {"HKT", 8},   {"SGT", 8},
    {"JST", 9},   {"KST", 9},   {"AEST", 10}, {"AEDT", 11}, {"NZST", 12}, {"NZDT", 13},
};

}  // namespace

std::optional<TimeZone> find_zone_or_old_name(std::string_view name) {
  const OldName* old = std::ranges::find(kOldNames, name, &OldName::first);
  return TimeZone::find(old == std::end(kOldNames) ? name : old->second);
}

std::string_view zone_abbreviation(const TimeZone& zone, int64_t instant) {
  thread_local Prepared<std::optional<absl::TimeZone>> rules;
  const std::optional<absl::TimeZone>& found = rules.get(zone.name(), [](std::string_view name) {
    absl::TimeZone loaded;
    return absl::LoadTimeZone(name, &loaded) ? std::optional(loaded) : std::nullopt;
  });
  return found ? found->At(absl::FromUnixSeconds(instant)).zone_abbr : std::string_view(zone.name());
}

std::optional<int64_t> offset_of_abbreviation(std::string_view abbreviation) {
  const Abbreviation* found = std::ranges::find(kHoursAhead, abbreviation, &Abbreviation::first);
  return found == std::end(kHoursAhead) ? std::nullopt : std::optional(int64_t{found->second} * 3600);
}

}  // namespace millrace
