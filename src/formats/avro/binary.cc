#include "formats/avro/binary.h"

#include "absl/strings/str_cat.h"

namespace millrace::avro {

void throw_problem(const char* reason) { throw Problem{reason}; }

uint64_t Input::read_varint() {
  if (const std::optional<uint64_t> value = decode_varint([this] { return read_plain<uint8_t>(); })) {
    return *value;
  }
  throw_problem("a number has more than 64 bits");
}

uint64_t Input::read_block() {
  const int64_t written = read_long();
  if (written < 0) {
    read_long();  // The block's size, which is not trusted for skipping.
  }
  const uint64_t count = written < 0 ? -static_cast<uint64_t>(written) : written;
  if (count > items_left_) {
    throw_problem("an array or map claims more items than the record can hold");
  }
  items_left_ -= count;
  return count;
}

void Input::skip(const Node& node, int depth) {
  if (depth > kMaxDepth) {
    throw Problem{absl::StrCat("the record is nested deeper than the limit of ", kMaxDepth, " levels")};
  }
  switch (node.kind) {
    case Kind::kNull:
      break;
    case Kind::kBoolean:
      read_boolean();
      break;
    case Kind::kInt:
    case Kind::kLong:
    case Kind::kEnum:
      read_long();
      break;
    case Kind::kFloat:
      read_plain<float>();
      break;
    case Kind::kDouble:
      read_plain<double>();
      break;
    case Kind::kBytes:
    case Kind::kString:
      read_bytes();
      break;
    case Kind::kFixed:
      read_fixed(node.size);
      break;
    case Kind::kUnion:
      skip(*node.children[read_index(node.children.size())], depth);
      break;
    case Kind::kArray:
    case Kind::kMap:
      read_items([&] {
        if (node.kind == Kind::kMap) {
          read_bytes();
        }
        skip(*node.children[0], depth + 1);
      });
      break;
    case Kind::kRecord:
      if (records_left_-- == 0) {
        throw_problem("the record holds far more records than bytes");
      }
      for (const RecordField& field : node.fields) {
        skip(*field.node, depth + 1);
      }
      break;
  }
}

}  // namespace millrace::avro
