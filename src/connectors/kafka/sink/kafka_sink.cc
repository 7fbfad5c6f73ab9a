#include "connectors/kafka/sink/kafka_sink.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "connectors/kafka/sink/partition_sorter.h"
#include "connectors/kafka/sink/producer.h"
#include "core/calendar.h"
#include "core/log.h"
#include "core/system/clock.h"

namespace millrace::kafka {
namespace {

constexpr int kQuestionMillis = 10'000;
constexpr size_t kLargestBatchBytes = 1'000'000;  // Within the brokers' default message.max.bytes.
constexpr size_t kStickyBytes = 16'384;           // Java's default batch.size.
constexpr int64_t kUsualOffsetRetentionMillis = 7 * kSecondsPerDay * 1000;

using Rows = std::vector<uint32_t>;

// The rows of each batch that no later row of the same topic and key replaces.
std::vector<Rows> last_row_of_each_key(const Delivery& delivery, MessageEncoder& encoder) {
  std::vector<Rows> kept(delivery.batches.size());
  std::unordered_set<std::string> seen;
  for (size_t index = kept.size(); index-- > 0;) {
    const Messages& messages = encoder.encode_keys(delivery.batches[index]);
    for (auto row = static_cast<uint32_t>(messages.keys.size()); row-- > 0;) {
      const std::string_view topic = messages.topics == nullptr ? "" : encoder.topic_of(messages, row);
      if (seen.insert(absl::StrCat(topic, "/", messages.keys.bytes(row))).second) {
        kept[index].push_back(row);
      }
    }
    std::ranges::reverse(kept[index]);
  }
  return kept;
}

// With transactions, each holds one delivery and stores its id with the group of the transactional id. Only the last
// delivery can come again, so that one id says whether to skip it. Each worker has a transactional id of its own, which
// its deliveries keep when another sends them.
class KafkaSink final : public OutboxSink {
 public:
  explicit KafkaSink(SinkConfig config)
      : config_(std::move(config)),
        transactional_id_(config_.transactional_id),
        limit_{.bytes = static_cast<size_t>(config_.producer.max_request_bytes),
               .setting = "'properties.max.request.size'"},
        batch_bytes_(std::min(limit_.bytes, kLargestBatchBytes)),
        encoder_(std::make_unique<MessageEncoder>(config_, config_.schema, limit_)) {}

  std::string describe() const override { return config_.describe(); }
  SinkChanges takes() const override {
    if (config_.value_format.format->carries_changes) {
      return SinkChanges::kAnything;
    }
    return config_.upsert ? SinkChanges::kUpserts : SinkChanges::kInserts;
  }
  FlushPolicy flush_policy() const override { return config_.flush; }

  // Only asks, so that `millrace check` neither creates a topic nor fences a running job.
  Guarantee open(const std::stop_token& stop) override {
    Cluster cluster(config_.properties);
    cluster.limit_waits(stop, kQuestionMillis);
    const std::vector<Topic> found = cluster.describe(config_.pattern ? matching_topics(cluster) : config_.topics);
    for (const std::string& name : config_.topics) {
      if (!std::ranges::contains(found, name, &Topic::name)) {
        log_warning(absl::StrCat(config_.title, ": topic ", name, " does not exist at ", config_.servers(),
                                 "; the first row creates it only if the brokers' auto.create.topics.enable is on"));
      }
    }
    if (const std::optional<size_t> allowed = cluster.largest_batch(found)) {
      batch_bytes_ = std::min(batch_bytes_, *allowed);
      // A larger record may still fit when it is compressed.
      if (*allowed < limit_.bytes && !config_.producer.compressed) {
        limit_ = {.bytes = *allowed, .setting = "the topic's max.message.bytes"};
      }
    }
    return guarantee();
  }

  Guarantee probe(const std::stop_token& stop) override {
    config_.probe_formats();
    return open(stop);
  }

  std::unique_ptr<RowChecker> make_checker() override {
    return std::make_unique<MessageEncoder>(config_, config_.schema, limit_);
  }

  std::optional<Halve> send(const Delivery& delivery, const std::stop_token& stop) override {
    if (encoder_->schema() != delivery.schema) {
      encoder_ = std::make_unique<MessageEncoder>(config_, delivery.schema, limit_);
    }
    try {
      if (!producer_ || delivery.worker != producer_worker_) {
        start_producer(delivery, stop);
      }
      config_.transactional_id.empty() ? write(delivery) : write_once(delivery, stop);
    } catch (const Error&) {
      sorter_ = {};
      producer_.reset();
      throw;
    }
    return std::nullopt;
  }

 private:
  std::vector<std::string> matching_topics(Cluster& cluster) const {
    std::vector<std::string> names = cluster.topic_names();
    std::erase_if(names, [&](const std::string& name) { return !(*config_.pattern)(name); });
    return names;
  }

  Guarantee guarantee() const {
    if (!config_.transactional_id.empty()) {
      return {.exactly_once = true,
              .detail = absl::StrCat("transactions of ", config_.transactional_id,
                                     ", for readers with isolation.level=read_committed")};
    }
    if (!config_.producer.all_replicas) {
      return {.detail = "a broker that fails can lose records; set 'properties.acks' = 'all'"};
    }
    return {.detail =
                "a crash can repeat records; for exactly once, set 'sink.delivery-guarantee' = 'exactly-once' "
                "and a 'sink.transactional-id-prefix'"};
  }

  void start_producer(const Delivery& delivery, const std::stop_token& stop) {
    producer_.reset();
    producer_worker_ = delivery.worker;
    if (transactional_id_.empty()) {
      producer_ = std::make_unique<Producer>(config_, batch_bytes_, stop);
      return;
    }
    config_.transactional_id =
        delivery.worker == 0 ? transactional_id_ : absl::StrCat(transactional_id_, "-worker-", delivery.worker);
    producer_ = std::make_unique<Producer>(config_, batch_bytes_, stop);
    // The first check spares a successor's producer. After the second, any successor's claim comes later than this one.
    delivery.require_current();
    producer_->claim_transactions();
    delivery.require_current();
  }

  std::string first_topic(const Delivery& delivery) {
    try {
      return std::string(encoder_->topic_of(encoder_->encode(delivery.batches.front()), 0));
    } catch (const RowRefused& refusal) {
      if (delivery.maybe_sent && (delivery.batches.size() > 1 || delivery.batches.front().rows() > 1)) {
        throw_failed(refusal.what());  // It may be committed, and its parts would get new ids.
      }
      throw;
    }
  }

  void write_once(const Delivery& delivery, const std::stop_token& stop) {
    // Kafka keeps a group's notes only with a partition that exists.
    const Partition place{.topic = first_topic(delivery)};
    producer_->topic(place.topic);
    if (delivery.maybe_sent && was_committed(delivery, place, stop)) {
      return;
    }
    producer_->begin_transaction();
    write(delivery);
    producer_->commit_transaction(place, delivery.id);
  }

  bool was_committed(const Delivery& delivery, const Partition& place, const std::stop_token& stop) const {
    Cluster cluster(with_group(config_.properties, config_.transactional_id));
    cluster.limit_waits(stop, kQuestionMillis);
    const std::string last = cluster.committed_note(config_.transactional_id, place);
    if (last.empty() && wall_millis() - delivery.sealed_at_millis > kUsualOffsetRetentionMillis) {
      log_warning(absl::StrCat(config_.title,
                               ": rows from over 7 days ago are sent again, and Kafka may have forgotten "
                               "that it has them; duplicates are possible"));
    }
    return last == delivery.id;
  }

  void write(const Delivery& delivery) {
    const std::vector<Rows> kept =
        config_.merges_keys ? last_row_of_each_key(delivery, *encoder_) : std::vector<Rows>();
    Rows rows;
    for (size_t index = 0; index < delivery.batches.size(); ++index) {
      if (config_.merges_keys) {
        rows = kept[index];
      } else {
        rows.resize(delivery.batches[index].rows());
        std::ranges::iota(rows, 0);
      }
      if (!rows.empty()) {
        write_by_topic(encoder_->encode(delivery.batches[index]), rows);
      }
    }
    sorter_.drain(*producer_);
    producer_->flush();
  }

  void write_by_topic(const Messages& messages, std::span<uint32_t> rows) {
    const auto topic_of = [&](uint32_t row) { return encoder_->topic_of(messages, row); };
    if (config_.topics.size() != 1) {
      std::ranges::stable_sort(rows, {}, topic_of);
    }
    while (!rows.empty()) {
      const std::string_view name = topic_of(rows[0]);
      const size_t count = std::ranges::upper_bound(rows, name, {}, topic_of) - rows.begin();
      write_by_partition(producer_->topic(name), messages, rows.first(count));
      rows = rows.subspan(count);
    }
  }

  void write_by_partition(Producer::Topic& topic, const Messages& messages, std::span<const uint32_t> rows) {
    if (topic.sticky_bytes >= kStickyBytes) {
      ++topic.sticky_partition;
      topic.sticky_bytes = 0;
    }
    topic.sticky_bytes += messages.values.data().size() * rows.size() / messages.values.size();
    const int32_t partitions = config_.first_partition_only ? 1 : topic.partitions;
    const auto sticky = static_cast<int32_t>(topic.sticky_partition % partitions);
    if (messages.keys.size() == 0 || partitions == 1) {
      producer_->produce(topic, sticky, messages, rows);
      return;
    }
    partitions_.resize(rows.size());
    std::ranges::transform(rows, partitions_.begin(), [&](uint32_t row) {
      const std::string_view key = messages.keys.bytes(row);
      return messages.has_key(row) ? rd_kafka_msg_partitioner_murmur2(topic.handle.get(), key.data(), key.size(),
                                                                      partitions, nullptr, nullptr)
                                   : sticky;
    });
    sorter_.add(topic, messages, rows, partitions_);
    if (!topic.is_wide() || sorter_.full()) {
      sorter_.drain(*producer_);
    }
  }

  SinkConfig config_;
  std::string transactional_id_;  // Worker 0's.
  SizeLimit limit_;
  size_t batch_bytes_;

  // The sender's.
  std::unique_ptr<MessageEncoder> encoder_;
  std::unique_ptr<Producer> producer_;
  int producer_worker_ = 0;
  std::vector<int32_t> partitions_;
  PartitionSorter sorter_;
};

}  // namespace

std::unique_ptr<Sink> make_kafka_sink(SinkConfig config) { return std::make_unique<KafkaSink>(std::move(config)); }

}  // namespace millrace::kafka
