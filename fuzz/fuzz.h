#pragma once

#include <string>
#include <string_view>

#include "core/batch.h"

namespace millrace::fuzz {

// Each target defines this. An Error is a refusal, and fine; any other exception or a sanitizer's report is a finding.
void run(std::string_view input);

// Columns of every layout, nested as deep as CSV allows.
Schema many_types();
// Reads every value, so that a column that breaks its invariants shows.
std::string show_rows(const Batch& batch);

}  // namespace millrace::fuzz
