#include "connectors/clickhouse/source/table_lookup.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "connectors/clickhouse/source/readable_table.h"
#include "connectors/clickhouse/source/select_stream.h"
#include "connectors/query_limit.h"
#include "core/format_value.h"
#include "core/system/clock.h"

namespace millrace::clickhouse {
namespace {

// How soon a widened key column or a new Enum value is noticed. Until then, keys that did not fit are not asked for.
constexpr int64_t kColumnsReadMillis = 1000;

enum class Rows : uint8_t { kAsStored, kMerged };

// Writes the queries for a batch of keys: one, unless it would pass the server's limits.
class KeyQueries {
 public:
  // The join compares the answer with the keys again, so a key column that the server cannot compare is left out.
  KeyQueries(const ReadableTable& table, const LookupSpec& spec, Rows rows)
      : max_bytes_(table.max_query_bytes()), max_elements_(table.max_query_elements() / 2) {
    const std::vector<std::string> selected = table.expressions(batch_schema(spec));
    const Schema keys = key_schema(spec);
    std::vector<std::string> names;
    for (size_t column = 0; column < keys.size(); ++column) {
      if (Comparand comparand = table.comparand(keys[column]); comparand.has_same_equality()) {
        names.push_back(comparand.sql());
        compared_.emplace_back(column, std::move(comparand));
      } else if (rows == Rows::kMerged) {
        throw_failed(
            absl::StrCat("the rows to cancel in ClickHouse table ", table.name().shown(), " cannot be found by column ",
                         quote(keys[column].name), ", which is ", keys[column].type.to_string(), " in the job and ",
                         table.type_of(keys[column].name).name, " there; the PRIMARY KEY needs whole numbers, ",
                         "decimals, text, dates or timestamps that are declared as they are stored"));
      }
    }
    if (compared_.empty()) {
      throw_failed(absl::StrCat("ClickHouse cannot look up ", keys[0].type.to_string(), " values in column ",
                                quote(keys[0].name), " of table ", table.name().shown(), ", which is ",
                                table.type_of(keys[0].name).name, "; join on whole numbers, decimals, text, dates or ",
                                "timestamps that are declared as they are stored, or set 'lookup.cache' = 'FULL'"));
    }
    head_ = absl::StrCat("SELECT ", absl::StrJoin(selected, ", "), " FROM ", table.name().sql(),
                         rows == Rows::kMerged ? " FINAL" : "", " WHERE (", absl::StrJoin(names, ", "), ") IN (");
    leaves_out_columns_ = compared_.size() < keys.size();
  }

  std::deque<std::string> write(const Batch& keys) const {
    std::deque<std::string> queries;
    std::unordered_set<std::string> seen;
    size_t elements = 0;
    for (size_t row = 0; row < keys.rows(); ++row) {
      for (const std::string& key : spell(keys, row)) {
        if (leaves_out_columns_ && !seen.insert(key).second) {
          continue;  // In two queries, it would bring its rows twice.
        }
        // A call, and a tuple too, is parsed into two elements besides its arguments.
        const size_t key_elements = compared_.size() + (4 * std::ranges::count(key, '('));
        elements += key_elements;
        if (queries.empty() || elements > max_elements_ || queries.back().size() + key.size() > max_bytes_) {
          queries.push_back(head_);
          elements = key_elements;
        } else {
          queries.back().back() = ',';
        }
        absl::StrAppend(&queries.back(), key, ")");
      }
    }
    return queries;
  }

 private:
  std::vector<std::string> spell(const Batch& keys, size_t row) const {
    if (compared_.size() == 1) {
      return compared_[0].second.literals(keys.column(compared_[0].first), row);
    }
    std::vector<std::string> tuples = {"("};
    for (const auto& [column, comparand] : compared_) {
      std::vector<std::string> longer;
      for (const std::string& literal : comparand.literals(keys.column(column), row)) {
        for (const std::string& tuple : tuples) {
          longer.push_back(absl::StrCat(tuple, literal, column == compared_.back().first ? ")" : ","));
        }
      }
      tuples = std::move(longer);
    }
    return tuples;
  }

  size_t max_bytes_;
  size_t max_elements_;
  std::vector<std::pair<size_t, Comparand>> compared_;
  bool leaves_out_columns_ = false;
  std::string head_;
};

class KeyReader final : public LookupReader {
 public:
  KeyReader(LookupSpec spec, const Location& location, Rows rows)
      : spec_(std::move(spec)),
        rows_(rows),
        schema_(batch_schema(spec_)),
        location_(location),
        client_(location.url),
        stream_(client_, schema_, spec_.table.zone),
        block_(schema_) {}

  void send(const Batch& keys, const std::stop_token& stop) override {
    asking_ = false;
    block_.rows = taken_ = 0;
    if (!table_) {
      table_.emplace(client_, location_, spec_.table.zone, stop);
    } else if (monotonic_millis() >= next_columns_read_millis_) {
      table_->read_columns_again(client_, stop);
      writer_.reset();
    }
    if (!writer_) {
      writer_.emplace(*table_, spec_, rows_);
      next_columns_read_millis_ = monotonic_millis() + kColumnsReadMillis;
    }
    queries_ = writer_->write(keys);
    ask_next();
  }

  bool receive(Batch& out, const std::stop_token& stop) override {
    while (taken_ == block_.rows) {
      if (!asking_) {
        limits_.note_progress();
        return false;
      }
      read_block(stop);
    }
    block_.copy_to(out, taken_, 0);
    taken_ += out.rows();
    return true;
  }

 private:
  void ask_next() {
    asking_ = !queries_.empty();
    if (asking_) {
      stream_.start(table_->complete(queries_.front()), table_->settings_for(queries_.front()),
                    client_.query_timeout_millis());
      queries_.pop_front();
    }
  }

  void read_block(const std::stop_token& stop) {
    taken_ = 0;
    try {
      if (!stream_.next(block_, stop)) {
        block_.rows = 0;
        ask_next();
        return;
      }
    } catch (const Error& error) {
      client_.move_to_next_host();
      table_.reset();
      writer_.reset();
      limits_.note(error);
      throw;
    }
    if (!block_.bad_values.empty()) {
      const Block::BadValue& bad = block_.bad_values[0];
      throw_failed(absl::StrCat("ClickHouse table ", location_.table.shown(), ", the row with ", schema_[0].name, " = ",
                                show_value(block_.columns[0], bad.row), ": column ", schema_[bad.column].name, ": ",
                                bad.reason));
    }
  }

  LookupSpec spec_;
  Rows rows_;
  Schema schema_;
  const Location& location_;
  Client client_;
  SelectStream stream_;
  std::optional<ReadableTable> table_;
  std::optional<KeyQueries> writer_;
  int64_t next_columns_read_millis_ = 0;
  QueryLimitCount limits_;

  std::deque<std::string> queries_;  // Those that are not sent yet.
  bool asking_ = false;
  Block block_;
  size_t taken_ = 0;
};

class TableLookup final : public LookupTable {
 public:
  TableLookup(LookupSpec spec, Location location, LookupPolicy policy)
      : spec_(std::move(spec)), location_(std::move(location)), policy_(policy) {}

  std::string describe() const override { return location_.describe(); }
  LookupPolicy policy() const override { return policy_; }
  std::unique_ptr<LookupReader> make_reader() override {
    return std::make_unique<KeyReader>(spec_, location_, Rows::kAsStored);
  }

  std::string probe(const std::stop_token& stop) override {
    Client client(location_.url);
    const ReadableTable table(client, location_, spec_.table.zone, stop);
    if (std::holds_alternative<FullCachePolicy>(policy_.cache)) {
      table.expressions(batch_schema(spec_));
    } else {
      const KeyQueries fits(table, spec_, Rows::kAsStored);
    }
    return absl::StrCat("ClickHouse ", table.version(), " has the columns");
  }

 private:
  LookupSpec spec_;
  Location location_;
  LookupPolicy policy_;
};

}  // namespace

std::unique_ptr<LookupTable> make_table_lookup(const LookupSpec& spec, Location location, LookupPolicy policy) {
  return std::make_unique<TableLookup>(spec, std::move(location), policy);
}

std::unique_ptr<LookupReader> make_merged_reader(const LookupSpec& spec, const Location& location) {
  return std::make_unique<KeyReader>(spec, location, Rows::kMerged);
}

}  // namespace millrace::clickhouse
