#include "planner/settings/restart_settings.h"

#include <limits>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/parse_value.h"

namespace millrace {
namespace {

constexpr Option kType{
    .key = "restart-strategy.type",
    .type = OptionType::kChoice,
    .fallback = "none",
    .choices = "none|off|disable|fixed-delay|fixeddelay|failure-rate|failurerate|exponential-delay|exponentialdelay",
    .use = OptionUse::kData,
    .doc =
        "Whether and when a job that fails is [started again](running.md#restarts). `restart-strategy` is its older "
        "name."};
constexpr Option kAttempts{.key = "restart-strategy.fixed-delay.attempts",
                           .type = OptionType::kInteger,
                           .fallback = "1",
                           .use = OptionUse::kData,
                           .doc = "The most restarts."};
constexpr Option kFixedDelay{.key = "restart-strategy.fixed-delay.delay",
                             .type = OptionType::kDuration,
                             .fallback = "1s",
                             .use = OptionUse::kData,
                             .doc = "The pause before a restart."};
constexpr Option kMostFailures{.key = "restart-strategy.failure-rate.max-failures-per-interval",
                               .type = OptionType::kInteger,
                               .fallback = "1",
                               .use = OptionUse::kData,
                               .doc = "The most restarts within the interval."};
constexpr Option kInterval{.key = "restart-strategy.failure-rate.failure-rate-interval",
                           .type = OptionType::kDuration,
                           .fallback = "1min",
                           .use = OptionUse::kData,
                           .doc = "How long a failure counts."};
constexpr Option kRateDelay{.key = "restart-strategy.failure-rate.delay",
                            .type = OptionType::kDuration,
                            .fallback = "1s",
                            .use = OptionUse::kData,
                            .doc = "The pause before a restart."};
constexpr Option kFirstDelay{.key = "restart-strategy.exponential-delay.initial-backoff",
                             .type = OptionType::kDuration,
                             .fallback = "1s",
                             .use = OptionUse::kData,
                             .doc = "The first pause."};
constexpr Option kLongestDelay{.key = "restart-strategy.exponential-delay.max-backoff",
                               .type = OptionType::kDuration,
                               .fallback = "1min",
                               .use = OptionUse::kData,
                               .doc = "The longest pause."};
constexpr Option kMultiplier{.key = "restart-strategy.exponential-delay.backoff-multiplier",
                             .fallback = "1.5",
                             .use = OptionUse::kData,
                             .doc = "What each failure multiplies the pause by; at least 1."};
constexpr Option kJitter{.key = "restart-strategy.exponential-delay.jitter-factor",
                         .fallback = "0.1",
                         .use = OptionUse::kData,
                         .doc = "The share of a pause that is added or taken at random, from 0 to 1."};
constexpr Option kHealthy{.key = "restart-strategy.exponential-delay.reset-backoff-threshold",
                          .type = OptionType::kDuration,
                          .fallback = "1h",
                          .use = OptionUse::kData,
                          .doc = "After a run this long, pauses and attempts start over."};
constexpr Option kAttemptsInARow{.key = "restart-strategy.exponential-delay.attempts-before-reset-backoff",
                                 .type = OptionType::kInteger,
                                 .fallback = "2147483647",
                                 .use = OptionUse::kData,
                                 .doc = "The most restarts in a row."};
constexpr Option kRestartSettings[] = {kType,       kAttempts,  kFixedDelay, kMostFailures,
                                       kInterval,   kRateDelay, kFirstDelay, kLongestDelay,
                                       kMultiplier, kJitter,    kHealthy,    kAttemptsInARow};

double read_factor(const Options& options, const Option& option, double least, double most, std::string_view range) {
  const std::string text = options.text(option);
  double factor = 0;
  const bool is_valid = parse_floating(text, factor) == Parsed::kOk && factor >= least && factor <= most;
  if (!is_valid) {
    options.reject(option, absl::StrCat("must be a number ", range, ", not ", quote(text)));
  }
  return factor;
}

}  // namespace

OptionTable restart_setting_table() { return kRestartSettings; }

RestartPolicy read_restart_policy(const Options& options) {
  const double multiplier = read_factor(options, kMultiplier, 1, std::numeric_limits<double>::max(), "of at least 1");
  const double jitter = read_factor(options, kJitter, 0, 1, "from 0 to 1");
  const std::string type = options.text(kType);
  if (type.starts_with("fixed")) {
    return {.restarts = options.number(kAttempts),
            .first_delay_millis = options.number(kFixedDelay),
            .longest_delay_millis = options.number(kFixedDelay)};
  }
  if (type.starts_with("failure")) {
    return {.restarts = options.number(kMostFailures),
            .window_millis = options.number(kInterval),
            .first_delay_millis = options.number(kRateDelay),
            .longest_delay_millis = options.number(kRateDelay)};
  }
  if (type.starts_with("exponential")) {
    return {.restarts = options.number(kAttemptsInARow),
            .healthy_millis = options.number(kHealthy),
            .first_delay_millis = options.number(kFirstDelay),
            .longest_delay_millis = options.number(kLongestDelay),
            .multiplier = multiplier,
            .jitter = jitter};
  }
  return {};
}

}  // namespace millrace
