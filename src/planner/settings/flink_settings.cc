#include "planner/settings/flink_settings.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/parse_value.h"

namespace millrace {
namespace {

// Families of keys about the JVM, the cluster and the tuning of Flink's own operators, by how they start.
constexpr std::string_view kFamilies =
    "akka. blob. classloader. client. cluster. containerized. dstl. env. execution.async-state. execution.batch "
    "execution.buffer-timeout execution.checkpointing.file-merging. execution.checkpointing.unaligned execution.sort "
    "external-resource flink.hadoop. fs. heartbeat. high-availability historyserver. io. jobmanager. kubernetes. "
    "metrics. pekko. python. queryable-state. resourcemanager. rest. s3. security. slot. "
    "slotmanager. sql-client. sql-gateway. state.backend state.changelog. state.latency-track. state.size-track. "
    "table.exec.async- table.exec.delta-join. table.exec.hive. table.exec.local-hash-agg. "
    "table.exec.resource. table.exec.sink.upsert-materialize table.exec.sort. table.exec.spill-compression. "
    "table.generated-code. table.optimizer. table.plan. task. taskmanager. traces. web. yarn. ";

// Keys near those with an effect are listed whole, so that a misspelling among them is caught.
constexpr std::string_view kKeys =
    "execution.allow-client-job-configurations execution.attached execution.checkpointing.aligned-checkpoint-timeout "
    "execution.checkpointing.alignment-timeout execution.checkpointing.approximate-local-recovery "
    "execution.checkpointing.checkpoints-after-tasks-finish "
    "execution.checkpointing.checkpoints-after-tasks-finish.enabled execution.checkpointing.cleaner.parallel-mode "
    "execution.checkpointing.create-subdir execution.checkpointing.data-inline-threshold "
    "execution.checkpointing.externalized-checkpoint-retention execution.checkpointing.incremental "
    "execution.checkpointing.interval-during-backlog execution.checkpointing.local-backup.dirs "
    "execution.checkpointing.local-backup.enabled execution.checkpointing.max-concurrent-checkpoints "
    "execution.checkpointing.min-pause execution.checkpointing.mode execution.checkpointing.num-retained "
    "execution.checkpointing.prefer-checkpoint-for-recovery "
    "execution.checkpointing.recover-without-channel-state.checkpoint-id execution.checkpointing.savepoint-dir "
    "execution.checkpointing.snapshot-compression execution.checkpointing.storage execution.checkpointing.timeout "
    "execution.checkpointing.tolerable-failed-checkpoints execution.checkpointing.write-buffer-size "
    "execution.job-listeners execution.job-status-changed-listeners execution.max-parallelism execution.parallelism "
    "execution.planner execution.program-config.enabled execution.program-config.wildcards execution.result-mode "
    "execution.savepoint-restore-mode execution.savepoint.ignore-unclaimed-state "
    "execution.shutdown-on-application-finish execution.shutdown-on-attached-exit "
    "execution.state-recovery.approximate-local-recovery execution.state-recovery.claim-mode "
    "execution.state-recovery.from-local execution.state-recovery.ignore-unclaimed-state "
    "execution.state-recovery.without-channel-state.checkpoint-id execution.submit-failed-job-on-application-error "
    "execution.target execution.type pipeline.auto-generate-uids pipeline.auto-type-registration "
    "pipeline.auto-watermark-interval pipeline.cached-files pipeline.classpaths pipeline.closure-cleaner-level "
    "pipeline.force-avro pipeline.force-kryo pipeline.force-kryo-avro pipeline.generic-types "
    "pipeline.global-job-parameters pipeline.jars pipeline.jobvertex-parallelism-overrides pipeline.max-parallelism "
    "pipeline.name pipeline.object-reuse pipeline.operator-chaining "
    "pipeline.operator-chaining.chain-operators-with-different-max-parallelism pipeline.operator-chaining.enabled "
    "pipeline.serialization-config pipeline.time-characteristic pipeline.vertex-description-mode "
    "pipeline.vertex-name-include-index-prefix pipeline.watermark-alignment.allow-unaligned-source-splits "
    "state.checkpoint-storage state.checkpoint.cleaner.parallel-mode state.checkpoints.create-subdir "
    "state.checkpoints.num-retained state.savepoints.dir state.storage.fs.memory-threshold "
    "state.storage.fs.write-buffer-size table.catalog-modification.listeners table.display.max-column-width "
    "table.dml-sync table.exec.deduplicate.insert-and-updateafter-sensitive.enabled "
    "table.exec.deduplicate.insert-update-after-sensitive-enabled "
    "table.exec.deduplicate.mini-batch.compact-changes-enabled "
    "table.exec.deduplicate.mini-batch.compact-changes.enabled table.exec.disabled-operators "
    "table.exec.interval-join.min-cleanup-interval table.exec.legacy-transformation-uids "
    "table.exec.mini-batch.allow-latency table.exec.mini-batch.enabled table.exec.mini-batch.size "
    "table.exec.operator-fusion-codegen.enabled table.exec.range-sort.enabled table.exec.rank.topn-cache-size "
    "table.exec.shuffle-mode table.exec.simplify-operator-name-enabled table.exec.sink.keyed-shuffle "
    "table.exec.sink.legacy-transformation-uids table.exec.sink.rowtime-inserter "
    "table.exec.topn-cache-size table.exec.topn.cache-size table.exec.uid.format table.exec.uid.generation "
    "table.exec.unbounded-over.version table.exec.window-agg.buffer-size-limit table.planner "
    "table.resources.download-dir table.rtas-ctas.atomicity-enabled ";

// Settings that change results, each with the one value that asks for what Millrace does.
struct ResultSetting {
  std::string_view key;
  std::string_view honoured_value;
};
constexpr ResultSetting kResultSettings[] = {
    {"execution.savepoint.path", ""},
    {"execution.state-recovery.path", ""},
    {"table.builtin-catalog-name", "default_catalog"},
    {"table.builtin-database-name", "default_database"},
    {"table.catalog-store.kind", "generic_in_memory"},
    {"table.column-expansion-strategy", ""},
    {"table.dynamic-table-options.enabled", "true"},
    {"table.exec.sink.nested-constraint-enforcer", "IGNORE"},
    {"table.exec.sink.type-length-enforcer", "IGNORE"},
    {"table.legacy-nested-row-nullability", "false"},
    {"table.sql-dialect", "default"},
};

std::vector<std::string_view> words(std::string_view list) { return absl::StrSplit(list, ' ', absl::SkipEmpty()); }

}  // namespace

bool is_flink_setting(std::string_view key) {
  return std::ranges::contains(kResultSettings, key, &ResultSetting::key) || std::ranges::contains(words(kKeys), key) ||
         std::ranges::any_of(words(kFamilies), [&](std::string_view start) { return key.starts_with(start); });
}

std::vector<std::string> flink_setting_keys() {
  std::vector<std::string> keys = absl::StrSplit(kKeys, ' ', absl::SkipEmpty());
  for (const ResultSetting& setting : kResultSettings) {
    keys.emplace_back(setting.key);
  }
  return keys;
}

void require_harmless(const RawOption& setting) {
  const auto* found = std::ranges::find(kResultSettings, setting.key, &ResultSetting::key);
  if (found != std::end(kResultSettings) && !absl::EqualsIgnoreCase(trim(setting.value), found->honoured_value)) {
    const std::string but =
        found->honoured_value.empty() ? "" : absl::StrCat(" with a value other than '", found->honoured_value, "'");
    throw_unsupported(absl::StrCat("the setting '", setting.key, "'", but), setting.key_span);
  }
}

}  // namespace millrace
