#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/filesystem/byte_stream.h"
#include "connectors/filesystem/cursor.h"
#include "formats/format.h"

struct XXH3_state_s;

namespace millrace::files {

// Streams the lines of one file in memory bounded by kMaxRecordBytes.
class LineFile {
 public:
  // Fails the job if the file is not UTF-8 text, or if its bytes before `from` are not those that were read. The rest
  // may have changed, as when a bad line has been mended.
  LineFile(const ListedFile& file, const FilePosition& from);

  // The next batch of records, without their last line breaks; empty at the end. A record is a line, or as many as the
  // decoder says. Each origin's offset is the number of its first line.
  // A line that is too long is cut to just over kMaxRecordBytes, for the format to refuse.
  std::span<const Record> peek(const Decoder& decoder, size_t most_records);
  // Moves past the first `count` records of the last peek().
  void take(size_t count);

  FilePosition position() const;

 private:
  std::string_view buffered() const { return view(buffer_).substr(begin_); }
  bool skip_line_end();
  bool read_more();
  void consume(size_t bytes);
  size_t mark_bytes() const;
  void split_records(const Decoder& decoder, size_t most_records, bool complete);
  void add_record(std::string_view text);
  void skip_to(const FilePosition& from);
  void skip_long_line();

  const ListedFile& file_;
  ByteStream stream_;
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> digest_;
  int64_t offset_ = 0;  // Where in the file buffered() starts.
  int64_t lines_ = 0;
  Bytes buffer_;
  size_t begin_ = 0;
  std::vector<Record> records_;
  size_t peeked_bytes_ = 0;
  int64_t peeked_lines_ = 0;
};

}  // namespace millrace::files
