#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/postgres/source/row_reader.h"

namespace millrace::postgres {

// The query that finds the rows of a batch of keys, and the reading of its rows.
//
// One key column is compared with an array. Several are joined with a VALUES list, since GaussDB cannot unnest several
// arrays; so is a CHAR column, whose values equal keys that are spelled otherwise. Such rows come with their key's
// number.
class LookupQuery {
 public:
  // With `text_as_bytes` any text can be sent to a server of any encoding, but no index serves it.
  LookupQuery(const LookupSpec& spec, const Table& table, const ServerInfo& server, bool text_as_bytes);

  struct Statement {
    std::string sql;
    Parameters parameters;
  };
  // Nothing if the table can hold none of the keys.
  std::optional<Statement> ask(const Batch& keys) const;
  // Names the same columns, and gives no row.
  const std::string& ask_for_nothing() const { return empty_query_; }

  size_t width() const { return row_reader_.selected().size() + (joins_ ? 1 : 0); }
  // Appends one row of the answer. Throws if a value does not fit.
  void read(std::span<const Cell> cells, const Batch& keys, Batch& out) const;

 private:
  // The SQL that a key is compared with, and the type that the key is sent in.
  struct Comparison {
    std::string column;
    std::string cast;
    TypeKind kind = TypeKind::kText;
  };

  static Comparison compare(const Field& field, const Table& table, bool text_as_bytes);
  std::optional<std::string> key_text(const Batch& keys, size_t column, size_t row) const;
  std::optional<Statement> ask_by_array(const Batch& keys) const;
  std::optional<Statement> ask_by_join(const Batch& keys) const;

  bool joins_;
  RowReader row_reader_;
  std::vector<Comparison> comparisons_;
  std::string select_;
  std::string empty_query_;
  std::string table_name_;
  std::string key_names_;
  TimeZone zone_;
  bool oracle_mode_;
  bool numeric_has_infinity_;
};

}  // namespace millrace::postgres
