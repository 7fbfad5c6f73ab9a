#pragma once

#include <array>
#include <cstdint>

#include "core/type.h"
#include "formats/json/keys.h"

namespace millrace::json {

// Sorts the values of some objects into a queue for each type. When objects have few of many keys, or keys in no fixed
// order, the processor cannot predict the next value's type. Within a queue it can.
//
// It checks the objects' punctuation and keys. A value is well formed only if reading it ends at end().
class ValueQueues {
 public:
  struct Value {
    Target* target;  // Null if the value is only checked.
    const char* text;
    uint32_t size;
    uint32_t row;

    const char* end() const { return text + size; }
  };
  using Queues = std::array<PodVector<Value>, static_cast<size_t>(TypeId::kRow) + 1>;

  void clear();
  // Gives the end of the object at `p`, which lies in no other.
  const char* add_object(KeyIndex& keys, size_t row, const char* p);
  // The values of one key keep their order.
  const Queues& queues() const { return queues_; }

 private:
  Queues queues_;
};

}  // namespace millrace::json
