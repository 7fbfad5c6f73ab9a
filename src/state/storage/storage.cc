#include "state/storage/storage.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/error.h"
#include "core/format_value.h"
#include "state/storage/location.h"
#include "state/storage/object_store.h"
#include "state/storage/webhdfs.h"

namespace millrace {
namespace {

bool is_s3_scheme(std::string_view written) {
  const std::string scheme = absl::AsciiStrToLower(written);
  return scheme == "s3" || scheme == "s3a" || scheme == "s3p";
}

}  // namespace

std::shared_ptr<Storage> Storage::folder(const std::string& /*name*/) { crash("this storage has no folders"); }

void Storage::copy(Storage& source, const std::string& from, const std::string& to) {
  const std::unique_ptr<FileWriter> file = create(to);
  file->append(source.read(from));
  file->finish();
}

std::string normal_location(const std::string& location) {
  // Hadoop takes and prints "hdfs:/path" too. As a local folder, it would give each machine a state of its own.
  if (const size_t colon = location.find(":/"); colon != std::string::npos && !location.contains("://")) {
    const std::string scheme = location.substr(0, colon);
    if (is_hdfs_url(scheme + "://") || is_s3_scheme(scheme)) {
      const std::string_view slashes = is_s3_scheme(scheme) ? ":/" : "://";
      return absl::StrCat(scheme, slashes, location.substr(colon + 1));
    }
  }
  std::string_view path = location;
  return absl::ConsumePrefix(&path, "file://") || absl::ConsumePrefix(&path, "file:") ? std::string(path) : location;
}

std::shared_ptr<Storage> open_storage(const std::string& location, Lock lock, const StoragePatience& patience) {
  const std::string place = normal_location(location);
  if (!place.contains("://")) {
    return open_local_storage(place, lock);
  }
  if (is_hdfs_url(place)) {
    return open_remote_storage(open_hdfs_store(place), patience);
  }
  const std::string scheme = absl::AsciiStrToLower(place.substr(0, place.find("://")));
  if (is_s3_scheme(scheme)) {
    return open_remote_storage(open_s3_store(place), patience);
  }
  throw_unsupported(
      absl::StrCat("state at a URL with the scheme ", quote(scheme), " (it can be a path, hdfs:// or s3://)"));
}

}  // namespace millrace
