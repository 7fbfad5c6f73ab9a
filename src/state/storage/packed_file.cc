#include "state/storage/packed_file.h"

#include <lz4.h>

#include <algorithm>

#include "state/wire.h"

namespace millrace {
namespace {

// Then come frames: a plain size, and an LZ4 block with its length.
constexpr std::string_view kMagic = "millrace packed\n";
constexpr size_t kLargestFrame = size_t{4} << 20;
// Skips quickly over columns that do not compress.
constexpr int kAcceleration = 16;

struct Frame {
  size_t size;
  std::string_view block;
};

Frame take_frame(WireReader& in) {
  const uint64_t size = in.number();
  const std::string_view block = in.bytes(in.number());
  in.require(size <= kLargestFrame && block.size() <= LZ4_COMPRESSBOUND(kLargestFrame), "a part is too long");
  return {.size = size, .block = block};
}

void unpack(const WireReader& in, const Frame& frame, char* out) {
  const int size = static_cast<int>(frame.size);
  in.require(LZ4_decompress_safe(frame.block.data(), out, static_cast<int>(frame.block.size()), size) == size,
             "a part cannot be decompressed");
}

}  // namespace

std::string pack_file(const std::vector<std::string>& parts) {
  Bytes packed;
  Bytes block;
  append(packed, kMagic);
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      const int size = static_cast<int>(std::min(rest.size(), kLargestFrame));
      block.resize(LZ4_compressBound(size));
      block.resize(LZ4_compress_fast(rest.data(), block.data(), size, static_cast<int>(block.size()), kAcceleration));
      put_number(size, packed);
      put_text(view(block), packed);
      rest.remove_prefix(size);
    }
  }
  return std::string(view(packed));
}

uint64_t unpacked_size(std::string_view packed, const std::string& file) {
  if (!packed.starts_with(kMagic)) {
    return packed.size();
  }
  uint64_t size = 0;
  for (WireReader in(packed.substr(kMagic.size()), file); !in.done();) {
    size += take_frame(in).size;
  }
  return size;
}

size_t unpack_range(std::string_view packed, const std::string& file, uint64_t offset, std::span<char> out) {
  if (!packed.starts_with(kMagic)) {
    return offset < packed.size() ? packed.copy(out.data(), out.size(), offset) : 0;
  }
  size_t filled = 0;
  for (WireReader in(packed.substr(kMagic.size()), file); !in.done() && filled < out.size();) {
    const Frame frame = take_frame(in);
    if (offset == 0 && frame.size <= out.size() - filled) {
      unpack(in, frame, out.data() + filled);
      filled += frame.size;
    } else if (offset < frame.size) {
      std::string whole(frame.size, '\0');
      unpack(in, frame, whole.data());
      filled += whole.copy(out.data() + filled, out.size() - filled, offset);
    }
    offset -= std::min<uint64_t>(offset, frame.size);
  }
  return filled;
}

}  // namespace millrace
