#include "planner/catalog/function_catalog.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/sandbox.h"
#include "functions/user/user_function.h"

namespace millrace {
namespace {

void reject_other_languages(const sql::CreateFunction& statement) {
  if (statement.language != "CPP") {
    throw_unsupported(
        absl::StrCat("the ", statement.language.substr(0, 1), absl::AsciiStrToLower(statement.language.substr(1)),
                     " function ", quote(statement.identifier.text),
                     " (write it in C++ and load it with USING LIBRARY, as docs/library.md shows)"),
        statement.identifier.span);
  }
}

}  // namespace

FunctionCatalog::Functions& FunctionCatalog::layer_of(const sql::Target& target, bool system) {
  if (target.path.parts.size() > 1) {
    throw_unsupported("a function's name with a database", target.path.span);
  }
  const size_t unless_system = target.temporary ? 1 : 2;
  return layers_[system ? 0 : unless_system];
}

void FunctionCatalog::create(const sql::CreateFunction& statement, const FunctionRegistry& registry,
                             const Sandbox* sandbox) {
  reject_other_languages(statement);
  Functions& layer = layer_of(statement.target, statement.system);
  const sql::Name& name = statement.target.path.parts[0];
  const std::string key = absl::AsciiStrToUpper(name.text);
  if (layer.contains(key)) {
    if (!statement.target.lenient) {
      throw_invalid(absl::StrCat("function ", name.text, " exists already"), name.span);
    }
    return;
  }
  if (!statement.system && registry.is_built_in(key)) {
    throw_invalid(absl::StrCat(key,
                               " is a built-in function, which would hide this one; choose another name, or "
                               "replace it with CREATE TEMPORARY SYSTEM FUNCTION"),
                  name.span);
  }
  const sql::Name& library = statement.library;
  const std::string path = sandbox != nullptr ? sandbox->library(library.text, library.span) : library.text;
  const SourceSpan span = statement.identifier.span;
  layer.emplace(key, std::make_shared<UserFunction>(describe_user_function(
                         name.text, load_user_code(path, statement.identifier.text, library.span), span)));
}

void FunctionCatalog::drop(const sql::DropFunction& statement) {
  Functions& layer = layer_of(statement.target, statement.system);
  const sql::Name& name = statement.target.path.parts[0];
  if (layer.erase(absl::AsciiStrToUpper(name.text)) == 0 && !statement.target.lenient) {
    throw_invalid(absl::StrCat("there is no ", statement.target.temporary ? "temporary " : "permanent ",
                               statement.system ? "system " : "", "function ", name.text,
                               "; DROP takes the same words TEMPORARY and SYSTEM as its CREATE"),
                  name.span);
  }
}

std::map<std::string, FunctionCatalog::Listed> FunctionCatalog::list() const {
  std::map<std::string, Listed> listed;
  for (size_t layer = 0; layer < layers_.size(); ++layer) {
    for (const auto& [name, function] : layers_[layer]) {
      listed.try_emplace(name, Listed{.system = layer == 0, .temporary = layer < 2});
    }
  }
  return listed;
}

std::shared_ptr<const UserFunction> FunctionCatalog::find(std::string_view name,
                                                          const FunctionRegistry& registry) const {
  for (const Functions& layer : layers_) {
    if (const auto found = layer.find(name); found != layer.end()) {
      return found->second;
    }
  }
  return registry.find_user_function(name);
}

}  // namespace millrace
