#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "functions/expression.h"
#include "sql/syntax.h"

namespace millrace {

struct NamedExpression {
  std::string name;
  Expression value;
};

// Gives what a name means in the queries around a subquery, if anything.
using OuterNames = std::function<std::optional<Expression>(const sql::Names&)>;

// The table by which a correlated subquery gets the values of the queries around it, once it is rewritten. Each column
// is named by outer_column_name(). * leaves them out.
inline constexpr const char* kOuterTable = "$outer";
std::string outer_column_name(const sql::Names& reference);

// The names that an expression can use: the columns of the tables in FROM, which lie side by side in one input row.
// Names are case-sensitive.
class Scope {
 public:
  Scope() = default;
  explicit Scope(OuterNames outer) : outer_(std::move(outer)) {}

  // `qualifiers` is the table's alias or its full name, any end of which may precede a column's name.
  void add_table(std::vector<std::string> qualifiers, const Schema& columns);

  size_t width() const { return columns_.size(); }
  bool has_table(const std::vector<std::string>& qualifiers) const;
  bool names_table(const sql::Names& names) const { return find_table(names) != nullptr; }
  // Whether a name by itself is a column's.
  bool has_column(const std::string& name) const { return by_name_.contains(name); }
  // A column or one of its fields. Throws an Error with a suggestion.
  Expression resolve(const sql::Names& names) const;
  std::optional<Expression> try_resolve(const sql::Names& names) const;
  // The same without the tables of FROM.
  std::optional<Expression> resolve_outer(const sql::Names& names) const;
  bool has_outer_table() const { return !outer_by_name_.empty(); }
  // What `names`.* stands for: the columns of all tables or of one, or the fields of a row.
  std::vector<NamedExpression> expand_star(const sql::Names& names, SourceSpan span) const;

  // Throws at `span` if it has a table of that name.
  void require_new_table(const std::vector<std::string>& qualifiers, SourceSpan span) const;
  // Adds the tables of another scope after its own, which must differ in name.
  void append(const Scope& right, SourceSpan span);
  // For the padded side of an outer join.
  void make_nullable();
  // Replaces what * and a name by itself stand for among the tables so far, as USING does.
  void set_unqualified(std::vector<NamedExpression> columns);

  // Makes a piece of syntax, which outlives the scope, stand for a value that was computed elsewhere.
  void define(const sql::Expr& syntax, Expression value) { defined_.insert_or_assign(&syntax, std::move(value)); }
  // Null unless it has been defined.
  const Expression* definition_of(const sql::Expr& syntax) const {
    const auto found = defined_.find(&syntax);
    return found == defined_.end() ? nullptr : &found->second;
  }

 private:
  struct Table {
    std::vector<std::string> qualifiers;
    size_t begin = 0;  // Its range of columns.
    size_t end = 0;
  };

  static bool is_outer_table(const std::vector<std::string>& qualifiers) {
    return qualifiers.size() == 1 && qualifiers[0] == kOuterTable;
  }

  std::optional<Expression> find_unqualified(const sql::Name& name) const;
  std::vector<NamedExpression> all_unqualified() const;

  const Table* find_table(std::span<const sql::Name> names) const;
  // Among the columns of `table`, or of all tables if it is null.
  std::optional<size_t> find_column(const sql::Name& name, const Table* table) const;
  // Likewise a column or, with `in_rows`, a field at any depth of one.
  std::optional<Expression> find(const sql::Name& name, const Table* table, bool in_rows) const;
  // If there is none, `unknown` is the first of the names that means nothing.
  std::optional<Expression> look_up(const sql::Names& names, size_t& unknown) const;
  [[noreturn]] void reject_unknown(const sql::Name& name, bool may_be_table) const;

  std::vector<Table> tables_;
  Schema columns_;
  std::vector<NamedExpression> unqualified_;  // They stand for the first `replaced_` columns.
  std::multimap<std::string, size_t> unqualified_by_name_;
  size_t replaced_ = 0;
  std::multimap<std::string, size_t> by_name_;
  std::map<const sql::Expr*, Expression> defined_;
  OuterNames outer_;
  std::multimap<std::string, size_t> outer_by_name_;  // The columns of kOuterTable, which `by_name_` lacks.
};

}  // namespace millrace
