#include "core/system/installation.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "absl/strings/str_cat.h"

namespace millrace {
namespace {

// The folder of bin/millrace or lib/libmillrace.so, whichever this code is part of.
std::string find_own_folder() {
  Dl_info unused{};
  void* found = nullptr;
  dladdr1(reinterpret_cast<void*>(&find_own_folder), &unused, &found, RTLD_DL_LINKMAP);
  const char* library = static_cast<const link_map*>(found)->l_name;
  std::array<char, PATH_MAX> file{};
  if (realpath(*library == '\0' ? "/proc/self/exe" : library, file.data()) == nullptr) {
    return "";
  }
  const std::string_view path = file.data();
  return std::string(path.substr(0, path.rfind('/') + 1));
}

}  // namespace

const std::string& own_folder() {
  static const std::string kFolder = find_own_folder();
  return kFolder;
}

std::optional<std::string> installed_path(std::string_view relative) {
  static const std::string kRoot = own_folder() + "../";
  // A prefix such as /usr may hold a lib/sasl2 that is not ours.
  static const bool kPackaged = !own_folder().empty() && access((kRoot + "share/millrace/zoneinfo").c_str(), F_OK) == 0;
  std::string path = absl::StrCat(kRoot, relative);
  if (!kPackaged || access(path.c_str(), F_OK) != 0) {
    return std::nullopt;
  }
  return path;
}

std::string system_certificates() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
  if (const char* chosen = std::getenv("SSL_CERT_FILE"); chosen != nullptr && *chosen != '\0') {
    return chosen;
  }
  // Debian and its kin; Red Hat's, with EulerOS and Alibaba Cloud Linux; SUSE.
  constexpr std::array kBundles = {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                   "/etc/ssl/ca-bundle.pem"};
  for (const char* bundle : kBundles) {
    if (access(bundle, R_OK) == 0) {
      return bundle;
    }
  }
  return kBundles.front();
}

}  // namespace millrace
