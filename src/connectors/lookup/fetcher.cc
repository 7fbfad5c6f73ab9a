#include "connectors/lookup/fetcher.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "connectors/lookup/key_index.h"
#include "core/retry.h"

namespace millrace {
namespace {

constexpr size_t kMaxHeldRows = 32 * kBatchRecords;
constexpr size_t kMaxHeldBytes = 16 * kBatchBytes;

class TableFetcher final : public Fetcher {
 public:
  TableFetcher(LookupTable& table, const LookupSpec& spec, std::string title, std::stop_token stop)
      : reader_(table.make_reader()),
        retries_(table.policy().max_retries),
        title_(std::move(title)),
        stop_(std::move(stop)),
        question_(key_schema(spec)),
        part_(batch_schema(spec)),
        rows_(wanted_schema(spec)) {}

  void ask(const Batch& keys) override {
    keys_ = &keys;
    send_failure_ = nullptr;
    sent_ = true;
    try {
      send(0);
    } catch (const Error&) {
      send_failure_ = std::current_exception();  // It counts as the first try of collect().
    }
  }

  const Matches& collect(bool may_refuse) override {
    index_.build(keys_->columns, numbers_);
    if (!retry_lookup(title_, retries_, stop_, [&] { receive_all(may_refuse); })) {
      throw Interrupted();
    }
    rows_.group(keys_->rows());
    matches_.of_key.resize(keys_->rows());
    for (uint32_t key = 0; key < keys_->rows(); ++key) {
      matches_.of_key[key] = rows_.rows_of(key);
    }
    return matches_;
  }

 private:
  // Sends as many keys, from `first` on, as one question may have.
  void send(size_t first) {
    if (keys_->rows() > kBatchRecords) {
      PodVector<uint32_t> chosen;
      chosen.resize(std::min(kBatchRecords, keys_->rows() - first));
      std::iota(chosen.begin(), chosen.end(), first);
      question_.assign_rows(*keys_, chosen);
      reader_->send(question_, stop_);
    } else if (keys_->rows() > 0) {
      reader_->send(*keys_, stop_);
    }
  }

  void receive_all(bool may_refuse) {
    const bool first_is_sent = std::exchange(sent_, false);
    if (send_failure_) {
      std::rethrow_exception(std::exchange(send_failure_, nullptr));
    }
    rows_.clear();
    for (size_t first = 0; first < keys_->rows(); first += kBatchRecords) {
      if (first > 0 || !first_is_sent) {
        send(first);
      }
      for (part_.clear(); reader_->receive(part_, stop_); part_.clear()) {
        const std::span<const ColumnPtr> columns = part_.columns;
        index_.find(columns.first(keys_->columns.size()), numbers_);
        rows_.add_all(columns.subspan(keys_->columns.size()), numbers_.of_row);
        if (may_refuse) {
          BatchTooLarge::check(rows_.size(), byte_size(rows_.columns()));
        }
      }
    }
  }

  std::unique_ptr<LookupReader> reader_;
  std::optional<int64_t> retries_;
  std::string title_;
  std::stop_token stop_;

  const Batch* keys_ = nullptr;
  bool sent_ = false;
  std::exception_ptr send_failure_;
  Batch question_;
  Batch part_;
  KeyIndex index_;
  KeyIndex::Numbers numbers_;
  GroupedRows rows_;
  Matches matches_{.table = &rows_};
};

}  // namespace

void BatchTooLarge::check(size_t rows, size_t bytes) {
  if (rows > kMaxHeldRows || bytes > kMaxHeldBytes) {
    throw BatchTooLarge();
  }
}

std::unique_ptr<Fetcher> make_table_fetcher(LookupTable& table, const LookupSpec& spec, std::string title,
                                            std::stop_token stop) {
  return std::make_unique<TableFetcher>(table, spec, std::move(title), std::move(stop));
}

bool retry_lookup(const std::string& title, std::optional<int64_t> retries, const std::stop_token& stop,
                  const std::function<void()>& attempt) {
  return retry_outages(title, {.retries = retries}, stop, [&] {
    try {
      attempt();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kOutage) {
        throw;
      }
      throw Error(error.kind(), absl::StrCat(title, ": ", error.what()), error.span());
    }
  });
}

Schema wanted_schema(const LookupSpec& spec) {
  return batch_schema(SourceSpec{.table = spec.table, .wanted = spec.wanted});
}

}  // namespace millrace
