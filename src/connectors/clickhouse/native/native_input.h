#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>

#include "core/error.h"
#include "core/pod_vector.h"

namespace millrace::clickhouse {

// Bytes that are not what the Native format has in their place. Usually they are the text of a late error.
class BrokenReply : public Error {
 public:
  BrokenReply(ErrorKind kind, const std::string& message) : Error(kind, message) {}
};

[[noreturn]] void throw_garbled(std::string_view what);

// The bytes of a reply, fetched as they are asked for. What it hands out is valid until the next call, and is followed
// by kVectorSlack readable bytes. Calls throw a BrokenReply if the reply ends too early.
class NativeInput {
 public:
  // Appends some bytes, or returns false at the end.
  using Fetch = std::function<bool(Bytes&)>;

  explicit NativeInput(Fetch fetch);

  // Before another reply.
  void reset();

  bool at_end() { return position_ == buffer_.size() && !fetch_more(); }
  // What can be taken without waiting.
  std::string_view buffered() const { return view(buffer_).substr(position_); }

  std::string_view take(size_t bytes) {
    if (bytes > buffer_.size() - position_) [[unlikely]] {
      wait_for(bytes);
    }
    position_ += bytes;
    return {buffer_.data() + position_ - bytes, bytes};
  }
  uint64_t take_varint();
  uint64_t take_uint64();
  std::string_view take_string() { return take(take_varint()); }

  // Reads on for a little, and gives the last bytes: where an error's text would be.
  std::string_view tail();

 private:
  bool fetch_more();
  void wait_for(size_t bytes);

  Fetch fetch_;
  Bytes buffer_;
  size_t position_ = 0;
};

// Reads one of several values that lie in a reply without alignment.
template <typename T>
T load(const char* values, size_t index) {
  T value;
  std::memcpy(&value, values + (index * sizeof(T)), sizeof(T));
  return value;
}

}  // namespace millrace::clickhouse
