#pragma once

#include "core/options.h"
#include "planner/plan.h"

namespace millrace {

// Flink's restart-strategy.* settings.
OptionTable restart_setting_table();

// `options` were read with a table that includes that one.
RestartPolicy read_restart_policy(const Options& options);

}  // namespace millrace
