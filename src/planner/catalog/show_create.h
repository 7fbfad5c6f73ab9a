#pragma once

#include <string>

#include "planner/binding/bind_context.h"

// Declarations as SQL again, in Flink's layout, with secrets masked.
namespace millrace {

std::string show_create_table(const CatalogObject& object, const BindContext& context);
// `columns` are the view's.
std::string show_create_view(const CatalogObject& object, const Schema& columns);
std::string show_create_catalog(const std::string& name, const CatalogDefinition& catalog);

// What follows a metadata column's type or a computed column's name, such as "AS a + 1"; empty for a physical column.
std::string show_extras(const sql::ColumnDefinition& column);

// An option's value if `declared` or its key shows that it is no secret, and else asterisks.
std::string show_option_value(const RawOption& option, OptionTable declared);

}  // namespace millrace
