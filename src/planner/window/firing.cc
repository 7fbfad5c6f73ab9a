#include "planner/window/firing.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "planner/settings/settings.h"
#include "planner/window/windowing.h"

namespace millrace {
namespace {

constexpr Option kEarly{
    .key = "table.exec.emit.early-fire.enabled",
    .type = OptionType::kBoolean,
    .fallback = "false",
    .use = OptionUse::kData,
    .doc = "Gives and updates the rows of [windows](windows.md#early-and-late-results) that are open."};
constexpr Option kEarlyDelay{.key = "table.exec.emit.early-fire.delay",
                             .type = OptionType::kDuration,
                             .max = Windowing::kDusk,
                             .use = OptionUse::kData,
                             .doc = "How often it does so; 0 is at once."};
constexpr Option kLate{.key = "table.exec.emit.late-fire.enabled",
                       .type = OptionType::kBoolean,
                       .fallback = "false",
                       .use = OptionUse::kData,
                       .doc = "Lets late rows update the rows of windows that have closed."};
constexpr Option kLateDelay{.key = "table.exec.emit.late-fire.delay",
                            .type = OptionType::kDuration,
                            .max = Windowing::kDusk,
                            .use = OptionUse::kData,
                            .doc = "How often those updates are given; 0 is at once."};
constexpr Option kLateness{.key = "table.exec.emit.allow-lateness",
                           .type = OptionType::kDuration,
                           .use = OptionUse::kData,
                           .doc = "How long a closed window is kept for them; by default `table.exec.state.ttl`."};
constexpr Option kFiringSettings[] = {kEarly, kEarlyDelay, kLate, kLateDelay, kLateness};

std::optional<int64_t> read_delay(const Options& options, const Option& enabled, const Option& delay,
                                  const Windowing& windowing, SourceSpan span) {
  if (!options.boolean(enabled)) {
    return std::nullopt;
  }
  if (!windowing.in_group_by || windowing.kind == Windowing::Kind::kSession) {
    throw_invalid(absl::StrCat("'", enabled.key, "' works only with GROUP BY TUMBLE(...) and GROUP BY HOP(...); write ",
                               "the window so, or RESET the setting before this statement"),
                  span);
  }
  if (!options.has(delay)) {
    throw_invalid(absl::StrCat("'", enabled.key, "' needs '", delay.key, "', such as '10 s'"), span);
  }
  return options.number(delay);
}

}  // namespace

OptionTable firing_setting_table() { return kFiringSettings; }

Firing read_firing(const Settings& settings, const Windowing& windowing, SourceSpan span) {
  if (settings.batch_mode()) {
    return {};
  }
  RawOptions given;
  for (const auto& [key, value] : settings.given()) {
    given.push_back({.key = key, .value = value});
  }
  const Options options = OptionReader(given, span).read(kFiringSettings);
  Firing firing{.early = read_delay(options, kEarly, kEarlyDelay, windowing, span),
                .late = read_delay(options, kLate, kLateDelay, windowing, span)};
  if (!firing.late || windowing.processing_time) {
    return {.early = firing.early};
  }
  firing.lateness =
      std::min(options.has(kLateness) ? options.number(kLateness) : settings.state_ttl_millis(), Windowing::kDusk / 2);
  if (firing.lateness == 0 || firing.lateness < *firing.late) {
    throw_invalid(absl::StrCat("'", kLate.key, "' needs '", kLateness.key, "' above 0, and no shorter than '",
                               kLateDelay.key, "'"),
                  span);
  }
  return firing;
}

}  // namespace millrace
