#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "connectors/kafka/client.h"
#include "connectors/kafka/cluster.h"
#include "connectors/kafka/sink/message_encoder.h"

namespace millrace::kafka {

// One librdkafka producer, with a bounded queue. Its calls wait out an outage, because librdkafka alone knows which
// messages it may send again without doubling or reordering them. They throw an Error of kind kOutage only when `stop`
// is requested or a transaction must start over. After any Error the producer must not be used again.
//
// Threads: one at a time.
class Producer {
 public:
  // No request will hold more than `batch_bytes` for one partition, unless a single record does.
  Producer(const SinkConfig& config, size_t batch_bytes, std::stop_token stop);

  struct Topic {
    Handle<rd_kafka_topic_t, rd_kafka_topic_destroy> handle;
    int32_t partitions = 0;
    int64_t counted_at_millis = 0;
    // Records without a key go to one partition until they fill a batch.
    uint32_t sticky_partition = 0;
    size_t sticky_bytes = 0;

    // Whether the queue can fill before any partition has a whole batch.
    bool is_wide() const;
  };
  // As with Java's producer, asking for a topic creates it if the brokers allow that.
  Topic& topic(std::string_view name);

  // Queues these rows' messages, in order.
  void produce(const Topic& topic, int32_t partition, const Messages& messages, std::span<const uint32_t> rows);
  // Returns when the brokers have acknowledged every message.
  void flush();

  // Fences any other producer of the transactional id, and ends the transaction that it left open.
  void claim_transactions();
  void begin_transaction();
  // Commits the messages together with `note`, which the group of the transactional id then holds for `place`.
  void commit_transaction(const Partition& place, const std::string& note);

 private:
  void count_partitions(const std::string& name, Topic& topic);
  void produce_plain(const Topic& topic, int32_t partition, const Messages& messages, std::span<const uint32_t> rows);
  void produce_with_metadata(const Topic& topic, int32_t partition, const Messages& messages, uint32_t row);
  void await_room(rd_kafka_resp_err_t refusal, const Topic& topic);
  void release_partial_batches();
  void await_acknowledgement();
  bool serve_events(int wait_millis);
  rd_kafka_error_t* send_note_in_time(const Partition& place, const std::string& note);
  void call_coordinator(std::string_view action, const std::function<rd_kafka_error_t*()>& call);
  void persist(const std::function<void()>& attempt);
  std::string describe_outage() const;
  [[noreturn]] void throw_refusal(rd_kafka_resp_err_t code, std::string_view subject);

  const SinkConfig& config_;
  std::stop_token stop_;
  std::shared_ptr<Client> client_;
  Queue events_;
  std::map<std::string, Topic, std::less<>> topics_;
  std::vector<rd_kafka_message_t> outgoing_;
  size_t unacknowledged_ = 0;
  bool has_wide_topic_ = false;
  std::string last_trouble_;
  int64_t transaction_deadline_ = INT64_MAX;
};

}  // namespace millrace::kafka
