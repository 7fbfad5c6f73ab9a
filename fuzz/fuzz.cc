#include "fuzz.h"

#include <cstddef>
#include <cstdint>

#include "core/error.h"
#include "core/format_value.h"

namespace millrace::fuzz {

Schema many_types() {
  return {{"i", Type::integer()},
          {"s", Type::string()},
          {"b", Type::boolean()},
          {"t", Type(TypeId::kTinyInt)},
          {"l", Type::bigint()},
          {"f", Type(TypeId::kFloat)},
          {"d", Type(TypeId::kDouble)},
          {"n", Type::decimal(9, 2)},
          {"w", Type::decimal(38, 10)},
          {"x", Type::bytes()},
          {"day", Type(TypeId::kDate)},
          {"time", Type(TypeId::kTime, 3)},
          {"ts", Type::timestamp(9)},
          {"ltz", Type::timestamp_ltz(3)},
          {"a", Type::array(Type::integer())},
          {"r", Type::row({{"i", Type::integer()}, {"s", Type::string()}})}};
}

std::string show_rows(const Batch& batch) {
  static const TimeZone kUtc;
  Bytes text;
  for (const ColumnPtr& column : batch.columns) {
    ensure(column->size() == batch.rows(), "each column has a value for each row");
    for (size_t row = 0; row < batch.rows(); ++row) {
      format_value(*column, row, kUtc, text);
      text.push_back('|');
    }
  }
  return std::string(view(text));
}

}  // namespace millrace::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    millrace::fuzz::run({reinterpret_cast<const char*>(data), size});
  } catch (const millrace::Error&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
