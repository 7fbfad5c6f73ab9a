#include "runtime/keyed/shard.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/format_value.h"
#include "operators/watermark_calc.h"
#include "planner/keyed/keyed_operation.h"
#include "runtime/display/row_json.h"
#include "runtime/keyed/graph.h"
#include "runtime/keyed/replay.h"

namespace millrace {
namespace {

constexpr size_t kMostShownColumns = 8;

KeyedSetup make_setup(const JobPlan& plan, const KeyedStage& stage, KeyedHost& host) {
  const PlanNode& node = plan.nodes[stage.node()];
  KeyedSetup setup{.node = stage.keyed(), .output = node.schema, .host = host};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Schema& all = plan.nodes[node.inputs[i]].schema;
    const auto working_end = all.begin() + static_cast<ptrdiff_t>(stage.keyed().inputs[i].working_columns);
    setup.working.emplace_back(all.begin(), working_end);
    setup.carried.emplace_back(working_end, all.end());
  }
  return setup;
}

// Whether the node's rows take more than one way.
bool forks(const JobPlan& plan, size_t node) {
  std::vector<bool> passes(plan.nodes.size());
  passes[node] = true;
  size_t ends = 0;
  for (size_t later = node + 1; later < plan.nodes.size(); ++later) {
    const auto& [operation, inputs, schema] = plan.nodes[later];
    const size_t ways = std::ranges::count_if(inputs, [&](size_t input) { return passes[input]; });
    const bool is_end = std::holds_alternative<KeyedNode>(operation) || std::holds_alternative<SinkNode>(operation);
    ends += is_end ? ways : 0;
    passes[later] = ways > 0 && !is_end;
  }
  return ends > 1;
}

// Such as "key region = 'north', item = 7". Without a key, the row's first columns stand for it.
std::string name_row(const Batch& rows, const Schema& schema, std::span<const size_t> key, size_t row) {
  const std::vector<size_t> first = column_range(0, std::min(schema.size(), kMostShownColumns));
  const auto show = [&](std::string* out, size_t column) {
    absl::StrAppend(out, schema[column].name, " = ", show_value(rows.column(column), row));
  };
  return schema.empty()
             ? ""
             : absl::StrCat(key.empty() ? ", row " : ", key ", absl::StrJoin(key.empty() ? first : key, ", ", show));
}

}  // namespace

Shard::Shard(KeyedGraph& graph, const KeyedStage& stage)
    : graph_(graph),
      job_(graph.job()),
      stage_(stage),
      schema_(job_.plan.nodes[stage.node()].schema),
      labels_(std::make_shared<SplitLabels>(1, absl::StrCat(stage.keyed().operation->name(), ", row"))),
      store_(graph.space(), stage.operator_id()),
      writer_(schema_, [this](Batch& rows) { number_and_pass_on(rows); }),
      pipeline_(job_.plan, stage.node(), job_.shared),
      lanes_(job_),
      exchange_(graph, stage.node()),
      dead_letters_(DeadLetters::make(job_.plan, job_.endpoints)),
      tests_retractions_(dead_letters_ && forks(job_.plan, stage.node())),
      late_rows_(job_, stage.node()),
      setup_(make_setup(job_.plan, stage, *this)) {
  watermark_ = stage.watermark().time;
  now_ = graph.now();
  operator_ = make_keyed_operator(setup_);
  store_.set_time(now_);
}

template <typename Call>
void Shard::run(Call call) {
  const std::scoped_lock lock(mutex_);
  if (graph_.broken()) {
    throw Interrupted();
  }
  try {
    now_ = std::max(now_, graph_.now());
    store_.set_time(now_);
    call();
    writer_.flush();
    store_.release();
  } catch (...) {
    graph_.break_off();  // Before another thread gets the lock.
    throw;
  }
  job_.shared.exhausted[stage_.node()] = pipeline_.exhausted();
  const std::scoped_lock size_lock(size_mutex_);
  size_ = store_.size();
}

void Shard::process(size_t input, const Batch& rows, std::span<const StateKey> keys, std::vector<LateRow>& late) {
  const std::span<const ColumnPtr> columns = rows.columns;
  const size_t working = setup_.working[input].size();
  run([&] {
    operator_->process({.input = input,
                        .batch = rows,
                        .keys = keys,
                        .working = columns.first(working),
                        .carried = columns.subspan(working)});
    for (const uint32_t row : dropped_) {
      late.push_back({.origin = rows.origins[row], .watermark = watermark_, .stage = &stage_});
    }
    dropped_.clear();
  });
}

void Shard::advance() {
  run([&] {
    const Watermark watermark = stage_.watermark();
    if (watermark.time > watermark_) {
      watermark_ = watermark.time;
      operator_->advance();
      writer_.flush();
    }
    const bool ended = watermark_ == kEndOfTime;
    next_of_interest_ = ended || !stage_.keyed().operation->uses_event_time()
                            ? kEndOfTime
                            : operator_->next_watermark_of_interest(watermark_);
    const int64_t promised = ended || watermark_ == kNoWatermark ? watermark_ : operator_->output_watermark(watermark_);
    if (RowWatermarks* shown = pipeline_.watermarks(); shown != nullptr && !ended) {
      shown->common = std::max(shown->common, promised);
    }
    exchange_.advance({.time = promised, .idle = watermark.idle});
  });
}

void Shard::settle() {
  if (has_doubts_) [[unlikely]] {
    run([&] {
      if (!doubtful_.empty()) {
        set_aside(doubtful_.oldest().alone, schema_, stage_.keyed().key, {doubtful_.oldest().error});
      }
      has_doubts_ = false;
    });
  }
}

bool Shard::doubts_failures() const {
  const std::vector<KeyedInput>& inputs = stage_.keyed().inputs;
  return !dead_letters_ && inputs.size() > 1 && std::ranges::any_of(inputs, &KeyedInput::updates);
}

void Shard::tick(int64_t time) {
  run([&] {
    tick_time_ = std::max(tick_time_, time);
    operator_->tick();
  });
}

// An operator that ignores event time passes late rows on to those that do not.
int64_t Shard::next_of_interest() const {
  return stage_.keyed().operation->uses_event_time() ? next_of_interest_.load() : exchange_.next_of_interest();
}

StateSize Shard::size() const {
  const std::scoped_lock lock(size_mutex_);
  return size_;
}

bool Shard::owns(const StateKey& key) const { return stage_.shards()[stage_.shard_of(key.group)].get() == this; }

void Shard::emit(Batch& rows) {
  writer_.flush();
  number_and_pass_on(rows);
}

// Each row counts as a record of its own, so that a row error names it alone.
void Shard::number_and_pass_on(Batch& rows) {
  rows.origins.resize(rows.kinds.size());
  for (uint32_t row = 0; row < rows.rows(); ++row) {
    rows.origins[row] = {.record = row, .offset = rows_given_ + row + 1};
  }
  rows_given_ += static_cast<int64_t>(rows.rows());
  rows.split_labels = labels_;
  tests_retractions_ ? pass_on_some(rows, without_bad_retractions(rows)) : pass_on(rows);
}

// A row that one sink cannot hold takes none of its ways, so its retraction must not either. But that sink sees only
// the key of a retraction, so each is tried as a row.
std::vector<uint32_t> Shard::without_bad_retractions(const Batch& rows) {
  std::vector<uint32_t> all(rows.rows());
  std::iota(all.begin(), all.end(), 0);
  std::vector<uint32_t> retractions = all;
  std::erase_if(retractions, [&](uint32_t row) { return !is_retraction(rows.kinds[row]); });
  std::vector<bool> bad(rows.rows());
  find_bad(rows, retractions, bad);
  std::erase_if(all, [&](uint32_t row) { return bad[row]; });
  return all;
}

void Shard::find_bad(const Batch& rows, std::span<const uint32_t> some, std::vector<bool>& bad) {
  if (some.empty()) {
    return;
  }
  Batch part(schema_);
  part.assign_rows(rows, some);
  std::ranges::fill(part.kinds, RowKind::kInsert);
  RowErrors errors;
  try {
    pipeline_.start(part, errors);
    lanes_.check(pipeline_.finish(errors), errors);
  } catch (const BatchTooLarge&) {
    find_bad(rows, some.first(some.size() / 2), bad);
    find_bad(rows, some.subspan(some.size() / 2), bad);
  }
  pipeline_.roll_back();
  for (const RowError& error : errors) {
    bad[error.origin.record] = true;
  }
}

void Shard::pass_on_some(const Batch& rows, std::span<const uint32_t> some) {
  Batch part(schema_);
  part.assign_rows(rows, some);
  for (uint32_t row = 0; row < part.rows(); ++row) {
    part.origins[row].record = row;
  }
  pass_on(part);
}

void Shard::pass_on_halves(const Batch& rows) {
  std::vector<uint32_t> all(rows.rows());
  std::iota(all.begin(), all.end(), 0);
  pass_on_some(rows, std::span(all).first(all.size() / 2));
  pass_on_some(rows, std::span(all).subspan(all.size() / 2));
}

void Shard::pass_on(const Batch& rows) {
  if (rows.rows() == 0 || pipeline_.exhausted()) {
    return;
  }
  if (graph_.broken()) {
    throw Interrupted();
  }
  if (!doubtful_.empty()) {
    if (const std::vector<uint32_t> others = doubtful_.without_their_retractions(rows); others.size() < rows.rows()) {
      pass_on_some(rows, others);
      return;
    }
  }
  RowErrors errors;
  std::span<const Pipeline::Output> outputs;
  try {
    pipeline_.start(rows, errors);
    outputs = pipeline_.finish(errors);
  } catch (const BatchTooLarge&) {
    ensure(rows.rows() > 1, "one row's matches are not too many");
    pass_on_halves(rows);
    return;
  }
  if (errors.empty()) {
    lanes_.check(outputs, errors);
  }
  if (errors.empty()) [[likely]] {
    deliver(rows, outputs);
    return;
  }
  pipeline_.roll_back();
  // A bad row after the last one that a LIMIT needs is not part of the job, nor is one that is retracted in time.
  if ((pipeline_.has_memory() || doubts_failures()) && rows.rows() > 1) {
    pass_on_halves(rows);
    return;
  }
  std::vector<bool> bad(rows.rows());
  // A retraction fails as its row did, which has been reported and never passed.
  std::erase_if(errors, [&](const RowError& error) {
    const uint32_t row = error.origin.record;
    const bool known = bad[row] || (dead_letters_ && is_retraction(rows.kinds[row]));
    bad[row] = true;
    return known;
  });
  if (doubts_failures() && !is_retraction(rows.kinds[0])) {
    doubtful_.add(rows, schema_, errors.front());
    has_doubts_ = true;
    return;
  }
  set_aside(rows, schema_, stage_.keyed().key, std::move(errors));
  std::vector<uint32_t> some;
  for (uint32_t row = 0; row < rows.rows(); ++row) {
    if (!bad[row]) {
      some.push_back(row);
    }
  }
  pass_on_some(rows, some);
}

void Shard::deliver(const Batch& rows, std::span<const Pipeline::Output> outputs) {
  graph_.deliver(pipeline_, lanes_);
  for (const Pipeline::Output& output : outputs) {
    if (output.keyed_input) {
      exchange_.push(output, *output.batch);
    }
  }
  if (exchange_.late().empty()) {
    return;
  }
  const LateRows::Records records{.batch = rows,
                                  .time = [](uint32_t /*record*/) { return std::nullopt; },
                                  .payload = [&](uint32_t record) { return row_as_json(rows, schema_, record); }};
  lanes_.clear();
  if (late_rows_.report(exchange_.late(), records, lanes_)) {
    graph_.deliver(lanes_);
  }
}

void Shard::reject(const StateKey& key, std::string column, std::string reason) {
  Schema schema = setup_.working[0];
  schema.resize(stage_.keyed().inputs[0].key_columns);
  Batch row(schema);
  const char* cursor = key.bytes.data();
  decode_rows({&cursor, 1}, row.columns);
  row.finish_row({});
  row.split_labels = labels_;
  set_aside(row, schema, column_range(0, schema.size()), {{.column = std::move(column), .reason = std::move(reason)}});
}

// Each error's record is its row.
void Shard::set_aside(const Batch& rows, const Schema& schema, std::span<const size_t> key, RowErrors errors) {
  if (errors.empty()) {
    return;
  }
  std::ranges::sort(errors, {}, [](const RowError& error) { return error.origin.record; });
  const Column payloads = rows_as_json(rows, schema);
  const auto bad_row = [&](const RowError& error) {
    return make_bad_row(error, rows, std::string(payloads.bytes(error.origin.record)));
  };
  RowErrors fatal = errors;
  if (dead_letters_) {
    dead_letters_->clear();
    for (const RowError& error : errors) {
      dead_letters_->add(error, rows, payloads.bytes(error.origin.record));
    }
    fatal = dead_letters_->check(job_.control.reading_stop());
  }
  if (!fatal.empty()) {
    const RowError& error = fatal.front();
    const bool could_go_on = !dead_letters_ && !job_.endpoints.sinks.front().title.empty();
    throw KeyedRowFailure(
        absl::StrCat(stage_.keyed().operation->name(), name_row(rows, schema, key, error.origin.record), ": ",
                     error.column.empty() ? "" : absl::StrCat("column ", error.column, ": "), error.reason),
        could_go_on ? kDeadLettersHint : "", bad_row(error));
  }
  for (size_t i = 0; job_.observer != nullptr && i < errors.size(); ++i) {
    job_.observer->set_aside(bad_row(errors[i]));
  }
  job_.metrics.dead_letters += errors.size();
  lanes_.clear();
  lanes_.add(dead_letters_->sink(), dead_letters_->rows());
  graph_.deliver(lanes_);
}

void Shard::drop_late(size_t row) { dropped_.push_back(static_cast<uint32_t>(row)); }

}  // namespace millrace
