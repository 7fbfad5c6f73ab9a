#include "connectors/filesystem/sink/file_sink.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "connectors/filesystem/file_columns.h"
#include "connectors/filesystem/options.h"
#include "connectors/filesystem/parquet/parquet.h"
#include "connectors/filesystem/sink/disk.h"
#include "connectors/filesystem/sink/row_layout.h"
#include "connectors/filesystem/sink/staging_area.h"
#include "connectors/overwrite.h"
#include "connectors/staging_sink.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "state/wire.h"

namespace millrace::files {
namespace {

constexpr int64_t kFlushMillis = 1000;
constexpr int64_t kShortestCheckMillis = 50;
// Enough for the names of the last few processes that ran the job.
constexpr size_t kOwnersBytes = 200;

RollingPolicy read_policy(const Options& options) {
  const std::string kind = absl::AsciiStrToLower(options.text(kCommitPolicy));
  if (kind.contains("metastore") || kind.contains("custom")) {
    throw_unsupported("partition commit policies other than 'success-file'", options.span(kCommitPolicy));
  }
  if (!kind.empty() && kind != "success-file") {
    options.reject(kCommitPolicy, "must be 'success-file'");
  }
  const bool by_watermark = !kind.empty() && options.text(kCommitTrigger) == "partition-time";
  const std::string marker = options.text(kSuccessFile);
  if (marker.empty() || marker.contains('/')) {
    options.reject(kSuccessFile, "must be a file's name");
  }
  return {.bytes = static_cast<uint64_t>(options.number(kFileSize)),
          .age_millis = options.number(kRollover),
          .idle_millis = options.number(kInactivity),
          .marker = kind.empty() ? "" : marker,
          .marker_delay_millis = std::min(options.number(kCommitDelay), INT64_MAX / 2),
          .partition_time = by_watermark ? std::optional(PartitionTime(options)) : std::nullopt};
}

// INSERT OVERWRITE writes a hidden table beside the real one, and moves its files over when the job ends. So does a
// job that reads its own table, but it keeps the old files.
class FileSink final : public StagingSink {
 public:
  FileSink(const SinkSpec& spec, const Options& options, ConnectorRegistry::ChosenFormat format)
      : spec_(spec),
        options_(options),
        format_(std::move(format)),
        path_(local_path(options)),
        table_(path_.ends_with('/') ? path_ : path_ + "/"),
        policy_(read_policy(options)),
        check_millis_(std::max(kShortestCheckMillis,
                               std::min({options.number(kCheckInterval), policy_.age_millis, policy_.idle_millis}))),
        layout_(make_layout(spec.table.columns)) {}

  std::string describe() const override { return absl::StrCat(format_.format->name, " files at ", path_); }
  SinkChanges takes() const override {
    return format_.format->carries_changes ? SinkChanges::kAnything : SinkChanges::kInserts;
  }
  FlushPolicy flush_policy() const override { return {.interval_millis = std::min(check_millis_, kFlushMillis)}; }
  std::unique_ptr<RowChecker> make_checker() override { return make_layout(spec_.table.columns); }

  Guarantee open(const std::stop_token& /*stop*/) override {
    std::string nearest = table_;
    while (!nearest.empty() && !exists(nearest.substr(0, std::max<size_t>(nearest.size() - 1, 1)))) {
      nearest.resize(nearest.rfind('/', nearest.size() - 2) + 1);
    }
    if (::access(nearest.empty() ? "." : nearest.c_str(), W_OK | X_OK) != 0) {
      throw_file_error("write files in", path_);
    }
    if (format_.format == &parquet_format()) {
      parquet_module();
    }
    return {.exactly_once = true, .detail = "a file appears when it rolls or the job ends"};
  }

  void begin(Positions& notes, const Share& share) override {
    if (follows_watermark() && share.count > 1) {
      throw_unsupported("committing partitions by watermarks with several workers", options_.span(kCommitTrigger));
    }
    const std::string key = absl::StrCat("writers of ", spec_.state_key, " #");
    std::vector<std::string> replaced;
    for (auto note = notes.lower_bound(key); note != notes.end() && note->first.starts_with(key); ++note) {
      const std::vector<std::string> owners = absl::StrSplit(note->second, ' ', absl::SkipEmpty());
      replaced.insert(replaced.end(), owners.begin(), owners.end());
    }
    const std::string owner = random_name();
    std::string& owners = notes[absl::StrCat(key, share.index)];
    owners = absl::StrCat(owner, " ", owners.substr(0, kOwnersBytes));
    RollingPolicy policy = policy_;
    if (options_.boolean(kOverwrite) || options_.boolean(kPublishAtEnd)) {
      begin_overwrite(notes["overwrite of " + spec_.state_key], share);
      policy.marker.clear();
    }
    area_.emplace(shadow_.empty() ? table_ : shadow_, owner, std::move(replaced), prefix_, std::move(policy));
    timer_ = std::jthread([this](const std::stop_token& stop) { roll_on_time(stop); });
  }

  std::optional<Halve> send(const Delivery& delivery, const std::stop_token& /*stop*/) override {
    // After a crash in complete(), a source may find the job's own new files.
    if (!shadow_.empty() && exists(shadow_ + ".complete")) {
      return std::nullopt;
    }
    const std::unique_ptr<RowLayout> older =
        delivery.schema != spec_.table.columns ? make_layout(delivery.schema) : nullptr;
    area_->deliver(delivery, older != nullptr,
                   [&](Stage& stage) { (older ? older : layout_)->append(delivery.batches, stage); });
    return std::nullopt;
  }

  bool follows_watermark() const override { return policy_.partition_time.has_value(); }
  void pass_watermark(int64_t watermark) override { area_->pass_watermark(watermark); }

  void complete() override {
    timer_ = {};
    area_->publish(Stage::Roll::kAllPartsAndMarkers);
    if (!shadow_.empty()) {
      make_folder(shadow_ + static_partition());
      replace_file(shadow_, ".complete", "");
      replace_partitions("", spec_.table.partition_columns.size());
      replaced_ = true;
    }
  }

  void finish() override {
    timer_ = {};
    area_->close();
    if (replaced_) {
      remove_tree(shadow_);
    }
  }

 private:
  std::unique_ptr<RowLayout> make_layout(const Schema& schema) const {
    std::vector<std::string> names;
    for (const size_t index : spec_.table.partition_columns) {
      names.push_back(spec_.table.columns[index].name);
    }
    return std::make_unique<RowLayout>(schema, names, options_.text(kNullPartition), format_);
  }

  void roll_on_time(const std::stop_token& stop) {
    while (sleep_millis(check_millis_, stop)) {
      try {
        area_->publish(Stage::Roll::kDue);
      } catch (const Error& error) {
        log_warning(absl::StrCat(describe(), ": ", error.what(), "; will try again"));
      }
    }
  }

  void begin_overwrite(std::string& id, const Share& share) {
    if (share.count > 1) {
      throw_unsupported(options_.boolean(kOverwrite)
                            ? "INSERT OVERWRITE with several workers"
                            : "several workers that write the files of a table that they read");
    }
    const bool resumed = !id.empty();
    id = resumed ? id : random_name();
    shadow_ = absl::StrCat(table_, ".overwrite-", id, "/");
    prefix_ = absl::StrCat("part-", id, "-");
    if (resumed && !exists(shadow_)) {
      throw_failed(absl::StrCat("the rows that the last run left in ", shadow_, " are gone; run with --fresh"));
    }
  }

  // It is replaced even if it gets no row. Empty unless the statement gives every partition column.
  std::string static_partition() const {
    const RawOptions values = options_.matching(kOverwrittenPartition);
    std::string path;
    for (const size_t index : spec_.table.partition_columns) {
      const Field& field = spec_.table.columns[index];
      const RawOption* given = find_option(values, field.name);
      std::string text;
      Column value(field.type);
      if (given == nullptr || !absl::HexStringToBytes(given->value, &text) ||
          (!text.empty() && !append_partition_value(text, value))) {
        return "";
      }
      value.append_null();
      path += layout_->folder_for(field.name, value, 0);
    }
    return path;
  }

  // Old files go first, so that no reader sees both. Repeating it spares the new ones, by their names.
  void replace_partitions(const std::string& path, size_t depth) const {
    std::vector<std::string> names = names_in(shadow_ + path);
    std::erase_if(names, is_hidden);
    if (depth > 0) {
      for (const std::string& name : names) {
        replace_partitions(absl::StrCat(path, name, "/"), depth - 1);
      }
      return;
    }
    const std::string folder = table_ + path;
    make_folder(folder);
    const bool overwrites = options_.boolean(kOverwrite);
    for (const std::string& name : names_in(folder)) {
      if (name == policy_.marker || (overwrites && !is_hidden(name) && !name.starts_with(prefix_))) {
        remove_tree(folder + name);
      }
    }
    for (const std::string& name : names) {
      move_path(absl::StrCat(shadow_, path, name), folder + name);
    }
    if (!policy_.marker.empty()) {
      create_file(folder + policy_.marker);
    }
    sync_path(folder);
  }

  SinkSpec spec_;
  Options options_;
  ConnectorRegistry::ChosenFormat format_;
  std::string path_;
  std::string table_;
  RollingPolicy policy_;
  int64_t check_millis_;
  std::unique_ptr<RowLayout> layout_;
  std::string shadow_;  // The hidden table, if there is one.
  std::string prefix_ = "part-";
  bool replaced_ = false;
  std::optional<StagingArea> area_;
  std::jthread timer_;
};

}  // namespace

std::unique_ptr<Sink> make_file_sink(const SinkSpec& spec, const Options& options,
                                     const ConnectorRegistry::ChosenFormat& format) {
  return std::make_unique<FileSink>(spec, options, format);
}

}  // namespace millrace::files
