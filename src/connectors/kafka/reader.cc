#include "connectors/kafka/reader.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "connectors/batch_records.h"
#include "connectors/kafka/turns.h"
#include "connectors/lookup/fetcher.h"
#include "core/log.h"
#include "core/retry.h"
#include "core/system/clock.h"

namespace millrace::kafka {
namespace {

using Message = rd_kafka_message_t;

constexpr int kWaitMillis = 100;
constexpr int64_t kWarningMillis = 10'000;
// Asking for a partition's backlog takes locks, so it is not done for every batch.
constexpr int64_t kBacklogMillis = 20;
// A broker's answer while it learns of a topic that was created again. librdkafka has no name for it.
constexpr int kInconsistentTopicId = 103;

// librdkafka fetches again after these, from the same offset.
bool passes_by_itself(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_ID:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
    case RD_KAFKA_RESP_ERR_UNKNOWN:
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    // Its guess after several fetches of batches that compaction has emptied. A broker sends a batch of any size.
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
      return true;
    default:
      return static_cast<int>(code) == kInconsistentTopicId;
  }
}

class Reader final : public SourceReader {
 public:
  Reader(const SourceConfig& config, Inbox& inbox, std::stop_token stop)
      : config_(config), inbox_(inbox), stop_(std::move(stop)), decoder_(config.layout) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  ~Reader() override {
    release(messages_.size());
    for (Split& split : splits_) {
      stop_fetching(split);
    }
  }

  bool read(Batch& out, DecodeReport& report) override {
    adopt(inbox_.take());
    if (config_.end && unfinished_ == 0) {
      return false;
    }
    records_.reserve(kBatchRecords);
    record_messages_.clear();
    if (client_) {
      take_turns();
      receive();
      collect(std::min(messages_.size(), most_records_for(out)));
    } else {
      sleep_millis(kWaitMillis, {});
    }
    const auto decode = [&] {
      out.clear();
      report = {};
      decoder_.decode(record_messages_, records_, out, report);
    };
    if (!retry_outages(config_.title, {}, stop_, decode)) {
      throw Interrupted();
    }
    out.split_labels = labels_;
    return true;
  }

  void advance(std::optional<uint32_t> stop_at, Positions& moved) override { end_read()(stop_at, moved); }

  Advance postpone_advance() override {
    const bool has_more = messages_.size() > collected_ || (queue_ && rd_kafka_queue_length(queue_.get()) > 0);
    return has_more ? end_read() : nullptr;
  }

  std::span<const Record> records() const override { return records_; }

  std::optional<int64_t> lag() override {
    int64_t lag = 0;
    for (const Split& split : splits_) {
      lag += lag_of(split.assignment);
    }
    return lag;
  }

  void split_states(std::vector<SplitState>& states) override {
    const int64_t now = monotonic_millis();
    const bool looks = now >= next_backlog_look_;
    next_backlog_look_ = looks ? now + kBacklogMillis : next_backlog_look_;
    states.assign(std::max<size_t>(splits_.size(), 1), SplitState::kNotRead);
    for (size_t i = 0; i < splits_.size(); ++i) {
      Split& split = splits_[i];
      if (split.assignment.next < split.assignment.end) {
        // Nothing is learned of a partition that is not fetched.
        split.behind = looks ? !split.fetching || lag_of(split.assignment) > 0 : split.behind;
        states[i] = split.behind ? SplitState::kBehind : SplitState::kCaughtUp;
      }
    }
  }

  void pause(uint32_t split, bool paused) override {
    splits_[split].paused = paused;
    paused || turns_.resting(split) ? stop_fetching(splits_[split]) : start_fetching(splits_[split]);
  }

 private:
  struct Split {
    Assignment assignment;  // Its `next` follows the messages collected.
    std::string key;
    rd_kafka_topic_t* topic = nullptr;
    bool fetching = false;
    bool paused = false;
    bool behind = true;
  };
  // Neighbouring messages of one split within a read.
  struct Stretch {
    uint32_t split;
    uint32_t end_record;
    int64_t next;
  };

  // Of the records, only the origins outlive their messages.
  Advance end_read() {
    release(collected_);
    return [this, assignments = std::exchange(unrecorded_, {}), stretches = std::exchange(stretches_, {}),
            records = std::exchange(records_, {})](std::optional<uint32_t> stop_at, Positions& moved) {
      for (const Assignment& assignment : assignments) {
        record(assignment, moved);
      }
      for (const Stretch& stretch : stretches) {
        if (stop_at && stretch.end_record > *stop_at) {
          moved[splits_[stretch.split].key] = absl::StrCat(records[*stop_at].origin.offset);
          break;
        }
        moved[splits_[stretch.split].key] = absl::StrCat(stretch.next);
      }
    };
  }

  // As of the last fetch that named the partition, whether or not it brought records for it.
  int64_t lag_of(const Assignment& at) const {
    int64_t low = 0;
    int64_t high = 0;
    rd_kafka_get_watermark_offsets(client_->get(), at.partition.topic.c_str(), at.partition.number, &low, &high);
    return std::max<int64_t>(std::min(high < 0 ? at.latest : high, at.end) - at.next, 0);
  }

  void take_turns() {
    if (!turns_.update(monotonic_millis(), ran_dry_, [&](uint32_t split) {
          return !splits_[split].paused && lag_of(splits_[split].assignment) > 0;
        })) {
      return;
    }
    for (uint32_t split = 0; split < splits_.size(); ++split) {
      turns_.resting(split) ? stop_fetching(splits_[split]) : start_fetching(splits_[split]);
    }
  }

  void adopt(const std::vector<Assignment>& assignments) {
    if (assignments.empty()) {
      return;
    }
    if (!client_) {
      std::map<std::string, std::string> settings = config_.properties.client;
      settings.emplace("max.partition.fetch.bytes", absl::StrCat(FetchSize::partition_bytes(assignments.size())));
      client_ = std::make_unique<Client>(std::move(settings), config_.properties.security);
      queue_.reset(rd_kafka_queue_new(client_->get()));
    }
    auto labels = std::make_shared<SplitLabels>(*labels_);
    for (const Assignment& assignment : assignments) {
      const Partition& partition = assignment.partition;
      auto& topic = topics_[partition.topic];
      if (!topic) {
        topic.reset(rd_kafka_topic_new(client_->get(), partition.topic.c_str(), nullptr));
        ensure(topic != nullptr, "the broker's topic names are valid");
      }
      split_of_[{topic.get(), partition.number}] = static_cast<uint32_t>(splits_.size());
      labels->push_back(partition.label() + ", offset");
      unrecorded_.push_back(assignment);
      splits_.push_back({.assignment = assignment, .key = position_key(partition), .topic = topic.get()});
      turns_.add_split();
      unfinished_ += assignment.next < assignment.end ? 1 : 0;
      start_fetching(splits_.back());
    }
    labels_ = std::move(labels);
  }

  void start_fetching(Split& split) {
    const Assignment& at = split.assignment;
    if (split.fetching || split.paused || at.next >= at.end) {
      return;
    }
    if (rd_kafka_consume_start_queue(split.topic, at.partition.number, at.next, queue_.get()) != 0) {
      throw_failed(absl::StrCat(at.partition.label(), ": ", rd_kafka_err2str(rd_kafka_last_error())));
    }
    split.fetching = true;
  }

  void stop_fetching(Split& split) {
    if (std::exchange(split.fetching, false)) {
      rd_kafka_consume_stop(split.topic, split.assignment.partition.number);
    }
  }

  // Tops up messages_. The library's call waits until it has all that was asked for, so only the first message waits.
  void receive() {
    const auto take = [&](size_t most, int millis) {
      const size_t held = messages_.size();
      const ssize_t got = rd_kafka_consume_batch_queue(queue_.get(), millis, messages_.extend(most), most);
      messages_.resize(held + std::max<ssize_t>(got, 0));
    };
    if (messages_.empty()) {
      take(1, kWaitMillis);
      ran_dry_ = messages_.empty();
      if (!ran_dry_) {
        take(kBatchRecords - 1, 0);
        client_->size_fetches(messages_, rd_kafka_queue_length(queue_.get()));
      }
    }
    if (client_->take_trouble().any) {
      warn(client_->last_reason());
    }
  }

  // Turns the first messages, up to a batch's bytes, into records_ and stretches_.
  void collect(size_t most) {
    size_t bytes = 0;
    const Message* previous = nullptr;
    uint32_t split = 0;
    for (collected_ = 0; collected_ < most && bytes < kBatchBytes; ++collected_) {
      const Message& message = *messages_[collected_];
      if (previous == nullptr || message.partition != previous->partition || message.rkt != previous->rkt) {
        const auto found = split_of_.find({message.rkt, message.partition});
        if (found == split_of_.end()) {
          warn(rd_kafka_message_errstr(&message));  // About no partition, so it is no record.
          continue;
        }
        split = found->second;
        previous = &message;
      }
      Assignment& at = splits_[split].assignment;
      if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR || message.offset >= at.end) [[unlikely]] {
        // The records before an error are delivered first.
        if (!records_.empty() && message.err != RD_KAFKA_RESP_ERR__PARTITION_EOF && message.offset < at.end) {
          break;
        }
        handle_event(message, split);
      } else if (message.offset >= at.next) [[likely]] {
        if (message.payload != nullptr || takes_tombstones_) {  // Otherwise a tombstone gives no row.
          const Origin origin{
              .record = static_cast<uint32_t>(records_.size()), .split = split, .offset = message.offset};
          records_.push_back({.bytes = {static_cast<const char*>(message.payload), message.len}, .origin = origin});
          record_messages_.push_back(&message);
          bytes += message.len + message.key_len;
        }
        move_to(split, message.offset + 1);
      }
    }
  }

  void move_to(uint32_t split, int64_t next) {
    if (stretches_.empty() || stretches_.back().split != split) {
      stretches_.push_back({.split = split});
      turns_.served(split);
    }
    stretches_.back().end_record = static_cast<uint32_t>(records_.size());
    stretches_.back().next = next;
    splits_[split].assignment.next = next;
    if (next >= splits_[split].assignment.end) [[unlikely]] {
      stop_fetching(splits_[split]);
      --unfinished_;
    }
  }

  void handle_event(const Message& message, uint32_t split) {
    const Assignment& at = splits_[split].assignment;
    if (at.next >= at.end) {
      return;
    }
    if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR || message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      // The offsets before this one that gave no message are transactions' markers, aborted or compacted away.
      if (message.offset > at.next) {
        move_to(split, std::min(message.offset, at.end));
      }
    } else if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
               message.err == RD_KAFKA_RESP_ERR__LOG_TRUNCATION) {
      restart(split, message.offset);
    } else if (passes_by_itself(message.err)) {
      warn(absl::StrCat(at.partition.label(), ": ", rd_kafka_message_errstr(&message)));
    } else {
      // After a failed checksum or codec librdkafka would skip the records.
      throw_failed(absl::StrCat(at.partition.label(), ", offset ", at.next, ": ", rd_kafka_message_errstr(&message)));
    }
  }

  // The broker does not have the position, and librdkafka has stopped fetching the partition.
  // `named` is below the position if a new leader's log parts there from what was read.
  void restart(uint32_t split, int64_t named) {
    const Assignment& at = splits_[split].assignment;
    stop_fetching(splits_[split]);
    try {
      Cluster cluster(config_.properties);
      const int64_t earliest = cluster.offsets_at({at.partition}, Cluster::kEarliest).at(at.partition);
      const int64_t latest = cluster.offsets_at({at.partition}, Cluster::kLatest).at(at.partition);
      require_same_topics(cluster, {{at.partition.topic, at.topic_id}});
      const bool diverged = named >= earliest && named < at.next;
      move_to(split, diverged ? accept_truncation(config_, at.partition, at.next, named)
                              : reset_position(config_, at.partition, at.next, earliest, latest));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kOutage) {
        throw;
      }
      warn(error.what());  // The same position will fail again, and bring us back here.
    }
    start_fetching(splits_[split]);
  }

  void warn(std::string_view reason) {
    if (const int64_t now = monotonic_millis(); now >= next_warning_) {
      log_warning(absl::StrCat(config_.title, ": ", reason, " (trying again)"));
      next_warning_ = now + kWarningMillis;
    }
  }

  void release(size_t count) {
    std::ranges::for_each(std::span(messages_).first(count), rd_kafka_message_destroy);
    messages_.resize(std::shift_left(messages_.begin(), messages_.end(), static_cast<ptrdiff_t>(count)) -
                     messages_.begin());
    collected_ = 0;
  }

  const SourceConfig& config_;
  Inbox& inbox_;
  std::stop_token stop_;
  bool takes_tombstones_ = config_.upsert || config_.value_format.format->reads_tombstones;
  MessageDecoder decoder_;

  // Declared so that the client goes last.
  std::unique_ptr<Client> client_;
  Queue queue_;
  std::map<std::string, Handle<rd_kafka_topic_t, rd_kafka_topic_destroy>> topics_;

  std::vector<Split> splits_;
  std::map<std::pair<const rd_kafka_topic_t*, int32_t>, uint32_t> split_of_;
  std::shared_ptr<const SplitLabels> labels_ = std::make_shared<SplitLabels>();
  std::vector<Assignment> unrecorded_;
  size_t unfinished_ = 0;
  Turns turns_;
  bool ran_dry_ = false;
  int64_t next_backlog_look_ = 0;
  int64_t next_warning_ = 0;

  PodVector<Message*> messages_;  // Owned. The first collected_ are this read's.
  size_t collected_ = 0;
  PodVector<Record> records_;
  PodVector<const Message*> record_messages_;
  PodVector<Stretch> stretches_;
};

}  // namespace

void Inbox::add(Assignment assignment) {
  const std::scoped_lock lock(mutex_);
  assignments_.push_back(std::move(assignment));
}

void Inbox::fail(std::exception_ptr failure) {
  const std::scoped_lock lock(mutex_);
  failure_ = std::move(failure);
}

std::vector<Assignment> Inbox::take() {
  const std::scoped_lock lock(mutex_);
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  return std::exchange(assignments_, {});
}

std::unique_ptr<SourceReader> make_reader(const SourceConfig& config, Inbox& inbox, std::stop_token stop) {
  return std::make_unique<Reader>(config, inbox, std::move(stop));
}

}  // namespace millrace::kafka
