#include "functions/function_registry.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <utility>

#include "core/format_value.h"
#include "core/text/suggest.h"
#include "functions/aggregate/aggregate_functions.h"
#include "functions/aggregate/over_functions.h"
#include "functions/builtins.h"

namespace millrace {
namespace {

std::string table_cell(std::string_view text) { return absl::StrReplaceAll(text, {{"|", "\\|"}}); }

// The binders of FROM and GROUP BY take these where they may stand.
bool is_about_windows(std::string_view name) {
  constexpr std::string_view kNames[] = {
      "CUMULATE",        "DESCRIPTOR",    "HOP",     "HOP_END",     "HOP_PROCTIME",
      "HOP_ROWTIME",     "HOP_START",     "SESSION", "SESSION_END", "SESSION_PROCTIME",
      "SESSION_ROWTIME", "SESSION_START", "TUMBLE",  "TUMBLE_END",  "TUMBLE_PROCTIME",
      "TUMBLE_ROWTIME",  "TUMBLE_START"};
  return std::ranges::contains(kNames, name);
}

bool is_about_patterns(std::string_view name) {
  constexpr std::string_view kNames[] = {"CLASSIFIER",    "FIRST", "LAST", "MATCH_PROCTIME",
                                         "MATCH_ROWTIME", "NEXT",  "PREV"};
  return std::ranges::contains(kNames, name);
}

}  // namespace

std::string FunctionContext::key() const {
  return absl::StrCat(overflow == Overflow::kFlink ? "+" : "-", legacy_cast ? "+" : "-", zone.name());
}

void FunctionRegistry::add(const FunctionDefinition& definition) {
  definitions_.push_back(&definition);
  for (const std::string_view name : absl::StrSplit(definition.names, ',')) {
    ensure(by_name_.emplace(name, &definition).second, "function names are unique");
  }
}

void FunctionRegistry::add(std::string name, std::shared_ptr<const UserFunction> function) {
  user_functions_.insert_or_assign(std::move(name), std::move(function));
}

std::shared_ptr<const UserFunction> FunctionRegistry::find_user_function(std::string_view name) const {
  const auto found = user_functions_.find(name);
  return found == user_functions_.end() ? nullptr : found->second;
}

bool FunctionRegistry::is_built_in(std::string_view name) const {
  return by_name_.contains(name) || is_about_windows(name) || is_about_patterns(name) ||
         std::ranges::contains(unsupported_functions(), name);
}

void FunctionRegistry::require(std::string_view name, SourceSpan span) const {
  if (const auto found = by_name_.find(name); found != by_name_.end()) {
    if (found->second->bind == nullptr) {
      if (std::ranges::contains(over_functions(), found->second->names, &FunctionDefinition::names)) {
        throw_invalid(absl::StrCat(name, " needs a window, such as OVER (PARTITION BY key ORDER BY time)"), span);
      }
      throw_invalid(absl::StrCat(name,
                                 " is an aggregate, so it stands in SELECT, HAVING or ORDER BY, and not inside "
                                 "another; to use its result here, compute it in a subquery"),
                    span);
    }
    return;
  }
  if (is_about_windows(name)) {
    throw_invalid(absl::StrCat(name,
                               " cannot stand here; a window stands in FROM or by itself in GROUP BY, and its bounds, "
                               "such as TUMBLE_END(...), in SELECT or HAVING"),
                  span);
  }
  if (is_about_patterns(name)) {
    throw_invalid(absl::StrCat(name, " stands only in DEFINE or MEASURES of MATCH_RECOGNIZE"), span);
  }
  const std::span<const std::string_view> unsupported = unsupported_functions();
  if (std::ranges::contains(unsupported, name)) {
    throw_unsupported(absl::StrCat("the function ", name), span);
  }
  std::vector<std::string> known(unsupported.begin(), unsupported.end());
  for (const auto& entry : by_name_) {
    known.push_back(entry.first);
  }
  throw_invalid(absl::StrCat("unknown function ", quote(name), did_you_mean(name, known)), span);
}

Expression FunctionRegistry::resolve(std::string_view name, std::vector<Expression> arguments,
                                     const FunctionContext& context, SourceSpan span) const {
  require(name, span);
  const FunctionDefinition& definition = *by_name_.find(name)->second;
  Binding binding{.registry = *this,
                  .definition = definition,
                  .name = name,
                  .arguments = std::move(arguments),
                  .context = context,
                  .span = span};
  return definition.bind(binding);
}

std::string FunctionRegistry::to_markdown() const {
  std::string page =
      "# Functions and operators\n\n"
      "A function gives NULL when an argument is NULL, unless its line says otherwise. An aggregate leaves\n"
      "such rows out. The examples run in UTC.\n\n"
      "| Syntax | Meaning | Example | Result |\n|---|---|---|---|\n";
  for (const FunctionDefinition* each : definitions_) {
    absl::StrAppend(&page, "| `", table_cell(each->syntax), "` | ", table_cell(each->doc), " | `",
                    table_cell(each->example.sql), "` | `", table_cell(each->example.result), "` |\n");
  }
  return page +
         "\nThese functions need a particular kind of query.\n\n"
         "| Function | Gives | Page |\n|---|---|---|\n"
         "| CURRENT_WATERMARK | The watermark of an event time, or NULL if there is none yet | "
         "[Time](time.md#late-rows) |\n"
         "| TUMBLE, HOP, CUMULATE, SESSION; TUMBLE_START and its kin | Windows and their bounds | "
         "[Windows](windows.md) |\n"
         "| FIRST, LAST, MATCH_ROWTIME, MATCH_PROCTIME | The rows and the time of a match | [Patterns](patterns.md) "
         "|\n";
}

FunctionRegistry builtin_functions() {
  FunctionRegistry registry;
  for (const auto table : {comparison_functions(), conditional_functions(), arithmetic_functions(),
                           math_functions(),       scientific_functions(),  string_functions(),
                           search_functions(),     reshape_functions(),     printf_functions(),
                           pattern_functions(),    regex_functions(),       encoding_functions(),
                           url_functions(),        hash_functions(),        time_functions(),
                           calendar_functions(),   collection_functions(),  array_functions(),
                           map_functions(),        json_query_functions(),  json_constructor_functions(),
                           aggregate_functions(),  over_functions()}) {
    for (const FunctionDefinition& definition : table) {
      registry.add(definition);
    }
  }
  return registry;
}

}  // namespace millrace
