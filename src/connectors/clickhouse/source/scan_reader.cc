#include "connectors/clickhouse/source/scan_reader.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "connectors/query_limit.h"
#include "core/format_value.h"
#include "core/retry.h"
#include "core/system/steady_condition.h"

namespace millrace::clickhouse {
namespace {

constexpr int64_t kWaitMillis = 100;
// The next block is not read while a larger one is in use.
constexpr size_t kLargeBlockBytes = size_t{16} << 20;

// A block, or the end of a split.
struct Piece {
  Block block;
  size_t split = 0;
  bool ends_split = false;
  ScanPosition before;  // The block's first row.
  size_t taken = 0;     // Rows that have been read already, by this run or an earlier one.
};

// One split's blocks, across broken connections.
class SplitStream {
 public:
  SplitStream(const Location& location, const ScanQuery& query, bool retries)
      : location_(location),
        query_(query),
        retries_(retries),
        client_(location.url),
        stream_(client_, query_.schema(), query_.table().context().zone),
        // A server that filters or sorts may rightly be silent for any time.
        silence_timeout_millis_(location.url.silence_timeout_millis.value_or(0)) {}

  void begin(const ScanSplit& split) {
    range_ = split.range;
    position_ = split.from;
    asking_ = false;
  }

  // Returns false if it was stopped.
  bool next(Piece& piece, const std::stop_token& stop) {
    if (!retries_) {
      read(piece, stop);
      return true;
    }
    return retry_outages(absl::StrCat("reading ClickHouse table ", location_.table.shown()), {}, stop, [&] {
      try {
        read(piece, stop);
      } catch (const Error& error) {
        recover_from(error, stop);
        throw;
      }
    });
  }

 private:
  void read(Piece& piece, const std::stop_token& stop) {
    if (!std::exchange(asking_, true)) {
      const std::string sql = query_.sql(range_, position_);
      stream_.start(query_.table().complete(sql), query_.table().settings_for(sql), silence_timeout_millis_);
      repeats_ = position_.ties;
    }
    piece.ends_split = !stream_.next(piece.block, stop);
    if (piece.ends_split) {
      limits_.note_progress();
      return;
    }
    // The answer starts again at the position's key, with rows that have been read.
    const auto leading = static_cast<int64_t>(repeats_ > 0 ? query_.count_leading(piece.block, position_.key) : 0);
    const int64_t repeated = std::min(leading, repeats_);
    repeats_ -= repeated;
    piece.taken = repeated;
    piece.before = {.rows = position_.rows - repeated, .key = position_.key, .ties = position_.ties - repeated};
    position_ = query_.advance(piece.before, piece.block, piece.block.rows);
    if (piece.taken < piece.block.rows) {
      repeats_ = 0;
      limits_.note_progress();
    }
  }

  void recover_from(const Error& error, const std::stop_token& stop) {
    asking_ = false;
    client_.move_to_next_host();
    const auto* transport = dynamic_cast<const TransportError*>(&error);
    if (transport != nullptr && transport->reason() == TransportError::Reason::kSilent) {
      silence_timeout_millis_ *= 2;  // With a fixed limit, a slow query would be asked for without end.
    }
    if (error.kind() == ErrorKind::kOutage && !stop.stop_requested() && position_.rows > 0 && position_.key.empty()) {
      throw_failed(absl::StrCat("the scan of ClickHouse table ", location_.table.shown(), " broke off after ",
                                count_of(position_.rows, "row"), ", and has no key to go on from: ", error.what()));
    }
    try {
      limits_.note(error);
    } catch (const Error& lasting) {
      throw_failed(absl::StrCat("cannot read ClickHouse table ", location_.table.shown(), ": ", lasting.what()));
    }
  }

  const Location& location_;
  ScanQuery query_;
  bool retries_;
  Client client_;
  SelectStream stream_;
  int64_t silence_timeout_millis_;
  QueryLimitCount limits_;

  std::string range_;
  ScanPosition position_;  // After the last row that next() gave.
  bool asking_ = false;
  int64_t repeats_ = 0;
};

// A thread of its own waits for the server and decodes, one block ahead, so that read() never has to wait long.
class ScanReader final : public SourceReader {
 public:
  ScanReader(const Location& location, const ScanQuery& query, std::vector<ScanSplit> splits, bool retries)
      : location_(location),
        query_(query),
        splits_(std::move(splits)),
        stream_(location, query, retries),
        ready_{.block = Block(query.schema())},
        current_(ready_),
        thread_([this](const std::stop_token& stop) { fetch_all(stop); }) {}

  bool read(Batch& out, DecodeReport& report) override {
    given_ = 0;
    if (splits_.empty() || (current_.ends_split && current_.split + 1 == splits_.size())) {
      return false;
    }
    has_news_ = (!current_.ends_split && current_.taken < current_.block.rows) || take_next_piece();
    if (!has_news_ || current_.ends_split) {
      return true;
    }
    const Block& block = current_.block;
    block.copy_to(out, current_.taken, current_.before.rows + static_cast<int64_t>(current_.taken) + 1);
    given_ = out.rows();
    out.split_labels = labels_;
    for (auto bad = std::ranges::lower_bound(block.bad_values, current_.taken, {}, &Block::BadValue::row);
         bad != block.bad_values.end() && bad->row < current_.taken + given_; ++bad) {
      const std::string key = query_.describe_key(block, bad->row);
      report.errors.push_back({.origin = out.origins[bad->row - current_.taken],
                               .column = query_.schema()[bad->column].name,
                               .reason = key.empty() ? bad->reason : absl::StrCat(bad->reason, " (at ", key, ")")});
    }
    return true;
  }

  void advance(std::optional<uint32_t> stop_at, Positions& moved) override {
    if (!has_news_) {
      return;
    }
    current_.taken += stop_at.value_or(given_);
    moved[splits_[current_.split].name] =
        current_.ends_split ? std::string(kScanned)
                            : query_.advance(current_.before, current_.block, current_.taken).to_string();
  }

  // The second state stands for the ranges after the current one.
  void split_states(std::vector<SplitState>& states) override {
    states = {SplitState::kBehind, current_.split + 1 < splits_.size() ? SplitState::kBehind : SplitState::kNotRead};
  }

 private:
  bool take_next_piece() {
    std::unique_lock lock(mutex_);
    if (std::exchange(holds_large_block_, false)) {
      current_.block = Block(query_.schema());
      taken_over_.notify_all();
    }
    given_over_.wait_for(lock, kWaitMillis, [&] { return has_ready_ || failure_; });
    if (!has_ready_) {
      if (failure_) {
        std::rethrow_exception(failure_);
      }
      return false;
    }
    std::swap(current_, ready_);
    has_ready_ = false;
    holds_large_block_ = current_.block.byte_size() > kLargeBlockBytes;
    taken_over_.notify_all();
    const std::string& range = splits_[current_.split].range;
    labels_ = std::make_shared<const SplitLabels>(SplitLabels{
        absl::StrCat("ClickHouse table ", location_.table.shown(), range.empty() ? "" : " where ", range, ", row")});
    return true;
  }

  void fetch_all(const std::stop_token& stop) {
    try {
      for (size_t split = 0; split < splits_.size() && fetch_split(split, stop); ++split) {
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
      given_over_.notify_all();
    }
  }

  // Returns false if it was stopped.
  bool fetch_split(size_t split, const std::stop_token& stop) {
    stream_.begin(splits_[split]);
    for (bool ended = false; !ended;) {
      ready_.split = split;
      if (!stream_.next(ready_, stop)) {
        return false;
      }
      ended = ready_.ends_split;
      std::unique_lock lock(mutex_);
      has_ready_ = true;
      given_over_.notify_all();
      if (!taken_over_.wait(lock, stop, [&] { return !has_ready_ && !holds_large_block_; })) {
        return false;
      }
    }
    return true;
  }

  const Location& location_;
  ScanQuery query_;
  std::vector<ScanSplit> splits_;
  SplitStream stream_;  // The thread's.

  std::mutex mutex_;
  SteadyCondition given_over_;
  std::condition_variable_any taken_over_;
  Piece ready_;  // The thread's, except while has_ready_.
  bool has_ready_ = false;
  bool holds_large_block_ = false;  // In current_.
  std::exception_ptr failure_;

  Piece current_;
  std::shared_ptr<const SplitLabels> labels_;
  bool has_news_ = false;
  size_t given_ = 0;

  std::jthread thread_;
};

}  // namespace

std::unique_ptr<SourceReader> make_scan_reader(const Location& location, const ScanQuery& query,
                                               std::vector<ScanSplit> splits, bool retries) {
  return std::make_unique<ScanReader>(location, query, std::move(splits), retries);
}

}  // namespace millrace::clickhouse
