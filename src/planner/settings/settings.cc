#include "planner/settings/settings.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/format_value.h"
#include "core/parse_value.h"
#include "core/text/suggest.h"
#include "planner/planner.h"
#include "planner/settings/flink_settings.h"
#include "planner/settings/restart_settings.h"
#include "planner/window/firing.h"

namespace millrace {
namespace {

constexpr Option kParallelism{.key = "parallelism.default",
                              .type = OptionType::kInteger,
                              .fallback = "1",
                              .min = 1,
                              .max = 1024,
                              .use = OptionUse::kData,
                              .doc = "Threads per source."};
constexpr Option kRuntimeMode{.key = "execution.runtime-mode",
                              .type = OptionType::kChoice,
                              .fallback = "STREAMING",
                              .choices = "STREAMING|BATCH|AUTOMATIC",
                              .use = OptionUse::kData,
                              .doc = "BATCH refuses sources that never end, and gives only final rows."};
constexpr Option kCheckpointInterval{.key = "execution.checkpointing.interval",
                                     .type = OptionType::kDuration,
                                     .fallback = "0",
                                     .use = OptionUse::kData,
                                     .doc =
                                         "The longest that rows wait before they are sent to a sink; 0 leaves it to "
                                         "the sink's own flush options."};
constexpr Option kCheckpointDirectory{
    .key = "execution.checkpointing.dir",
    .doc =
        "The folder for the job's state: a path, or a `file://`, `hdfs://` or `s3://` URL. "
        "`state.checkpoints.dir` is its older name."};
constexpr Option kOutboxSize{.key = "outbox.max-size",
                             .type = OptionType::kSize,
                             .fallback = "256mb",
                             .min = 1,
                             .use = OptionUse::kData,
                             .doc = "How much output may wait for the sinks before the sources pause."};
constexpr Option kTimeZone{.key = "table.local-time-zone",
                           .fallback = "default",
                           .use = OptionUse::kData,
                           .doc =
                               "The zone of TIMESTAMP_LTZ and the time functions, such as `Asia/Shanghai`; `default` "
                               "is the process's."};
constexpr Option kOverflow{.key = "sql.overflow",
                           .type = OptionType::kChoice,
                           .fallback = "error",
                           .choices = "error|flink",
                           .use = OptionUse::kData,
                           .doc = "Whether overflow is a row error, or wraps integers and makes decimals NULL."};
constexpr Option kLegacyCast{.key = "table.exec.legacy-cast-behaviour",
                             .type = OptionType::kChoice,
                             .fallback = "DISABLED",
                             .choices = "DISABLED|ENABLED",
                             .use = OptionUse::kData,
                             .doc = "ENABLED makes a failed CAST give NULL, as before Flink 1.15."};
constexpr Option kNotNullEnforcer{.key = "table.exec.sink.not-null-enforcer",
                                  .type = OptionType::kChoice,
                                  .fallback = "ERROR",
                                  .choices = "ERROR|DROP",
                                  .use = OptionUse::kData,
                                  .doc = "What happens to a row with NULL in a sink's NOT NULL column."};
constexpr Option kMaterialize{
    .key = "table.exec.sink.upsert-materialize",
    .type = OptionType::kChoice,
    .fallback = "AUTO",
    .choices = "AUTO|NONE|FORCE",
    .use = OptionUse::kData,
    .doc = "NONE keeps no state to put [changes](cdc.md#keys) in order for a sink whose key is not its query's."};
constexpr Option kUnsteadyUpdates{
    .key = "table.optimizer.non-deterministic-update.strategy",
    .type = OptionType::kChoice,
    .fallback = "TRY_RESOLVE",
    .choices = "TRY_RESOLVE|IGNORE",
    .use = OptionUse::kData,
    .doc = "IGNORE keeps no state to make a [retraction](cdc.md#values-that-vary) repeat its row."};
constexpr Option kRepeatedChanges{
    .key = "table.exec.source.cdc-events-duplicate",
    .type = OptionType::kBoolean,
    .fallback = "false",
    .use = OptionUse::kData,
    .doc = "Says that [changes](cdc.md#keys) may come twice, so that they are told apart by the table's primary key."};
constexpr Option kStateTtl{
    .key = "table.exec.state.ttl",
    .type = OptionType::kDuration,
    .fallback = "0",
    .use = OptionUse::kData,
    .doc = "How long a key's [state](state.md) is kept after its last change; 0 keeps it for ever."};
constexpr Option kStateMemory{.key = "state.memory.size",
                              .type = OptionType::kSize,
                              .min = 1,
                              .use = OptionUse::kData,
                              .doc =
                                  "How much memory a job with [state](state.md#memory) may take; the rest of the state "
                                  "lies on the disk. By default "
                                  "a quarter of the machine's, or half of the container's limit if that is less."};
constexpr Option kSpillDirectory{
    .key = "state.spill-directory",
    .doc =
        "Where that rest lies while the job runs. By default the state's folder if it is local, or else `TMPDIR`, "
        "`/var/tmp` or `/tmp`."};
constexpr Option kIdleTimeout{
    .key = "table.exec.source.idle-timeout",
    .type = OptionType::kDuration,
    .fallback = "0",
    .use = OptionUse::kData,
    .doc = "A partition without rows for this long stops holding the watermark back; with 0 it never does."};
constexpr Option kDeadLetters{
    .key = "errors.dead-letter.table",
    .use = OptionUse::kData,
    .doc = "The table that takes [bad rows](running.md#dead-letters), which otherwise stop the job."};
constexpr Option kLateRows{.key = "errors.late-rows",
                           .type = OptionType::kChoice,
                           .fallback = "drop",
                           .choices = "drop|dead-letter",
                           .use = OptionUse::kData,
                           .doc = "Whether [late rows](time.md#late-rows) are only counted, or become dead letters."};
constexpr Option kKeytab{.key = "security.kerberos.login.keytab",
                         .use = OptionUse::kFile,
                         .doc = "The keytab for Kafka tables that use Kerberos and have no `sasl.jaas.config`."};
constexpr Option kPrincipal{.key = "security.kerberos.login.principal",
                            .use = OptionUse::kLogin,
                            .doc = "Whom to log in as with that keytab; by default its first principal."};
constexpr Option kSettings[] = {kDeadLetters,         kLateRows,   kParallelism, kRuntimeMode,    kCheckpointInterval,
                                kCheckpointDirectory, kOutboxSize, kTimeZone,    kOverflow,       kLegacyCast,
                                kNotNullEnforcer,     kKeytab,     kPrincipal,   kMaterialize,    kUnsteadyUpdates,
                                kRepeatedChanges,     kStateTtl,   kStateMemory, kSpillDirectory, kIdleTimeout};

std::string current_key(std::string_view key) {
  key = trim(key);
  if (key == "restart-strategy") {
    return "restart-strategy.type";
  }
  return std::string(key == "state.checkpoints.dir" ? kCheckpointDirectory.key : key);
}

bool has_effect(std::string_view key) { return std::ranges::contains(job_setting_table(), key, &Option::key); }

void require_known(const std::string& key, SourceSpan span) {
  if (has_effect(key) || is_flink_setting(key)) {
    return;
  }
  std::vector<std::string> keys;
  for (const Option& option : job_setting_table()) {
    keys.emplace_back(option.key);
  }
  keys.append_range(flink_setting_keys());
  throw_invalid(absl::StrCat("unknown setting ", quote(key), did_you_mean(key, keys)), span);
}

TimeZone read_zone(const Options& options) {
  const std::string name = options.text(kTimeZone);
  const std::optional<TimeZone> zone = name == kTimeZone.fallback ? TimeZone::local() : TimeZone::find(name);
  if (!zone) {
    options.reject(kTimeZone,
                   absl::StrCat("must name a time zone such as Asia/Shanghai or GMT+08:00, not ", quote(name)));
  }
  return *zone;
}

std::string read_checkpoint_directory(const Options& options) {
  constexpr std::string_view kSchemes[] = {"hdfs:", "webhdfs:", "swebhdfs:", "s3:", "s3a:", "s3p:"};
  const std::string url = options.text(kCheckpointDirectory);
  std::string_view path = url;
  if (!absl::ConsumePrefix(&path, "file://") && !absl::ConsumePrefix(&path, "file:") && path.contains("://") &&
      std::ranges::none_of(kSchemes, [&](std::string_view scheme) { return path.starts_with(scheme); })) {
    throw_unsupported("a checkpoint directory that is not a path or on HDFS or S3", options.span(kCheckpointDirectory));
  }
  return std::string(path);
}

}  // namespace

OptionTable job_setting_table() {
  static const std::vector<Option> kAll = [] {
    std::vector<Option> all(std::from_range, kSettings);
    all.append_range(firing_setting_table());
    all.append_range(restart_setting_table());
    return all;
  }();
  return kAll;
}

Settings::Settings(const RawOptions& initial, const Sandbox* sandbox) : sandbox_(sandbox) {
  read_values();
  for (const RawOption& setting : initial) {
    set(setting);
  }
  initial_ = current_;
  initially_given_ = given_;
}

void Settings::set(const RawOption& setting) {
  RawOption renamed = setting;
  renamed.key = current_key(setting.key);
  require_known(renamed.key, setting.key_span);
  given_[renamed.key] = renamed.value;
  if (!has_effect(renamed.key)) {
    require_harmless(renamed);
    without_effect_.push_back(renamed.key);
    return;
  }
  std::erase_if(current_, [&](const RawOption& old) { return old.key == renamed.key; });
  current_.push_back(renamed);
  read_values();
}

void Settings::reset(const std::string& key, SourceSpan span) {
  const std::string current = current_key(key);
  require_known(current, span);
  std::erase_if(current_, [&](const RawOption& old) { return old.key == current; });
  if (const RawOption* initial = find_option(initial_, current)) {
    current_.push_back(*initial);
  }
  given_.erase(current);
  if (const auto initial = initially_given_.find(current); initial != initially_given_.end()) {
    given_.insert(*initial);
  }
  read_values();
}

void Settings::reset_all() {
  current_ = initial_;
  given_ = initially_given_;
  read_values();
}

std::vector<std::string> Settings::without_effect() const {
  std::vector<std::string> keys = without_effect_;
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  return keys;
}

void Settings::read_values() {
  const Options options = OptionReader(current_, {}, sandbox_).read(job_setting_table());
  job_ = {.parallelism = static_cast<int>(options.number(kParallelism)),
          .checkpoint_interval_millis = options.number(kCheckpointInterval),
          .checkpoint_directory = read_checkpoint_directory(options),
          .outbox_bytes = options.number(kOutboxSize),
          .state_memory_bytes = options.has(kStateMemory) ? options.number(kStateMemory) : 0,
          .spill_directory = options.text(kSpillDirectory),
          .restart = read_restart_policy(options)};
  dead_letter_table_ = {.value = options.text(kDeadLetters), .value_span = options.span(kDeadLetters)};
  functions_ = {.zone = read_zone(options),
                .overflow = options.text(kOverflow) == "flink" ? Overflow::kFlink : Overflow::kError,
                .legacy_cast = options.text(kLegacyCast) == "ENABLED"};
  batch_mode_ = options.text(kRuntimeMode) == "BATCH";
  drops_null_rows_ = options.text(kNotNullEnforcer) == "DROP";
  trusts_sink_keys_ = options.text(kMaterialize) == "NONE";
  repeats_changes_ = options.boolean(kRepeatedChanges);
  state_ttl_millis_ = options.number(kStateTtl);
  idle_millis_ = options.number(kIdleTimeout);
  keytab_ = options.text(kKeytab);
  principal_ = options.text(kPrincipal);
}

}  // namespace millrace
