#include "connectors/filesystem/file_source.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "connectors/filesystem/file_reader.h"
#include "connectors/filesystem/options.h"
#include "connectors/filesystem/parquet/parquet.h"
#include "connectors/filesystem/text_cursor.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/text/regex.h"

namespace millrace::files {
namespace {

// Up to this many files keep their whole positions, so that a run which resumes reads what was added to them.
constexpr size_t kFewFiles = 1000;

PathFilter path_filter(const Options& options) {
  if (!options.has(kPattern)) {
    return nullptr;
  }
  const auto pattern = WholeMatch::compile(options.text(kPattern));
  if (!pattern) {
    options.reject(kPattern, absl::StrCat("is not a valid regular expression: ", pattern.error(),
                                          "; for all names that end in .json, write .*\\.json"));
  }
  return *pattern;
}

FilePosition parse_position(const std::string& name, const std::string& text) {
  const std::optional<FilePosition> position = FilePosition::parse(text);
  if (!position) {
    throw_failed(absl::StrCat("the job's state holds ", quote(text), " for ", quote(name),
                              ", which is not a position in a file; run with --fresh to start again"));
  }
  return *position;
}

class FileSource final : public Source {
 public:
  FileSource(const SourceSpec& spec, const Options& options, const ConnectorRegistry::ChosenFormat& format)
      : path_(local_path(options)),
        filter_(path_filter(options)),
        format_name_(format.format->name),
        carries_changes_(format.format->carries_changes),
        watch_millis_(options.has(kMonitorInterval) ? options.number(kMonitorInterval) : 0),
        columns_(spec, options.text(kNullPartition)),
        make_opener_(format.format == &parquet_format() ? prepare_parquet_cursors(format.options, columns_.decoded())
                                                        : prepare_text_cursors(format, columns_.decoded())) {}

  bool bounded() const override { return watch_millis_ == 0; }
  // Changes must keep their order, so one reader takes all files.
  bool divisible() const override { return bounded() && !carries_changes_; }
  SourceChanges changes() const override {
    return carries_changes_ ? SourceChanges::kRetractions : SourceChanges::kInserts;
  }
  std::string describe() const override { return absl::StrCat(format_name_, " files at ", path_); }

  std::string probe() override {
    const std::vector<ListedFile> files = list();
    const OpenCursor open_cursor = make_opener_();
    int64_t bytes = 0;
    for (const ListedFile& file : files) {
      if (columns_.may_pass(file)) {
        columns_.constants(file);
        open_cursor(file, {});
      }
      bytes += file.size;
    }
    return absl::StrCat(files.size(), files.size() == 1 ? " file, " : " files, ", bytes, " bytes");
  }

  std::vector<std::unique_ptr<SourceReader>> open(const SourceStart& start, Positions& positions) override {
    std::vector<ListedFile> files = list();
    if (files.empty() && bounded()) {
      log_warning(absl::StrCat("there is no file to read at ", path_,
                               filter_ ? " whose whole absolute path matches 'source.path.regex-pattern'" : ""));
    }
    const bool compact = !bounded() || (files.size() > kFewFiles && !start.share.has_peers());
    SeenFiles seen(positions);
    std::erase_if(files, [&](const ListedFile& file) { return seen.contains(file.relative); });
    if (start.share.prepares()) {
      fix_list(files, positions);
    }
    Positions own = positions;
    std::erase_if(own,
                  [&](const auto& entry) { return SeenFiles::owns_key(entry.first) || seen.contains(entry.first); });
    if (start.share.has_peers()) {
      own = take_share(start.share, own, files);
    }
    if (!bounded()) {
      // The queue finds the others, once they have stopped growing.
      std::erase_if(files, [&](const ListedFile& file) { return !own.contains(file.relative); });
      for (const ListedFile& file : files) {
        seen.add(file);
      }
    }
    if (carries_changes_) {
      sort_by_numbers(files);
    }
    std::vector<FileQueue::Entry> unread = find_unread(std::move(files), own);
    const size_t most = carries_changes_ ? 1 : start.parallelism;
    const size_t count = bounded() ? std::clamp<size_t>(unread.size(), 1, most) : most;
    const auto queue = std::make_shared<FileQueue>(
        std::move(unread), std::move(seen),
        FileQueue::Watch{.millis = watch_millis_, .list = [this] { return list(); }, .in_order = carries_changes_});
    std::vector<std::unique_ptr<SourceReader>> readers;
    while (readers.size() < count) {
      readers.push_back(std::make_unique<FileReader>(queue, columns_, make_opener_(), compact));
    }
    return readers;
  }

 private:
  std::vector<ListedFile> list() const { return list_files(path_, filter_); }

  // Workers read the files that there are now, and number them by their place among the positions.
  static void fix_list(const std::vector<ListedFile>& files, Positions& positions) {
    const std::string unread = FilePosition().to_string();
    std::erase_if(positions, [&](const auto& entry) { return entry.second == unread; });
    for (const ListedFile& file : files) {
      positions.emplace(file.relative, unread);
    }
  }

  // Leaves the share's files, and gives their positions.
  Positions take_share(const Share& share, const Positions& positions, std::vector<ListedFile>& files) const {
    Positions own;
    for (uint64_t number = 0; const auto& [name, text] : positions) {
      if (!share.owns(number++)) {
        continue;
      }
      if (text == FilePosition().to_string() && !std::ranges::binary_search(files, name, {}, &ListedFile::relative)) {
        throw_failed(absl::StrCat("file ", name, " was at ", path_, " when the workers started, but worker ",
                                  share.text(), " does not find it; all workers must see the same files"));
      }
      own.emplace(name, text);
    }
    std::erase_if(files, [&](const ListedFile& file) { return !own.contains(file.relative); });
    return own;
  }

  std::vector<FileQueue::Entry> find_unread(std::vector<ListedFile> files, Positions positions) const {
    std::vector<FileQueue::Entry> unread;
    for (ListedFile& file : files) {
      const auto saved = positions.extract(file.relative);
      const FilePosition from = saved ? parse_position(saved.key(), saved.mapped()) : FilePosition();
      if (!from.finished() || !from.describes(file)) {
        unread.push_back({std::move(file), from});
      }
    }
    for (const auto& [name, text] : positions) {
      if (const FilePosition lost = parse_position(name, text); lost.lines > 0 && !lost.finished()) {
        throw_failed(absl::StrCat("file ", name, " was read up to line ", lost.lines, ", but is no longer at ", path_,
                                  "; put it back, or run with --fresh to read everything again"));
      }
    }
    return unread;
  }

  std::string path_;
  PathFilter filter_;
  std::string_view format_name_;
  bool carries_changes_;
  int64_t watch_millis_;
  FileColumns columns_;
  CursorFactory make_opener_;
};

}  // namespace

std::unique_ptr<Source> make_file_source(const SourceSpec& spec, const Options& options,
                                         const ConnectorRegistry::ChosenFormat& format) {
  return std::make_unique<FileSource>(spec, options, format);
}

}  // namespace millrace::files
