#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>

#include "connectors/clickhouse/native/json_writer.h"
#include "connectors/clickhouse/native/value_writer.h"
#include "core/parse_value.h"

// Types whose values are usually given as text.
namespace millrace::clickhouse {
namespace {

class StringWriter final : public ValueWriter {
 public:
  explicit StringWriter(const ColumnType& to) : ValueWriter(to, true) {}

  void write_values(const Column& column, Bytes& out, BadRows& /*bad*/) override {
    // Copying a fixed size is much faster, and both buffers have the slack for it.
    constexpr size_t kShortBytes = 32;
    static_assert(kShortBytes <= kVectorSlack);
    const size_t rows = column.size();
    if (column.data().empty()) {
      out.append_copies(rows, 0);
      return;
    }
    const char* text = column.data().data();
    const uint32_t* offsets = column.offsets().data();
    char* place = out.extend(column.data().size() + (rows * kMaxVarintBytes));
    for (size_t row = 0; row < rows; ++row) {
      const size_t size = offsets[row + 1] - offsets[row];
      place = put_varint(size, place);
      if (size <= kShortBytes) {
        std::memcpy(place, text + offsets[row], kShortBytes);
      } else {
        std::memcpy(place, text + offsets[row], size);
      }
      place += size;
    }
    out.resize(place - out.data());
  }
};

// Shorter values are filled up with zero bytes, as ClickHouse does.
ValueWriterPtr make_fixed_string(const ColumnType& to) {
  return make_fixed_width<std::string_view>(to, [width = to.width](std::string_view bytes, char* out) {
    if (bytes.size() > width) {
      return "it has too many bytes";
    }
    std::fill(std::ranges::copy(bytes, out).out, out + width, 0);
    return kFits;
  });
}

ValueWriterPtr make_string(const Type& from, const ColumnType& to, const WriterContext& context) {
  if (from.layout() != Layout::kFixed && from.layout() != Layout::kBytes) {
    return nullptr;
  }
  ValueWriterPtr writer = to.kind == TypeKind::kString ? std::make_unique<StringWriter>(to) : make_fixed_string(to);
  return from.layout() == Layout::kBytes ? std::move(writer) : make_through_text(std::move(writer), to, context);
}

struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;
};

ValueWriterPtr make_enum(const Type& from, const ColumnType& to) {
  std::unordered_map<std::string, int32_t, TextHash, std::equal_to<>> by_name;
  std::vector<int64_t> numbers;
  for (const EnumValue& value : to.enum_values) {
    by_name.emplace(value.name, value.number);
    numbers.push_back(value.number);
  }
  if (from.is_text()) {
    return make_fixed_width<std::string_view>(to, [by_name = std::move(by_name)](std::string_view name, char* out) {
      const auto found = by_name.find(name);
      return found == by_name.end() ? kDoesNotFit : store(found->second, out);
    });
  }
  std::ranges::sort(numbers);
  return make_from_integer(from, to, [numbers = std::move(numbers)](int64_t number, char* out) {
    return std::ranges::binary_search(numbers, number) ? store(number, out) : kDoesNotFit;
  });
}

// ClickHouse keeps the high half first, each half in little-endian order.
Problem store_uuid(UInt128 uuid, char* out) { return store(std::rotl(uuid, 64), out); }

Problem parse_uuid(std::string_view text, char* out) {
  constexpr std::string_view kHyphenated = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  constexpr size_t kDigits = 32;
  const bool hyphenated = text.size() == kHyphenated.size();
  bool valid = hyphenated || text.size() == kDigits;
  UInt128 uuid = 0;
  for (size_t i = 0; valid && i < text.size(); ++i) {
    if (hyphenated && kHyphenated[i] == '-') {
      valid = text[i] == '-';
    } else {
      valid = absl::ascii_isxdigit(text[i]);
      uuid = (uuid << 4) | static_cast<unsigned>((text[i] & 0xF) + (text[i] > '9' ? 9 : 0));
    }
  }
  return valid ? store_uuid(uuid, out) : kDoesNotFit;
}

// Writes the address in network order.
bool parse_address(int family, std::string_view text, void* out) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  return text.copy(terminated.data(), terminated.size() - 1) == text.size() && !text.contains('\0') &&
         inet_pton(family, terminated.data(), out) == 1;
}

Problem parse_ipv4(std::string_view text, char* out) {
  uint32_t address = 0;
  return parse_address(AF_INET, text, &address) ? store(std::byteswap(address), out) : kDoesNotFit;
}

Problem parse_ipv6(std::string_view text, char* out) {
  const bool valid = text.contains(':') ? parse_address(AF_INET6, text, out)
                                        : parse_address(AF_INET6, absl::StrCat("::ffff:", text), out);
  return valid ? kFits : kDoesNotFit;
}

ValueWriterPtr make_parsed(const Type& from, const ColumnType& to, Problem (*parse)(std::string_view, char*)) {
  if (!from.is_text()) {
    return nullptr;
  }
  return make_fixed_width<std::string_view>(to,
                                            [=](std::string_view text, char* out) { return parse(trim(text), out); });
}

// A UUID or an IPv6 address as its 16 bytes, the most significant first.
ValueWriterPtr make_from_16_bytes(const ColumnType& to) {
  return make_fixed_width<std::string_view>(to,
                                            [is_uuid = to.kind == TypeKind::kUuid](std::string_view bytes, char* out) {
                                              UInt128 bits = 0;
                                              if (bytes.size() != sizeof(bits)) {
                                                return "it does not have 16 bytes";
                                              }
                                              std::memcpy(&bits, bytes.data(), sizeof(bits));
                                              return is_uuid ? store_uuid(std::byteswap(bits), out) : store(bits, out);
                                            });
}

}  // namespace

ValueWriterPtr make_text_writer(const Type& from, const ColumnType& to, const WriterContext& context) {
  switch (to.kind) {
    case TypeKind::kString:
    case TypeKind::kFixedString:
      return make_string(from, to, context);
    case TypeKind::kEnum:
      return make_enum(from, to);
    case TypeKind::kUuid:
      return from.is_binary() ? make_from_16_bytes(to) : make_parsed(from, to, parse_uuid);
    case TypeKind::kIpv4:
      return from.is_integer() ? make_from_integer(from, to, StoreBetween{.max = UINT32_MAX})
                               : make_parsed(from, to, parse_ipv4);
    case TypeKind::kIpv6:
      return from.is_binary() ? make_from_16_bytes(to) : make_parsed(from, to, parse_ipv6);
    case TypeKind::kJson:
      return make_json_writer(from, to, context);
    default:
      return nullptr;
  }
}

}  // namespace millrace::clickhouse
