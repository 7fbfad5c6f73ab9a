#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "connectors/clickhouse/http/client.h"
#include "connectors/clickhouse/native/column_reader.h"
#include "core/batch.h"

namespace millrace::clickhouse {

// Rows as the server has grouped them. Reuse it: it keeps its memory.
struct Block {
  struct BadValue {
    size_t row = 0;
    size_t column = 0;
    std::string reason;
  };

  std::vector<Column> columns;
  size_t rows = 0;
  std::vector<BadValue> bad_values;  // In the order of the rows.

  explicit Block(const Schema& schema);

  size_t byte_size() const;

  // Appends a batch's worth of rows, from `first` on and of the first columns, to the empty `out`. The rows' offsets
  // count on from `offset`.
  void copy_to(Batch& out, size_t first, int64_t offset) const;
};

// Reads Native blocks whose columns are the schema's, by position. Each block says what types it has.
class BlockDecoder {
 public:
  BlockDecoder(Schema schema, TimeZone zone);

  // Returns false at the end of the reply.
  bool read(NativeInput& in, Block& block);

 private:
  struct Typed {
    std::string type;
    ReaderPtr reader;
  };
  ColumnReader& reader_for(size_t column, std::string_view type);

  Schema schema_;
  TimeZone zone_;
  std::vector<Typed> readers_;
};

// The answer to one SELECT at a time, from a client's current host. It ends only if the server has sent all of it.
//
// Threads: one at a time.
class SelectStream {
 public:
  SelectStream(Client& client, Schema schema, TimeZone zone);

  // Does not wait. Drops what is left of an earlier answer.
  void start(std::string_view select, Settings settings, int64_t silence_timeout_millis);
  // Waits for a block that has rows, and returns false at the end. After an Error, only start() may be called.
  bool next(Block& block, const std::stop_token& stop);

 private:
  void throw_if_refused();
  void throw_if_error_came_late();

  Client& client_;
  BlockDecoder decoder_;
  NativeInput input_;
  std::string statement_;
  std::stop_token stop_;
};

}  // namespace millrace::clickhouse
