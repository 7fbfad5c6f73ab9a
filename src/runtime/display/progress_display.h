#pragma once

#include "runtime/progress.h"

namespace millrace {

// Shows a job's progress on standard error: as a live line on a terminal, and otherwise as a log line now and then.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void update(const Progress& progress);

 private:
  bool live_;
  Progress measured_;  // Where the current rate's interval began.
  uint64_t rows_per_second_ = 0;
};

}  // namespace millrace
