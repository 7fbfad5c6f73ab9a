#include "connectors/kafka/sink/producer.h"

#include <algorithm>
#include <array>
#include <future>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/log.h"
#include "core/retry.h"
#include "core/system/clock.h"

namespace millrace::kafka {
namespace {

constexpr int kPollMillis = 50;
constexpr int kCallMillis = 5000;  // Of the calls that cannot be interrupted.
constexpr int64_t kSilenceMillis = 3000;
constexpr int64_t kWarningMillis = 30'000;
constexpr int64_t kLongestLingerMillis = 900'000;
constexpr size_t kQueueBytes = size_t{8} << 20;
constexpr int kQueueMessages = 65'536;
constexpr int kBatchMessages = 8192;
constexpr size_t kRequestsInFlight = 64;

std::map<std::string, std::string> settings_for(const SinkConfig& config, size_t batch_bytes) {
  const ProducerProperties& producer = config.producer;
  std::map<std::string, std::string> settings = config.properties.client;
  settings.insert(producer.client.begin(), producer.client.end());
  settings.insert({
      {"enable.idempotence", producer.idempotent ? "true" : "false"},
      {"max.in.flight", producer.idempotent ? "5" : "1"},
      {"message.max.bytes", absl::StrCat(std::max<int64_t>(producer.max_request_bytes, 1000))},
      {"batch.size", absl::StrCat(batch_bytes)},
      // librdkafka keeps one idempotent request per partition in flight, and spins while messages whose linger is over
      // wait behind it. So a batch goes out when it is full, or when await_acknowledgement() asks for it.
      {"linger.ms",
       absl::StrCat(config.transactional_id.empty() ? kLongestLingerMillis
                                                    : std::min(kLongestLingerMillis, producer.transaction_millis / 2))},
      {"batch.num.messages", absl::StrCat(kBatchMessages)},
      {"queue.buffering.max.messages", absl::StrCat(kQueueMessages)},
      {"queue.buffering.max.kbytes", absl::StrCat((kQueueBytes + producer.max_request_bytes) >> 10)},
  });
  if (config.transactional_id.empty()) {
    settings["message.timeout.ms"] = "0";
  } else {
    settings["transactional.id"] = config.transactional_id;
    settings["transaction.timeout.ms"] = absl::StrCat(producer.transaction_millis);
    limit_setting(settings, "socket.timeout.ms", producer.transaction_millis);  // librdkafka refuses a longer one.
  }
  return settings;
}

// librdkafka takes a null pointer for an absent key or value, and does not write through these.
char* pointer_to(const Column& column, uint32_t row) {
  static char empty = 0;
  if (column.size() == 0 || column.is_null(row)) {
    return nullptr;
  }
  return column.data().empty() ? &empty : const_cast<char*>(column.bytes(row).data());
}

rd_kafka_message_t message_for(const Messages& messages, uint32_t row) {
  return {.payload = pointer_to(messages.values, row),
          .len = messages.values.bytes(row).size(),
          .key = pointer_to(messages.keys, row),
          .key_len = messages.keys.size() == 0 ? 0 : messages.keys.bytes(row).size()};
}

std::string_view advice_for(rd_kafka_resp_err_t code, bool transactional) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
      return "; raise the topic's max.message.bytes, or keep 'properties.max.request.size' below it";
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
      return "; a compacted topic needs a key in each record: set 'key.format' and 'key.fields'";
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
      return "; see the topic's message.timestamp.before.max.ms and message.timestamp.after.max.ms";
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
      return "; lower 'properties.transaction.timeout.ms' to the brokers' transaction.max.timeout.ms";
    case RD_KAFKA_RESP_ERR__FENCED:
    case RD_KAFKA_RESP_ERR_PRODUCER_FENCED:
      return "; another process writes with the same 'sink.transactional-id-prefix' and table name";
    // A broker may answer so to a request that races with its producer's fencing.
    case RD_KAFKA_RESP_ERR_UNKNOWN:
    case RD_KAFKA_RESP_ERR_INVALID_TXN_STATE:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH:
      return transactional
                 ? "; perhaps another process writes with the same 'sink.transactional-id-prefix' and table name"
                 : "";
    default:
      return "";
  }
}

rd_kafka_error_t* send_note(const Client& client, const std::string& group_name, const Partition& place,
                            const std::string& note) {
  const PartitionList offsets = to_list({{place, 0}});
  offsets->elems->metadata = strdup(note.c_str());  // The list frees it.
  offsets->elems->metadata_size = note.size();
  const Handle<rd_kafka_consumer_group_metadata_t, rd_kafka_consumer_group_metadata_destroy> group(
      rd_kafka_consumer_group_metadata_new(group_name.c_str()));
  return rd_kafka_send_offsets_to_transaction(client.get(), offsets.get(), group.get(), kCallMillis);
}

}  // namespace

Producer::Producer(const SinkConfig& config, size_t batch_bytes, std::stop_token stop)
    : config_(config),
      stop_(std::move(stop)),
      client_(
          std::make_shared<Client>(settings_for(config, batch_bytes), config.properties.security, RD_KAFKA_PRODUCER)),
      events_(rd_kafka_queue_get_main(client_->get())) {
  // Brokers recognize repeats of a partition's last five batches, and librdkafka keeps within that by itself. It starts
  // with no more than five requests to a whole broker, though, and each of those holds only one partition.
  if (config.producer.idempotent) {
    client_->change_setting("max.in.flight", kRequestsInFlight);
  }
}

void Producer::persist(const std::function<void()>& attempt) {
  if (!retry_outages(config_.title, {}, stop_, attempt)) {
    throw_outage(describe_outage());
  }
}

std::string Producer::describe_outage() const {
  return absl::StrCat("cannot write to Kafka at ", config_.servers(), ": ",
                      last_trouble_.empty() ? "no answer" : last_trouble_);
}

void Producer::throw_refusal(rd_kafka_resp_err_t code, std::string_view subject) {
  std::array<char, 512> fatal{};
  if (const rd_kafka_resp_err_t cause = rd_kafka_fatal_error(client_->get(), fatal.data(), fatal.size())) {
    code = cause;
  } else if (!config_.transactional_id.empty() &&
             (code == RD_KAFKA_RESP_ERR__PURGE_QUEUE || code == RD_KAFKA_RESP_ERR__STATE)) {
    // A failed transaction drops its waiting messages and takes no more. Its cause is told to whoever begins another.
    const Handle<rd_kafka_error_t, rd_kafka_error_destroy> failure(rd_kafka_begin_transaction(client_->get()));
    code = failure ? rd_kafka_error_code(failure.get()) : code;
  }
  const std::string place = absl::StrCat("Kafka at ", config_.servers(), ": ", subject, ": ");
  // The brokers abort a transaction that an outage has made too long, and fence its producer. They also forget a
  // producer that has been idle for days.
  if (!config_.transactional_id.empty() &&
      (monotonic_millis() >= transaction_deadline_ || code == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT ||
       code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR_UNKNOWN_PRODUCER_ID ||
       code == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_ID_MAPPING)) {
    throw_outage(place + "the transaction has expired");
  }
  const std::string message = absl::StrCat(place, fatal[0] != 0 ? fatal.data() : rd_kafka_err2str(code),
                                           advice_for(code, !config_.transactional_id.empty()));
  // Other records of the delivery may be stored, but then the sink promises no more than at least once.
  if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || code == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
      code == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP) {
    throw RowRefused(message, {.reason = message});
  }
  throw_failed(message);
}

bool Producer::Topic::is_wide() const { return partitions > kQueueMessages / kBatchMessages; }

Producer::Topic& Producer::topic(std::string_view name) {
  auto found = topics_.find(name);
  if (found == topics_.end()) {
    found = topics_.try_emplace(std::string(name)).first;
    found->second.handle.reset(rd_kafka_topic_new(client_->get(), found->first.c_str(), nullptr));
    if (!found->second.handle) {
      throw_refusal(rd_kafka_last_error(), "topic " + found->first);
    }
    found->second.sticky_partition = static_cast<uint32_t>(wall_millis());  // Short jobs should not all pick the same.
  }
  Topic& topic = found->second;
  if (topic.partitions == 0 || monotonic_millis() - topic.counted_at_millis >= config_.producer.metadata_millis) {
    count_partitions(found->first, topic);
  }
  return topic;
}

void Producer::count_partitions(const std::string& name, Topic& topic) {
  std::optional<int64_t> missing_since;
  persist([&] {
    const rd_kafka_metadata_t* reply = nullptr;
    if (rd_kafka_metadata(client_->get(), 0, topic.handle.get(), &reply, kCallMillis) != RD_KAFKA_RESP_ERR_NO_ERROR) {
      serve_events(0);
      throw_outage(describe_outage());
    }
    const Handle<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(reply);
    const rd_kafka_resp_err_t code =
        reply->topic_cnt == 1 ? reply->topics->err : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
      missing_since = missing_since.value_or(monotonic_millis());
      throw Error(monotonic_millis() - *missing_since >= config_.producer.max_block_millis ? ErrorKind::kFailed
                                                                                           : ErrorKind::kOutage,
                  absl::StrCat("topic ", name, " does not exist at ", config_.servers(),
                               ", and the brokers have not created it; create it"));
    }
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION) {
      throw_failed(absl::StrCat("Kafka at ", config_.servers(), ": topic ", name, ": ", rd_kafka_err2str(code)));
    }
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR || reply->topics->partition_cnt == 0) {
      throw_outage(absl::StrCat("topic ", name, " is not ready: ", rd_kafka_err2str(code)));
    }
    topic.partitions = reply->topics->partition_cnt;
  });
  topic.counted_at_millis = monotonic_millis();
  has_wide_topic_ |= topic.is_wide();
}

void Producer::produce(const Topic& topic, int32_t partition, const Messages& messages,
                       std::span<const uint32_t> rows) {
  if (messages.headers == nullptr && messages.timestamps == nullptr) {
    produce_plain(topic, partition, messages, rows);
    return;
  }
  for (const uint32_t row : rows) {
    produce_with_metadata(topic, partition, messages, row);
  }
}

void Producer::produce_plain(const Topic& topic, int32_t partition, const Messages& messages,
                             std::span<const uint32_t> rows) {
  outgoing_.resize(rows.size());
  std::ranges::transform(rows, outgoing_.begin(), [&](uint32_t row) { return message_for(messages, row); });
  // A full queue refuses one message and all after it, so those that are left keep their order.
  for (std::span<rd_kafka_message_t> left = outgoing_; !left.empty();) {
    const auto taken = static_cast<size_t>(rd_kafka_produce_batch(topic.handle.get(), partition, RD_KAFKA_MSG_F_COPY,
                                                                  left.data(), static_cast<int>(left.size())));
    unacknowledged_ += taken;
    if (taken < left.size()) {
      await_room(std::ranges::find_if(left, [](const auto& message) { return message.err != 0; })->err, topic);
    }
    left = left.subspan(taken);
  }
  serve_events(0);
}

void Producer::produce_with_metadata(const Topic& topic, int32_t partition, const Messages& messages, uint32_t row) {
  Handle<rd_kafka_headers_t, rd_kafka_headers_destroy> headers;
  if (messages.headers != nullptr) {
    headers.reset(rd_kafka_headers_new(0));
    messages.visit_headers(row, [&](std::string_view name, std::string_view value) {
      rd_kafka_header_add(headers.get(), name.empty() ? "" : name.data(), std::ssize(name),
                          value.empty() ? "" : value.data(), std::ssize(value));
    });
  }
  const rd_kafka_message_t message = message_for(messages, row);
  const auto parts = std::to_array<rd_kafka_vu_t>({
      {.vtype = RD_KAFKA_VTYPE_RKT, .u = {.rkt = topic.handle.get()}},
      {.vtype = RD_KAFKA_VTYPE_PARTITION, .u = {.i32 = partition}},
      {.vtype = RD_KAFKA_VTYPE_MSGFLAGS, .u = {.i = RD_KAFKA_MSG_F_COPY}},
      {.vtype = RD_KAFKA_VTYPE_VALUE, .u = {.mem = {message.payload, message.len}}},
      {.vtype = RD_KAFKA_VTYPE_KEY, .u = {.mem = {message.key, message.key_len}}},
      {.vtype = RD_KAFKA_VTYPE_TIMESTAMP, .u = {.i64 = messages.has_timestamp(row) ? messages.millis(row) : 0}},
      {.vtype = RD_KAFKA_VTYPE_HEADERS, .u = {.headers = headers.get()}},
  });
  while (const Handle<rd_kafka_error_t, rd_kafka_error_destroy> error{
      rd_kafka_produceva(client_->get(), parts.data(), parts.size())}) {
    await_room(rd_kafka_error_code(error.get()), topic);
  }
  std::ignore = headers.release();  // The message owns them now.
  ++unacknowledged_;
}

void Producer::await_room(rd_kafka_resp_err_t refusal, const Topic& topic) {
  if (refusal != RD_KAFKA_RESP_ERR__QUEUE_FULL) {
    serve_events(0);  // An earlier message may have the real cause.
    throw_refusal(refusal, absl::StrCat("topic ", rd_kafka_topic_name(topic.handle.get())));
  }
  await_acknowledgement();
}

void Producer::flush() {
  if (unacknowledged_ > 0) {
    release_partial_batches();
  }
  while (unacknowledged_ > 0) {
    await_acknowledgement();
  }
}

// librdkafka ignores the linger only during this call, which cannot end early while reports wait to be served.
void Producer::release_partial_batches() { rd_kafka_flush(client_->get(), 1); }

void Producer::await_acknowledgement() {
  int64_t next_warning = monotonic_millis() + kSilenceMillis;
  // Each acknowledgement makes room for the request of another partition, whose batch may never fill.
  if (has_wide_topic_) {
    release_partial_batches();
  }
  for (int wait = 2; !serve_events(wait); wait = std::min(2 * wait, kPollMillis)) {
    if (stop_.stop_requested()) {
      throw_outage(describe_outage());
    }
    if (const int64_t now = monotonic_millis(); now >= next_warning) {
      log_warning(absl::StrCat(config_.title, ": ", describe_outage(), " (trying again)"));
      next_warning = now + kWarningMillis;
    }
    release_partial_batches();
  }
}

// Returns whether a message was acknowledged.
bool Producer::serve_events(int wait_millis) {
  client_->keep_in_touch();
  const size_t before = unacknowledged_;
  while (const Handle<rd_kafka_event_t, rd_kafka_event_destroy> event{
      rd_kafka_queue_poll(events_.get(), std::exchange(wait_millis, 0))}) {
    const rd_kafka_resp_err_t code = rd_kafka_event_error(event.get());
    if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_DR) {
      // One report serves all the messages of a request.
      if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
        throw_refusal(code, absl::StrCat("topic ", rd_kafka_topic_name(rd_kafka_event_message_next(event.get())->rkt)));
      }
      unacknowledged_ -= rd_kafka_event_message_count(event.get());
      last_trouble_.clear();
    } else if (rd_kafka_event_error_is_fatal(event.get()) != 0) {
      throw_refusal(code, config_.subscription);
    } else if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
      const Error trouble = config_.properties.security->explain(code, rd_kafka_event_error_string(event.get()));
      if (trouble.kind() != ErrorKind::kOutage) {
        throw_failed(trouble.what());
      }
      last_trouble_ = trouble.what();
    }
  }
  return unacknowledged_ < before;
}

void Producer::call_coordinator(std::string_view action, const std::function<rd_kafka_error_t*()>& call) {
  Handle<rd_kafka_error_t, rd_kafka_error_destroy> error;
  persist([&] {
    error.reset(call());
    if (error && rd_kafka_error_is_retriable(error.get()) != 0) {
      serve_events(0);  // The cause may be a refused login.
      throw_outage(
          absl::StrCat("cannot ", action, " at ", config_.servers(), ": ", rd_kafka_error_string(error.get())));
    }
  });
  if (error) {
    throw_refusal(rd_kafka_error_code(error.get()), absl::StrCat("cannot ", action, " as ", config_.transactional_id));
  }
}

void Producer::claim_transactions() {
  call_coordinator("start transactions", [&] { return rd_kafka_init_transactions(client_->get(), kCallMillis); });
}

void Producer::begin_transaction() {
  call_coordinator("begin a transaction", [&] { return rd_kafka_begin_transaction(client_->get()); });
  transaction_deadline_ = monotonic_millis() + config_.producer.transaction_millis;
}

// While librdkafka looks for the group's coordinator, the call ignores its timeout and may never return. Nothing can
// interrupt it, so it runs on a thread that can be left behind with the client. The next producer fences that one.
rd_kafka_error_t* Producer::send_note_in_time(const Partition& place, const std::string& note) {
  using Failure = Handle<rd_kafka_error_t, rd_kafka_error_destroy>;
  std::packaged_task<Failure()> task([client = client_, group = config_.transactional_id, place, note] {
    return Failure(send_note(*client, group, place, note));
  });
  std::future<Failure> answer = task.get_future();
  std::jthread caller(std::move(task));
  const int64_t deadline = monotonic_millis() + kCallMillis + kSilenceMillis;
  while (answer.wait_for(std::chrono::milliseconds(kPollMillis)) == std::future_status::timeout) {
    if (monotonic_millis() >= deadline) {
      caller.detach();
      return rd_kafka_error_new(RD_KAFKA_RESP_ERR__TIMED_OUT, nullptr);
    }
    client_->keep_in_touch();
  }
  return answer.get().release();
}

void Producer::commit_transaction(const Partition& place, const std::string& note) {
  flush();
  // librdkafka would go on waiting for a coordinator that it has dropped, even once that broker is back.
  if (client_->has_dropped_a_broker()) {
    throw_outage(absl::StrCat("Kafka at ", config_.servers(), ": a broker left, so the transaction starts over"));
  }
  call_coordinator("record the delivery in the group", [&] { return send_note_in_time(place, note); });
  call_coordinator("commit a transaction", [&] { return rd_kafka_commit_transaction(client_->get(), kCallMillis); });
  transaction_deadline_ = INT64_MAX;
}

}  // namespace millrace::kafka
