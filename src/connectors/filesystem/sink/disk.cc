#include "connectors/filesystem/sink/disk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "core/system/file.h"

namespace millrace::files {
namespace {

void check(std::error_code error, std::string_view action, const std::string& path) {
  if (error && error != std::errc::no_such_file_or_directory) {
    errno = error.value();
    throw_file_error(action, path);
  }
}

}  // namespace

bool exists(const std::string& path) {
  std::error_code error;
  const bool found = std::filesystem::exists(path, error);
  check(error, "look for", path);
  return found;
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  check(error, "list", folder);
  return names;
}

void make_folder(const std::string& folder) {
  if (exists(folder)) {
    return;
  }
  const size_t slash = folder.rfind('/', folder.size() - 2);
  const std::string parent = slash == std::string::npos ? "./" : folder.substr(0, slash + 1);
  make_folder(parent);
  if (::mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) {
    throw_file_error("create", folder);
  }
  sync_path(parent);
}

void create_file(const std::string& path) {
  ::unlink(path.c_str());
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    throw_file_error("create", path);
  }
  ::close(descriptor);
}

void replace_file(const std::string& folder, const std::string& name, std::string_view bytes) {
  const std::string draft = folder + name + ".new";
  create_file(draft);
  const File file(draft, O_WRONLY);
  file.write(bytes);
  file.sync();
  move_path(draft, folder + name);
  sync_path(folder);
}

void move_path(const std::string& from, const std::string& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) {
    throw_file_error("rename", from + " to " + to);
  }
}

void remove_tree(const std::string& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  check(error, "remove", path);
}

void sync_path(const std::string& path) { File(path, O_RDONLY).sync(); }

}  // namespace millrace::files
