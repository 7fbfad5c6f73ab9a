#include "state/keyed/cold_store.h"

#include "core/system/modules.h"

namespace millrace {

std::unique_ptr<ColdStore> open_cold_store(const std::string& parent, size_t memory_bytes) {
  static const auto* const kModule = static_cast<const ColdStoreModule*>(load_module("rocksdb", "RocksDB"));
  return kModule->open(parent, memory_bytes);
}

}  // namespace millrace
