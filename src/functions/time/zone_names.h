#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/time_zone.h"

namespace millrace {

// Like TimeZone::find(), and also takes Java's old names of three letters, such as PST and CTT.
std::optional<TimeZone> find_zone_or_old_name(std::string_view name);

// Such as "CEST". Valid until the thread's next call.
std::string_view zone_abbreviation(const TimeZone& zone, int64_t instant);

// The seconds ahead of UTC that a common abbreviation means to Java, outside the zones that use it themselves.
std::optional<int64_t> offset_of_abbreviation(std::string_view abbreviation);

}  // namespace millrace
