#include "connectors/clickhouse/source/readable_table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "connectors/clickhouse/native/column_reader.h"
#include "core/format_value.h"
#include "core/text/suggest.h"

namespace millrace::clickhouse {
namespace {

// Room for what is added to a query, such as its FORMAT clause.
constexpr size_t kSpareQueryBytes = 100;
// A block is held whole. This many narrow rows stay in the cache.
constexpr size_t kBlockRows = 8192;
constexpr size_t kBlockBytes = size_t{8} << 20;
// On by default before ClickHouse 25.8. It would turn each whole number in a JSON column into a string.
constexpr std::string_view kQuotesIntegers = "output_format_json_quote_64bit_integers";

std::vector<std::string> settings_to_ask_for(const Url& url) {
  std::vector<std::string> names = {"readonly", "max_query_size", "max_ast_elements", std::string(kQuotesIntegers)};
  names.append_range(strict_setting_names());
  for (const auto& [name, value] : url.settings) {
    names.push_back(name);
  }
  return names;
}

bool is_array_of_rows(const Type& type) {
  return type.id() == TypeId::kArray && type.child(0).id() == TypeId::kRow && !type.child(0).fields().empty();
}

}  // namespace

ReadableTable::ReadableTable(Client& client, const Location& location, const TimeZone& zone,
                             const std::stop_token& stop)
    : name_(location.table),
      server_(read_server(client, settings_to_ask_for(location.url), stop)),
      settings_(location.url.settings),
      context_{.zone = zone, .traits = type_traits(server_.version)} {
  reject_unknown_settings(client, location.url, server_, stop);
  choose_settings();
  read_columns_again(client, stop);
}

void ReadableTable::choose_settings() {
  make_strict(server_, settings_);
  if (value_of("readonly") != "1") {
    sizes_blocks_ = settings_.try_emplace("max_block_size", absl::StrCat(kBlockRows)).second;
    if (value_of(kQuotesIntegers) == "1") {
      settings_.try_emplace(std::string(kQuotesIntegers), "0");
    }
  }
}

// The server limits the blocks of a sorted answer by their rows alone.
void ReadableTable::fit_blocks_to(const std::vector<std::string>& selected, Client& client,
                                  const std::stop_token& stop) {
  if (!sizes_blocks_) {
    return;
  }
  const std::string sql =
      absl::StrCat("SELECT intDiv(sum(_millrace_bytes), greatest(count(), 1)) FROM (SELECT byteSize(",
                   absl::StrJoin(selected, ", "), ") AS _millrace_bytes FROM ", name_.sql(), " LIMIT 100)");
  TextRows sample;
  try {
    sample = client.query(sql, 1, stop);
  } catch (const Error&) {
    return;  // An old server lacks byteSize. Any other trouble is the scan's to report, which knows when to give up.
  }
  if (size_t row_bytes = 0; !sample.empty() && absl::SimpleAtoi(sample[0][0], &row_bytes) && row_bytes > 0) {
    settings_["max_block_size"] = absl::StrCat(std::clamp<size_t>(kBlockBytes / row_bytes, 1, kBlockRows));
  }
}

void ReadableTable::read_columns_again(Client& client, const std::stop_token& stop) {
  try {
    const TableColumns columns = read_columns(client, name_, stop);
    columns_.clear();
    for (const TableColumn& column : columns) {
      columns_.emplace(column.name, column);
    }
  } catch (const Refusal& refusal) {
    if (refusal.cause() == Cause::kNoTable) {
      throw_failed(explain_missing(name_, refusal));
    }
    throw;
  }
}

std::string ReadableTable::value_of(std::string_view setting) const {
  for (const Settings* settings : {&settings_, &server_.settings}) {
    if (const auto found = settings->find(setting); found != settings->end()) {
      return found->second;
    }
  }
  return "";
}

size_t ReadableTable::limit(std::string_view setting) const {
  size_t number = 0;
  return absl::SimpleAtoi(value_of(setting), &number) && number > kSpareQueryBytes ? number - kSpareQueryBytes
                                                                                   : SIZE_MAX;
}

// A Distributed table may skip shards by a setting of its own, unless the query says otherwise. As a parameter of the
// request, a value that the user has anyway does not count as said.
std::string ReadableTable::complete(std::string_view select) const {
  return absl::StrCat(select, is_before(version(), 23, 12) ? "" : " SETTINGS skip_unavailable_shards = 0");
}

Settings ReadableTable::settings_for(std::string_view sql) const {
  Settings settings = settings_;
  if (sql.size() > max_query_bytes()) {
    settings["max_query_size"] = absl::StrCat(sql.size() + kSpareQueryBytes);
  }
  return settings;
}

ColumnType ReadableTable::type_of(const std::string& column) const {
  const auto found = columns_.find(column);
  if (found == columns_.end()) {
    std::vector<std::string> names;
    for (const auto& [name, other] : columns_) {
      names.push_back(name);
    }
    throw_failed(absl::StrCat("ClickHouse table ", name_.shown(), " has no column ", quote(column),
                              did_you_mean(column, names)));
  }
  if (found->second.ephemeral) {
    throw_failed(absl::StrCat("column ", quote(column), " of ClickHouse table ", name_.shown(),
                              " is EPHEMERAL, so it has no values to read; leave it out"));
  }
  return parse_column_type(found->second.type, true);
}

Comparand ReadableTable::comparand(const Field& field) const {
  return {quote_name(field.name), columns_.contains(field.name) ? type_of(field.name) : ColumnType(), field.type,
          context_};
}

std::vector<std::string> ReadableTable::expressions(const Schema& fields) const {
  std::vector<std::string> all;
  for (const Field& field : fields) {
    all.push_back(expression(field));
  }
  return all;
}

std::string ReadableTable::expression(const Field& field) const {
  // ClickHouse flattens a Nested column into one array for each field.
  if (!columns_.contains(field.name) && is_array_of_rows(field.type) &&
      columns_.contains(absl::StrCat(field.name, ".", field.type.child(0).fields()[0].name))) {
    Schema arrays;
    std::vector<std::string> variables;
    for (const Field& part : field.type.child(0).fields()) {
      variables.push_back(absl::StrCat("_millrace_", arrays.size()));
      arrays.push_back({.name = absl::StrCat(field.name, ".", part.name), .type = Type::array(part.type)});
    }
    const std::string list = absl::StrJoin(variables, ", ");
    return absl::StrCat("arrayMap((", list, ") -> tuple(", list, "), ", absl::StrJoin(expressions(arrays), ", "), ")");
  }
  const ColumnType stored = type_of(field.name);
  std::string other = type_to_ask_for(stored);
  // ClickHouse 18 writes a dictionary even where a block's arrays have no elements, and later versions do not.
  if (context_.traits.needs_dictionaries && stored.name.contains("Array(") && stored.name.contains("LowCardinality(")) {
    other = parse_column_type(stored.name).name;
  }
  if (!make_reader(other.empty() ? stored : parse_column_type(other, true), field.type, context_.zone)) {
    std::string shown = columns_.at(field.name).type;
    absl::RemoveExtraAsciiWhitespace(&shown);
    throw_failed(absl::StrCat("column ", quote(field.name), " is ", field.type.to_string(), " in the job but ", shown,
                              " in ClickHouse table ", name_.shown(), "; ",
                              stored.has_unknown() ? "Millrace cannot read that type, so convert it in a view"
                                                   : "change the type on one side"));
  }
  return other.empty() ? quote_name(field.name) : absl::StrCat("CAST(", quote_name(field.name), " AS ", other, ")");
}

}  // namespace millrace::clickhouse
