#include "runtime/display/progress_display.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/system/terminal.h"

namespace millrace {
namespace {

constexpr int64_t kLiveRateMillis = 1000;
constexpr int64_t kLogMillis = 10'000;

}  // namespace

ProgressDisplay::ProgressDisplay() : live_(::isatty(STDERR_FILENO) != 0) {}

ProgressDisplay::~ProgressDisplay() { show_status(""); }

void ProgressDisplay::update(const Progress& progress) {
  if (progress.elapsed_millis < measured_.elapsed_millis || progress.rows_read < measured_.rows_read) {
    measured_ = {};  // The script's next job.
  }
  const int64_t millis = progress.elapsed_millis - measured_.elapsed_millis;
  const bool changed = describe_counts(progress) != describe_counts(measured_);
  const bool interval_over = millis >= (live_ ? kLiveRateMillis : kLogMillis);
  if (interval_over || (measured_.elapsed_millis == 0 && millis > 0)) {
    rows_per_second_ = (progress.rows_read - measured_.rows_read) * 1000 / millis;
  }
  if (interval_over) {
    measured_ = progress;
  }
  const std::string line = absl::StrCat(describe_counts(progress), "; ", with_commas(rows_per_second_), " rows/s",
                                        progress.lag ? "; lag " + with_commas(*progress.lag) : "",
                                        progress.paused ? "; paused, since the outbox is full" : "");
  if (live_) {
    show_status(line.substr(0, terminal_size().columns - 1));  // A line that wraps could not be redrawn.
  } else if (interval_over && changed) {
    log_info(line);
  }
}

}  // namespace millrace
