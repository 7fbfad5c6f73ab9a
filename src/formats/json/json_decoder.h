#pragma once

#include <span>
#include <string_view>

#include "formats/format.h"
#include "formats/json/row_reader.h"
#include "formats/json/target.h"

namespace millrace::json {

// A record is one object, or an array of objects that each give a row. A blank record gives none.
//
// Records are copied, a few thousand bytes at a time, into a buffer with the padding that syntax.h asks for. That also
// fetches them from memory together, and lets one call check their UTF-8.
//
// Checked by: json_property_test.cc, against simdjson.
class JsonDecoder final : public Decoder {
 public:
  JsonDecoder(const DecodeColumns& columns, ReadOptions options);

  void decode(std::span<const Record> records, Batch& out, DecodeReport& report) override;

  Target& root() { return root_; }

 private:
  // Copies the first records, at least one, and returns how many.
  size_t copy_group(std::span<const Record> records);
  // These two decode the records that were copied.
  void decode_in_order(std::span<const Record> records, size_t count, bool utf8_checked, Batch& out,
                       DecodeReport& report);
  // Gives false, and no rows, if a record is bad.
  bool decode_by_type(std::span<const Record> records, size_t count, Batch& out, DecodeReport& report);
  void decode_record(std::string_view text, Origin origin, bool utf8_checked, Batch& out, DecodeReport& report);
  // Adds a row for each object, and has `read_object` give the object's end.
  void read_rows(std::string_view text, Origin origin, Batch& out, auto read_object);
  void erase_rows(size_t first_row, Batch& out);
  void refuse(RowError error, DecodeReport& report) const;

  ReadOptions options_;
  Target root_;
  RowReader reader_;
  ValueQueues queues_;
  Bytes group_;
  int groups_by_type_ = 0;  // Until the predictions get another try.
};

}  // namespace millrace::json
