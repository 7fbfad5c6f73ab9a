#include "planner/planner.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "connectors/lookup/dimension.h"
#include "connectors/overwrite.h"
#include "planner/binding/dead_letter_binder.h"
#include "planner/binding/insert_binder.h"
#include "planner/binding/query_binder.h"
#include "planner/catalog/declarations.h"
#include "planner/catalog/listing.h"
#include "planner/catalog/table_columns.h"
#include "planner/catalog/table_edits.h"
#include "planner/lowering.h"
#include "planner/session.h"
#include "sql/parser.h"

namespace millrace {
namespace {

// Every commit lists the jobs that have finished, so their cost grows with the square of their number.
constexpr size_t kMostJobsInTurn = 5000;

// A repeated name gets a number, as in Flink: id, id0, id1.
Schema with_distinct_names(Schema schema) {
  std::set<std::string> used;
  std::map<std::string, size_t> next_numbers;
  for (Field& field : schema) {
    const std::string name = field.name;
    while (!used.insert(field.name).second) {
      field.name = absl::StrCat(name, next_numbers[name]++);
    }
  }
  return schema;
}

// Statements that run as one job get what the most demanding of them asks for.
JobSettings combine(JobSettings first, const JobSettings& second, SourceSpan span) {
  if (first.checkpoint_directory != second.checkpoint_directory) {
    throw_invalid("statements that never end run as one job with one checkpoint directory; set it before the first",
                  span);
  }
  first.parallelism = std::max(first.parallelism, second.parallelism);
  first.state_memory_bytes = std::max(first.state_memory_bytes, second.state_memory_bytes);
  first.outbox_bytes = std::max(first.outbox_bytes, second.outbox_bytes);
  const auto [shorter, longer] = std::minmax(first.checkpoint_interval_millis, second.checkpoint_interval_millis);
  first.checkpoint_interval_millis = shorter > 0 ? shorter : longer;
  first.restart = second.restart.restarts > first.restart.restarts ? second.restart : first.restart;
  return first;
}

std::vector<PlanNode> with_dead_letters(std::vector<PlanNode> nodes, const std::optional<SinkNode>& sink) {
  if (sink) {
    nodes.push_back({.operation = *sink, .schema = batch_schema(sink->sink)});
  }
  return nodes;
}

class ScriptPlanner {
 public:
  ScriptPlanner(const RawOptions& settings, const ConnectorRegistry& connectors, const FunctionRegistry& functions)
      : settings_(settings, connectors.sandbox()),
        context_{.connectors = connectors,
                 .functions = functions,
                 .catalog = catalog_,
                 .settings = settings_,
                 .plan = plan_},
        queries_(context_),
        declarations_(catalog_, settings_, queries_, context_),
        changelogs_(plan_, connectors, settings_) {}

  void add(const sql::Statement& statement) {
    span_ = statement.span;
    std::visit([this](const auto& body) { apply(body); }, statement.body);
  }

  void add_to_set(const sql::Inserts& inserts) {
    span_ = {};
    const std::vector<NodeId> sinks = bind_job(inserts);
    std::vector<NodeId> fitted = sinks;
    check_connectors(lower_job(fitted));
    set_roots_.append_range(sinks);
  }

  void end_set() {
    if (!set_roots_.empty()) {
      span_ = {};
      add_job(set_roots_);
      set_roots_.clear();
    }
  }

  Schema columns_of(const sql::Query& query) { return plan_[queries_.bind(query)].schema; }

  JobPlan plan_aside(const sql::QueryPtr& query) {
    span_ = query->span;
    std::vector<NodeId> roots = bind_job(query);
    std::vector<PlanNode> nodes = lower_job(roots);
    const bool bounded = !check_connectors(nodes);
    return {.nodes = std::move(nodes), .settings = settings_.job(), .bounded = bounded};
  }

  ScriptPlan finish() {
    if (unbounded_settings_) {
      jobs_.push_back({.nodes = with_dead_letters(lower(plan_, changelogs_, unbounded_roots_), unbounded_dead_letters_),
                       .settings = *unbounded_settings_,
                       .bounded = false});
    }
    return {.jobs = std::move(jobs_), .settings_without_effect = settings_.without_effect()};
  }

  // Plans a statement as if no other had a job, and takes its declarations back if it fails.
  ScriptPlan plan_alone(const sql::Statement& statement) {
    // Views that are made in a row share their nodes, or each would bind all those below it again.
    const bool makes_view = std::holds_alternative<sql::CreateView>(statement.body);
    if (!std::exchange(made_view_, false) || !makes_view) {
      plan_ = {};
      queries_.forget_nodes();
      changelogs_.forget_nodes();
    }
    jobs_.clear();
    unbounded_roots_.clear();
    unbounded_settings_.reset();
    unbounded_dead_letters_.reset();
    has_unbounded_insert_ = has_unbounded_result_ = false;
    // Other statements change the catalog only as their last step.
    const auto* create = std::get_if<sql::CreateTable>(&statement.body);
    const std::optional<Catalog> catalog = create != nullptr && create->query ? std::optional(catalog_) : std::nullopt;
    Settings settings = settings_;
    try {
      add(statement);
      made_view_ = makes_view;
      return finish();
    } catch (const Error&) {
      settings_ = std::move(settings);
      if (catalog) {
        catalog_ = *catalog;
      }
      throw;
    }
  }

  const BindContext& context() const { return context_; }

 private:
  // Each of these gives the results or sinks of a statement's job.
  std::vector<NodeId> bind_job(const sql::QueryPtr& query) {
    const NodeId rows = queries_.bind(*query);
    return {plan_.add({.operation = ResultNode{.zone = settings_.functions().zone},
                       .inputs = {rows},
                       .schema = with_distinct_names(plan_[rows].schema)},
                      span_)};
  }

  std::vector<NodeId> bind_job(const sql::Inserts& statement) {
    std::vector<NodeId> sinks;
    for (const sql::Insert& insert : statement.inserts) {
      sinks.push_back(bind_insert(insert, queries_, context_));
    }
    return sinks;
  }

  // Also creates the table.
  std::vector<NodeId> bind_job(const sql::CreateTable& statement) {
    const sql::Path& path = statement.target.path;
    const NodeId rows = queries_.bind(*statement.query);
    const Schema selected = with_distinct_names(plan_[rows].schema);
    TableDefinition table = merge_query(declarations_.define_table(statement), selected, statement.column_order);
    check_table(table, context_);
    sql::Insert insert{.table = path, .query = statement.query};
    for (const Field& field : selected) {
      insert.columns.push_back({.text = field.name, .span = path.span});
    }
    // The query has been bound, so it reads the table that is replaced.
    if (const ObjectPtr old = statement.replace ? catalog_.find_to_alter(statement.target, false) : nullptr) {
      catalog_.replace(*old, std::move(table));
    } else if (!catalog_.create(statement.target, std::move(table))) {
      insert.columns.clear();  // The older table is filled by position, as in Flink.
    }
    return {bind_insert(insert, rows, context_)};
  }

  void apply(const sql::QueryPtr& query) { add_job(bind_job(query)); }
  void apply(const sql::Inserts& statement) { add_job(bind_job(statement)); }
  void apply(const sql::Show& statement) { show(list(statement, queries_, context_)); }

  void apply(const sql::Explain& statement) {
    const auto& body = statement.statement->body;
    std::vector<NodeId> roots;
    if (const auto* create = std::get_if<sql::CreateTable>(&body)) {
      Catalog before = catalog_;
      const absl::Cleanup restore = [&] {
        catalog_ = std::move(before);
        queries_.forget_bound_objects();
      };
      roots = bind_job(*create);
    } else if (const auto* inserts = std::get_if<sql::Inserts>(&body)) {
      roots = bind_job(*inserts);
    } else {
      roots = bind_job(std::get<sql::QueryPtr>(body));
    }
    show(make_document(explain({.nodes = lower_job(roots)}, context_.connectors)));
  }

  void show(const Listing& listing) { jobs_.push_back(show_as_job(listing, context_, span_)); }

  void apply(const sql::CreateTable& statement) {
    statement.query ? add_job(bind_job(statement)) : declarations_.apply(statement);
  }

  void apply(const sql::OtherStatement& statement) { throw_unsupported(statement.feature, span_); }

  template <typename Statement>
  void apply(const Statement& statement) {
    declarations_.apply(statement);
  }

  // Has each connector check its options. Gives the name of a source that never ends, if there is one.
  std::optional<std::string> check_connectors(const std::vector<PlanNode>& nodes) const {
    std::optional<std::string> unbounded;
    for (const PlanNode& node : nodes) {
      if (const auto* sink = std::get_if<SinkNode>(&node.operation)) {
        context_.connectors.make_sink(sink->sink);
      } else if (const auto* join = std::get_if<LookupNode>(&node.operation)) {
        const Dimension checked(join->lookup, context_.connectors);
      } else if (const auto* scan = std::get_if<ScanNode>(&node.operation)) {
        if (!context_.connectors.make_source(scan->source)->bounded()) {
          unbounded = scan->source.table.name;
        }
      }
    }
    for (const PlanNode& node : nodes) {
      const auto* sink = std::get_if<SinkNode>(&node.operation);
      if (unbounded && sink != nullptr && find_option(sink->sink.table.options, kOverwrite.key) != nullptr) {
        throw_invalid(absl::StrCat("INSERT OVERWRITE replaces rows when its job ends, but table ", *unbounded,
                                   " never ends; give it an end in its options, or use INSERT INTO"),
                      span_);
      }
      if (unbounded && sink != nullptr && find_option(sink->sink.table.options, kPublishAtEnd.key) != nullptr) {
        throw_invalid(absl::StrCat("table ", *unbounded, " never ends, so remove the option '", kPublishAtEnd.key, "'"),
                      span_);
      }
    }
    if (unbounded && settings_.batch_mode()) {
      throw_invalid(absl::StrCat("table ", *unbounded,
                                 " never ends, so it cannot be read in batch mode; give it an end in "
                                 "its options, or set 'execution.runtime-mode' to 'streaming'"),
                    span_);
    }
    return unbounded;
  }

  void hide_output_from_sources(std::vector<PlanNode>& nodes) const {
    const auto path_of = [](const TableSpec& table) {
      const RawOption* path = find_option(table.options, "path");
      return path != nullptr ? absl::StripSuffix(path->value, "/") : "";
    };
    std::set<std::string_view> read;
    for (const PlanNode& node : nodes) {
      if (const auto* scan = std::get_if<ScanNode>(&node.operation)) {
        read.insert(path_of(scan->source.table));
      }
    }
    for (PlanNode& node : nodes) {
      auto* sink = std::get_if<SinkNode>(&node.operation);
      if (sink != nullptr && read.contains(path_of(sink->sink.table)) &&
          find_declaration(context_.connectors.find(sink->sink.table).options, kPublishAtEnd.key) != nullptr) {
        sink->sink.table.options.push_back({std::string(kPublishAtEnd.key), "true", span_, span_});
      }
    }
  }

  // Replaces each root with what runs in its place.
  std::vector<PlanNode> lower_job(std::vector<NodeId>& roots) {
    for (NodeId& root : roots) {
      root = changelogs_.fit(root, span_);
    }
    std::vector<PlanNode> nodes = lower(plan_, changelogs_, roots);
    for (const PlanNode& node : nodes) {
      plan_.charge(node.schema.size(), span_);
    }
    return nodes;
  }

  void add_job(std::vector<NodeId> roots) {
    std::vector<PlanNode> nodes = lower_job(roots);
    const std::optional<std::string> unbounded = check_connectors(nodes);
    const bool is_select = std::holds_alternative<ResultNode>(nodes.back().operation);
    const std::optional<SinkNode> dead_letters = is_select ? std::nullopt : bind_dead_letters(context_);
    if (!unbounded) {
      if (jobs_.size() >= kMostJobsInTurn) {
        throw_invalid(absl::StrCat("this script runs more than ", kMostJobsInTurn,
                                   " jobs one after another; put rows in one VALUES, or INSERTs in a statement set"),
                      span_);
      }
      hide_output_from_sources(nodes);
      jobs_.push_back({.nodes = with_dead_letters(std::move(nodes), dead_letters), .settings = settings_.job()});
      return;
    }
    // A LIMIT ends it, unless it waits for what an earlier statement writes.
    if (is_select && unbounded_roots_.empty() && ends_at_limit(nodes)) {
      jobs_.push_back({.nodes = std::move(nodes), .settings = settings_.job(), .bounded = false});
      return;
    }
    if (is_select && std::exchange(has_unbounded_result_, true)) {
      throw_invalid("an earlier SELECT never ends, so this one would never be shown; keep one of them", span_);
    }
    if (!is_select) {
      share_dead_letters(dead_letters);
    }
    unbounded_settings_ = combine(unbounded_settings_.value_or(settings_.job()), settings_.job(), span_);
    unbounded_roots_.append_range(roots);
  }

  void share_dead_letters(const std::optional<SinkNode>& sink) {
    const auto name_of = [](const std::optional<SinkNode>& node) { return node ? node->sink.table.name : ""; };
    if (std::exchange(has_unbounded_insert_, true) && name_of(sink) != name_of(unbounded_dead_letters_)) {
      throw_invalid("statements that never end run as one job with one dead-letter table; set it before the first",
                    span_);
    }
    unbounded_dead_letters_ = sink;
  }

  Catalog catalog_;
  Settings settings_;
  LogicalPlan plan_;
  BindContext context_;
  QueryBinder queries_;
  Declarations declarations_;
  Changelogs changelogs_;
  SourceSpan span_;  // Of the statement at hand.

  std::vector<JobPlan> jobs_;
  std::vector<NodeId> set_roots_;
  std::vector<NodeId> unbounded_roots_;
  std::optional<JobSettings> unbounded_settings_;
  std::optional<SinkNode> unbounded_dead_letters_;
  bool has_unbounded_insert_ = false;
  bool has_unbounded_result_ = false;
  bool made_view_ = false;  // In the last call of plan_alone().
};

}  // namespace

bool ends_at_limit(const std::vector<PlanNode>& nodes) {
  std::vector<bool> ends;
  for (const PlanNode& node : nodes) {
    const auto* limit = std::get_if<LimitNode>(&node.operation);
    ends.push_back((limit != nullptr && limit->count < INT64_MAX) ||
                   (!std::holds_alternative<ScanNode>(node.operation) &&
                    std::ranges::all_of(node.inputs, [&](size_t input) { return ends[input]; })));
  }
  return ends.back();
}

ScriptPlan plan_script(const SourceFiles& files, const RawOptions& settings, const ConnectorRegistry& connectors,
                       const FunctionRegistry& functions) {
  ScriptPlanner planner(settings, connectors, functions);
  for (uint32_t file = 0; file < files.size(); ++file) {
    for (const sql::Statement& statement : sql::parse_script(files.text(file), file)) {
      planner.add(statement);
    }
  }
  return planner.finish();
}

struct PlanningSession::State : ScriptPlanner {
  using ScriptPlanner::ScriptPlanner;
};

PlanningSession::PlanningSession(const RawOptions& settings, const ConnectorRegistry& connectors,
                                 const FunctionRegistry& functions)
    : state_(std::make_unique<State>(settings, connectors, functions)) {}

PlanningSession::~PlanningSession() = default;

ScriptPlan PlanningSession::plan(const sql::Statement& statement) { return state_->plan_alone(statement); }

void PlanningSession::add(const sql::Statement& statement) { state_->add(statement); }

void PlanningSession::add_to_set(const sql::Inserts& inserts) { state_->add_to_set(inserts); }

void PlanningSession::end_set() { state_->end_set(); }

ScriptPlan PlanningSession::finish() { return state_->finish(); }

Schema PlanningSession::columns_of(const sql::Query& query) { return state_->columns_of(query); }

JobPlan PlanningSession::plan_aside(const sql::QueryPtr& query) { return state_->plan_aside(query); }

const BindContext& PlanningSession::context() const { return state_->context(); }

}  // namespace millrace
