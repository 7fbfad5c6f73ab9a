#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace millrace {

inline constexpr size_t kLargestStoreBytes = size_t{16} << 20;

// A trust store or key store, as PEM text.
struct KeyStore {
  std::string certificates;  // Those of the key come first.
  std::string key;           // Not encrypted. Empty if there is none, or if it was not asked for.
};

// Messages name the options that the passwords came from.
struct StorePassword {
  std::string text;
  std::string_view option;
};

// Reads JKS, PKCS12 or PEM, whichever `bytes` is. The key is read only if there is a `key_password`, which may be
// empty. Throws an Error that starts with `title`.
KeyStore read_store(std::string_view bytes, std::string_view title, const StorePassword& password,
                    const StorePassword* key_password);

// Gives a path that only this process can open, for as long as it lives.
std::string keep_in_memory(std::string_view bytes);

}  // namespace millrace
