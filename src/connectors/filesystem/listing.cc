#include "connectors/filesystem/listing.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include "absl/strings/str_cat.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <system_error>

#include "core/error.h"

namespace millrace::files {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void throw_unreadable(const fs::path& path, std::error_code error) {
  const bool searched_here = error == std::errc::no_such_file_or_directory && path.is_relative();
  const bool has_wildcard = error == std::errc::no_such_file_or_directory && path.native().contains('*');
  throw_failed(
      absl::StrCat("cannot read ", path.native(), ": ", error.message(),
                   searched_here ? absl::StrCat(" (looked in ", fs::current_path().native(), ")") : "",
                   has_wildcard ? "; name the folder, and choose files with 'source.path.regex-pattern'" : ""));
}

std::error_code last_error() { return {errno, std::generic_category()}; }

std::string below(const std::string& folder, std::string_view name) {
  return absl::StrCat(folder, folder.empty() || folder.ends_with('/') ? "" : "/", name);
}

// A watched folder is listed again and again, so this spares each file the parsing and the lookup of its whole path.
class Lister {
 public:
  explicit Lister(const PathFilter& filter) : filter_(filter) {}

  std::vector<ListedFile> list(const std::string& path) && {
    std::error_code ignored;  // Inspecting the path says what is wrong.
    add(AT_FDCWD, path.c_str(), {.path = path, .absolute = fs::absolute(path, ignored).lexically_normal()});
    return std::move(files_);
  }

 private:
  // `entry` has the paths of `name` in the open folder `parent`.
  void add(int parent, const char* name, ListedFile entry) {
    struct stat status{};
    if (::fstatat(parent, name, &status, 0) != 0) {
      const std::error_code error = last_error();
      if (!entry.relative.empty() && ::fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 && errno == ENOENT) {
        return;  // Removed since its folder was listed.
      }
      throw_unreadable(entry.path, error);
    }
    if (S_ISDIR(status.st_mode)) {
      add_folder(entry);
      return;
    }
    if (filter_ && !filter_(entry.absolute)) {
      return;
    }
    if (!S_ISREG(status.st_mode)) {
      throw_failed(
          absl::StrCat("cannot read ", entry.path, ": it is not a regular file, so a job could not resume in it"));
    }
    if (entry.relative.empty()) {
      entry.relative = fs::path(entry.path).filename();
    }
    entry.size = status.st_size;
    entry.modified = {.seconds = status.st_mtim.tv_sec, .nanos = status.st_mtim.tv_nsec};
    files_.push_back(std::move(entry));
  }

  void add_folder(const ListedFile& folder) {
    // By its whole path, so that the system ends a loop of links.
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(folder.path.c_str()), ::closedir);
    while (stream) {
      errno = 0;
      const dirent* entry = ::readdir(stream.get());  // NOLINT(concurrency-mt-unsafe): the stream is not shared.
      if (entry == nullptr) {
        break;
      }
      if (const char* name = entry->d_name; !is_hidden(name)) {
        add(::dirfd(stream.get()), name,
            {.path = below(folder.path, name),
             .absolute = below(folder.absolute, name),
             .relative = below(folder.relative, name)});
      }
    }
    if (errno != 0 && (folder.relative.empty() || errno != ENOENT)) {
      throw_unreadable(folder.path, last_error());
    }
  }

  const PathFilter& filter_;
  std::vector<ListedFile> files_;
};

// Each number is led by its count of digits, so that the keys' bytes compare as the numbers do.
std::string numbered_key(std::string_view name) {
  std::string key;
  while (!name.empty()) {
    const size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    if (digits == 0) {
      key += name[0];
      name.remove_prefix(1);
      continue;
    }
    const size_t zeros = std::min(name.find_first_not_of('0'), digits);
    key += '0';
    key += static_cast<char>(digits - zeros);
    key += name.substr(zeros, digits - zeros);
    name.remove_prefix(digits);
  }
  return key;
}

}  // namespace

bool is_hidden(std::string_view name) {
  return name.starts_with('.') || (name.starts_with('_') && !name.contains('='));
}

std::vector<ListedFile> list_files(const std::string& path, const PathFilter& filter) {
  std::vector<ListedFile> files = Lister(filter).list(path);
  std::ranges::sort(files, {}, &ListedFile::relative);
  return files;
}

void sort_by_numbers(std::vector<ListedFile>& files) {
  const auto as_long = [&](const ListedFile& file) { return file.relative.size() == files[0].relative.size(); };
  if (!std::ranges::all_of(files, as_long)) {
    std::ranges::stable_sort(files, {}, [](const ListedFile& file) { return numbered_key(file.relative); });
  }
}

}  // namespace millrace::files
