#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/options.h"

// The settings of Flink 1.12 to 2.2 that Millrace does not act on.
namespace millrace {

bool is_flink_setting(std::string_view key);
// For suggestions. Keys that are known only by how they start are not among them.
std::vector<std::string> flink_setting_keys();

// Throws an unsupported Error if ignoring the setting would change the job's results.
void require_harmless(const RawOption& setting);

}  // namespace millrace
