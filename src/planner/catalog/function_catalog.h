#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "functions/function_registry.h"
#include "sql/syntax.h"

namespace millrace {

struct Sandbox;

// The functions that a script has created. They belong to no database, and their names have no case.
class FunctionCatalog {
 public:
  // Loads the function's library: in a sandbox, only one that it holds. Both throw an Error if the statement is wrong.
  void create(const sql::CreateFunction& statement, const FunctionRegistry& registry, const Sandbox* sandbox);
  void drop(const sql::DropFunction& statement);

  // The script's function of this name in upper case, or else the one that a program has put in `registry`; or null.
  std::shared_ptr<const UserFunction> find(std::string_view name, const FunctionRegistry& registry) const;

  struct Listed {
    bool system = false;
    bool temporary = false;
  };
  // The script's functions that are not hidden, by name.
  std::map<std::string, Listed> list() const;

 private:
  using Functions = std::map<std::string, std::shared_ptr<const UserFunction>, std::less<>>;

  Functions& layer_of(const sql::Target& target, bool system);

  std::array<Functions, 3> layers_;  // Temporary system, temporary and permanent: the earlier hides the later.
};

}  // namespace millrace
