#include "runtime/stop_signals.h"

#include <csignal>
#include <cstdlib>
#include <thread>

#include "core/log.h"
#include "core/system/file.h"
#include "runtime/exit_status.h"
#include "runtime/run_options.h"

namespace millrace {

std::stop_token watch_stop_signals() { return watch_stop_signals_saying(nullptr); }

std::stop_token watch_stop_signals_saying(const char* words) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const std::stop_source source;
  std::thread([signals, source, words] {
    int number = 0;
    sigwait(&signals, &number);
    const char* of_job = number == SIGINT
                             ? "stopping: delivering what was read (Ctrl-C again leaves that to the next run)"
                             : "stopping: delivering what was read";
    log_info(words != nullptr ? words : of_job);
    source.request_stop();
    const timespec second{.tv_sec = 1};
    while (sigtimedwait(&signals, nullptr, &second) != SIGINT) {
      // A write cannot be interrupted, so this target's patience is kept here.
      if (stdout_blocked_millis() >= RunOptions::kPatienceMillis) {
        print_diagnostic(
            "error: gave up on standard output, which nobody reads; the next run resumes from the last epoch");
        std::_Exit(kExitFailed);
      }
    }
    show_status("");
    std::_Exit(128 + SIGINT);
  }).detach();
  return source.get_token();
}

}  // namespace millrace
