#include "core/system/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/log.h"
#include "core/system/clock.h"

namespace millrace {
namespace {

std::atomic<int64_t> stdout_write_start = 0;

// The process ignores the signal, and whoever started it may have blocked it.
void die_of_closed_pipe() {
  sigset_t pipe;
  sigemptyset(&pipe);
  sigaddset(&pipe, SIGPIPE);
  static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
  pthread_sigmask(SIG_UNBLOCK, &pipe, nullptr);
  static_cast<void>(std::raise(SIGPIPE));
}

void write_all(int descriptor, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(descriptor, bytes.data(), bytes.size()));
    if (written < 0 && errno == EPIPE && descriptor == STDOUT_FILENO) {
      die_of_closed_pipe();
    }
    if (written < 0) {
      throw_file_error("write", name);
    }
    bytes.remove_prefix(written);
  }
}

}  // namespace

File::File(std::string path, int flags)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, 0600)) {
  if (descriptor_ < 0) {
    throw_file_error("open", path_);
  }
}

File::~File() { ::close(descriptor_); }

size_t File::read_at(uint64_t offset, std::span<char> out) const {
  size_t filled = 0;
  while (filled < out.size()) {
    const ssize_t got = TEMP_FAILURE_RETRY(
        ::pread(descriptor_, out.data() + filled, out.size() - filled, static_cast<off_t>(offset + filled)));
    if (got < 0) {
      throw_file_error("read", path_);
    }
    if (got == 0) {
      break;
    }
    filled += got;
  }
  return filled;
}

std::string File::read_rest(size_t limit) const {
  std::string bytes;
  std::array<char, 16384> chunk{};
  while (bytes.size() <= limit) {
    const ssize_t got = TEMP_FAILURE_RETRY(::read(descriptor_, chunk.data(), chunk.size()));
    if (got < 0) {
      throw_file_error("read", path_);
    }
    if (got == 0) {
      return bytes;
    }
    bytes.append(chunk.data(), got);
  }
  bytes.resize(limit + 1);
  return bytes;
}

void File::write(std::string_view bytes) const { write_all(descriptor_, bytes, path_); }

void File::sync() const {
  if (::fdatasync(descriptor_) != 0) {
    throw_file_error("sync", path_);
  }
}

void throw_file_error(std::string_view action, std::string_view path) {
  const std::string reason = std::generic_category().message(errno);
  throw_failed(absl::StrCat("cannot ", action, " ", path, ": ", reason));
}

void write_stdout(std::string_view bytes) {
  static std::mutex mutex;
  static const bool kShared = ::isatty(STDOUT_FILENO) != 0;
  const std::scoped_lock lock(mutex);
  if (kShared) {
    show_status("");  // Or the rows would continue the status line.
  }
  stdout_write_start = monotonic_millis();
  write_all(STDOUT_FILENO, bytes, "standard output");
  stdout_write_start = 0;
}

int64_t stdout_blocked_millis() {
  const int64_t start = stdout_write_start;
  return start == 0 ? 0 : monotonic_millis() - start;
}

}  // namespace millrace
