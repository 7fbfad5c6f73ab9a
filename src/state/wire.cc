#include "state/wire.h"

#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/varint.h"
#include "xxhash.h"

namespace millrace {
namespace {

constexpr int kDeepestType = 256;

// TypeId's numbers are stored, so new ones go at the end and this stays true.
static_assert(static_cast<int>(TypeId::kRow) == 22);

}  // namespace

uint64_t checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string random_name() {
  thread_local std::random_device random;  // Making one is slow in a virtual machine.
  return absl::StrCat(absl::Hex(random(), absl::kZeroPad8), absl::Hex(random(), absl::kZeroPad8),
                      absl::Hex(random(), absl::kZeroPad8));
}

void put_number(uint64_t number, Bytes& out) { append_varint(number, out); }

void put_text(std::string_view text, Bytes& out) {
  put_number(text.size(), out);
  append(out, text);
}

void put_schema(const Schema& schema, Bytes& out) {
  put_number(schema.size(), out);
  for (const auto& [name, type] : schema) {
    put_text(name, out);
    put_number(static_cast<uint64_t>(type.id()), out);
    put_number(type.nullable() ? 1 : 0, out);
    put_number(type.precision(), out);
    put_number(type.scale(), out);
    put_schema(type.fields(), out);
  }
}

uint64_t WireReader::number() {
  if (const std::optional<uint64_t> number = decode_varint([this] { return bytes(1).front(); })) {
    return *number;
  }
  throw_damaged(file_, "a number is too long");
}

size_t WireReader::count() {
  const uint64_t count = number();
  require(count <= rest_.size(), "it ends too soon");
  return count;
}

std::string_view WireReader::bytes(size_t size) {
  require(size <= rest_.size(), "it ends too soon");
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

Schema WireReader::schema(int depth) {
  require(depth <= kDeepestType, "a type is nested too deeply");
  Schema fields(count());
  for (auto& [name, type] : fields) {
    name = text();
    const uint64_t id = number();
    require(id <= static_cast<uint64_t>(TypeId::kRow), "a type is unknown");
    const bool nullable = number() != 0;
    const auto size = static_cast<int32_t>(number());
    type = Type(static_cast<TypeId>(id), size, static_cast<int32_t>(number()));
    Schema children = schema(depth + 1);
    if (type.layout() == Layout::kStruct) {
      type = Type::row(std::move(children));
    } else if (type.layout() == Layout::kList) {
      require(children.size() == (type.id() == TypeId::kArray ? 1 : 2), "a collection type lacks its parts");
      if (type.id() == TypeId::kMap) {
        type = Type::map(children[0].type, children[1].type);
      } else {
        type = type.id() == TypeId::kArray ? Type::array(children[0].type) : Type::multiset(children[0].type);
      }
    }
    type = type.with_nullable(nullable);
  }
  return fields;
}

void WireReader::require(bool condition, std::string_view problem) const {
  if (!condition) [[unlikely]] {
    throw_damaged(file_, problem);
  }
}

void throw_damaged(std::string_view file, std::string_view problem) {
  throw_failed(absl::StrCat("the job's state is damaged: ", file, ": ", problem,
                            ". Restore the folder from a copy, or discard the state with --fresh (add --take-over to "
                            "go on from the Kafka group's offsets)"));
}

}  // namespace millrace
