#include "connectors/clickhouse/native/native_input.h"

#include <absl/strings/str_cat.h>

#include "core/varint.h"

namespace millrace::clickhouse {
namespace {

// Of one value or one column of a block.
constexpr size_t kMaxPieceBytes = size_t{1} << 30;
// Enough for an error with a stack trace.
constexpr size_t kTailBytes = size_t{16} << 10;

}  // namespace

void throw_garbled(std::string_view what) {
  throw BrokenReply(ErrorKind::kFailed, absl::StrCat("the reply is not in ClickHouse's Native format: ", what));
}

NativeInput::NativeInput(Fetch fetch) : fetch_(std::move(fetch)) { buffer_.reserve(kTailBytes); }

void NativeInput::reset() {
  buffer_.clear();
  position_ = 0;
}

uint64_t NativeInput::take_varint() {
  if (const std::optional<uint64_t> value = decode_varint([this] { return take(1)[0]; })) {
    return *value;
  }
  throw_garbled("a number has no end");
}

uint64_t NativeInput::take_uint64() { return load<uint64_t>(take(sizeof(uint64_t)).data(), 0); }

std::string_view NativeInput::tail() {
  try {
    while (buffered().size() < 4 * kTailBytes && fetch_more()) {
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a server may break the connection after its error.
  }
  return view(buffer_).substr(buffer_.size() - std::min(buffer_.size(), kTailBytes));
}

bool NativeInput::fetch_more() {
  if (position_ > 2 * kTailBytes) {
    const size_t dropped = position_ - kTailBytes;
    std::memmove(buffer_.data(), buffer_.data() + dropped, buffer_.size() - dropped);
    buffer_.resize(buffer_.size() - dropped);
    position_ -= dropped;
  }
  return fetch_(buffer_);
}

void NativeInput::wait_for(size_t bytes) {
  if (bytes > kMaxPieceBytes) {
    throw_garbled("it announces a value or a column of more than 1 GiB");
  }
  while (buffered().size() < bytes) {
    if (!fetch_more()) {
      throw BrokenReply(ErrorKind::kOutage, "the reply ends in the middle of a block");
    }
  }
}

}  // namespace millrace::clickhouse
