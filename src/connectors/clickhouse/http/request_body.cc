#include "connectors/clickhouse/http/request_body.h"

#include <lz4.h>

#include <bit>

#include "connectors/clickhouse/http/city_hash.h"
#include "core/error.h"

namespace millrace::clickhouse {
namespace {

static_assert(std::endian::native == std::endian::little, "ClickHouse's formats are written by copying numbers");

// Small enough to be compressed while it is in the processor's cache.
constexpr size_t kFrameBytes = size_t{256} << 10;
// Passes quickly over columns that hardly compress, and still finds the long runs in those that do.
constexpr int kAcceleration = 16;

struct [[gnu::packed]] FrameHeader {
  uint8_t method = 0x82;  // LZ4.
  uint32_t size = 0;      // With this header, without the checksum before it.
  uint32_t raw_size = 0;
};

void append_frame(std::string_view raw, Bytes& out) {
  const int raw_size = static_cast<int>(raw.size());
  const int bound = LZ4_compressBound(raw_size);
  const size_t start = out.size();
  char* checksum = out.extend(sizeof(Hash128) + sizeof(FrameHeader) + bound);
  char* frame = checksum + sizeof(Hash128);
  const int compressed = LZ4_compress_fast(raw.data(), frame + sizeof(FrameHeader), raw_size, bound, kAcceleration);
  ensure(compressed > 0, "LZ4 exceeded its own bound");

  const FrameHeader header{.size = static_cast<uint32_t>(sizeof(FrameHeader) + compressed),
                           .raw_size = static_cast<uint32_t>(raw_size)};
  std::memcpy(frame, &header, sizeof(header));
  const Hash128 hash = city_hash_128({frame, header.size});
  std::memcpy(checksum, &hash, sizeof(hash));
  out.resize(start + sizeof(hash) + header.size);
}

}  // namespace

void RequestBody::clear() {
  pending_.clear();
  frames_.clear();
}

Bytes& RequestBody::next_piece() {
  if (compress_ && pending_.size() >= kFrameBytes / 2) {
    compress_pending();
  }
  return pending_;
}

std::string_view RequestBody::finish() {
  if (!compress_) {
    return view(pending_);
  }
  compress_pending();
  return view(frames_);
}

void RequestBody::compress_pending() {
  for (size_t at = 0; at < pending_.size(); at += kFrameBytes) {
    append_frame(view(pending_).substr(at, kFrameBytes), frames_);
  }
  pending_.clear();
}

}  // namespace millrace::clickhouse
