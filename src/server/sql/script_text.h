#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/registry.h"
#include "sql/lexer.h"

// What the server's handling of SQL text shares. None of it needs the script to parse.
namespace millrace::server {

// The built-in connectors, for their declarations only.
const ConnectorRegistry& known_connectors();

// The tokens that the planner would see, at their offsets in `text`, without the last. Goes on after an invalid one.
std::vector<sql::Token> tokens_of(std::string_view text);

using Tokens = std::span<const sql::Token>;
// Without their semicolons; none is empty.
std::vector<Tokens> statements_of(Tokens tokens);

// A word or quoted name as it is written; empty for any other token.
std::string name_of(const sql::Token& token, std::string_view text);
// Empty unless the statement is a CREATE TABLE.
std::string created_table(Tokens statement, std::string_view text);

// Throws for a name that SQL cannot spell.
std::string quote_name(std::string_view name);

}  // namespace millrace::server
