#include "formats/record_checks.h"

#include "absl/strings/str_cat.h"

#include <bit>

#include "core/text/utf8.h"
#include "formats/format.h"

namespace millrace {

std::string oversized_record_reason() {
  return absl::StrCat("the record is larger than the limit of ", kMaxRecordBytes >> 20, " MiB");
}

std::optional<size_t> find_invalid_utf8(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<uint8_t>(text[at]);
    const size_t length = lead < 0x80 ? 1 : std::countl_one(lead);
    if (lead >= 0x80 && !is_utf8(text.substr(at, length))) {
      return at;
    }
    at += length;
  }
  return std::nullopt;
}

std::string expected_text(const Type& type, std::string_view mark) {
  const auto such_as = [&](std::string_view example) { return absl::StrCat("text such as ", mark, example, mark); };
  switch (type.id()) {
    case TypeId::kBoolean:
      return "true or false";
    case TypeId::kFloat:
    case TypeId::kDouble:
    case TypeId::kDecimal:
      return "a number such as 1234.5";
    case TypeId::kBinary:
    case TypeId::kVarbinary:
      return "base64 text";
    case TypeId::kDate:
      return such_as("2024-03-15");
    case TypeId::kTime:
      return such_as("08:09:10");
    case TypeId::kTimestamp:
      return such_as("2024-03-15 08:09:10.123");
    case TypeId::kTimestampLtz:
      return such_as("2024-03-15 08:09:10.123Z");
    default:
      return "a whole number";
  }
}

}  // namespace millrace
