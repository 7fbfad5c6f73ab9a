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

// This code is part of bin/millrace or of lib/libmillrace.so, and so one folder below the package's root.
std::string find_root() {
  Dl_info unused{};
  void* found = nullptr;
  dladdr1(reinterpret_cast<void*>(&find_root), &unused, &found, RTLD_DL_LINKMAP);
  const char* library = static_cast<const link_map*>(found)->l_name;
  std::array<char, PATH_MAX> file{};
  if (realpath(*library == '\0' ? "/proc/self/exe" : library, file.data()) == nullptr) {
    return "";
  }
  const std::string_view path = file.data();
  return absl::StrCat(path.substr(0, path.rfind('/')), "/../");
}

}  // namespace

std::optional<std::string> installed_path(std::string_view relative) {
  static const std::string kRoot = find_root();
  // A prefix such as /usr may hold a lib/sasl2 that is not ours.
  static const bool kPackaged = !kRoot.empty() && access((kRoot + "share/millrace/zoneinfo").c_str(), F_OK) == 0;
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
