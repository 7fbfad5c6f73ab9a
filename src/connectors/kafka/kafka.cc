#include "connectors/kafka/kafka.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <set>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "connectors/kafka/options.h"
#include "connectors/kafka/reader.h"
#include "connectors/kafka/sink/kafka_sink.h"
#include "connectors/kafka/sink/message_encoder.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/retry.h"
#include "core/system/clock.h"
#include "core/system/steady_condition.h"

namespace millrace::kafka {
namespace {

constexpr int kQuestionMillis = 10'000;
constexpr int kLastCommitMillis = 5000;
constexpr int kConfirmMillis = 1000;
// A broker that has just started may not know a topic for a moment.
constexpr int64_t kWatchMillis = 5000;
constexpr int kLooksUntilGone = 6;
constexpr int64_t kRetryMillis = 1000;
constexpr int64_t kWarningMillis = 60'000;

// Assigns the partitions, and keeps a thread that finds new ones and commits the group's offsets. Those offsets only
// serve lag monitors and other engines, so a failure to commit them is a warning.
class KafkaSource final : public Source {
 public:
  explicit KafkaSource(SourceConfig config) : config_(std::move(config)) {}

  bool bounded() const override { return config_.end.has_value(); }
  bool divisible() const override { return true; }

  SourceChanges changes() const override {
    if (config_.value_format.format->carries_changes) {
      return SourceChanges::kRetractions;
    }
    return config_.upsert ? SourceChanges::kUpserts : SourceChanges::kInserts;
  }
  std::string describe() const override { return config_.describe(); }

  std::string probe() override {
    config_.probe_formats();
    Cluster cluster(with_group(config_.properties, config_.group));
    std::vector<Partition> partitions;
    for (const Assignment& assignment : assign_at_start(config_, cluster, {}, {})) {
      partitions.push_back(assignment.partition);
    }
    const Offsets earliest = cluster.offsets_at(partitions, Cluster::kEarliest);
    uint64_t records = 0;
    for (const auto& [partition, latest] : cluster.offsets_at(partitions, Cluster::kLatest)) {
      records += latest - earliest.at(partition);
    }
    return absl::StrCat(count_of(partitions.size(), "partition"), " with about ", count_of(records, "record"));
  }

  std::vector<std::unique_ptr<SourceReader>> open(const SourceStart& start, Positions& positions) override {
    cluster_ = std::make_unique<Cluster>(with_group(config_.properties, config_.group));
    // A job that has run before waits out an outage. A new one may just have the wrong address.
    const int64_t patience = start.resumed ? INT64_MAX : config_.properties.first_contact_millis;
    cluster_->limit_waits(start.stop, static_cast<int>(std::clamp<int64_t>(patience, 1000, kQuestionMillis)));
    std::vector<Assignment> assignments;
    if (!retry_outages(config_.title, {.millis = patience}, start.stop,
                       [&] { assignments = assign_at_start(config_, *cluster_, start, positions); })) {
      return {};
    }
    share_ = start.share;
    mention_group_ = !start.resumed && !start.take_over && config_.start.mode != Bound::Mode::kGroup;
    if (share_.prepares()) {
      fix_positions(assignments, positions);
      return {};
    }
    if (share_.has_peers()) {
      log_info(
          absl::StrCat(config_.title, ": worker ", share_.text(), " has ", count_of(assignments.size(), "partition")));
    } else if (assignments.empty()) {
      log_warning(absl::StrCat(config_.title, ": there are no ", config_.subscription,
                               config_.discovery_millis > 0 ? " yet" : ""));
    }
    size_t count = config_.parallelism.value_or(start.parallelism);
    count = config_.discovery_millis > 0 ? count : std::clamp<size_t>(assignments.size(), 1, count);
    std::vector<std::unique_ptr<SourceReader>> readers;
    while (readers.size() < count) {
      readers.push_back(make_reader(config_, inboxes_.emplace_back(), start.stop));
    }
    for (const Assignment& assignment : assignments) {
      record(assignment, positions);
      hand_out(assignment);
    }
    keeper_ = std::jthread([this](const std::stop_token& stop) { keep(stop); });
    return readers;
  }

  // While Kafka does not answer, the rows are given the benefit of the doubt.
  void confirm() override {
    // A timed mutex would follow the wall clock.
    std::unique_lock lock(cluster_mutex_, std::defer_lock);
    for (const int64_t end = monotonic_millis() + kConfirmMillis; !lock.try_lock(); sleep_millis(1, {})) {
      if (monotonic_millis() >= end) {
        return;
      }
    }
    cluster_->limit_waits({}, kConfirmMillis);
    try {
      require_same_topics(*cluster_, topic_ids_);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kOutage) {
        throw;
      }
    }
  }

  void delivered(const Positions& positions, bool last) override {
    if (config_.group.empty() || !config_.properties.commit_offsets) {
      return;
    }
    {
      const std::scoped_lock lock(mutex_);
      delivered_ = positions;
      changed_.notify_all();
    }
    if (last) {
      keeper_ = {};
      cluster_->limit_waits({}, kLastCommitMillis);
      next_warning_ = 0;
      const auto commit_patiently = [&] {
        std::ignore =
            retry_outages(config_.title, {.retries = 2, .millis = kLastCommitMillis}, {}, [&] { commit(positions); });
      };
      warn_on_error("the group's offsets were not committed", commit_patiently);
    }
  }

 private:
  void fix_positions(const std::vector<Assignment>& assignments, Positions& positions) {
    for (const Assignment& assignment : assignments) {
      record(assignment, positions);
      assigned_.insert(assignment.partition);
    }
    if (mention_group_ && !config_.group.empty() && config_.properties.commit_offsets) {
      warn_on_error("cannot look at the group's offsets", [&] { mention_earlier_offsets(); });
    }
    assigned_.clear();
  }

  void hand_out(const Assignment& assignment) {
    inboxes_[assigned_.size() % inboxes_.size()].add(assignment);
    assigned_.insert(assignment.partition);
    topic_ids_.emplace(assignment.partition.topic, assignment.topic_id);
  }

  void keep(const std::stop_token& stop) {
    int64_t next_discovery = config_.discovery_millis > 0 ? monotonic_millis() + config_.discovery_millis : INT64_MAX;
    int64_t next_watch = monotonic_millis() + kWatchMillis;
    std::optional<Positions> uncommitted;
    const std::stop_callback wake(stop, [&] {
      const std::scoped_lock lock(mutex_);
      changed_.notify_all();
    });
    while (!stop.stop_requested()) {
      {
        std::unique_lock lock(mutex_);
        const int64_t wait = std::min(std::min(next_discovery, next_watch) - monotonic_millis(),
                                      uncommitted ? kRetryMillis : kWatchMillis);
        changed_.wait_for(lock, wait, [&] { return delivered_.has_value() || stop.stop_requested(); });
        if (delivered_) {
          uncommitted = std::exchange(delivered_, std::nullopt);
        }
      }
      const std::scoped_lock lock(cluster_mutex_);
      cluster_->limit_waits(stop, kQuestionMillis);
      if (uncommitted && warn_on_error("the group's offsets were not committed", [&] { commit(*uncommitted); }, stop)) {
        uncommitted.reset();
      }
      if (monotonic_millis() >= next_watch) {
        watch_topics();
        next_watch = monotonic_millis() + kWatchMillis;
      }
      if (monotonic_millis() >= next_discovery) {
        const bool done = warn_on_error("cannot look for new partitions", [&] { discover(); }, stop);
        next_discovery = monotonic_millis() + std::min(config_.discovery_millis, done ? INT64_MAX : kRetryMillis);
      }
    }
  }

  // Ends a job that would otherwise wait in silence for a topic that is gone.
  void watch_topics() {
    try {
      const std::vector<std::string> gone = require_same_topics(*cluster_, topic_ids_);
      // Topics that match a pattern may come and go, but a bounded job cannot end without them.
      looks_gone_ = gone.empty() || (config_.pattern && !config_.end) ? 0 : looks_gone_ + 1;
      if (looks_gone_ == 1) {
        log_warning(absl::StrCat(config_.title, ": topic ", gone.front(), " is gone"));
      } else if (looks_gone_ == kLooksUntilGone) {
        throw_failed(absl::StrCat("topic ", gone.front(), " was deleted while the job read it"));
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kOutage) {  // The readers report those.
        inboxes_.front().fail(std::current_exception());
      }
    }
  }

  bool warn_on_error(std::string_view what, const std::function<void()>& attempt, const std::stop_token& stop = {}) {
    try {
      attempt();
      return true;
    } catch (const Error& error) {
      if (!stop.stop_requested() && monotonic_millis() >= next_warning_) {
        log_warning(absl::StrCat(config_.title, ": ", what, ": ", error.what()));
        next_warning_ = monotonic_millis() + kWarningMillis;
      }
      return false;
    }
  }

  void commit(const Positions& positions) {
    Offsets offsets = next_offsets(positions);
    std::erase_if(offsets, [&](const auto& entry) { return !assigned_.contains(entry.first); });
    if (offsets == committed_) {
      return;
    }
    if (mention_group_) {
      mention_earlier_offsets();
    }
    cluster_->commit(config_.group, offsets);
    committed_ = std::move(offsets);
  }

  // They are about to be overwritten, and may be all that is left of the job that this one replaces.
  void mention_earlier_offsets() {
    const Offsets earlier = cluster_->committed(config_.group, {assigned_.begin(), assigned_.end()});
    mention_group_ = false;
    std::map<std::string, std::string> by_topic;
    for (const auto& [partition, offset] : earlier) {
      std::string& list = by_topic[partition.topic];
      absl::StrAppend(&list, list.empty() ? "" : ";", "partition:", partition.number, ",offset:", offset);
    }
    for (const auto& [topic, list] : by_topic) {
      log_warning(absl::StrCat(config_.title, ": group ", config_.group, " had offsets for topic ", topic,
                               ", which --take-over would have started from; this run follows 'scan.startup.mode' and "
                               "overwrites them. To go back to them, run with --fresh, the mode 'specific-offsets' and "
                               "'scan.startup.specific-offsets' = '",
                               list, "'"));
    }
  }

  void discover() {
    const std::vector<Topic> topics = find_topics(config_, *cluster_, false);
    std::vector<Partition> partitions = partitions_of(topics);
    std::erase_if(partitions, [&](const Partition& partition) {
      return assigned_.contains(partition) || !owns(share_, partition);
    });
    for (Assignment& assignment : assign_from_earliest(*cluster_, topics, partitions)) {
      assignment.id_is_own = share_.has_peers();
      log_info(absl::StrCat(config_.title, ": found ", assignment.partition.label(), "; reading it from its start"));
      hand_out(assignment);
    }
  }

  SourceConfig config_;
  Share share_;
  std::deque<Inbox> inboxes_;

  std::mutex cluster_mutex_;  // Guards this group while the keeper runs.
  std::unique_ptr<Cluster> cluster_;
  std::set<Partition> assigned_;
  std::map<std::string, std::string> topic_ids_;
  Offsets committed_;
  bool mention_group_ = false;
  int looks_gone_ = 0;
  int64_t next_warning_ = 0;

  std::mutex mutex_;
  SteadyCondition changed_;
  std::optional<Positions> delivered_;
  std::jthread keeper_;
};

template <bool kUpsert>
Connector describe_connector() {
  return {
      .name = kUpsert ? "upsert-kafka" : "kafka",
      .title = kUpsert ? "Upsert Kafka" : "Kafka",
      .options = option_table(kUpsert),
      .readable_metadata = readable_metadata(),
      .writable_metadata = writable_metadata(),
      .make_source = [](const SourceSpec& spec, OptionReader& reader,
                        const ConnectorRegistry& registry) -> std::unique_ptr<Source> {
        return std::make_unique<KafkaSource>(read_source_config(spec, read_table_options(kUpsert, reader, registry)));
      },
      .make_sink =
          [](const SinkSpec& spec, OptionReader& reader, const ConnectorRegistry& registry) {
            return make_kafka_sink(read_sink_config(spec, read_table_options(kUpsert, reader, registry)));
          },
      .sandboxed = true};
}

}  // namespace
}  // namespace millrace::kafka

namespace millrace {

Connector kafka_connector() { return kafka::describe_connector<false>(); }
Connector upsert_kafka_connector() { return kafka::describe_connector<true>(); }

}  // namespace millrace
