#include "connectors/kafka/cluster.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/system/clock.h"

namespace millrace::kafka {
namespace {

constexpr int kPollMillis = 20;
constexpr int64_t kSuspiciousSilenceMillis = 1000;

PartitionList list_at(const std::vector<Partition>& partitions, int64_t offset) {
  Offsets offsets;
  for (const Partition& partition : partitions) {
    offsets[partition] = offset;
  }
  return to_list(offsets);
}

// The items of a result, which librdkafka gives as an array and, through a pointer, their number.
template <typename Item, typename Result>
std::span<Item*> items(Item** (*get)(const Result*, size_t*), const Result* result) {
  size_t count = 0;
  Item** first = get(result, &count);
  return {first, count};
}

rd_kafka_resp_err_t code_of(const rd_kafka_error_t* error) {
  return error != nullptr ? rd_kafka_error_code(error) : RD_KAFKA_RESP_ERR_NO_ERROR;
}

bool is_final(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_INVALID_GROUP_ID:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT:
    case RD_KAFKA_RESP_ERR__INVALID_ARG:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
      return true;
    default:
      return false;
  }
}

}  // namespace

PartitionList to_list(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.number)->offset = offset;
  }
  return list;
}

std::string Partition::label() const { return absl::StrCat("topic ", topic, ", partition ", number); }

Cluster::Cluster(const Properties& properties)
    : properties_(properties),
      client_(std::make_unique<Client>(properties_.client, properties_.security)),
      servers_(properties.client.at("bootstrap.servers")) {}

void Cluster::limit_waits(std::stop_token stop, int millis) {
  stop_ = std::move(stop);
  wait_millis_ = millis;
}

void Cluster::check(rd_kafka_resp_err_t code, std::string_view subject) const {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
    return;
  }
  if (code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__TRANSPORT ||
      code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
    const std::string& reason = client_->last_reason();
    throw_outage(absl::StrCat("cannot reach Kafka at ", servers_, ": ", reason.empty() ? "no answer" : reason,
                              "; check 'properties.bootstrap.servers' and the brokers' advertised listeners"));
  }
  const std::string_view cause =
      code == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID ? "other consumers are active in this group" : rd_kafka_err2str(code);
  throw Error(is_final(code) ? ErrorKind::kFailed : ErrorKind::kOutage,
              absl::StrCat("Kafka at ", servers_, ": ", subject, ": ", cause));
}

Cluster::Event Cluster::ask(rd_kafka_admin_op_t operation,
                            const std::function<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>& send) {
  client_->take_trouble();  // Older trouble says nothing about this question.
  const Queue replies(rd_kafka_queue_new(client_->get()));
  const Handle<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(client_->get(), operation));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), wait_millis_, nullptr, 0);
  send(options.get(), replies.get());
  int64_t suspect_protocol_at = answered_ ? INT64_MAX : monotonic_millis() + kSuspiciousSilenceMillis;
  while (true) {
    Event reply(rd_kafka_queue_poll(replies.get(), kPollMillis));
    const bool all_down = client_->take_trouble().all_brokers_down;
    if (reply) {
      check(rd_kafka_event_error(reply.get()), rd_kafka_event_name(reply.get()));
      answered_ = true;
      return reply;
    }
    if (suspect_protocol_at != INT64_MAX && (all_down || monotonic_millis() >= suspect_protocol_at)) {
      suspect_protocol_at = INT64_MAX;
      properties_.security->require_same_protocol(servers_);
      client_->take_trouble();  // A refusal may have come meanwhile.
    }
    if (all_down || stop_.stop_requested()) {
      check(RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN, "");
    }
  }
}

std::vector<std::string> Cluster::topic_names() {
  // The call below cannot be interrupted, so first see that a broker answers.
  ask(RD_KAFKA_ADMIN_OP_DESCRIBECLUSTER,
      [&](auto* options, auto* replies) { rd_kafka_DescribeCluster(client_->get(), options, replies); });
  const rd_kafka_metadata_t* reply = nullptr;
  check(rd_kafka_metadata(client_->get(), 1, nullptr, &reply, wait_millis_), "the list of topics");
  const Handle<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(reply);
  std::vector<std::string> names;
  for (const rd_kafka_metadata_topic_t& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    const std::string_view name = topic.topic;
    if (name != "__consumer_offsets" && name != "__transaction_state" && name != "__share_group_state") {
      names.emplace_back(name);
    }
  }
  return names;
}

std::vector<Topic> Cluster::describe(const std::vector<std::string>& names) {
  if (names.empty()) {
    return {};
  }
  std::vector<const char*> pointers;
  pointers.reserve(names.size());
  for (const std::string& name : names) {
    pointers.push_back(name.c_str());
  }
  const Handle<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> collection(
      rd_kafka_TopicCollection_of_topic_names(pointers.data(), pointers.size()));
  const Event reply = ask(RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, [&](auto* options, auto* replies) {
    rd_kafka_DescribeTopics(client_->get(), collection.get(), options, replies);
  });
  std::vector<Topic> topics;
  for (const auto* description : items(rd_kafka_DescribeTopics_result_topics, reply.get())) {
    const std::string name = rd_kafka_TopicDescription_name(description);
    const rd_kafka_resp_err_t code = code_of(rd_kafka_TopicDescription_error(description));
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
      continue;
    }
    check(code, "topic " + name);
    const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(description);
    const int64_t high = rd_kafka_Uuid_most_significant_bits(id);
    const int64_t low = rd_kafka_Uuid_least_significant_bits(id);
    topics.push_back(
        {.name = name,
         .id = (high | low) == 0 ? "" : absl::StrCat(absl::Hex(high), "-", absl::Hex(low)),
         .partitions = static_cast<int32_t>(items(rd_kafka_TopicDescription_partitions, description).size())});
  }
  return topics;
}

Offsets Cluster::offsets_at(const std::vector<Partition>& partitions, int64_t when) {
  if (partitions.empty()) {
    return {};
  }
  const Event reply = ask(RD_KAFKA_ADMIN_OP_LISTOFFSETS, [&](auto* options, auto* replies) {
    rd_kafka_AdminOptions_set_isolation_level(options, properties_.read_committed
                                                           ? RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED
                                                           : RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED);
    rd_kafka_ListOffsets(client_->get(), list_at(partitions, when).get(), options, replies);
  });
  Offsets offsets;
  for (const auto* info : items(rd_kafka_ListOffsets_result_infos, reply.get())) {
    const rd_kafka_topic_partition_t& found = *rd_kafka_ListOffsetsResultInfo_topic_partition(info);
    const Partition partition{.topic = found.topic, .number = found.partition};
    check(found.err, partition.label());
    if (found.offset >= 0) {
      offsets[partition] = found.offset;
    }
  }
  if (when < 0 && offsets.size() != partitions.size()) {
    check(RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE, "the partitions' bounds");
  }
  return offsets;
}

Cluster::GroupReply Cluster::group_offsets(const rd_kafka_group_result_t& result) const {
  const std::string subject = absl::StrCat("group ", rd_kafka_group_result_name(&result));
  check(code_of(rd_kafka_group_result_error(&result)), subject);
  const rd_kafka_topic_partition_list_t& list = *rd_kafka_group_result_partitions(&result);
  GroupReply reply;
  for (const rd_kafka_topic_partition_t& found : std::span(list.elems, list.cnt)) {
    check(found.err, subject);
    if (found.offset >= 0) {
      reply.offsets[{.topic = found.topic, .number = found.partition}] = found.offset;
      reply.last_note = std::string_view(static_cast<const char*>(found.metadata), found.metadata_size);
    }
  }
  return reply;
}

Cluster::GroupReply Cluster::ask_coordinator(rd_kafka_admin_op_t operation, const Send& send, GroupResults results) {
  try {
    const Event reply = ask(operation, send);
    return group_offsets(*items(results, reply.get()).front());
  } catch (const Error& error) {
    // These calls never forget a coordinator that has moved; a new client looks for it again.
    if (error.kind() == ErrorKind::kOutage && !stop_.stop_requested()) {
      client_ = std::make_unique<Client>(properties_.client, properties_.security);
    }
    throw;
  }
}

Cluster::GroupReply Cluster::ask_committed(const std::string& group, const std::vector<Partition>& partitions,
                                           bool stable) {
  const Handle<rd_kafka_ListConsumerGroupOffsets_t, rd_kafka_ListConsumerGroupOffsets_destroy> request(
      rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), list_at(partitions, RD_KAFKA_OFFSET_INVALID).get()));
  const auto send = [&](auto* options, auto* replies) {
    auto* requests = request.get();
    rd_kafka_AdminOptions_set_require_stable_offsets(options, stable ? 1 : 0);
    rd_kafka_ListConsumerGroupOffsets(client_->get(), &requests, 1, options, replies);
  };
  return ask_coordinator(RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS, send,
                         rd_kafka_ListConsumerGroupOffsets_result_groups);
}

Offsets Cluster::committed(const std::string& group, const std::vector<Partition>& partitions) {
  return partitions.empty() ? Offsets() : ask_committed(group, partitions, false).offsets;
}

std::string Cluster::committed_note(const std::string& group, const Partition& partition) {
  return ask_committed(group, {partition}, true).last_note;
}

std::optional<size_t> Cluster::largest_batch(const std::vector<Topic>& topics) {
  std::optional<size_t> least;
  for (const Topic& topic : topics) {
    const Handle<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> request(
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.name.c_str()));
    const Event reply = ask(RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, [&](auto* options, auto* replies) {
      auto* requests = request.get();
      rd_kafka_DescribeConfigs(client_->get(), &requests, 1, options, replies);
    });
    for (const auto* resource : items(rd_kafka_DescribeConfigs_result_resources, reply.get())) {
      for (const auto* entry : items(rd_kafka_ConfigResource_configs, resource)) {
        const char* value = rd_kafka_ConfigEntry_value(entry);
        size_t bytes = 0;
        if (std::string_view(rd_kafka_ConfigEntry_name(entry)) == "max.message.bytes" && value != nullptr &&
            absl::SimpleAtoi(value, &bytes)) {
          least = std::min(least.value_or(bytes), bytes);
        }
      }
    }
  }
  return least;
}

void Cluster::commit(const std::string& group, const Offsets& offsets) {
  if (offsets.empty()) {
    return;
  }
  const Handle<rd_kafka_AlterConsumerGroupOffsets_t, rd_kafka_AlterConsumerGroupOffsets_destroy> request(
      rd_kafka_AlterConsumerGroupOffsets_new(group.c_str(), to_list(offsets).get()));
  const auto send = [&](auto* options, auto* replies) {
    auto* requests = request.get();
    rd_kafka_AlterConsumerGroupOffsets(client_->get(), &requests, 1, options, replies);
  };
  ask_coordinator(RD_KAFKA_ADMIN_OP_ALTERCONSUMERGROUPOFFSETS, send, rd_kafka_AlterConsumerGroupOffsets_result_groups);
}

}  // namespace millrace::kafka
