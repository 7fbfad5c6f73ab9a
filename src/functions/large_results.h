#pragma once

#include <string>

#include "core/error.h"

namespace millrace {

// Says that a function's results for several rows are too large together.
class ResultsTooLarge : public Error {
 public:
  explicit ResultsTooLarge(const std::string& message) : Error(ErrorKind::kFailed, message) {}
};

// While one exists, a call on this thread whose results pass kLongestString throws ResultsTooLarge, since the caller
// can try again with fewer rows. Otherwise they may grow to the bound of has_room().
class RefuseLargeResults {
 public:
  RefuseLargeResults() { active = true; }
  RefuseLargeResults(const RefuseLargeResults&) = delete;
  RefuseLargeResults& operator=(const RefuseLargeResults&) = delete;
  ~RefuseLargeResults() { active = false; }

  static void refuse_if_asked() {
    if (active) {
      throw ResultsTooLarge("a function's results for one batch are too large");
    }
  }

 private:
  static inline thread_local bool active = false;
};

}  // namespace millrace
