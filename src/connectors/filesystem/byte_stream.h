#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "connectors/filesystem/listing.h"
#include "core/pod_vector.h"
#include "core/system/file.h"

struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib names it.

namespace millrace::files {

// The bytes of a file, up to the size that it was listed with. As in Flink, a name that ends in .gz, .gzip or .deflate
// has them unpacked.
class ByteStream {
 public:
  explicit ByteStream(const ListedFile& file);

  // Gives fewer bytes than `out` holds only at the end.
  size_t read(std::span<char> out);
  bool ended() const { return most_left() == 0; }
  size_t most_left() const;

 private:
  size_t read_stored(std::span<char> out);
  size_t unpack(std::span<char> out);

  const ListedFile& file_;
  File stream_;
  int64_t offset_ = 0;
  std::shared_ptr<z_stream_s> inflater_;
  Bytes packed_;
  bool inside_member_ = false;  // A gzip file may be several, joined.
};

}  // namespace millrace::files
