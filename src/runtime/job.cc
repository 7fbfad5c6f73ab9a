#include "runtime/job.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "connectors/staging_sink.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "runtime/job_opening.h"
#include "runtime/job_report.h"
#include "runtime/keyed/graph.h"
#include "runtime/keyed/replay.h"
#include "runtime/outbox/ledger.h"
#include "runtime/outbox/sender.h"
#include "runtime/watermarks/sink_watermarks.h"
#include "runtime/worker.h"

namespace millrace {
namespace {

// How often the coordinator looks at the workers: while rows flow, and otherwise.
constexpr int64_t kBusyPollMillis = 20;
constexpr int64_t kIdlePollMillis = 250;
// How often a job that commits nothing makes sure that it has not been replaced.
constexpr int64_t kVerifyMillis = 1000;
// How long a stopping job waits for what one batch or watermark sets off in the keyed nodes; then a SELECT.
constexpr int64_t kLastBatchMillis = 10'000;
constexpr int64_t kLastSelectBatchMillis = 500;

class Job {
 public:
  Job(const JobPlan& plan, const Endpoints& endpoints, CheckpointStore& store, JobState& state,
      const RunOptions& options, Replay* replay)
      : shared_(plan, endpoints.dimensions, counters_of(state), control_.reading_stop()),
        sink_watermarks_(endpoints),
        context_{.plan = plan,
                 .endpoints = endpoints,
                 .store = store,
                 .control = control_,
                 .metrics = metrics_,
                 .shared = shared_,
                 .observer = options.observer,
                 .replay = KeyedGraph::is_needed(plan) ? replay : nullptr,
                 .sink_watermarks = &sink_watermarks_,
                 .processes = options.worker.value_or(Share()).count},
        sinks_(endpoints.sinks),
        state_(state),
        options_(options),
        share_(options.worker.value_or(Share())),
        opening_(context_, state, options),
        on_stop_(options.stop, [this] { control_.stop_reading(); }) {}

  // However the job ends, the workers must return before they can be joined.
  ~Job() { control_.stop_reading(); }

  bool run() {
    report_.started();
    std::vector<Readers> readers;
    if (!opening_.open_sinks() || !(share_.prepares() || opening_.open_dimensions()) || !restore_state() ||
        !opening_.open_sources(readers)) {
      report_.warn_of_undelivered_rows();
      if (has_undelivered_rows()) {
        throw_failed("stopped before the outbox was delivered; run the job again to deliver it");
      }
      return false;
    }
    begin_staging();
    Ledger ledger(context_.store, state_, sink_infos(),
                  {.checkpoint_interval_millis = context_.plan.settings.checkpoint_interval_millis,
                   .outbox_bytes = static_cast<uint64_t>(context_.plan.settings.outbox_bytes)},
                  monotonic_millis());
    start_threads(std::move(readers));
    while (std::ranges::any_of(workers_, &Worker::running) ||
           (opening_.others_read_on() && !control_.reading_stop().stop_requested())) {
      step(ledger);
    }
    drain(ledger);
    finish();
    if (graph_ && options_.ends_process) {
      graph_->space().leave_memory();
    }
    return state_.finished;
  }

 private:
  using Readers = JobOpening::Readers;
  using Inlets = std::vector<std::unique_ptr<Inlet>>;

  static Counters counters_of(const JobState& state) {
    return state.sources.contains(kCountersKey) ? state.sources.at(kCountersKey) : Counters();
  }

  bool has_event_time() const {
    return std::ranges::any_of(context_.plan.nodes,
                               [](const PlanNode& node) { return event_time_of(node) != nullptr; });
  }

  bool has_undelivered_rows() const {
    return !std::ranges::all_of(state_.outboxes, [](const auto& entry) { return entry.second.empty(); });
  }

  bool restore_state() {
    if (options_.take_over && state_.sources.empty() && KeyedGraph::is_needed(context_.plan)) {
      log_warning(
          "--take-over carries over Flink's offsets but not its state, so this job's aggregates, windows and joins "
          "start empty and will lack all earlier rows; to count those, run with --fresh instead, and a "
          "'scan.startup.mode' "
          "that goes back far enough");
    }
    try {
      // CURRENT_WATERMARK needs the inlets even if they feed nothing.
      if ((KeyedGraph::is_needed(context_.plan) || has_event_time()) && !share_.prepares()) {
        graph_.emplace(context_, state_.keyed,
                       KeyedGraph::Options{.shards = static_cast<size_t>(opening_.parallelism()),
                                           .durable = opening_.writes_tables(),
                                           .clock = wall_millis});
      }
      return true;
    } catch (const Interrupted&) {
      return false;
    }
  }

  bool epochs_are_held() const { return !std::ranges::all_of(holders_, &Worker::has_read_all); }

  std::vector<Ledger::SinkInfo> sink_infos() const {
    std::vector<Ledger::SinkInfo> infos;
    for (const JobSink& sink : sinks_) {
      infos.push_back({.key = sink.key});
      if (sink.outbox() != nullptr) {
        infos.back().schema = sink.schema;
        infos.back().policy = sink.outbox()->flush_policy();
      }
    }
    return infos;
  }

  void start_threads(std::vector<Readers> readers) {
    for (const JobSink& sink : sinks_) {
      senders_.push_back(sink.outbox() != nullptr ? std::make_unique<Sender>(context_, sink) : nullptr);
    }
    std::vector<Inlets> inlets = make_inlets(readers);
    for (size_t source = 0; source < readers.size(); ++source) {
      for (size_t i = 0; i < readers[source].size(); ++i) {
        workers_.push_back(std::make_unique<Worker>(context_, context_.endpoints.sources[source],
                                                    std::move(readers[source][i]), std::move(inlets[source][i])));
        if (opening_.holds_epochs(context_.endpoints.sources[source])) {
          holders_.push_back(workers_.back().get());
        }
      }
    }
  }

  // All must exist before any watermark moves. A source without a reader has one too, which only ends.
  std::vector<Inlets> make_inlets(const std::vector<Readers>& readers) {
    const Counters stored = counters_of(state_);
    std::vector<Inlets> inlets;
    for (const JobSource& source : context_.endpoints.sources) {
      const size_t count = std::max<size_t>(readers[inlets.size()].size(), 1);
      for (std::unique_ptr<Inlet>& inlet : inlets.emplace_back(count)) {
        inlet = graph_ ? std::make_unique<Inlet>(*graph_, inlets_share_, source, stored, count == 1) : nullptr;
      }
    }
    if (graph_) {
      graph_->start();
    }
    for (size_t source = 0; graph_ && source < readers.size(); ++source) {
      if (readers[source].empty()) {
        inlets[source][0]->end();
      }
    }
    return inlets;
  }

  // Once the keyed state is broken, nothing more is taken from the workers.
  bool is_broken() const { return graph_ && graph_->broken(); }

  Ledger::Backlog no_backlog() const { return {.rows = std::vector<uint64_t>(sinks_.size())}; }

  void give_up_long_batch() {
    if (!graph_ || !options_.stop.stop_requested() || is_broken()) {
      return;
    }
    give_up_at_ = std::min(give_up_at_,
                           monotonic_millis() + (opening_.writes_tables() ? kLastBatchMillis : kLastSelectBatchMillis));
    if (monotonic_millis() >= give_up_at_ && std::ranges::any_of(workers_, &Worker::running)) {
      if (opening_.writes_tables()) {
        log_info("the last rows still give results, so the job stops at its last epoch; the next run reads them again");
      }
      graph_->break_off();
    }
  }

  // What the next epoch would take.
  Ledger::Backlog gather_backlog() {
    Ledger::Backlog backlog = no_backlog();
    for (const auto& worker : workers_) {
      worker->add_backlog(backlog);
    }
    if (graph_) {
      graph_->add_backlog(backlog);
      backlog.moved |= sink_watermarks_.moved();
    }
    const bool held = epochs_are_held();
    if (held && std::cmp_greater_equal(backlog.bytes, context_.plan.settings.outbox_bytes / 2) &&
        !std::exchange(rows_go_ahead_, true)) {
      log_warning(
          "the results fill half of 'outbox.max-size', so they go out before the scan ends; a restart before then "
          "gives them again");
    }
    return is_broken() || (held && !rows_go_ahead_) ? no_backlog() : backlog;
  }

  // Does whatever is due, or waits until something may be.
  void step(Ledger& ledger) {
    exchange_with_senders(ledger);
    give_up_long_batch();
    const Ledger::Backlog backlog = gather_backlog();
    const bool full = ledger.full(backlog);
    control_.set_paused(full);
    report_.show_progress(backlog.rows, full);
    if (!context_.store.storage().locked() && monotonic_millis() >= next_verify_) {
      context_.store.verify();
      next_verify_ = monotonic_millis() + kVerifyMillis;
    }
    if (const int64_t wait = ledger.millis_to_epoch(backlog, monotonic_millis()); wait > 0) {
      control_.wait_for_wake(std::min(wait, backlog.moved ? kBusyPollMillis : kIdlePollMillis));
    } else {
      commit(ledger);
    }
  }

  void exchange_with_senders(Ledger& ledger) {
    for (size_t sink = 0; sink < senders_.size(); ++sink) {
      if (!senders_[sink]) {
        continue;
      }
      if (std::optional<Sender::Outcome> outcome = senders_[sink]->take_outcome()) {
        last_outcome_ = monotonic_millis();
        if (outcome->halves) {
          ledger.replace_with_halves(sink, std::move(*outcome->halves));
        } else if (outcome->dead_letter) {
          ledger.set_aside(sink, outcome->dead_letter->sink, std::move(outcome->dead_letter->piece),
                           std::move(outcome->dead_letter->instead));
        } else {
          ledger.acknowledge(sink);
        }
        ledger.record_outcomes();
      }
      if (std::optional<Ledger::Handout> handout = ledger.take_delivery(sink)) {
        senders_[sink]->send(std::move(*handout));
      }
    }
  }

  // Returns false if it cuts nothing. A worker may stay inside the gate for long, as when a lookup's target is down;
  // the outbox is delivered meanwhile.
  bool cut_keyed_job(Ledger& ledger, Harvest& watermarks) {
    const absl::Cleanup reopen = [this] { graph_->gate().open(); };
    while (!graph_->gate().close(kBusyPollMillis)) {
      exchange_with_senders(ledger);
      give_up_long_batch();
      if (ledger.millis_to_epoch(no_backlog(), monotonic_millis()) == 0) {
        ledger.commit({}, monotonic_millis());
      }
    }
    const bool held = epochs_are_held();
    if (is_broken() || (held && !rows_go_ahead_)) {
      return false;
    }
    if (held) {
      graph_->cut_rows();
      std::ranges::for_each(workers_, &Worker::cut_rows);
      return true;
    }
    graph_->cut();
    sink_watermarks_.cut(watermarks.counters);
    if (context_.replay != nullptr) {
      context_.replay->note_epoch();
    }
    std::ranges::for_each(workers_, &Worker::cut);
    return true;
  }

  std::vector<Harvest> harvest(Ledger& ledger) {
    std::vector<Harvest> harvests;
    if (!graph_) {
      std::ranges::for_each(workers_, &Worker::cut);
    } else if (Harvest watermarks; cut_keyed_job(ledger, watermarks)) {
      harvests.push_back(std::move(watermarks));
      harvests.push_back(graph_->harvest());
    } else {
      return {};
    }
    for (const auto& worker : workers_) {
      harvests.push_back(worker->harvest());
    }
    return harvests;
  }

  void commit(Ledger& ledger) {
    const int64_t now = monotonic_millis();
    std::vector<Harvest> harvests = harvest(ledger);
    for (const JobSource& source : context_.endpoints.sources) {
      if (std::ranges::any_of(harvests,
                              [&](const Harvest& each) { return each.source == source.key && !each.moved.empty(); })) {
        source.source->confirm();
      }
    }
    ledger.commit(std::move(harvests), now);
    report_.committed(monotonic_millis() - now);
    next_verify_ = monotonic_millis() + kVerifyMillis;
    if (std::optional<SourcePositions> positions = ledger.take_delivered_positions()) {
      delivered_ = std::move(*positions);
      tell_sources(false);
      sink_watermarks_.delivered(delivered_[kCountersKey]);
    }
  }

  // A SELECT only looks: it leaves no trace in its sources.
  void tell_sources(bool last) {
    for (const JobSource& source : context_.endpoints.sources) {
      if (delivered_.contains(source.key) && opening_.writes_tables()) {
        source.source->delivered(delivered_.at(source.key), last);
      }
    }
  }

  // Delivers what was read. A job that ran to its end waits out any outage; one that was stopped or failed does not.
  void drain(Ledger& ledger) {
    const bool ended = !share_.prepares() && !opening_.others_read_on() && !is_broken() &&
                       std::ranges::all_of(workers_, &Worker::finished);
    ledger.drain(ended && staging_.empty());
    commit(ledger);
    const auto can_deliver = [&] {
      for (size_t sink = 0; sink < senders_.size(); ++sink) {
        if (senders_[sink] && !senders_[sink]->failed() && !ledger.outbox(sink).empty()) {
          return true;
        }
      }
      return false;
    };
    int64_t patient_since = monotonic_millis();
    while (can_deliver()) {
      const int64_t now = monotonic_millis();
      patient_since = control_.reading_stop().stop_requested() ? std::max(patient_since, last_outcome_) : now;
      if (now - patient_since >= options_.patience_millis) {
        break;
      }
      step(ledger);
    }
    senders_.clear();
    if (ended && !staging_.empty()) {
      complete_staging(ledger);
    }
  }

  void complete_staging(Ledger& ledger) {
    if (!has_undelivered_rows()) {
      std::ranges::for_each(staging_, &StagingSink::complete);
      ledger.drain(true);
      commit(ledger);
    }
  }

  void begin_staging() {
    for (const JobSink& sink : sinks_) {
      if (auto* staging = dynamic_cast<StagingSink*>(sink.sink.get())) {
        staging->begin(state_.sources[kCountersKey], share_);
        staging_.push_back(staging);
        if (staging->follows_watermark() && !has_event_time()) {
          log_warning(absl::StrCat(
              sink.title, ": no source has a WATERMARK, so partitions are committed only when the job finishes"));
        }
      }
    }
  }

  void finish() {
    tell_sources(true);
    const std::exception_ptr failure = control_.failure();
    for (const JobSink& sink : sinks_) {
      if (sink.direct() != nullptr) {
        sink.direct()->finish(failure != nullptr);
      } else if (state_.outboxes.at(sink.key).empty()) {
        sink.outbox()->finish();
      }
    }
    if (failure && context_.replay != nullptr && context_.replay->has_lead() && !options_.stop.stop_requested()) {
      std::rethrow_exception(failure);
    }
    report_.ended(failure, opening_.writes_tables());
    report_.warn_of_undelivered_rows();
    if (failure) {
      std::rethrow_exception(failure);
    }
    if (has_undelivered_rows()) {
      throw_failed(absl::StrCat("gave up on a target that took no rows for ", options_.patience_millis / 1000,
                                " s; run the job again to deliver the outbox"));
    }
  }

  JobControl control_;
  Metrics metrics_;
  SharedState shared_;
  SinkWatermarks sink_watermarks_;
  JobContext context_;
  const std::vector<JobSink>& sinks_;
  JobState& state_;
  const RunOptions& options_;
  Share share_;
  JobOpening opening_;
  std::stop_callback<std::function<void()>> on_stop_;
  int64_t next_verify_ = monotonic_millis() + kVerifyMillis;
  int64_t last_outcome_ = 0;
  int64_t give_up_at_ = INT64_MAX;
  SourcePositions delivered_;
  std::optional<KeyedGraph> graph_;  // If the plan has a keyed node.
  Inlet::Common inlets_share_;
  std::vector<StagingSink*> staging_;
  std::vector<std::unique_ptr<Sender>> senders_;  // By sink; null for a DirectSink.
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<const Worker*> holders_;  // Those whose source holds_epochs().
  bool rows_go_ahead_ = false;          // Held epochs take the rows, but neither positions nor state.
  JobReport report_{context_, state_, options_, graph_, workers_};
};

}  // namespace

bool run_job(const JobPlan& plan, const Endpoints& endpoints, CheckpointStore& store, JobState& state,
             const RunOptions& options, Replay* replay) {
  return Job(plan, endpoints, store, state, options, replay).run();
}

}  // namespace millrace
