#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/system/clock.h"
#include "nlohmann/json.hpp"
#include "runtime/job.h"
#include "server/hosted/actions.h"

// A preview runs each job with results in place of its sinks, which are never opened, and with its state in memory.
// As for any SELECT, the sources are not told what was delivered, so no offset is committed.
namespace millrace::hosted {
namespace {

using Json = nlohmann::json;

constexpr size_t kLongestValue = 4096;
constexpr size_t kMostBytes = size_t{8} << 20;
constexpr int64_t kMostStateBytes = int64_t{128} << 20;  // So that state spills before the preview's memory is spent.

// What all results share.
struct Budget {
  std::mutex mutex;
  size_t bytes = 0;
  size_t open_results = 0;
  std::stop_source job_stop;
};

class PreviewSink final : public DirectSink {
 public:
  PreviewSink(size_t output, TimeZone zone, int64_t rows, Budget& budget)
      : output_(output), zone_(std::move(zone)), rows_left_(rows), budget_(budget) {}

  std::string describe() const override { return "preview"; }
  Guarantee open(const std::stop_token& /*stop*/) override { return {}; }
  SinkChanges takes() const override { return SinkChanges::kAnything; }

  void write(const Batch& batch) override {
    const std::scoped_lock lock(budget_.mutex);
    Json rows = Json::array();
    for (size_t row = 0; row < batch.rows() && rows_left_ > 0 && budget_.bytes < kMostBytes; ++row) {
      rows.push_back({{"output", output_}, {"op", short_name(batch.kinds[row])}, {"values", values(batch, row)}});
      budget_.open_results -= --rows_left_ == 0 ? 1 : 0;
    }
    if (!rows.empty()) {
      answer({{"rows", rows}});
    }
    if (budget_.open_results == 0 || budget_.bytes >= kMostBytes) {
      budget_.job_stop.request_stop();
    }
  }

 private:
  Json values(const Batch& batch, size_t row) {
    Json values = Json::array();
    for (const ColumnPtr& column : batch.columns) {
      text_.clear();
      format_value(*column, row, zone_, text_);
      values.push_back(column->is_null(row) ? Json() : Json(shortened(view(text_), kLongestValue)));
      budget_.bytes += std::min(text_.size(), kLongestValue) + sizeof(Json);
    }
    return values;
  }

  size_t output_;
  TimeZone zone_;
  int64_t rows_left_;
  Budget& budget_;
  Bytes text_;
};

// Adds each result to `outputs`.
JobPlan without_sinks(JobPlan job, Json& outputs) {
  int64_t& state_bytes = job.settings.state_memory_bytes;
  state_bytes = state_bytes > 0 ? std::min(state_bytes, kMostStateBytes) : kMostStateBytes;
  // It comes last, so no other node's number changes. A bad row ends the preview, and is shown.
  std::erase_if(job.nodes, [](const PlanNode& node) {
    return std::holds_alternative<SinkNode>(node.operation) && node.inputs.empty();
  });
  for (PlanNode& node : job.nodes) {
    std::string name = "SELECT";
    Schema schema = node.schema;
    if (const auto* sink = std::get_if<SinkNode>(&node.operation)) {
      name = sink->sink.table.name;
      schema = batch_schema(sink->sink);
      node.operation = ResultNode{.zone = sink->sink.table.zone, .updating = sink->sink.updating};
    }
    if (std::holds_alternative<ResultNode>(node.operation)) {
      Json columns = Json::array();
      for (const Field& field : schema) {
        columns.push_back({{"name", field.name}, {"type", field.type.to_string()}});
      }
      outputs.push_back({{"name", name}, {"columns", columns}});
    }
  }
  return job;
}

class Preview {
 public:
  explicit Preview(Workspace& workspace) : workspace_(workspace), request_(workspace.request()) {}

  void run(const JobPlan& job) {
    Endpoints endpoints(job, workspace_.connectors(), OutputStyle::kTable);
    // A job would wait for a source that is away, and the preview would end with no row and no reason.
    for (const JobSource& source : endpoints.sources) {
      if (!source.title.empty()) {
        source.source->probe();
      }
    }
    for (const auto& [node, dimension] : endpoints.dimensions) {
      dimension.probe();
    }
    for (JobSink& sink : endpoints.sinks) {
      sink.key = absl::StrCat(next_output_);
      sink.sink =
          std::make_unique<PreviewSink>(next_output_++, std::get<ResultNode>(job.nodes[sink.node].operation).zone,
                                        std::max<int64_t>(request_.max_rows, 1), budget_);
    }
    budget_.open_results = endpoints.sinks.size();
    budget_.job_stop = {};
    const int64_t started = monotonic_millis();
    const std::jthread timer([this, millis = request_.max_millis - spent_millis_](const std::stop_token& done) {
      sleep_millis(millis, done);
      budget_.job_stop.request_stop();
    });
    CheckpointStore store(make_memory_storage(), false);
    run_job(job, endpoints, store, store.draft().jobs[""], {.parallelism = 1, .stop = budget_.job_stop.get_token()});
    spent_millis_ += monotonic_millis() - started;
  }

 private:
  Workspace& workspace_;
  const Request& request_;
  Budget budget_;
  size_t next_output_ = 0;
  int64_t spent_millis_ = 0;
};

}  // namespace

void preview(Workspace& workspace) {
  std::vector<JobPlan> jobs;
  Json outputs = Json::array();
  for (const JobPlan& job : workspace.plan().jobs) {
    jobs.push_back(without_sinks(job, outputs));
  }
  if (jobs.empty()) {
    throw_invalid(kNothingToRun);
  }
  answer({{"outputs", outputs}});
  Preview preview(workspace);
  for (const JobPlan& job : jobs) {
    preview.run(job);
  }
  answer({{"state", "finished"}});
}

}  // namespace millrace::hosted
