#include "cli/shell/signals.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "core/error.h"
#include "core/log.h"
#include "core/system/clock.h"

namespace millrace {
namespace {

// A key that is pressed twice in a hurry must not cost the session.
constexpr int64_t kInsistMillis = 2000;

}  // namespace

Signals::Signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGWINCH, SIGCONT}) {
    sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  descriptor_ = signalfd(-1, &signals, SFD_CLOEXEC);
  ensure(descriptor_ >= 0, "a descriptor for signals can be made");
}

Signals::~Signals() { close(descriptor_); }

int Signals::wait(int descriptor) {
  std::array<pollfd, 2> waited = {{{.fd = descriptor_, .events = POLLIN}, {.fd = descriptor, .events = POLLIN}}};
  while (poll(waited.data(), waited.size(), -1) < 0) {
  }
  signalfd_siginfo signal{};
  if (waited[0].revents == 0 || read(descriptor_, &signal, sizeof signal) < 0) {
    return 0;
  }
  terminated_ = terminated_ || signal.ssi_signo == SIGTERM || signal.ssi_signo == SIGHUP;
  return static_cast<int>(signal.ssi_signo);
}

StopOnSignal::StopOnSignal(Signals& signals) : done_(eventfd(0, EFD_CLOEXEC)) {
  ensure(done_ >= 0, "a descriptor for an event can be made");
  thread_ = std::thread([this, &signals] { watch(signals); });
}

StopOnSignal::~StopOnSignal() {
  eventfd_write(done_, 1);
  thread_.join();
  close(done_);
}

void StopOnSignal::watch(Signals& signals) {
  int64_t stopped_at = 0;
  while (const int number = signals.wait(done_)) {
    if (number == SIGWINCH || number == SIGCONT) {
      continue;
    }
    if (number == SIGINT && isatty(STDERR_FILENO) != 0) {
      static_cast<void>(std::fputs("\r", stderr));  // What comes next covers the ^C that the terminal has echoed.
    }
    if (source_.request_stop()) {
      stopped_at = monotonic_millis();
    } else if (monotonic_millis() - stopped_at > kInsistMillis) {
      show_status("");
      std::_Exit(128 + number);
    }
  }
}

}  // namespace millrace
