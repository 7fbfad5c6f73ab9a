#include "planner/blockers.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "planner/binding/expression_binder.h"
#include "planner/catalog/table_columns.h"
#include "planner/session.h"
#include "planner/subquery/query_rewrites.h"
#include "sql/parser.h"

namespace millrace {
namespace {

class Blockers {
 public:
  void add(const Error& error) {
    if (messages_.insert(error.what()).second) {
      errors_.push_back(error);
    }
  }
  std::vector<Error> take() && { return std::move(errors_); }

 private:
  std::set<std::string> messages_;
  std::vector<Error> errors_;
};

// Hands each table and call of a statement to the planner by itself, so that only the planner knows what is supported.
// A part out of its place is often wrong, which means nothing.
class PartProber {
 public:
  PartProber(PlanningSession& session, Blockers& blockers)
      : session_(session), context_(session.context()), blockers_(blockers) {}

  void visit(const sql::Statement& statement) {
    database_ = context_.catalog.current_database();
    std::visit([this](const auto& body) { visit_statement(body); }, statement.body);
    // A list, since views may be nested to any depth.
    while (!views_.empty()) {
      const ObjectPtr object = std::move(views_.back());
      views_.pop_back();
      const auto& view = std::get<ViewDefinition>(object->definition);
      database_ = view.database;
      visit(*view.query.query);
    }
  }

 private:
  template <typename Attempt>
  void probe(Attempt attempt) {
    try {
      attempt();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kUnsupported) {
        blockers_.add(error);
      }
    }
  }

  void probe_from(sql::TableRef table) {
    const SourceSpan span = table.span;
    sql::Select select{.items = {{.value = {.kind = sql::Expr::Kind::kNumber, .text = "1"}}}, .from = std::move(table)};
    probe([&] { session_.plan({.span = span, .body = share({.span = span, .body = std::move(select)})}); });
  }

  void visit_statement(const auto& /*declaration*/) {}
  void visit_statement(const sql::QueryPtr& query) { visit(*query); }
  void visit_statement(const sql::Explain& explain) { visit(*explain.statement); }

  void visit_statement(const sql::CreateTable& create) {
    if (create.query) {
      probe([&] { context_.connectors.find({.options = create.options}); });
      visit(*create.query);
    }
  }

  void visit_statement(const sql::Inserts& statement) {
    for (const sql::Insert& insert : statement.inserts) {
      visit(*insert.query);
      probe([&] {
        const ObjectPtr object = context_.catalog.find(insert.table, database_);
        if (!object->is_view()) {
          SinkSpec spec{.table = make_table_spec(*object, insert.hints, context_)};
          while (spec.listed.size() < spec.table.columns.size()) {
            spec.listed.push_back(spec.listed.size());
          }
          context_.connectors.make_sink(spec);
        }
      });
    }
  }

  void visit(const sql::Query& query) {
    const size_t outer_names = with_names_.size();
    for (const sql::NamedQuery& item : query.with) {
      visit(*item.query);
      with_names_.push_back(item.name.text);
    }
    std::visit([this](const auto& body) { visit_body(body); }, query.body);
    for (const sql::SortKey& key : query.order_by) {
      visit(key.value);
    }
    with_names_.resize(outer_names);
  }

  void visit_body(const sql::Values& values) { visit(values.rows); }

  void visit_body(const sql::SetOperation& operation) {
    for (const sql::QueryPtr& operand : operation.operands) {
      visit(*operand);
    }
  }

  void visit_body(const sql::Select& select) {
    if (select.from) {
      visit(*select.from);
    }
    for (const sql::SelectItem& item : select.items) {
      visit(item.value);
    }
    visit(select.group_by);
    for (const std::optional<sql::Expr>* condition : {&select.where, &select.having, &select.qualify}) {
      visit(*condition);
    }
  }

  void visit(const sql::TableRef& table) {
    using Kind = sql::TableRef::Kind;
    if (table.call || table.match) {
      sql::TableRef alone = table;
      alone.joins.clear();
      probe_from(std::move(alone));
    }
    if (table.kind == Kind::kNamed) {
      probe([&] { visit_named(table); });
    } else if (table.call) {
      visit(table.call->arguments);
    } else if (table.nested) {
      visit(*table.nested);
    } else if (table.query) {
      visit(*table.query);
    }
    for (const sql::Join& join : table.joins) {
      visit(join.right);
      visit(join.condition);
    }
  }

  void visit_named(const sql::TableRef& table) {
    if (table.path.parts.size() == 1 && std::ranges::contains(with_names_, table.path.parts[0].text)) {
      return;
    }
    const ObjectPtr object = context_.catalog.find(table.path, database_);
    if (!seen_.insert(object).second) {
      return;
    }
    if (object->is_view()) {
      views_.push_back(object);
      return;
    }
    for (const sql::ColumnDefinition& column : std::get<TableDefinition>(object->definition).elements.columns) {
      visit(column.expression);
    }
    context_.connectors.find(make_table_spec(*object, table.hints, context_));
    if (!table.as_of) {
      const auto& [database, name] = object->name;
      probe_from({.span = table.span,
                  .path = {.parts = {{database.catalog}, {database.name}, {name}}, .span = table.span},
                  .hints = table.hints});
    }
  }

  void visit(const sql::Exprs& list) {
    for (const sql::Expr& each : list) {
      visit(each);
    }
  }

  void visit(const std::optional<sql::Expr>& syntax) {
    if (syntax) {
      visit(*syntax);
    }
  }

  void visit(const sql::Expr& syntax) {
    using Kind = sql::Expr::Kind;
    if (syntax.kind == Kind::kCall && syntax.text != "DESCRIPTOR" && !has_subquery(syntax)) {
      probe([&] { bind_expression(syntax, Scope(), context_); });
    }
    if (syntax.query) {
      visit(*syntax.query);
    }
    if (syntax.shared && seen_shared_.insert(syntax.shared).second) {
      visit(*syntax.shared);
    }
    visit(syntax.arguments);
  }

  PlanningSession& session_;
  const BindContext& context_;
  Blockers& blockers_;
  DatabaseName database_;
  std::vector<std::string> with_names_;
  std::vector<ObjectPtr> views_;  // Still to visit.
  std::set<ObjectPtr> seen_;
  std::set<std::shared_ptr<const sql::Expr>> seen_shared_;
};

bool declares_nothing(const sql::Statement& statement) {
  return std::holds_alternative<sql::QueryPtr>(statement.body) ||
         std::holds_alternative<sql::Inserts>(statement.body) || std::holds_alternative<sql::Show>(statement.body) ||
         std::holds_alternative<sql::Explain>(statement.body) || std::holds_alternative<sql::Set>(statement.body);
}

}  // namespace

std::vector<Error> find_blockers(const SourceFiles& files, const RawOptions& settings,
                                 const ConnectorRegistry& connectors, const FunctionRegistry& functions) {
  Blockers blockers;
  PlanningSession session(settings, connectors, functions);
  PartProber prober(session, blockers);
  bool declarations_whole = true;
  const auto note = [&](const Error& error, bool harmless_to_others) {
    if (declarations_whole || error.kind() == ErrorKind::kUnsupported) {
      blockers.add(error);
    }
    declarations_whole = declarations_whole && harmless_to_others;
  };
  const auto plan = [&](const sql::Statement& statement) {
    try {
      session.plan(statement);
    } catch (const Error& error) {
      note(error, declares_nothing(statement));
      prober.visit(statement);
    }
  };
  for (uint32_t file = 0; file < files.size(); ++file) {
    sql::parse_each(files.text(file), file, plan, [&](const Error& error) { note(error, false); });
  }
  return std::move(blockers).take();
}

}  // namespace millrace
