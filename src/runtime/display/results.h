#pragma once

#include <cstdint>
#include <memory>

#include "connectors/sink.h"
#include "planner/plan.h"

namespace millrace {

enum class OutputStyle : uint8_t {
  kTable,
  kJsonLines,
  kLiveTable,  // Like kTable, but rows that change are redrawn in place, on the terminal of standard error.
};

// Shows a SELECT's rows on standard output.
std::unique_ptr<DirectSink> make_result_sink(OutputStyle style, const Schema& schema, const ResultNode& result,
                                             bool bounded);

}  // namespace millrace
