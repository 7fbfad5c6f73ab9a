#pragma once

#include <string>
#include <string_view>

// Text as Flink SQL reads it back. The databases have their own rules, in their connectors.
namespace millrace {

// Always in backticks.
std::string sql_name(std::string_view name);
std::string sql_string(std::string_view text);

}  // namespace millrace
