#include <algorithm>
#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/program_sources.h"
#include "core/format_value.h"
#include "core/system/clock.h"

// A source that the user has written.
//
// It is asked for its position only between batches. To resume within one, as after a row error, the state holds the
// position before that batch and how many records to pass over.
namespace millrace::api {
namespace {

constexpr const char* kPositionKey = "position";
constexpr const char* kRecordsAtPositionKey = "records before the position";
constexpr const char* kRecordsTakenKey = "records taken";

constexpr int64_t kBatchMillis = 50;
constexpr int64_t kIdleMillis = 10;
constexpr size_t kMaxColumnBytes = size_t{256} << 20;

// Describes the exception being handled.
std::string current_reason() {
  try {
    throw;
  } catch (const std::exception& error) {
    return escape_controls(error.what());
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

// Users' exceptions become the job's.
auto or_fail(const SourceSpec& spec, const auto& call) {
  try {
    return call();
  } catch (...) {
    throw_failed(absl::StrCat(spec.table.name, ": ", current_reason()));
  }
}

class UserReader final : public SourceReader {
 public:
  UserReader(const SourceSpec& spec, const Type& row, std::unique_ptr<v1::detail::Reader> reader,
             const Positions& stored, std::stop_token stop)
      : spec_(spec),
        reader_(std::move(reader)),
        stop_(std::move(stop)),
        labels_(std::make_shared<SplitLabels>(1, spec.table.name + ", record")),
        rows_(row),
        read_(stored_number(stored, kRecordsAtPositionKey).value_or(0)),
        taken_(stored_number(stored, kRecordsTakenKey).value_or(0)) {
    if (const auto position = stored.find(kPositionKey); position != stored.end()) {
      or_fail(spec_, [&] { reader_->restore(position->second); });
    }
  }

  bool read(Batch& out, DecodeReport& report) override {
    if (failure_) {
      throw_failed(*failure_);
    }
    if (finished()) {
      return false;
    }
    if (rows_in_batch_ == 0) {
      sleep_millis(std::exchange(pause_millis_, kIdleMillis), stop_);
    }
    const bool repeats = read_ < taken_;
    fill(repeats ? std::min<size_t>(taken_ - read_, kBatchRecords) : kBatchRecords);
    rows_in_batch_ = rows_.size();
    read_ += static_cast<int64_t>(rows_in_batch_);
    out.split_labels = labels_;
    if (!repeats) {
      give(out, report);
    }
    return true;
  }

  void advance(std::optional<uint32_t> stop_at, Positions& moved) override {
    if (read_ <= taken_) {
      return;
    }
    taken_ = stop_at ? taken_ + *stop_at : read_;
    // A source that has failed is in no state to say where it is.
    if (!stop_at && !failure_) {
      moved[kPositionKey] = position_;
      moved[kRecordsAtPositionKey] = absl::StrCat(read_);
    }
    moved[kRecordsTakenKey] = absl::StrCat(taken_);
  }

 private:
  bool finished() {
    return or_fail(spec_, [&] { return reader_->finished(); });
  }

  void fill(size_t most) {
    const int64_t deadline = monotonic_millis() + kBatchMillis;
    rows_.clear();
    failures_.clear();
    MillraceColumn& rows = writer_.open(rows_);
    while (read_record(rows) && rows.rows < most && writer_.reserved_bytes() < 2 * kBatchBytes &&
           monotonic_millis() < deadline && !finished()) {
    }
    writer_.close();
    if (!failure_ && rows_.size() > 0) {
      position_ = or_fail(spec_, [&] { return reader_->position(); });
    }
  }

  // Returns false if the batch is to end.
  bool read_record(MillraceColumn& rows) {
    const size_t row = rows.rows;
    try {
      return reader_->next(rows);
    } catch (const v1::JobError&) {
      failure_ = absl::StrCat(spec_.table.name, ": ", current_reason());
    } catch (...) {
      failures_.push_back({.row = row, .reason = writer_.overflowed() ? "a row is over 256 MiB" : current_reason()});
      writer_.replace_with_null(row);
    }
    return false;
  }

  void give(Batch& out, DecodeReport& report) {
    fail_invalid_values(rows_, "", failures_);
    for (uint32_t record = 0; record < rows_.size(); ++record) {
      out.finish_row({.record = record, .offset = taken_ + record + 1});
    }
    for (auto& [row, reason] : failures_) {
      report.errors.push_back({.origin = out.origins[row], .reason = std::move(reason)});
    }
    hand_over(rows_, spec_, out);
  }

  const SourceSpec& spec_;
  std::unique_ptr<v1::detail::Reader> reader_;
  std::stop_token stop_;
  std::shared_ptr<const SplitLabels> labels_;
  Column rows_;
  ColumnWriter writer_{kMaxColumnBytes};
  std::vector<Frame::FailedRow> failures_;
  std::optional<std::string> failure_;  // Ends the job, once the rows before it are taken.
  std::string position_;                // After the last batch.
  size_t rows_in_batch_ = 0;
  int64_t pause_millis_ = 0;
  // Records since the source's very first: those that it has given, and those that the job has.
  int64_t read_;
  int64_t taken_;
};

class UserSource final : public Source {
 public:
  UserSource(SourceSpec spec, Type row, bool bounded, v1::detail::ReaderFactory factory)
      : spec_(std::move(spec)), row_(std::move(row)), bounded_(bounded), factory_(std::move(factory)) {}

  bool bounded() const override { return bounded_; }
  std::string describe() const override { return "the program's own code"; }
  std::string probe() override { return describe(); }

  std::vector<std::unique_ptr<SourceReader>> open(const SourceStart& start, Positions& positions) override {
    std::unique_ptr<v1::detail::Reader> reader = or_fail(spec_, factory_);
    auto* own = reader.get();
    std::vector<std::unique_ptr<SourceReader>> readers;
    readers.push_back(std::make_unique<UserReader>(spec_, row_, std::move(reader), positions, start.stop));
    // A source may start at "now", so where it starts is kept before any row is.
    if (!positions.contains(kPositionKey)) {
      positions[kPositionKey] = or_fail(spec_, [&] { return own->position(); });
    }
    return readers;
  }

 private:
  SourceSpec spec_;
  Type row_;
  bool bounded_;
  v1::detail::ReaderFactory factory_;
};

}  // namespace

std::unique_ptr<Source> make_user_source(SourceSpec spec, Type row, bool bounded, v1::detail::ReaderFactory factory) {
  return std::make_unique<UserSource>(std::move(spec), std::move(row), bounded, std::move(factory));
}

}  // namespace millrace::api
