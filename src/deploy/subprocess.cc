#include "deploy/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "core/system/file.h"

namespace millrace::deploy {
namespace {

std::string read_from_start(int descriptor) {
  std::string bytes(lseek(descriptor, 0, SEEK_END), '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pread(descriptor, bytes.data() + done, bytes.size() - done, static_cast<off_t>(done));
    if (count <= 0) {
      throw_file_error("read", "a program's output");
    }
    done += count;
  }
  return bytes;
}

}  // namespace

int spawn(const std::vector<std::string>& command, std::array<int, 3> streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream) {
    posix_spawn_file_actions_adddup2(&actions, streams[stream], stream);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  std::vector<char*> words;
  for (const std::string& word : command) {
    words.push_back(const_cast<char*>(word.c_str()));
  }
  words.push_back(nullptr);
  pid_t pid = 0;
  const int failure = posix_spawnp(&pid, words[0], &actions, &attributes, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (failure != 0) {
    errno = failure;
    throw_file_error("start the program", command[0]);
  }
  return pid;
}

int exit_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

Outcome run_program(const std::vector<std::string>& command, std::string_view input) {
  std::array<int, 3> streams{};
  for (int& stream : streams) {
    stream = memfd_create("stream", MFD_CLOEXEC);
  }
  const absl::Cleanup close_streams = [&] {
    for (const int stream : streams) {
      close(stream);
    }
  };
  if (pwrite(streams[0], input.data(), input.size(), 0) != std::ssize(input)) {
    throw_file_error("write the input of", command[0]);
  }
  const int pid = spawn(command, streams);
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0) {
    throw_file_error("wait for", command[0]);
  }
  return {.status = exit_status(status), .output = read_from_start(streams[1]), .errors = read_from_start(streams[2])};
}

}  // namespace millrace::deploy
