#include "deploy/package.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/error.h"
#include "core/system/file.h"
#include "core/system/installation.h"
#include "deploy/subprocess.h"

namespace millrace::deploy {
namespace {

namespace fs = std::filesystem;

// Only what a job needs: users keep scripts with passwords beside the package's own files.
std::set<std::string> shipped_files(const fs::path& folder) {
  std::set<std::string> names = {"bin/millrace"};
  for (const char* part : {"lib", "share/millrace"}) {
    if (fs::is_directory(folder / part)) {
      for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder / part)) {
        names.insert(entry.path().lexically_relative(folder));
      }
    }
  }
  return names;
}

std::string hash(std::string_view bytes) {
  const XXH128_hash_t value = XXH3_128bits(bytes.data(), bytes.size());
  return absl::StrCat(absl::Hex(value.high64, absl::kZeroPad16), absl::Hex(value.low64, absl::kZeroPad16));
}

}  // namespace

Package::Package(const std::string& folder) : folder_(folder.empty() ? installed_path("").value_or("") : folder) {
  if (folder_.empty()) {
    throw_invalid("this millrace is not part of an unpacked package, which YARN needs; name one with --package");
  }
  if (access((folder_ + "/bin/millrace").c_str(), X_OK) != 0) {
    throw_invalid(absl::StrCat(folder_, " has no bin/millrace; give --package the folder of an unpacked package"));
  }
  folder_ = fs::canonical(folder_);
}

std::string Package::checksum() const {
  std::string listing;
  for (const std::string& name : shipped_files(folder_)) {
    const fs::path path = fs::path(folder_) / name;
    const fs::file_status status = fs::symlink_status(path);
    absl::StrAppend(&listing, name, " ", static_cast<int>(status.permissions()), " ");
    if (fs::is_symlink(status)) {
      listing += fs::read_symlink(path);
    } else if (fs::is_regular_file(status)) {
      listing += hash(File(path, O_RDONLY).read_rest(fs::file_size(path)));
    }
    listing += '\n';
  }
  return hash(listing);
}

std::string Package::archive() const {
  Outcome tar =
      run_program({"tar", "--create", "--file=-", "--directory", folder_, "--no-recursion", "--null", "--files-from=-"},
                  absl::StrJoin(shipped_files(folder_), std::string_view("\0", 1)));
  if (tar.status != 0) {
    throw_failed(absl::StrCat("cannot pack ", folder_, ": ", tar.errors));
  }
  return std::move(tar.output);
}

}  // namespace millrace::deploy
