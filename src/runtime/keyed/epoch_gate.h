#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "core/system/steady_condition.h"

namespace millrace {

// Keeps workers out of the keyed state while an epoch takes its picture. Rows pass between operators by calls and never
// wait in a queue, so with no worker inside, the state, the outputs and the sources' positions all agree.
// Workers use it as a lock that they can all hold at once.
class EpochGate {
 public:
  void lock();
  void unlock();

  // Lets no more in until open(), and says whether all have left within that time.
  bool close(int64_t millis);
  void open();

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  SteadyCondition emptied_;
  int inside_ = 0;
  bool closed_ = false;
};

}  // namespace millrace
