#pragma once

#include <array>
#include <string_view>

#include "core/row_codec.h"

namespace millrace {

// A value of a fixed width that is not NULL, as core/row_codec.h has it.
template <typename T>
class EncodedValue {
 public:
  explicit EncodedValue(T value) { store(bytes_.data() + 1, value); }
  std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::array<char, 1 + sizeof(T)> bytes_{1};
};

inline constexpr std::string_view kEncodedNull("\0", 1);

}  // namespace millrace
