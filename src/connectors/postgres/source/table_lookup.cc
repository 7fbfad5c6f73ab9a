#include "connectors/postgres/source/table_lookup.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "connectors/postgres/source/lookup_query.h"

namespace millrace::postgres {
namespace {

constexpr std::string_view kUntranslatableCharacter = "22P05";

class TableLookupReader final : public LookupReader {
 public:
  TableLookupReader(const LookupSpec& spec, const TableConfig& config)
      : spec_(spec), name_(config.table), connection_(config.endpoint) {}

  void send(const Batch& keys, const std::stop_token& stop) override {
    connection_.set_stop(stop);
    answering_ = false;
    if (queries_.empty()) {
      const Table table = find_table(connection_, name_);
      const ServerInfo& server = connection_.server();
      queries_ = {LookupQuery(spec_, table, server, false), LookupQuery(spec_, table, server, true)};
    }
    keys_ = &keys;
    ask(queries_.front());
  }

  bool receive(Batch& out, const std::stop_token& stop) override {
    connection_.set_stop(stop);
    try {
      fill_or_ask_in_bytes(out);
    } catch (const ServerError& error) {
      timeouts_.note(error, name_.to_string());
      throw_unreadable(error, name_.to_string(), connection_.endpoint().user);
    }
    if (!answering_) {
      timeouts_.note_progress();
    }
    return out.rows() > 0;
  }

 private:
  void fill_or_ask_in_bytes(Batch& out) {
    try {
      fill(out);
    } catch (const ServerError& error) {
      // One key with a character that the database's encoding lacks must not fail the others.
      if (error.sqlstate() != kUntranslatableCharacter || has_rows_) {
        throw;
      }
      ask(queries_.back());
      fill(out);
    }
  }

  void ask(const LookupQuery& query) {
    asked_ = &query;
    has_rows_ = false;
    cells_.resize(query.width());
    if (const std::optional<LookupQuery::Statement> statement = query.ask(*keys_)) {
      connection_.start(statement->sql, statement->parameters);
      answering_ = true;
    }
  }

  void fill(Batch& out) {
    for (size_t bytes = 0; answering_ && out.rows() < kBatchRecords && bytes < kBatchBytes;) {
      answering_ = connection_.fetch(cells_) == Fetched::kRow;
      if (answering_) {
        asked_->read(cells_, *keys_, out);
        has_rows_ = true;
        for (const Cell& cell : cells_) {
          bytes += cell.size;
        }
      }
    }
  }

  const LookupSpec& spec_;
  const TableName& name_;
  Connection connection_;
  std::vector<LookupQuery> queries_;  // The usual one, then the one that sends text as bytes.
  const LookupQuery* asked_ = nullptr;
  const Batch* keys_ = nullptr;
  std::vector<Cell> cells_;
  TimeoutCount timeouts_;
  bool answering_ = false;
  bool has_rows_ = false;
};

class TableLookup final : public LookupTable {
 public:
  TableLookup(LookupSpec spec, TableConfig config, const LookupPolicy& policy)
      : spec_(std::move(spec)), config_(std::move(config)), policy_(policy) {}

  std::string describe() const override {
    return absl::StrCat("table ", config_.table.to_string(), " at ", config_.endpoint.describe());
  }

  LookupPolicy policy() const override { return policy_; }

  std::string probe(const std::stop_token& stop) override {
    Connection connection(config_.endpoint, stop);
    const Table table = find_table(connection, config_.table);
    const ServerInfo server = connection.server();
    try {
      connection.query(LookupQuery(spec_, table, server, false).ask_for_nothing());  // Shows a missing right.
    } catch (const ServerError& error) {
      throw_unreadable(error, table.describe(), config_.endpoint.user);
    }
    padded_.clear();
    for (const size_t key : spec_.keys) {
      const Field& field = spec_.table.columns[key];
      padded_.push_back(field.type.is_text() && readable_column(table, field).type.kind == TypeKind::kChar);
    }
    return server.name;
  }

  bool ignores_padding(size_t key) const override { return padded_[key]; }

  std::unique_ptr<LookupReader> make_reader() override { return std::make_unique<TableLookupReader>(spec_, config_); }

 private:
  LookupSpec spec_;
  TableConfig config_;
  LookupPolicy policy_;
  std::vector<bool> padded_;
};

}  // namespace

std::unique_ptr<LookupTable> make_table_lookup(LookupSpec spec, TableConfig config, const LookupPolicy& policy) {
  return std::make_unique<TableLookup>(std::move(spec), std::move(config), policy);
}

}  // namespace millrace::postgres
