#include <openssl/evp.h>
#include <unicode/utf16.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include "functions/builtins.h"
#include "functions/text/characters.h"
#include "functions/text/hex.h"
#include "functions/time/time_units.h"
#include "functions/vectorize.h"

namespace millrace {
namespace {

using enum Family;

struct Algorithm {
  std::string_view name;  // The function's, which OpenSSL knows too.
  int bits;
};
constexpr std::array<Algorithm, 6> kAlgorithms{
    {{"SHA224", 224}, {"SHA256", 256}, {"SHA384", 384}, {"SHA512", 512}, {"MD5", 128}, {"SHA1", 160}}};
constexpr size_t kSha2Count = 4;

// Each thread keeps a context per algorithm, since looking one up costs more than a short digest.
Failure digest(Bytes& out, std::string_view bytes, const Algorithm& algorithm) {
  thread_local std::array<std::shared_ptr<EVP_MD_CTX>, kAlgorithms.size()> contexts;
  std::shared_ptr<EVP_MD_CTX>& context = contexts[&algorithm - kAlgorithms.data()];
  if (!context) {
    context = {EVP_MD_CTX_new(), EVP_MD_CTX_free};
    EVP_DigestInit_ex2(context.get(), EVP_get_digestbyname(std::string(algorithm.name).c_str()), nullptr);
  }
  std::array<char, EVP_MAX_MD_SIZE> sum{};
  unsigned size = 0;
  if (EVP_DigestInit_ex2(context.get(), nullptr, nullptr) != 1 ||
      EVP_DigestUpdate(context.get(), bytes.data(), bytes.size()) != 1 ||
      EVP_DigestFinal_ex(context.get(), reinterpret_cast<unsigned char*>(sum.data()), &size) != 1) {
    return {"$0 is turned off in this machine's OpenSSL"};
  }
  append_hex({sum.data(), size}, kLowerHexDigits, out);
  return {};
}

Expression bind_digest(Binding& binding) {
  const Algorithm& algorithm = *std::ranges::find(kAlgorithms, binding.name, &Algorithm::name);
  return binding.strict_call(
      {kTextOrBytes}, Type(TypeId::kChar, algorithm.bits / 4),
      vectorize([&algorithm](Bytes& out, std::string_view bytes) { return digest(out, bytes, algorithm); }));
}

Failure sha2(Bytes& out, std::string_view bytes, int64_t bits) {
  const auto family = std::span(kAlgorithms).first(kSha2Count);
  const auto algorithm = std::ranges::find(family, bits, &Algorithm::bits);
  return algorithm == family.end() ? Failure{"$0 needs 224, 256, 384 or 512 bits"} : digest(out, bytes, *algorithm);
}

// The rest are the values of Java's hashCode(), which wrap at 32 bits.
int64_t hash_of_text(std::string_view text) {
  uint32_t hash = 0;
  while (!text.empty()) {
    const UChar32 character = take_code_point(text);
    hash = U_IS_BMP(character) ? (hash * 31) + character
                               : (((hash * 31) + U16_LEAD(character)) * 31) + U16_TRAIL(character);
  }
  return std::abs(int64_t{static_cast<int32_t>(hash)});
}

int64_t hash_of_long(int64_t value) { return value ^ (value >> 32); }

int64_t hash_of_decimal(Int128 unscaled, int scale) {
  const UInt128 magnitude = unscaled < 0 ? -unscaled : unscaled;
  uint32_t hash = 0;
  for (int shift = 96; shift >= 0; shift -= 32) {
    hash = (hash * 31) + static_cast<uint32_t>(magnitude >> shift);
  }
  return ((unscaled < 0 ? -hash : hash) * 31) + scale;
}

int64_t hash_of_timestamp(Timestamp time) {
  const auto millis = static_cast<uint32_t>(hash_of_long(to_millis(time)));
  return (millis * 31) + (time.nanos % kNanosPerMilli);
}

Kernel hash_code_kernel(const Binding& binding) {
  const Type& type = binding.type(0);
  switch (type.id()) {
    case TypeId::kBoolean:
      return vectorize([](int64_t value) -> int64_t { return value != 0 ? 1231 : 1237; });
    case TypeId::kNull:
    case TypeId::kTinyInt:
    case TypeId::kSmallInt:
    case TypeId::kInt:
    case TypeId::kDate:
      return vectorize([](int64_t value) { return value; });
    case TypeId::kBigInt:
      return vectorize<hash_of_long>();
    case TypeId::kFloat:
      return vectorize([](double value) -> int64_t { return std::bit_cast<int32_t>(static_cast<float>(value)); });
    case TypeId::kDouble:
      return vectorize([](double value) { return hash_of_long(std::bit_cast<int64_t>(value)); });
    case TypeId::kDecimal:
      return vectorize([scale = type.scale()](Int128 value) { return hash_of_decimal(value, scale); });
    case TypeId::kChar:
    case TypeId::kVarchar:
      return vectorize<hash_of_text>();
    case TypeId::kTime:
      return vectorize([](int64_t nanos) { return nanos / kNanosPerMilli; });
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return vectorize<hash_of_timestamp>();
    default:
      binding.reject();
  }
}

Expression bind_hash_code(Binding& binding) {
  binding.expect({kAny});
  return binding.strict_call(Type::integer(), hash_code_kernel(binding));
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "MD5,SHA1,SHA224,SHA256,SHA384,SHA512",
     .syntax = "MD5(string), SHA1, SHA224, SHA256, SHA384, SHA512",
     .doc = "The digest of a string or of bytes, in hexadecimal.",
     .example = {"MD5('abc')", "900150983cd24fb0d6963f7d28e17f72"},
     .bind = bind_digest},
    {.names = "SHA2",
     .syntax = "SHA2(string, 224|256|384|512)",
     .doc = "The SHA-2 digest with so many bits.",
     .example = {"LEFT(SHA2('abc', 256), 8)", "ba7816bf"},
     .bind =
         [](Binding& binding) {
           return binding.strict_call({kTextOrBytes, kInteger}, Type(TypeId::kVarchar, 128), vectorize<sha2>());
         }},
    {.names = "HASH_CODE",
     .syntax = "HASH_CODE(a)",
     .doc = "Java's hash code of a value, and for a string its absolute value.",
     .example = {"HASH_CODE('abc')", "96354"},
     .bind = bind_hash_code},
};

}  // namespace

std::span<const FunctionDefinition> hash_functions() { return kFunctions; }

}  // namespace millrace
