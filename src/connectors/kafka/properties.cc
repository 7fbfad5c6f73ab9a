#include "connectors/kafka/properties.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "connectors/kafka/client.h"
#include "core/format_value.h"
#include "core/text/suggest.h"

namespace millrace::kafka {
namespace {

struct Passed {
  std::string_view java;
  std::string_view native;  // Empty if it is the same.
  // For a number, librdkafka's range. Java's is wider, so a number outside it becomes the nearest inside.
  int64_t least = 0;
  int64_t most = 0;
};

// Only listed names reach librdkafka, some of whose own would run a command or load a library.
constexpr auto kPassed = std::to_array<Passed>({
    {"broker.address.family"},
    {"check.crcs"},
    {"client.id"},
    {"client.id.prefix", "client.id"},
    {"client.rack"},
    {"connections.max.idle.ms", "", 0, INT32_MAX},
    {"fetch.max.bytes", "", 1000, 1'000'000'000},  // That of message.max.bytes, which follows it.
    {"fetch.max.wait.ms", "fetch.wait.max.ms", 0, 300'000},
    {"fetch.min.bytes", "", 1, 100'000'000},
    {"max.partition.fetch.bytes", "", 1, 1'000'000'000},
    {"metadata.max.age.ms", "topic.metadata.refresh.interval.ms", 100, 3'600'000},  // To librdkafka, 0 is never.
    {"queued.max.messages.kbytes"},
    {"queued.min.messages"},
    {"receive.buffer.bytes", "socket.receive.buffer.bytes", 0, 100'000'000},
    {"reconnect.backoff.max.ms", "", 0, 3'600'000},
    {"reconnect.backoff.ms", "", 0, 3'600'000},
    {"request.timeout.ms", "socket.timeout.ms", 10, 300'000},
    {"retry.backoff.max.ms", "", 1, 300'000},
    {"retry.backoff.ms", "", 1, 300'000},
    {"send.buffer.bytes", "socket.send.buffer.bytes", 0, 100'000'000},
    {"socket.connection.setup.timeout.ms", "", 1000, INT32_MAX},
});

// These steer group membership, the Java client's own parts, or what the outbox decides. As in Flink, partitions are
// assigned without joining a group.
constexpr auto kWithoutEffect = std::to_array<std::string_view>({"allow.auto.create.topics",
                                                                 "auto.commit.interval.ms",
                                                                 "auto.include.jmx.reporter",
                                                                 "batch.size",
                                                                 "bootstrap.resolve.timeout.ms",
                                                                 "buffer.memory",
                                                                 "buffer.memory.allocation.strategy",
                                                                 "client.dns.lookup",
                                                                 "compression.gzip.level",
                                                                 "compression.lz4.level",
                                                                 "compression.zstd.level",
                                                                 "delivery.timeout.ms",
                                                                 "enable.auto.commit",
                                                                 "enable.metrics.push",
                                                                 "exclude.internal.topics",
                                                                 "flink.partition-discovery.interval-millis",
                                                                 "group.instance.id",
                                                                 "group.protocol",
                                                                 "group.remote.assignor",
                                                                 "heartbeat.interval.ms",
                                                                 "key.deserializer",
                                                                 "key.serializer",
                                                                 "linger.ms",
                                                                 "max.in.flight.requests.per.connection",
                                                                 "max.poll.interval.ms",
                                                                 "max.poll.records",
                                                                 "metadata.cluster.check.enable",
                                                                 "metadata.max.idle.ms",
                                                                 "metadata.recovery.strategy",
                                                                 "metadata.recovery.rebootstrap.trigger.ms",
                                                                 "config.providers",
                                                                 "security.providers",
                                                                 "metric.reporters",
                                                                 "metrics.num.samples",
                                                                 "metrics.recording.level",
                                                                 "metrics.sample.window.ms",
                                                                 "partition.assignment.strategy",
                                                                 "partition.discovery.interval.ms",
                                                                 "partitioner.adaptive.partitioning.enable",
                                                                 "partitioner.availability.timeout.ms",
                                                                 "partitioner.rack.aware",
                                                                 "rebalance.timeout.ms",
                                                                 "register.consumer.metrics",
                                                                 "retries",
                                                                 "session.timeout.ms",
                                                                 "socket.connection.setup.timeout.max.ms",
                                                                 "transactional.id",
                                                                 "value.deserializer",
                                                                 "value.serializer",
                                                                 "zookeeper.connect"});

// Millrace acts on these itself. One table's options may serve both reading and writing.
constexpr auto kOwn = std::to_array<std::string_view>(
    {"acks", "auto.offset.reset", "bootstrap.servers", "commit.offsets.on.checkpoint", "compression.type",
     "default.api.timeout.ms", "enable.idempotence", "group.id", "isolation.level", "max.block.ms", "max.request.size",
     "partitioner.class", "partitioner.ignore.keys", "security.protocol", "transaction.timeout.ms"});

[[noreturn]] void reject(const RawOption& property, std::string_view problem) {
  throw_invalid(absl::StrCat("option 'properties.", property.key, "' ", problem), property.value_span);
}

size_t choose(const RawOption& property, std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find(choices, absl::AsciiStrToLower(property.value));
  if (found == choices.end()) {
    std::string problem = "must be one of";
    for (const std::string_view choice : choices) {
      absl::StrAppend(&problem, " ", choice, ",");
    }
    reject(property, absl::StrCat(problem, " not ", quote(property.value)));
  }
  return found - choices.begin();
}

int64_t read_number(const RawOption& property, int64_t least) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(property.value, &number) || number < least) {
    reject(property, absl::StrCat("must be a whole number of at least ", least, ", not ", quote(property.value)));
  }
  return number;
}

void pass_on(const RawOption& property, const Passed& passed, Properties& properties) {
  const std::string native(passed.native.empty() ? passed.java : passed.native);
  std::string value = property.value;
  // Java's -1 for "the system's default" or "never" is librdkafka's 0.
  if (int64_t number = 0; passed.most > 0 && absl::SimpleAtoi(value, &number) && number >= -1) {
    value = absl::StrCat(std::clamp(number, passed.least, passed.most));
  }
  if (const std::optional<std::string> problem = check_client_setting(native, value)) {
    reject(property, absl::StrCat("is not valid: ", absl::StripAsciiWhitespace(*problem)));
  }
  properties.client[native] = value;
}

// Returns whether the property is one that Millrace acts on itself.
bool read_own(const RawOption& property, Properties& properties) {
  const std::string& key = property.key;
  if (key == "auto.offset.reset") {
    properties.reset = static_cast<OffsetReset>(choose(property, {"none", "earliest", "latest"}));
  } else if (key == "isolation.level") {
    properties.read_committed = choose(property, {"read_uncommitted", "read_committed"}) == 1;
  } else if (key == "commit.offsets.on.checkpoint") {
    properties.commit_offsets = choose(property, {"false", "true"}) == 1;
  } else if (key == "default.api.timeout.ms") {
    properties.first_contact_millis = read_number(property, 0);
  } else {
    return false;
  }
  return true;
}

void read_producer_property(const RawOption& property, ProducerProperties& producer) {
  const std::string& key = property.key;
  if (key == "acks") {
    producer.all_replicas = choose(property, {"all", "-1", "1", "0"}) < 2;
  } else if (key == "enable.idempotence") {
    producer.idempotent = choose(property, {"false", "true"}) == 1;
  } else if (key == "compression.type") {
    producer.compressed = choose(property, {"none", "gzip", "snappy", "lz4", "zstd"}) > 0;
    producer.client[key] = absl::AsciiStrToLower(property.value);
  } else if (key == "max.request.size") {
    constexpr int64_t kLargestRequest = 1'000'000'000;  // librdkafka's.
    producer.max_request_bytes = std::min(read_number(property, 1), kLargestRequest);
  } else if (key == "max.block.ms") {
    producer.max_block_millis = read_number(property, 0);
  } else if (key == "metadata.max.age.ms") {
    producer.metadata_millis = read_number(property, 0);
  } else if (key == "transaction.timeout.ms") {
    producer.transaction_millis = std::min<int64_t>(read_number(property, 1000), INT32_MAX);
  } else if (key == "partitioner.class" && !property.value.ends_with(".DefaultPartitioner")) {
    throw_unsupported("a Java class as the partitioner", property.value_span);
  } else if (key == "partitioner.ignore.keys" && choose(property, {"false", "true"}) == 1) {
    throw_unsupported("choosing partitions without regard to the keys", property.value_span);
  }
}

[[noreturn]] void reject_unknown(const RawOption& property) {
  std::vector<std::string> known(kWithoutEffect.begin(), kWithoutEffect.end());
  known.insert(known.end(), kOwn.begin(), kOwn.end());
  for (const Passed& passed : kPassed) {
    known.emplace_back(passed.java);
  }
  const std::optional<std::string> near = closest(property.key, known);
  throw_invalid(absl::StrCat("unknown Kafka property ", quote("properties." + property.key),
                             near ? absl::StrCat("; did you mean 'properties.", *near, "'?") : ""),
                property.key_span);
}

}  // namespace

bool is_security_property(std::string_view key) {
  return key.starts_with("sasl.") || key.starts_with("ssl.") || key.starts_with("kerberos.");
}

Properties translate_properties(const RawOptions& java) {
  Properties properties;
  for (const RawOption& property : java) {
    const std::string& key = property.key;
    if (is_security_property(key)) {
      continue;
    }
    if (const auto* passed = std::ranges::find(kPassed, key, &Passed::java); passed != kPassed.end()) {
      pass_on(property, *passed, properties);
    } else if (key == "interceptor.classes") {
      throw_unsupported("Java interceptors", property.key_span);
    } else if (!read_own(property, properties) && !std::ranges::contains(kOwn, key) &&
               !std::ranges::contains(kWithoutEffect, key)) {
      reject_unknown(property);
    }
  }
  properties.client["isolation.level"] = properties.read_committed ? "read_committed" : "read_uncommitted";
  return properties;
}

ProducerProperties translate_producer_properties(const RawOptions& java) {
  ProducerProperties producer;
  for (const RawOption& property : java) {
    read_producer_property(property, producer);
  }
  // As in Java, asking for fewer acknowledgements turns idempotence off. At least the leader's is awaited.
  producer.idempotent &= producer.all_replicas;
  producer.client["acks"] = producer.all_replicas ? "all" : "1";
  return producer;
}

}  // namespace millrace::kafka
