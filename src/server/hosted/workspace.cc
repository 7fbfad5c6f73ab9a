#include "server/hosted/workspace.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/http/key_stores.h"
#include "core/log.h"
#include "core/system/file.h"
#include "core/system/installation.h"
#include "core/text/sql_quoting.h"
#include "nlohmann/json.hpp"
#include "planner/keyed/keyed_operation.h"
#include "planner/planner.h"
#include "server/sql/connections.h"
#include "server/sql/passwords.h"
#include "server/sql/script_text.h"

namespace millrace::hosted {
namespace {

using Json = nlohmann::json;
using server::Tokens;

std::string with_system_certificates(const Credential& store) {
  std::string all = read_store(store.bytes, absl::StrCat("the trust store ", store.name),
                               {.text = store.password, .option = "password"}, nullptr)
                        .certificates;
  if (access(system_certificates().c_str(), R_OK) == 0) {
    absl::StrAppend(&all, "\n", File(system_certificates(), O_RDONLY).read_rest(SIZE_MAX));
  }
  return all;
}

// The table's statement with 'connection' as its first option.
std::string with_connection(const SavedTable& table) {
  const std::vector<sql::Token> tokens = server::tokens_of(table.sql);
  const std::vector<Tokens> statements = server::statements_of(tokens);
  if (table.connection.empty() || statements.empty()) {
    return table.sql;
  }
  const std::string option = absl::StrCat("'connection' = ", sql_string(table.connection));
  const Tokens statement = statements.front();
  size_t end = statement.back().end;
  int depth = 0;
  for (size_t at = 0; at + 1 < statement.size(); ++at) {
    const sql::Token& token = statement[at];
    depth += token.is("(") ? 1 : (token.is(")") ? -1 : 0);
    if (depth == 0 && token.is("WITH")) {
      return std::string(table.sql).insert(statement[at + 1].end, option + ", ");
    }
    end = depth == 0 && token.is("LIKE") ? token.begin : end;
  }
  return std::string(table.sql).insert(end, absl::StrCat(" WITH (", option, ") "));
}

// Where an offset of `text` is in `shown`, which differs from it only within tokens and comments.
size_t offset_in_shown(size_t offset, bool is_end, Tokens tokens, Tokens shown) {
  const auto token =
      std::ranges::find_if(tokens, [&](const sql::Token& each) { return each.end + (is_end ? 1 : 0) > offset; });
  const auto index = static_cast<size_t>(token - tokens.begin());
  if (token == tokens.end() || index >= shown.size()) {
    return shown.empty() ? 0 : shown.back().end;
  }
  const size_t inside = offset - std::min<size_t>(offset, token->begin);
  return offset == token->end ? shown[index].end : std::min<size_t>(shown[index].begin + inside, shown[index].end);
}

// From 1, in JavaScript's units.
std::pair<size_t, size_t> line_and_column(std::string_view text, size_t offset) {
  size_t line = 1;
  size_t column = 1;
  for (const unsigned char byte : text.substr(0, offset)) {
    if (byte == '\n') {
      ++line;
      column = 1;
    } else if ((byte & 0xC0) != 0x80) {
      column += byte >= 0xF0 ? 2 : 1;
    }
  }
  return {line, column};
}

std::string_view kind_of(const PlanNode& node) {
  if (std::holds_alternative<SinkNode>(node.operation) || std::holds_alternative<ResultNode>(node.operation)) {
    return "sink";
  }
  if (std::holds_alternative<LookupNode>(node.operation)) {
    return "lookup";
  }
  return node.inputs.empty() ? "source" : "operator";
}

std::string title_of(const PlanNode& node, std::string_view line) {
  if (const auto* scan = std::get_if<ScanNode>(&node.operation)) {
    return scan->source.table.name;
  }
  if (const auto* sink = std::get_if<SinkNode>(&node.operation)) {
    return sink->sink.table.name;
  }
  if (const auto* join = std::get_if<LookupNode>(&node.operation)) {
    return join->lookup.table.name;
  }
  if (const auto* keyed = std::get_if<KeyedNode>(&node.operation)) {
    return std::string(keyed->operation->name());
  }
  return std::string(line.substr(0, line.find_first_of(" :")));
}

}  // namespace

void Workspace::add_credential(const Credential& credential) {
  hide_secret(credential.password);
  const Sandbox::Upload upload{.path = keep_in_memory(credential.bytes), .password = credential.password};
  sandbox_.files[credential.name] = upload;
  if (credential.kind == "keytab") {
    sandbox_.keytab = upload.path;
    sandbox_.principal = credential.principal;
  } else if (credential.kind == "krb5_conf") {
    setenv("KRB5_CONFIG", upload.path.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): no library has a thread yet.
  } else if (credential.kind == "trust_store") {
    sandbox_.trusted_certificates = keep_in_memory(with_system_certificates(credential));
  } else if (credential.kind == "key_store") {
    sandbox_.key_store = upload;
  }
}

const ConnectorRegistry& Workspace::connectors() {
  if (connectors_.sandbox() != nullptr) {
    return connectors_;
  }
  for (const Credential& credential : request_.credentials) {
    add_credential(credential);
  }
  for (const std::string& path : request_.libraries) {
    sandbox_.libraries[path.substr(path.rfind('/') + 1)] = path;
  }
  for (const SavedConnection& saved : request_.connections) {
    Sandbox::Connection& connection = sandbox_.connections[saved.name];
    connection.connector = server::connector_name(saved.kind);
    for (const auto& [key, value] : saved.options) {
      if (!value.empty()) {  // A form's blank field.
        connection.options.push_back({.key = key, .value = value});
      }
    }
  }
  connectors_ = builtin_connectors();
  connectors_.confine(sandbox_);
  return connectors_;
}

// Only those that the script names, so that a broken one does not stop every job. The script's own table of the same
// name wins.
void Workspace::add_saved_tables() {
  std::map<std::string, const SavedTable*> unused;
  for (const SavedTable& table : request_.tables) {
    unused[table.name] = &table;
  }
  const std::vector<sql::Token> own = server::tokens_of(request_.sql);
  for (const Tokens statement : server::statements_of(own)) {
    unused.erase(server::created_table(statement, request_.sql));
  }
  add_tables_named_in(request_.sql, unused);
}

void Workspace::add_tables_named_in(const std::string& text, std::map<std::string, const SavedTable*>& unused) {
  const std::vector<sql::Token> tokens = server::tokens_of(text);
  for (size_t at = 0; at < tokens.size(); ++at) {
    const sql::Token& token = tokens[at];
    if (token.kind == sql::Token::Kind::kString && at >= 2 && absl::EndsWithIgnoreCase(tokens[at - 2].text, "table") &&
        tokens[at - 1].is("=")) {
      add_tables_named_in(token.text, unused);  // As after SET 'errors.dead-letter.table'.
    } else if (const auto entry = unused.extract(server::name_of(token, text))) {
      const SavedTable& table = *entry.mapped();
      add_tables_named_in(table.sql, unused);  // It may be LIKE another.
      files_.add(table.name, with_connection(table));
      saved_tables_.push_back(table.name);
    }
  }
}

const ScriptPlan& Workspace::plan() {
  const ConnectorRegistry& registry = connectors();
  add_saved_tables();
  files_.add("the script", request_.sql);
  RawOptions settings;
  for (const auto& [key, value] : request_.settings) {
    settings.push_back({.key = key, .value = value});
  }
  functions_ = builtin_functions();
  plan_ = plan_script(files_, settings, registry, functions_);
  return plan_;
}

std::string Workspace::presentable(std::string message) const {
  for (const auto& [name, upload] : sandbox_.files) {
    absl::StrReplaceAll({{upload.path, name}}, &message);
  }
  return without_secrets(std::move(message));
}

Json Workspace::problem(const Error& error) const {
  constexpr std::array kKinds = {"invalid", "unsupported", "failed", "outage"};
  const SourceSpan span = error.span();
  const std::string place =
      span.file < saved_tables_.size() ? absl::StrCat("saved table ", saved_tables_[span.file], ": ") : "";
  Json problem = {{"kind", kKinds.at(static_cast<size_t>(error.kind()))},
                  {"message", presentable(place + error.what())}};
  if (span.file != saved_tables_.size() || span.file >= files_.size()) {
    return problem;
  }
  const std::string_view text = files_.text(span.file);
  SourceFiles editor;
  const std::string_view shown = editor.text(
      editor.add("the script", request_.shown_sql.empty() ? server::hide_passwords(text) : request_.shown_sql));
  const std::vector<sql::Token> tokens = server::tokens_of(text);
  const std::vector<sql::Token> shown_tokens = server::tokens_of(shown);
  const size_t begin = offset_in_shown(span.begin, false, tokens, shown_tokens);
  const size_t end = std::max(begin, offset_in_shown(span.end, true, tokens, shown_tokens));
  const auto [line, column] = line_and_column(shown, begin);
  const auto [end_line, end_column] = line_and_column(shown, end);
  problem.update({{"line", line}, {"column", column}, {"end_line", end_line}, {"end_column", end_column}});
  return problem;
}

Json Workspace::graph() const {
  constexpr size_t kLongestDetail = 2000;
  Json nodes = Json::array();
  for (const JobPlan& job : plan_.jobs) {
    const size_t first = nodes.size();
    for (const PlanNode& node : job.nodes) {
      const std::string line = presentable(explain_node(job, nodes.size() - first, connectors_));
      Json inputs = Json::array();
      for (const size_t input : node.inputs) {
        inputs.push_back(absl::StrCat(first + input));
      }
      nodes.push_back({{"id", absl::StrCat(nodes.size())},
                       {"kind", kind_of(node)},
                       {"title", title_of(node, line)},
                       {"detail", shortened(line, kLongestDetail)},
                       {"inputs", inputs}});
    }
  }
  return nodes;
}

Json describe_sink(const std::string& table, const std::string& sentence, bool exactly_once) {
  return {
      {"sink", table}, {"level", exactly_once ? "exactly_once" : "at_least_once"}, {"text", without_secrets(sentence)}};
}

std::string shortened(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) {
    return std::string(text);
  }
  while (max_bytes > 0 && (static_cast<unsigned char>(text[max_bytes]) & 0xC0) == 0x80) {
    --max_bytes;
  }
  return absl::StrCat(text.substr(0, max_bytes), "…");
}

}  // namespace millrace::hosted
