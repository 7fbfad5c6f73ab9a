#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "connectors/lookup/dimension.h"
#include "operators/limit.h"
#include "operators/operator.h"
#include "planner/plan.h"

namespace millrace {

struct RowWatermarks;

// What the operators of all workers share, by node.
struct SharedState {
  // `stored` is what earlier runs left.
  SharedState(const JobPlan& plan, const std::map<size_t, Dimension>& tables, const Counters& stored,
              std::stop_token reading_stop);

  const std::map<size_t, Dimension>& dimensions;
  std::map<size_t, LimitProgress> limits;
  std::recursive_mutex limits_mutex;
  std::stop_token stop;
  // The rows that have left each node, added per batch. Those of a sink are the runtime's to add.
  std::vector<std::atomic<uint64_t>> node_rows;
  // By keyed node: whether every way from it to a sink leads through a LIMIT that is reached.
  std::vector<std::atomic<bool>> exhausted;
};

// Everything that a plan does to the rows of one source or keyed node, up to the sinks and the next keyed nodes.
//
// Threads: one at a time.
class Pipeline {
 public:
  struct Output {
    size_t node;  // A SinkNode, ResultNode or KeyedNode. Behind a union it may get several outputs.
    const Batch* batch;
    std::optional<size_t> keyed_input;  // Set for a KeyedNode.
  };

  // `source` is a ScanNode, ValuesNode or KeyedNode of the plan.
  Pipeline(const JobPlan& plan, size_t source, SharedState& shared);

  // Whether it pays, and is right, to start the next batch in a second pipeline before this one has finished.
  bool can_overlap() const { return looks_up_ && !counts_ && !watermarks_; }
  // Whether a record's rows, and so its errors, may depend on the records before it.
  bool has_memory() const { return counts_; }
  // To be set before start(). Null unless a step reads the watermark.
  RowWatermarks* watermarks() { return watermarks_.get(); }
  // To be held from start() until commit() or roll_back(), if there is a LIMIT, whose count all workers share.
  std::unique_lock<std::recursive_mutex> take_turn() const;

  // Computes what it can without waiting, and sends the first lookups. Gives up any batch that was not committed.
  void start(const Batch& batch, RowErrors& errors);
  // Computes the rest. The outputs are valid until the next start(), and worthless if there are errors.
  // Throws Interrupted and BatchTooLarge.
  const std::vector<Output>& finish(RowErrors& errors);
  void commit(Counters& moved);
  void roll_back();

  // Whether every way to a sink leads through a LIMIT that is reached.
  bool exhausted() const;

 private:
  // The nodes after the source, unfolded into a tree: each path has operators of its own.
  struct Step {
    size_t node;
    size_t input;  // An earlier step.
    std::unique_ptr<Operator> operation;
    Schema declared;          // A table's columns, whose NOT NULL is checked here.
    std::vector<size_t> key;  // Those that are checked in a delete too.
    bool is_output = false;
    std::optional<size_t> keyed_input;
    bool prepared = false;
    const Batch* result = nullptr;  // Null until it is computed.
  };

  void add_step(const JobPlan& plan, size_t node, size_t input);
  void add_families(const JobPlan& plan);
  std::unique_ptr<Operator> make_operator(const JobPlan& plan, size_t node);
  void run_steps(bool may_wait, RowErrors& errors);
  static void set_result(Step& step, const Batch& result, RowErrors& errors);

  SharedState& shared_;
  std::shared_ptr<RowWatermarks> watermarks_;
  std::vector<Step> steps_;
  std::vector<Output> outputs_;
  bool looks_up_ = false;
  bool counts_ = false;
  bool too_large_ = false;  // Found by start(), for finish() to say.
};

}  // namespace millrace
