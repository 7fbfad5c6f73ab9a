#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/postgres/protocol/socket.h"

namespace millrace::postgres {

// The protocol's numbers are big-endian.
template <typename T>
T load_number(const char* bytes) {
  T number = 0;
  std::memcpy(&number, bytes, sizeof(T));
  return std::byteswap(number);
}

template <typename T>
std::string number_bytes(T number) {
  number = std::byteswap(number);
  return {reinterpret_cast<const char*>(&number), sizeof(T)};
}

// The text and a NUL. Throws if it holds one already, since the server would take the rest for another field.
std::string terminated(std::string_view text);

[[noreturn]] void throw_malformed(std::string_view what);

struct Message {
  char type = 0;
  std::string_view body;
};

// The outage of a server that has sent and taken nothing for too long. The Wire may still be used.
class Silence : public Error {
 public:
  explicit Silence(const std::string& message) : Error(ErrorKind::kOutage, message) {}
};

// PostgreSQL's messages over a Socket: a type byte, a length that counts itself, and a body.
class Wire {
 public:
  Wire(const Address& address, int64_t deadline, std::stop_token stop);

  Socket& socket() { return socket_; }
  // 0 waits without end. A longer message than `message_bytes` is taken for another protocol.
  void set_limits(int64_t silence_millis, size_t message_bytes);

  // Queues a message. The first ones of a connection have no type, which is given as 0.
  void put(char type, std::string_view body = {});
  void flush();

  // Gives nothing at the deadline. The body is valid until the next call.
  std::optional<Message> receive(int64_t deadline = INT64_MAX) {
    for (;;) {
      if (end_ - begin_ >= kHeaderBytes) {
        const char* header = &input_[begin_];
        if (const size_t length = load_number<uint32_t>(header + 1); length < end_ - begin_ && length >= 4) {
          begin_ += length + 1;
          return Message{.type = *header, .body = {header + kHeaderBytes, length - 4}};
        }
      }
      if (!receive_more(deadline)) {
        return std::nullopt;
      }
    }
  }
  // Takes no more than that byte from the socket, so nothing sent before TLS can pass for what came through it.
  char receive_byte();
  // Bytes since the last flush().
  uint64_t received() const { return received_; }

  bool in_transaction = false;  // As of the last ReadyForQuery.
  bool busy = false;            // A ReadyForQuery is still to come.
  bool is_postgres = false;     // The server has said so.
  // If set, it is asked before a Silence is thrown, and true starts the wait anew.
  std::function<bool()> excuses_silence;

 private:
  static constexpr size_t kHeaderBytes = 5;

  bool receive_more(int64_t deadline);
  void check_header() const;
  bool read_available();
  bool wait(int64_t deadline);

  Socket socket_;
  int64_t silence_limit_millis_ = 0;
  int64_t silent_millis_ = 0;
  size_t message_limit_ = 0;
  std::string output_;
  std::vector<char> input_;
  size_t begin_ = 0;
  size_t end_ = 0;
  uint64_t received_ = 0;
  bool drained_ = false;  // The last read found little.
};

}  // namespace millrace::postgres
