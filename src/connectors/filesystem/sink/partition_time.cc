#include "connectors/filesystem/sink/partition_time.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "connectors/filesystem/options.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/parse_value.h"
#include "core/text/percent_decode.h"

namespace millrace::files {

PartitionTime::PartitionTime(const Options& options) : pattern_(options.text(kTimePattern)) {
  if (options.text(kTimeExtractor) != kTimeExtractor.fallback) {
    throw_unsupported("a Java class as the partition time extractor", options.span(kTimeExtractor));
  }
  if (options.has(kTimeFormat)) {
    const DatePattern& format = format_.emplace(options.text(kTimeFormat), DateDialect::kDateTimeFormatter);
    if (!format.problem().empty()) {
      options.reject(kTimeFormat, absl::StrCat("is not a valid pattern: ", format.problem()));
    }
    if (!format.supported()) {
      throw_unsupported("names of zones or of periods of the day in a partition's time", options.span(kTimeFormat));
    }
  }
  const std::optional<TimeZone> zone = TimeZone::find(options.text(kWatermarkZone));
  if (!zone) {
    options.reject(kWatermarkZone, "must name a time zone such as Asia/Shanghai or GMT+08:00");
  }
  zone_ = zone.value_or(TimeZone());
}

std::optional<Timestamp> PartitionTime::parse(const std::string& text) const {
  if (format_) {
    return format_->parse(text).transform([](const WallTime& time) { return time.wall; });
  }
  Timestamp time;
  return parse_timestamp(text, TimeSyntax::kLenient, time) == Parsed::kOk ? std::optional(time) : std::nullopt;
}

std::optional<int64_t> PartitionTime::of(const std::string& partition) const {
  std::vector<std::pair<std::string, std::string>> values;
  for (const std::string_view folder : absl::StrSplit(partition, '/', absl::SkipEmpty())) {
    const size_t equals = folder.find('=');
    values.emplace_back("$" + percent_decode(folder.substr(0, equals)), percent_decode(folder.substr(equals + 1)));
  }
  const std::string text =
      pattern_.empty() && !values.empty() ? values.front().second : absl::StrReplaceAll(pattern_, values);
  const std::optional<Timestamp> wall = parse(text);
  if (!wall) {
    log_warning(absl::StrCat("partition ", quote(partition), " is committed only when the job finishes, since ",
                             quote(text), " is not a time; see '", kTimePattern.key, "' and '", kTimeFormat.key, "'"));
    return std::nullopt;
  }
  return (zone_.to_instant(wall->seconds) * 1000) + (wall->nanos / 1'000'000);
}

}  // namespace millrace::files
