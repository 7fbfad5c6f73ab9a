#pragma once

#include <optional>
#include <string>

#include "connectors/table.h"
#include "functions/time/date_pattern.h"

namespace millrace::files {

// Reads the time at which a partition begins from its folders' names.
//
// Threads: one at a time.
class PartitionTime {
 public:
  // Throws if the options are wrong.
  explicit PartitionTime(const Options& options);

  // In milliseconds, as watermarks count them. Warns and gives nothing if the path, such as "day=2024-01-01/", has
  // none.
  std::optional<int64_t> of(const std::string& partition) const;

 private:
  std::optional<Timestamp> parse(const std::string& text) const;

  std::string pattern_;
  std::optional<DatePattern> format_;
  TimeZone zone_;
};

}  // namespace millrace::files
