#include "deploy/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "core/system/environment.h"
#include "core/system/file.h"
#include "core/system/handover.h"
#include "deploy/cluster.h"
#include "deploy/report.h"
#include "deploy/subprocess.h"
#include "runtime/run_options.h"
#include "runtime/script/restarts.h"
#include "state/checkpoint_store.h"

namespace millrace::deploy {
namespace {

namespace fs = std::filesystem;

constexpr RestartPolicy kBackOff{.restarts = INT64_MAX,
                                 .healthy_millis = 600'000,
                                 .first_delay_millis = 1000,
                                 .longest_delay_millis = 60'000,
                                 .multiplier = 2};
constexpr size_t kKeptOutputBytes = size_t{32} << 10;
constexpr int kReportMillis = 2000;
constexpr int64_t kStaleStatusMillis = 30'000;  // A job writes it every second.
constexpr int kExitStopped = 128 + SIGTERM;

// NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started.
void set_variable(const std::string& name, const std::string& value) { setenv(name.c_str(), value.c_str(), 1); }

void keep_end(std::string& output, std::string_view more) {
  output += more;
  output.erase(0, output.size() - std::min(output.size(), kKeptOutputBytes));
}

void write_file(const fs::path& path, std::string_view bytes) { File(path, O_WRONLY | O_CREAT | O_EXCL).write(bytes); }

// Leaves this process in the job's working folder, with the job's environment. Returns the job's command.
std::vector<std::string> unpack(const Bundle& bundle) {
  const fs::path self = fs::read_symlink("/proc/self/exe");
  const fs::path root = fs::absolute("millrace-job");
  umask(077);
  fs::remove_all(root);  // A pod's folder outlives its containers.
  fs::create_directories(root / "files");
  fs::current_path(root / "files");
  for (const auto& [name, bytes] : bundle.files) {
    write_file(name, bytes);
    if ("./" + name == bundle.program) {
      fs::permissions(name, fs::perms::owner_all);
    }
  }
  write_file("../input", bundle.input);
  write_file("../handover", encode_handover(bundle.arguments, bundle.references));
  set_variable(kHandoverVariable, root / "handover");
  if (!bundle.program.empty()) {
    // It was linked against the library at some path of another machine.
    set_variable("LD_LIBRARY_PATH", self.parent_path().parent_path() / "lib");
  }
  for (const auto& [name, value] : bundle.environment) {
    set_variable(name, value);
  }
  std::vector<std::string> command(bundle.arguments.size() + 1, "***");
  command[0] = bundle.program.empty() ? self.native() : bundle.program;
  return command;
}

// Keeps this worker's Report.
//
// Threads: one, besides its own.
class Reporter {
 public:
  explicit Reporter(const Bundle& bundle) : status_file_(bundle.status_file), report_{.started = wall_millis()} {
    if (!bundle.reports.empty()) {
      reports_.emplace(bundle.reports);
    }
    if (!status_file_.empty()) {
      thread_ = std::jthread([this](const std::stop_token& stop) {
        while (sleep_millis(kReportMillis, stop)) {
          send();
        }
      });
    }
  }

  void add_output(std::string_view bytes) {
    const std::scoped_lock lock(report_mutex_);
    report_.printed += std::ssize(bytes);
    keep_end(report_.output, bytes);
  }

  void ended(bool finished, std::string failure) {
    {
      const std::scoped_lock lock(report_mutex_);
      report_.finished = finished;
      report_.failure = std::move(failure);
    }
    send();
  }

  // The worker's successor may be reporting already.
  void fall_silent() { thread_.request_stop(); }

 private:
  void send() {
    const std::scoped_lock turn(send_mutex_);
    std::unique_lock lock(report_mutex_);
    Report report = report_;
    lock.unlock();
    try {
      if (access(status_file_.c_str(), F_OK) == 0) {
        report.status = File(status_file_, O_RDONLY).read_rest(size_t{16} << 20);
      }
      if (reports_) {
        reports_->write(parse_share(first_variable({kWorkerVariable})).index, report);
      }
    } catch (const Error& error) {
      if (!std::exchange(warned_, true)) {
        log_warning(absl::StrCat("cannot report how the job is doing: ", error.what()));
      }
    }
  }

  const std::string status_file_;
  std::mutex report_mutex_;
  Report report_;
  std::mutex send_mutex_;
  std::optional<Reports> reports_;
  bool warned_ = false;
  std::jthread thread_;
};

// Blocks the signals that matter here, and gives a descriptor to read them from.
int watch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGCHLD}) {
    sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool says_fenced(std::string_view message) {
  const std::string words = Fenced("\n").what();
  return message.contains(words.substr(0, words.find('\n')));
}

bool says_outdated(std::string_view message) { return message.ends_with(absl::StrCat("a higher ", kRevisionVariable)); }

bool is_frozen(int pid, const std::string& status_file) {
  siginfo_t event{};
  struct stat file{};
  return (waitid(P_PID, pid, &event, WSTOPPED | WNOHANG | WNOWAIT) == 0 && event.si_pid != 0) ||
         (stat(status_file.c_str(), &file) == 0 && wall_millis() - file.st_mtime * 1000 > kStaleStatusMillis);
}

class Supervisor {
 public:
  Supervisor(Bundle bundle, std::atomic<bool>& frozen)
      : bundle_(std::move(bundle)), command_(unpack(bundle_)), reporter_(bundle_), frozen_(frozen) {
    bundle_.files.clear();
    if (signals_ < 0 || pipe2(pipe_.data(), O_CLOEXEC) != 0 || fcntl(pipe_[0], F_SETFL, O_NONBLOCK) != 0) {
      throw_file_error("make", "a pipe for the job's output");
    }
  }

  int run() {
    Restarts restarts(kBackOff, monotonic_millis());
    for (int64_t failures = 1;; ++failures) {
      const int status = attempt();
      // If someone else has stopped an endless job, the cluster is to replace it.
      if (stopping_ || (status == 0 && bundle_.endless)) {
        return kExitStopped;
      }
      if (status == 0) {
        reporter_.ended(true, "");
        return 0;
      }
      const bool killed = status > 128;
      const std::string reason = killed ? absl::StrCat("killed by signal ", status - 128) : last_error(output_);
      // Starting again would fence the successor in turn. Only the cluster knows which of the two it wants.
      if (says_fenced(reason)) {
        return status;
      }
      // The report is a later deployment's now. Or the submitter's clock was behind, and then only the log tells.
      if (says_outdated(reason)) {
        reporter_.fall_silent();
        if (bundle_.restarts) {
          pause(kBackOff.longest_delay_millis);
        }
        return status;
      }
      const std::string time = absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", absl::Now(), absl::UTCTimeZone());
      const std::string which = failures > 1 ? absl::StrCat("failure ", failures, ",") : "failed";
      reporter_.ended(false, absl::StrCat(which, " at ", time, ": ", reason));
      if (!bundle_.status_file.empty() && !killed) {
        while (!wait(kReportMillis)) {
        }
        return status;
      }
      if (!bundle_.restarts || !pause(*restarts.after_failure(monotonic_millis(), 0))) {
        return status;
      }
    }
  }

 private:
  // Runs the job to its end, and returns its exit status.
  int attempt() {
    output_.clear();
    const File input("../input", O_RDONLY);
    int pid = 0;
    try {
      pid = spawn(command_, {input.descriptor(), pipe_[1], pipe_[1]});
    } catch (const Error& error) {
      pass_on(absl::StrCat("error: ", error.what(), "\n"));
      return 1;
    }
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
      frozen_ = is_frozen(pid, bundle_.status_file);
      if (wait(1000)) {
        kill(pid, SIGTERM);
        reporter_.fall_silent();
      }
    }
    frozen_ = false;
    wait(0);
    return exit_status(status);
  }

  // Returns false if the worker is to stop.
  bool pause(int64_t millis) {
    pass_on(absl::StrCat("the job has failed; starting it again in ", millis / 1000, " s\n"));
    for (const int64_t end = monotonic_millis() + millis; !stopping_ && monotonic_millis() < end;) {
      wait(static_cast<int>(end - monotonic_millis()) + 1);
    }
    return !stopping_;
  }

  // Passes the job's output on, after waiting for some or for a signal. Returns true once, at the request to stop.
  bool wait(int millis) {
    std::array<pollfd, 2> watched{{{.fd = signals_, .events = POLLIN}, {.fd = pipe_[0], .events = POLLIN}}};
    poll(watched.data(), watched.size(), std::max(millis, 0));
    std::array<char, size_t{64} << 10> buffer;  // All that a pipe holds.
    if (const ssize_t count = read(pipe_[0], buffer.data(), buffer.size()); count > 0) {
      pass_on({buffer.data(), static_cast<size_t>(count)});
    }
    const bool was_stopping = stopping_;
    for (signalfd_siginfo signal{}; read(signals_, &signal, sizeof signal) > 0;) {
      stopping_ |= signal.ssi_signo != SIGCHLD;
    }
    return stopping_ && !was_stopping;
  }

  void pass_on(std::string_view bytes) {
    static_cast<void>(std::fwrite(bytes.data(), 1, bytes.size(), stderr));
    keep_end(output_, bytes);
    reporter_.add_output(bytes);
  }

  const int signals_ = watch_signals();  // Before any thread starts.
  Bundle bundle_;
  const std::vector<std::string> command_;
  Reporter reporter_;
  std::atomic<bool>& frozen_;
  std::array<int, 2> pipe_{};
  std::string output_;  // The end of this attempt's.
  bool stopping_ = false;
};

}  // namespace

int run_worker(const std::string& bundle_path, std::atomic<bool>& frozen, const std::function<void()>& serve_health) {
  Bundle bundle = decode_bundle(File(bundle_path, O_RDONLY).read_rest(size_t{2} << 30));
  const bool serves_health = bundle.serves_health;
  Supervisor supervisor(std::move(bundle), frozen);
  if (serves_health) {
    serve_health();
  }
  return supervisor.run();
}

}  // namespace millrace::deploy
