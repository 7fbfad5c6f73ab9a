#include "server/hosted/protocol.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/system/clock.h"
#include "core/system/file.h"
#include "nlohmann/json.hpp"
#include "server/hosted/request_codec.h"
#include "server/json.h"

namespace millrace::hosted {

using server::Json;
using server::to_text;

// NOLINTBEGIN(misc-use-internal-linkage, modernize-avoid-c-arrays, modernize-type-traits,
// readability-identifier-length)
NLOHMANN_JSON_SERIALIZE_ENUM(Action, {{Action::kCheck, "check"},
                                      {Action::kRun, "run"},
                                      {Action::kPreview, "preview"},
                                      {Action::kTest, "test"},
                                      {Action::kInspect, "inspect"},
                                      {Action::kCompose, "compose"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SavedTable, name, sql, connection)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SavedConnection, name, kind, options)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Credential, name, kind, bytes, principal, password)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(NamedType, name, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Place, connection, object, format, columns, primary_key)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Request, action, tables, connections, credentials, libraries, sql,
                                                shown_sql, settings, offline, max_rows, max_millis, run_folder,
                                                state_folder, fresh, drop_state, take_over, cluster, is_worker, source,
                                                target)
// NOLINTEND(misc-use-internal-linkage, modernize-avoid-c-arrays, modernize-type-traits, readability-identifier-length)

namespace {

constexpr size_t kLongestLineBytes = size_t{64} << 20;
constexpr int64_t kGraceMillis = 10'000;

// These say where the machine keeps its time zones, authorities and Kerberos settings. None holds a secret.
constexpr std::array kInheritedVariables = {"TZ", "TZDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "KRB5_CONFIG", "SASL_PATH"};

pid_t spawn(int socket) {
  std::vector<std::string> variables;
  for (const char* name : kInheritedVariables) {
    if (const char* value = std::getenv(name)) {  // NOLINT(concurrency-mt-unsafe): nothing sets the environment.
      variables.push_back(absl::StrCat(name, "=", value));
    }
  }
  std::vector<char*> environment(variables.size() + 1);
  std::ranges::transform(variables, environment.begin(), [](std::string& variable) { return variable.data(); });
  std::string program = "millrace";
  std::string command = "hosted";
  const std::array<char*, 3> arguments = {program.data(), command.data(), nullptr};

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, socket, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  // This very program, even if its file has been replaced.
  const int error = posix_spawn(&pid, "/proc/self/exe", &files, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  errno = error;
  return error == 0 ? pid : -1;
}

// A process of `millrace hosted`, which has one socket for its standard input and output.
class Child {
 public:
  Child() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw_file_error("start", "a process for the job");
    }
    socket_ = ends[0];
    pid_ = spawn(ends[1]);
    close(ends[1]);
    if (pid_ < 0) {
      close(socket_);
      throw_file_error("start", "a process for the job");
    }
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    close(socket_);
    ::kill(pid_, SIGKILL);
    while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  // If the child has died, reading tells.
  void send(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) {
        break;
      }
      bytes.remove_prefix(std::max<ssize_t>(sent, 0));
    }
    shutdown(socket_, SHUT_WR);
  }

  // Empty after a second of silence; nothing at the end.
  std::optional<std::string> read_line() {
    for (size_t searched = 0;;) {
      if (const size_t end = received_.find('\n', searched); end != std::string::npos) {
        std::string line = received_.substr(0, end);
        received_.erase(0, end + 1);
        return line;
      }
      searched = received_.size();
      pollfd wait{.fd = socket_, .events = POLLIN};
      if (poll(&wait, 1, 1000) <= 0) {
        return "";
      }
      std::array<char, 1 << 16> buffer{};
      const ssize_t size = read(socket_, buffer.data(), buffer.size());
      if (size <= 0 || received_.size() > kLongestLineBytes) {
        return std::nullopt;
      }
      received_.append(buffer.data(), size);
    }
  }

 private:
  int socket_ = -1;
  pid_t pid_ = -1;
  std::string received_;
};

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace

std::string encode_request(const Request& request) {
  Request plain = request;
  for (Credential& credential : plain.credentials) {
    credential.bytes = absl::Base64Escape(credential.bytes);
  }
  return to_text(plain);
}

Request decode_request(std::string_view text) {
  // The parser's own message would quote the text, which holds passwords.
  const Json parsed = Json::parse(text, nullptr, false);
  if (!parsed.is_object()) {
    throw_invalid("the request is not a JSON object");
  }
  auto request = parsed.get<Request>();
  for (Credential& credential : request.credentials) {
    if (!absl::Base64Unescape(std::string(credential.bytes), &credential.bytes)) {
      throw_invalid(absl::StrCat("the credential ", credential.name, " is not in Base64"));
    }
  }
  return request;
}

int64_t time_limit_millis(const Request& request) {
  constexpr int64_t kAnswerMillis = 60'000;
  return kAnswerMillis + (request.action == Action::kPreview ? request.max_millis : 0);
}

void stream(const Request& request, const std::function<bool(std::string_view line)>& on_line) {
  const int64_t deadline = monotonic_millis() + time_limit_millis(request) + kGraceMillis;
  Child child;
  child.send(encode_request(request));
  while (const std::optional<std::string> line = child.read_line()) {
    if (!on_line(*line) || (request.action == Action::kPreview && line->contains(R"("state":)"))) {
      return;
    }
    if (monotonic_millis() > deadline) {
      throw_outage("the process that was started for this has not answered in time");
    }
  }
  throw_failed("the process that was started for this has ended without an answer");
}

Json ask(const Request& request) {
  Json answer;
  stream(request, [&](std::string_view line) {
    answer = line.empty() ? Json() : Json::parse(line);
    return line.empty();
  });
  if (answer.contains("error")) {
    const Json& problem = answer["error"];
    throw Error(problem["kind"] == "invalid" ? ErrorKind::kInvalid : ErrorKind::kFailed,
                problem["message"].get<std::string>());
  }
  return answer;
}

void start(const Request& request) {
  ensure(request.action == Action::kRun, "start() takes a request to run");
  ask(request);
}

std::optional<int> RunFolder::pid() const {
  if (!exists(lock_path())) {
    return std::nullopt;
  }
  const File file(lock_path(), O_RDONLY);
  struct flock lock{.l_type = F_WRLCK};
  if (fcntl(file.descriptor(), F_GETLK, &lock) != 0) {
    throw_file_error("test the lock", lock_path());
  }
  return lock.l_type == F_UNLCK ? std::nullopt : std::optional(lock.l_pid);
}

// The number is 0 for a process in another namespace, and would then mean this one's own group.
bool RunFolder::signal(int number) const {
  const int holder = pid().value_or(0);
  return holder > 0 && ::kill(holder, number) == 0;
}

bool RunFolder::stop() const { return signal(SIGTERM); }

bool RunFolder::kill() const { return signal(SIGKILL); }

Json RunFolder::status() const {
  if (!exists(status_path())) {
    return nullptr;
  }
  // A machine that went down may have left it empty.
  Json status = Json::parse(File(status_path(), O_RDONLY).read_rest(kLongestLineBytes), nullptr, false);
  return status.is_object() ? status : Json();
}

Json RunFolder::log(std::optional<int64_t> after) const {
  constexpr int64_t kMostBytes = 256 << 10;
  struct stat facts{};
  if (stat(log_path().c_str(), &facts) != 0) {
    return {{"text", ""}, {"next", 0}, {"skipped", false}};
  }
  const int64_t wanted = after && *after <= facts.st_size ? std::max<int64_t>(*after, 0) : 0;
  const int64_t begin = std::max(wanted, facts.st_size - kMostBytes);
  std::string text(facts.st_size - begin, '\0');
  text.resize(File(log_path(), O_RDONLY).read_at(begin, text));
  text.erase(text.rfind('\n') + 1);
  const int64_t next = begin + std::ssize(text);
  text.erase(0, begin > wanted ? text.find('\n') + 1 : 0);
  return {{"text", Json::parse(to_text(text))}, {"next", next}, {"skipped", begin > wanted}};
}

}  // namespace millrace::hosted
