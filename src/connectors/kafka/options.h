#pragma once

#include "core/options.h"

// The options of the connectors kafka and upsert-kafka. A table may have a source's options as a sink, and the reverse.
namespace millrace::kafka {

inline constexpr Option kTopic{
    .key = "topic", .use = OptionUse::kData, .doc = "The topic, or several with `;` between them."};
inline constexpr Option kTopicPattern{.key = "topic-pattern",
                                      .use = OptionUse::kData,
                                      .doc = "Instead of `topic`: a regular expression for whole names."};
inline constexpr Option kServers{.key = "properties.bootstrap.servers",
                                 .required = true,
                                 .use = OptionUse::kLogin,
                                 .doc = "Brokers, as `host:port,host:port`."};
inline constexpr Option kGroup{.key = "properties.group.id",
                               .use = OptionUse::kData,
                               .doc = "The group whose offsets are committed after delivery."};
inline constexpr Option kProperties{
    .key = "properties.*", .use = OptionUse::kData, .doc = "Properties of Kafka's Java consumer and producer."};
inline constexpr Option kFormat{.key = "format", .use = OptionUse::kData, .doc = "The format of the messages' values."};
inline constexpr Option kValueFormat{
    .key = "value.format", .use = OptionUse::kData, .doc = "Another name for `format`."};
inline constexpr Option kKeyFormat{
    .key = "key.format", .use = OptionUse::kData, .doc = "The format of the messages' keys."};
inline constexpr Option kKeyFields{
    .key = "key.fields", .use = OptionUse::kData, .doc = "The columns that the key holds, with `;` between them."};
inline constexpr Option kKeyPrefix{.key = "key.fields-prefix",
                                   .use = OptionUse::kData,
                                   .doc = "What those columns' names have before their names in the key."};
inline constexpr Option kValueFields{.key = "value.fields-include",
                                     .type = OptionType::kChoice,
                                     .fallback = "ALL",
                                     .choices = "ALL|EXCEPT_KEY",
                                     .use = OptionUse::kData,
                                     .doc = "The columns that the value holds."};
inline constexpr Option kStartMode{.key = "scan.startup.mode",
                                   .type = OptionType::kChoice,
                                   .fallback = "group-offsets",
                                   .choices = "earliest-offset|latest-offset|group-offsets|timestamp|specific-offsets",
                                   .use = OptionUse::kData,
                                   .doc = "Where a job without state starts."};
inline constexpr Option kStartOffsets{
    .key = "scan.startup.specific-offsets",
    .use = OptionUse::kData,
    .doc =
        "Such as `partition:0,offset:42;partition:1,offset:300`. Other partitions start "
        "at the group's offset, or else the earliest."};
inline constexpr Option kStartMillis{.key = "scan.startup.timestamp-millis",
                                     .type = OptionType::kInteger,
                                     .use = OptionUse::kData,
                                     .doc = "For the mode `timestamp`."};
inline constexpr Option kEndMode{.key = "scan.bounded.mode",
                                 .type = OptionType::kChoice,
                                 .fallback = "unbounded",
                                 .choices = "unbounded|latest-offset|group-offsets|timestamp|specific-offsets",
                                 .use = OptionUse::kData,
                                 .doc = "Where the job ends."};
inline constexpr Option kEndOffsets{.key = "scan.bounded.specific-offsets",
                                    .use = OptionUse::kData,
                                    .doc = "The first offsets not to read. Other partitions are not read at all."};
inline constexpr Option kEndMillis{.key = "scan.bounded.timestamp-millis",
                                   .type = OptionType::kInteger,
                                   .use = OptionUse::kData,
                                   .doc = "For the mode `timestamp`."};
inline constexpr Option kDiscovery{.key = "scan.topic-partition-discovery.interval",
                                   .type = OptionType::kDuration,
                                   .fallback = "5min",
                                   .use = OptionUse::kData,
                                   .doc = "How often to look for new partitions and topics; 0 for never."};
inline constexpr Option kParallelism{.key = "scan.parallelism",
                                     .type = OptionType::kInteger,
                                     .min = 1,
                                     .max = 256,
                                     .use = OptionUse::kData,
                                     .doc = "Threads for this table, instead of the job's number."};

inline constexpr Option kPartitioner{
    .key = "sink.partitioner",
    .fallback = "default",
    .use = OptionUse::kData,
    .doc = "`default` and `round-robin` spread records by key, or else in runs; `fixed` writes to partition 0."};
inline constexpr Option kGuarantee{.key = "sink.delivery-guarantee",
                                   .type = OptionType::kChoice,
                                   .fallback = "at-least-once",
                                   .choices = "at-least-once|exactly-once|none",
                                   .use = OptionUse::kData,
                                   .doc = "`exactly-once` writes in transactions. `none` is at least once too."};
inline constexpr Option kSemantic{.key = "sink.semantic",
                                  .type = OptionType::kChoice,
                                  .choices = kGuarantee.choices,
                                  .use = OptionUse::kData,
                                  .doc = "An older name for `sink.delivery-guarantee`."};
inline constexpr Option kTransactionPrefix{
    .key = "sink.transactional-id-prefix",
    .use = OptionUse::kData,
    .doc = "For `exactly-once`: starts the transactional id. No other job may use it with the same table name."};
inline constexpr Option kBufferRows{
    .key = "sink.buffer-flush.max-rows",
    .type = OptionType::kInteger,
    .fallback = "0",
    .use = OptionUse::kData,
    .doc = "Holds changes back until this many wait, and then sends only the last of each key."};
inline constexpr Option kBufferInterval{.key = "sink.buffer-flush.interval",
                                        .type = OptionType::kDuration,
                                        .fallback = "0",
                                        .use = OptionUse::kData,
                                        .doc = "The longest that changes are held back. Set both or neither."};

OptionTable option_table(bool upsert);

}  // namespace millrace::kafka
