#pragma once

#include <string_view>

#include "core/pod_vector.h"

namespace millrace::clickhouse {

// The bytes of one request. If asked, they are compressed as they come, into ClickHouse's checksummed LZ4 frames, so
// that only one copy of the whole is ever held. Reuse it: it keeps its memory.
class RequestBody {
 public:
  explicit RequestBody(bool compress) : compress_(compress) {}

  void clear();
  // Where to append the next piece. Ask again for each piece: this is when earlier ones are compressed.
  Bytes& next_piece();
  std::string_view finish();

 private:
  void compress_pending();

  bool compress_;
  Bytes pending_;
  Bytes frames_;
};

}  // namespace millrace::clickhouse
