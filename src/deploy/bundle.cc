#include "deploy/bundle.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/format_value.h"
#include "core/system/file.h"

namespace millrace::deploy {

// NOLINTNEXTLINE(misc-use-internal-linkage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Bundle, program, arguments, input, files, environment, references,
                                                endless, restarts, serves_health, reports, status_file)

// CBOR, unlike JSON, keeps any bytes as they are.
std::string encode(const Bundle& bundle) {
  std::string bytes;
  nlohmann::json::to_cbor(bundle, bytes);
  return bytes;
}

Bundle decode_bundle(std::string_view bytes) { return nlohmann::json::from_cbor(bytes).get<Bundle>(); }

std::string add_file(Bundle& bundle, const std::string& path) {
  constexpr size_t kLargestFile = size_t{256} << 20;
  const std::string bytes = File(path, O_RDONLY).read_rest(kLargestFile);
  if (bytes.size() > kLargestFile) {
    throw_invalid(absl::StrCat(path, " is larger than 256 MiB; install it on the cluster's machines instead"));
  }
  std::string name = path.substr(path.rfind('/') + 1);
  if (bundle.files.try_emplace(name, bytes).first->second != bytes) {
    throw_invalid(absl::StrCat("two of the job's files are named ", quote(name),
                               ", and the workers get them in one folder; rename one"));
  }
  return name;
}

}  // namespace millrace::deploy
