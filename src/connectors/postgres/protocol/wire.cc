#include "connectors/postgres/protocol/wire.h"

#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/system/clock.h"

namespace millrace::postgres {
namespace {

constexpr size_t kInputBytes = size_t{256} << 10;
constexpr size_t kLongestOutput = (size_t{1} << 30) - 16;  // The server's limit.

// The server writes 8 KiB at a time, and waking for each piece costs more than decoding it. So once an answer has
// proved long, a reader that has caught up lets more gather.
constexpr uint64_t kLongAnswerBytes = uint64_t{1} << 20;
constexpr size_t kSmallReadBytes = size_t{64} << 10;
constexpr int kGatherMicros = 500;

}  // namespace

std::string terminated(std::string_view text) {
  if (text.contains('\0')) {
    throw_failed("PostgreSQL takes no text with a NUL character");
  }
  return std::string(text) + '\0';
}

void throw_malformed(std::string_view what) { throw_failed(absl::StrCat("the server sent a malformed ", what)); }

Wire::Wire(const Address& address, int64_t deadline, std::stop_token stop)
    : socket_(address, deadline, std::move(stop)), input_(kInputBytes) {}

void Wire::set_limits(int64_t silence_millis, size_t message_bytes) {
  silence_limit_millis_ = silence_millis;
  message_limit_ = message_bytes;
}

void Wire::put(char type, std::string_view body) {
  if (body.size() > kLongestOutput) {
    throw_failed("a statement with its values takes more than the 1 GiB that PostgreSQL allows");
  }
  if (type != 0) {
    output_ += type;
  }
  absl::StrAppend(&output_, number_bytes(static_cast<uint32_t>(body.size() + 4)), body);
}

void Wire::flush() {
  received_ = 0;
  for (std::string_view rest = output_; !rest.empty();) {
    if (const size_t written = socket_.write(rest); written > 0) {
      rest.remove_prefix(written);
      silent_millis_ = 0;
    } else if (!read_available()) {  // A server that cannot get rid of its notices takes nothing more.
      wait(INT64_MAX);
    }
  }
  output_.clear();
}

char Wire::receive_byte() {
  char byte = 0;
  while (socket_.read({&byte, 1}) == 0) {
    wait(INT64_MAX);
  }
  return byte;
}

bool Wire::receive_more(int64_t deadline) {
  check_header();
  if (drained_ && received_ > kLongAnswerBytes) {
    usleep(kGatherMicros);
  }
  while (!read_available()) {
    if (!wait(deadline)) {
      return false;
    }
  }
  return true;
}

void Wire::check_header() const {
  if (end_ - begin_ < kHeaderBytes) {
    return;
  }
  if (const size_t length = load_number<uint32_t>(&input_[begin_ + 1]); length >= 4 && length <= message_limit_) {
    return;
  }
  const std::string server = socket_.address().to_string();
  if (input_[begin_] == 'E') {  // A server that cannot start a process says so in the form of an older protocol.
    throw_outage(absl::StrCat(server, " cannot start a session"));
  }
  throw_failed(absl::StrCat(server, " does not speak PostgreSQL's protocol; check the port"));
}

bool Wire::read_available() {
  if (begin_ > 0) {
    std::memmove(input_.data(), input_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  if (end_ == input_.size()) {
    input_.resize(2 * input_.size());
  }
  const size_t count = socket_.read(std::span(input_).subspan(end_));
  if (count == 0) {
    return false;
  }
  end_ += count;
  received_ += count;
  silent_millis_ = 0;
  drained_ = count < kSmallReadBytes && socket_.tls() == nullptr;  // TLS gives one small record at a time.
  return true;
}

bool Wire::wait(int64_t deadline) {
  const int64_t start = monotonic_millis();
  const int64_t too_late = silence_limit_millis_ == 0 ? INT64_MAX : start + silence_limit_millis_ - silent_millis_;
  const bool ready = socket_.wait(std::min(deadline, too_late));
  const int64_t now = monotonic_millis();
  silent_millis_ += now - start;
  if (!ready && now >= too_late) {
    silent_millis_ = 0;
    if (excuses_silence && excuses_silence()) {
      return true;
    }
    throw Silence(absl::StrCat("timed out: ", socket_.address().to_string(), " has been silent for ",
                               static_cast<double>(silence_limit_millis_) / 1000, " s"));
  }
  return ready;
}

}  // namespace millrace::postgres
