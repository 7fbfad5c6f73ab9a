#pragma once

#include <optional>
#include <string>
#include <vector>

#include "planner/binding/query_binder.h"
#include "planner/plan.h"
#include "sql/syntax.h"

// The results of the statements that tell about the script itself, with Flink's columns. None holds a secret.
namespace millrace {

struct Listing {
  using Row = std::vector<std::optional<std::string>>;  // A BOOLEAN is TRUE or FALSE.

  Schema schema;
  std::vector<Row> rows;
  bool is_document = false;  // One text of several lines.
};

Listing list(const sql::Show& show, QueryBinder& queries, const BindContext& context);
Listing make_document(std::string text);

// A job that shows the rows as a SELECT would.
JobPlan show_as_job(const Listing& listing, const BindContext& context, SourceSpan span);

}  // namespace millrace
