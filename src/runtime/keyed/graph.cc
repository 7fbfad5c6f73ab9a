#include "runtime/keyed/graph.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/log.h"
#include "core/system/environment.h"
#include "planner/keyed/keyed_operation.h"
#include "runtime/keyed/matching.h"
#include "runtime/keyed/shard.h"
#include "state/keyed/cold_store.h"
#include "state/keyed/memory_budget.h"
#include "state/keyed/spill_folder.h"

namespace millrace {
namespace {

constexpr int64_t kTickMillis = 20;

// Local state lies on a disk with room for it. Otherwise /var/tmp comes before /tmp, which is often memory.
std::string spill_parent(const JobContext& job, bool durable) {
  if (!job.plan.settings.spill_directory.empty()) {
    return job.plan.settings.spill_directory;
  }
  std::error_code ignored;
  if (std::string state = job.store.storage().location(); durable && std::filesystem::is_directory(state, ignored)) {
    return state;
  }
  const std::string chosen = first_variable({"TMPDIR"});
  const char* otherwise = ::access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
  return chosen.empty() ? otherwise : chosen;
}

StateSpace make_space(const JobContext& job, ChangeLog* log) {
  const auto stated = static_cast<size_t>(job.plan.settings.state_memory_bytes);
  const size_t bytes = stated > 0 ? stated : default_memory_budget();
  const MemoryBudget budget(bytes);
  const std::string parent = spill_parent(job, log != nullptr);
  SpillFolder::remove_abandoned(parent);
  if (!job.plan.settings.spill_directory.empty()) {
    const SpillFolder trial(parent);  // Otherwise a wrong folder might show only after days.
  }
  const auto open = [=] {
    log_info(absl::StrCat("the state has outgrown its part of 'state.memory.size' (", bytes >> 20,
                          " MiB), so the rest goes to ", parent));
    return open_cold_store(parent, budget.cold_store);
  };
  return {budget.tables, open, log, std::random_device()()};
}

}  // namespace

bool KeyedGraph::is_needed(const JobPlan& plan) {
  return std::ranges::any_of(plan.nodes,
                             [](const PlanNode& node) { return std::holds_alternative<KeyedNode>(node.operation); });
}

KeyedGraph::KeyedGraph(const JobContext& job, KeyedState& stored, Options options)
    : job_(job),
      stored_(stored),
      options_(std::move(options)),
      log_(job.store, stored.log),
      space_(make_space(job, options_.durable ? &log_ : nullptr)),
      stages_(job.plan.nodes.size()),
      spool_(std::make_unique<Spool>(job.store, job.endpoints.sinks.size())),
      cut_spool_(std::make_unique<Spool>(job.store, job.endpoints.sinks.size())) {
  stored.operators = match_operators(job.plan, stored.operators).operators;
  for (size_t node = stages_.size(); node-- > 0;) {
    if (const auto* keyed = std::get_if<KeyedNode>(&job.plan.nodes[node].operation)) {
      const StoredOperator& own = stored.operators.at(keyed->state_key);
      stages_[node] = std::make_unique<KeyedStage>(*this, node, options_.shards, own.id, own.watermark);
    }
  }
  restore();
}

KeyedGraph::~KeyedGraph() = default;

template <typename Visit>
void KeyedGraph::for_each_shard(Visit visit) const {
  for (const auto& stage : stages_) {
    for (size_t i = 0; stage && i < stage->shards().size(); ++i) {
      visit(*stage->shards()[i]);
    }
  }
}

void KeyedGraph::restore() {
  std::map<uint64_t, std::vector<KeyedStore*>> stores;  // By operator, then by key group.
  for (const auto& stage : stages_) {
    for (size_t group = 0; stage && group < kKeyGroups; ++group) {
      stores[stage->operator_id()].push_back(&stage->shards()[stage->shard_of(static_cast<uint8_t>(group))]->state());
    }
  }
  log_.replay([&](const ChangeLog::Block& block, const std::string& file) {
    if (job_.control.reading_stop().stop_requested()) {
      throw Interrupted();
    }
    if (const auto found = stores.find(block.operator_id); found != stores.end()) {
      KeyedStore::restore(found->second, block.table, block.records, file);
    }
  });
}

// Each shard tells the next stages the watermark that it was left with.
void KeyedGraph::start() {
  for_each_shard([](Shard& shard) { shard.advance(); });
  settle();
}

bool KeyedGraph::take_tick() {
  const int64_t time = now();
  int64_t due = next_tick_;
  // The clock may have been set back.
  return (time >= due || time < due - kTickMillis) && next_tick_.compare_exchange_strong(due, time + kTickMillis);
}

void KeyedGraph::tick() {
  for_each_shard([time = now()](Shard& shard) { shard.tick(time); });
}

void KeyedGraph::settle() {
  for_each_shard([](Shard& shard) { shard.settle(); });
}

void KeyedGraph::deliver(SinkLanes& lanes) {
  lanes.write_direct();
  const std::scoped_lock lock(mutex_);
  lanes.add_to(*spool_);
  if (!std::exchange(has_output_, true)) {
    job_.control.wake_coordinator();
  }
}

void KeyedGraph::deliver(Pipeline& pipeline, SinkLanes& lanes) {
  deliver(lanes);
  const std::scoped_lock lock(mutex_);
  pipeline.commit(counters_);
}

void KeyedGraph::add_backlog(Ledger::Backlog& backlog) {
  const std::scoped_lock lock(mutex_);
  backlog.moved |= has_output_;
  backlog.add(*spool_);
}

void KeyedGraph::cut() {
  settle();  // A worker that was interrupted may have left that undone.
  uint64_t live_bytes = 0;
  for_each_shard([&](Shard& shard) { live_bytes += shard.state().size().bytes; });
  if (options_.durable) {
    const ChangeLog::Range swept = log_.begin_epoch(live_bytes);
    for_each_shard([&](Shard& shard) { shard.state().checkpoint(swept.begin, swept.end); });
    log_.cut();
  }
  for (const auto& stage : stages_) {
    if (stage) {
      stored_.operators.at(stage->keyed().state_key).watermark = stage->watermark().time;
    }
  }
  cut_rows();
  const std::scoped_lock lock(mutex_);
  cut_counters_ = std::exchange(counters_, {});
}

void KeyedGraph::cut_rows() {
  const std::scoped_lock lock(mutex_);
  std::swap(spool_, cut_spool_);
  has_output_ = false;
}

Harvest KeyedGraph::harvest() {
  stored_.log = log_.finish_epoch();
  return {.pieces = cut_spool_->finish(), .counters = std::exchange(cut_counters_, {})};
}

std::vector<Progress::Operator> KeyedGraph::progress() const {
  std::vector<Progress::Operator> all;
  for (const auto& stage : stages_) {
    if (!stage) {
      continue;
    }
    Progress::Operator& one = all.emplace_back(stage->node(), std::string(stage->keyed().operation->name()));
    if (const int64_t time = stage->watermark().time; time != kNoWatermark && time != kEndOfTime) {
      one.watermark = time;
    }
    for (const auto& shard : stage->shards()) {
      const StateSize size = shard->size();
      one.entries += size.keys;
      one.state_bytes += size.bytes;
      one.memory_bytes += size.memory_bytes;
    }
  }
  return all;
}

}  // namespace millrace
