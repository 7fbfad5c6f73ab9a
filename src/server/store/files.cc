#include "server/store/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "core/system/file.h"

namespace millrace::server {
namespace {

namespace fs = std::filesystem;

void check(const std::error_code& error, std::string_view action, const std::string& path) {
  if (error) {
    errno = error.value();
    throw_file_error(action, path);
  }
}

}  // namespace

void replace_file(const std::string& path, std::string_view bytes) {
  const std::string draft = path + "~";
  const File file(draft, O_WRONLY | O_CREAT | O_TRUNC);
  file.write(bytes);
  file.sync();
  if (std::rename(draft.c_str(), path.c_str()) != 0) {
    throw_file_error("replace", path);
  }
  File(fs::absolute(path).parent_path(), O_RDONLY | O_DIRECTORY).sync();
}

void make_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  check(error, "create the folder", path);
}

void remove_tree(const std::string& path) {
  std::error_code error;
  fs::remove_all(path, error);
  check(error, "remove", path);
}

std::string absolute_path(const std::string& path) { return fs::weakly_canonical(fs::absolute(path)); }

int64_t modified_at(const std::string& path) {
  struct stat facts{};
  if (::stat(path.c_str(), &facts) != 0) {
    throw_file_error("inspect", path);
  }
  return facts.st_mtim.tv_sec * 1000 + facts.st_mtim.tv_nsec / 1'000'000;
}

}  // namespace millrace::server
