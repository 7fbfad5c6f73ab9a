#include "connectors/kafka/assignment.h"

#include <xxhash.h>

#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/text/suggest.h"

namespace millrace::kafka {
namespace {

constexpr std::string_view kResetOption = "'properties.auto.offset.reset'";

std::string end_key(const Partition& partition) { return position_key(partition) + "/end"; }
std::string id_key(const std::string& topic) { return topic + "/id"; }
std::string id_key(const Partition& partition) { return position_key(partition) + "/id"; }

// Adds the entries of `fallback` that `offsets` lacks.
Offsets or_else(Offsets offsets, const Offsets& fallback) {
  offsets.insert(fallback.begin(), fallback.end());
  return offsets;
}

// Works out the offsets at the start of a job.
class Planner {
 public:
  Planner(const SourceConfig& config, Cluster& cluster, const std::vector<Topic>& topics)
      : config_(config),
        cluster_(cluster),
        partitions_(partitions_of(topics)),
        earliest_(cluster.offsets_at(partitions_, Cluster::kEarliest)),
        latest_(cluster.offsets_at(partitions_, Cluster::kLatest)) {}

  const Offsets& earliest() const { return earliest_; }
  const Offsets& latest() const { return latest_; }

  Offsets first_start(bool take_over) {
    if (!take_over) {
      return by_start_mode();
    }
    if (config_.group.empty()) {
      throw_failed(absl::StrCat(config_.title, ": --take-over needs 'properties.group.id'"));
    }
    Offsets committed = cluster_.committed(config_.group, partitions_);
    if (committed.empty() && !partitions_.empty()) {
      throw_failed(absl::StrCat(config_.title, ": there is nothing to take over: group ", config_.group,
                                " has no committed offsets for ", config_.subscription));
    }
    if (committed.size() == partitions_.size()) {
      return committed;
    }
    Offsets starts = or_else(committed, by_start_mode());
    for (const auto& [partition, offset] : starts) {
      if (!committed.contains(partition)) {
        log_warning(absl::StrCat(config_.title, ": group ", config_.group, " has no offset to take over for ",
                                 partition.label(), "; 'scan.startup.mode' starts it at offset ", offset));
      }
    }
    return starts;
  }

  Offsets ends(const Bound& bound) {
    switch (bound.mode) {
      case Bound::Mode::kTimestamp:
        return or_else(cluster_.offsets_at(partitions_, bound.millis), latest_);
      case Bound::Mode::kSpecific:
        return or_else(specific(bound), earliest_);
      case Bound::Mode::kGroup:
        return all_committed("so the job has no end; choose another 'scan.bounded.mode'");
      default:
        return latest_;
    }
  }

 private:
  Offsets by_start_mode() {
    const Bound& bound = config_.start;
    switch (bound.mode) {
      case Bound::Mode::kEarliest:
        return earliest_;
      case Bound::Mode::kLatest:
        return latest_;
      case Bound::Mode::kTimestamp:
        return or_else(cluster_.offsets_at(partitions_, bound.millis), latest_);
      case Bound::Mode::kSpecific: {
        const Offsets given = specific(bound);
        const bool ask_group = !config_.group.empty() && given.size() < partitions_.size();
        return or_else(or_else(given, ask_group ? cluster_.committed(config_.group, partitions_) : Offsets()),
                       earliest_);
      }
      case Bound::Mode::kGroup:
        break;
    }
    if (config_.properties.reset == OffsetReset::kFail) {
      return all_committed(absl::StrCat("so the job has no start; set ", kResetOption,
                                        " to 'earliest' or 'latest', or choose another 'scan.startup.mode'"));
    }
    return or_else(cluster_.committed(config_.group, partitions_),
                   config_.properties.reset == OffsetReset::kEarliest ? earliest_ : latest_);
  }

  Offsets specific(const Bound& bound) const {
    Offsets offsets;
    for (const auto& [number, offset] : bound.offsets) {
      const Partition partition{.topic = config_.topics.front(), .number = number};
      if (!earliest_.contains(partition)) {
        throw_failed(absl::StrCat(config_.title, ": the specific offsets name partition ", number, ", but topic ",
                                  partition.topic, " has ", count_of(partitions_.size(), "partition")));
      }
      offsets[partition] = offset;
    }
    return offsets;
  }

  Offsets all_committed(std::string_view consequence) {
    Offsets committed = cluster_.committed(config_.group, partitions_);
    for (const Partition& partition : partitions_) {
      if (!committed.contains(partition)) {
        throw_failed(
            absl::StrCat(partition.label(), ": group ", config_.group, " has no committed offset, ", consequence));
      }
    }
    return committed;
  }

  const SourceConfig& config_;
  Cluster& cluster_;
  std::vector<Partition> partitions_;
  Offsets earliest_;
  Offsets latest_;
};

std::string describe_recreated(const std::string& topic) {
  return absl::StrCat("topic ", topic,
                      " is not the one that the job was reading: it was deleted and created again, or this is "
                      "another cluster");
}

// A partition that appeared while the job was stopped is read from its start, whatever the start mode. A topic that was
// added to the table's list follows the start mode.
Offsets resumed_start(const SourceConfig& config, Cluster& cluster, std::vector<Topic> topics, const Offsets& earliest,
                      const Positions& stored) {
  std::erase_if(topics, [&](const Topic& topic) {
    return config.pattern || stored.contains(position_key({.topic = topic.name}));
  });
  Offsets offsets = or_else(topics.empty() ? Offsets() : Planner(config, cluster, topics).first_start(false), earliest);
  for (const auto& [partition, offset] : offsets) {
    if (!stored.contains(position_key(partition))) {
      log_info(
          absl::StrCat(config.title, ": ", partition.label(), " is new to this job; reading it from offset ", offset));
    }
  }
  return offsets;
}

// The partitions whose topic was deleted and created again since their positions were stored, which therefore mean
// nothing.
std::set<Partition> find_recreated(const SourceConfig& config, const std::vector<Topic>& topics, const Share& share,
                                   const Positions& stored) {
  std::set<Partition> recreated;
  for (const Topic& topic : topics) {
    const size_t before = recreated.size();
    for (const Partition& partition : partitions_of({topic})) {
      const auto id = stored.find(stored.contains(id_key(partition)) ? id_key(partition) : id_key(topic.name));
      if (id != stored.end() && !topic.id.empty() && id->second != topic.id &&
          (share.prepares() || owns(share, partition))) {
        recreated.insert(partition);
      }
    }
    if (recreated.size() == before) {
      continue;
    }
    const std::string fact = describe_recreated(topic.name);
    if (config.properties.reset == OffsetReset::kFail) {
      throw_failed(absl::StrCat(fact, ". To read the new one from its start, set ", kResetOption, " = 'earliest'"));
    }
    log_warning(absl::StrCat(fact, "; reading the new one from its start"));
  }
  return recreated;
}

std::vector<Assignment> to_assignments(const std::vector<Topic>& topics, const Offsets& next, const Offsets& latest) {
  std::map<std::string, std::string> ids;
  for (const Topic& topic : topics) {
    ids[topic.name] = topic.id;
  }
  std::vector<Assignment> assignments;
  for (const auto& [partition, offset] : next) {
    assignments.push_back(
        {.partition = partition, .topic_id = ids[partition.topic], .next = offset, .latest = latest.at(partition)});
  }
  return assignments;
}

}  // namespace

std::string position_key(const Partition& partition) { return absl::StrCat(partition.topic, "/", partition.number); }

bool owns(const Share& share, const Partition& partition) {
  return share.owns(uint64_t{XXH32(partition.topic.data(), partition.topic.size(), 0)} + partition.number);
}

Offsets next_offsets(const Positions& positions) {
  Offsets offsets;
  for (const auto& [key, position] : positions) {
    const size_t slash = key.find('/');
    Partition partition{.topic = key.substr(0, slash)};
    if (slash != std::string::npos && absl::SimpleAtoi(key.substr(slash + 1), &partition.number)) {
      offsets[partition] = stored_number(positions, key).value_or(0);
    }
  }
  return offsets;
}

void record(const Assignment& assignment, Positions& positions) {
  positions[position_key(assignment.partition)] = absl::StrCat(assignment.next);
  if (assignment.id_is_own && !assignment.topic_id.empty()) {
    positions[id_key(assignment.partition)] = assignment.topic_id;
  } else if (!assignment.topic_id.empty()) {
    positions.erase(id_key(assignment.partition));
    positions[id_key(assignment.partition.topic)] = assignment.topic_id;
  }
  if (assignment.end == INT64_MAX) {
    positions.erase(end_key(assignment.partition));
  } else {
    positions[end_key(assignment.partition)] = absl::StrCat(assignment.end);
  }
}

std::vector<Topic> find_topics(const SourceConfig& config, Cluster& cluster, bool required) {
  if (config.pattern) {
    std::vector<std::string> names = cluster.topic_names();
    std::erase_if(names, std::not_fn(*config.pattern));
    return cluster.describe(names);
  }
  std::vector<Topic> topics = cluster.describe(config.topics);
  for (const std::string& name : config.topics) {
    if (required && !std::ranges::contains(topics, name, &Topic::name)) {
      throw_failed(absl::StrCat("topic ", name, " does not exist at ", config.properties.client.at("bootstrap.servers"),
                                did_you_mean(name, cluster.topic_names())));
    }
  }
  return topics;
}

std::vector<Partition> partitions_of(const std::vector<Topic>& topics) {
  std::vector<Partition> partitions;
  for (const Topic& topic : topics) {
    for (int32_t number = 0; number < topic.partitions; ++number) {
      partitions.push_back({.topic = topic.name, .number = number});
    }
  }
  return partitions;
}

std::vector<std::string> require_same_topics(Cluster& cluster, const std::map<std::string, std::string>& ids) {
  std::vector<std::string> names;
  names.reserve(ids.size());
  for (const auto& [name, id] : ids) {
    names.push_back(name);
  }
  for (const Topic& topic : cluster.describe(names)) {
    const std::string& id = ids.at(topic.name);
    if (!id.empty() && !topic.id.empty() && id != topic.id) {
      throw_failed(absl::StrCat(describe_recreated(topic.name),
                                ". To read the new one from its start, run the job again with ", kResetOption,
                                " = 'earliest'"));
    }
    std::erase(names, topic.name);
  }
  return names;
}

std::vector<Assignment> assign_at_start(const SourceConfig& config, Cluster& cluster, const SourceStart& start,
                                        const Positions& stored) {
  const std::vector<Topic> topics = find_topics(config, cluster, true);
  const std::set<Partition> recreated = find_recreated(config, topics, start.share, stored);
  Planner planner(config, cluster, topics);
  const Offsets starts = start.resumed ? resumed_start(config, cluster, topics, planner.earliest(), stored)
                                       : planner.first_start(start.take_over);
  std::vector<Assignment> assignments = to_assignments(topics, starts, planner.latest());
  std::erase_if(assignments,
                [&](const Assignment& each) { return start.share.has_peers() && !owns(start.share, each.partition); });
  const Offsets ends = config.end ? planner.ends(*config.end) : Offsets();
  // An end that depends on the moment of asking is fixed at the first start.
  const bool keeps_end =
      config.end && (config.end->mode == Bound::Mode::kLatest || config.end->mode == Bound::Mode::kGroup);
  for (Assignment& assignment : assignments) {
    const Partition& partition = assignment.partition;
    const auto restore = [&](const std::string& key, int64_t fallback) {
      return recreated.contains(partition) ? fallback : stored_number(stored, key).value_or(fallback);
    };
    const auto shared_id = stored.find(id_key(partition.topic));
    assignment.id_is_own =
        start.share.has_peers() && (shared_id == stored.end() || shared_id->second != assignment.topic_id);
    assignment.next = restore(position_key(partition), assignment.next);
    if (config.end) {
      assignment.end = keeps_end ? restore(end_key(partition), ends.at(partition)) : ends.at(partition);
    }
    // Under read_committed an open transaction holds `latest` back, so only the broker can tell what is past the end.
    const int64_t earliest = planner.earliest().at(partition);
    if (assignment.next < std::min(earliest, assignment.end) ||
        (assignment.next > assignment.latest && !config.properties.read_committed)) {
      assignment.next = reset_position(config, partition, assignment.next, earliest, assignment.latest);
    }
  }
  return assignments;
}

std::vector<Assignment> assign_from_earliest(Cluster& cluster, const std::vector<Topic>& topics,
                                             const std::vector<Partition>& partitions) {
  return to_assignments(topics, cluster.offsets_at(partitions, Cluster::kEarliest),
                        cluster.offsets_at(partitions, Cluster::kLatest));
}

int64_t accept_truncation(const SourceConfig& config, const Partition& partition, int64_t wanted, int64_t end) {
  const std::string fact = absl::StrCat(partition.label(), ": Kafka has replaced the records from offset ", end,
                                        " on, which the job had read up to ", wanted);
  if (config.properties.reset == OffsetReset::kFail) {
    throw_failed(absl::StrCat(fact, ". The next run goes on from ", wanted, "; with ", kResetOption,
                              " set, a running job reads the replacements"));
  }
  log_warning(absl::StrCat(fact, "; reading the replacements"));
  return end;
}

int64_t reset_position(const SourceConfig& config, const Partition& partition, int64_t wanted, int64_t earliest,
                       int64_t latest) {
  if (wanted >= earliest && wanted <= latest) {
    return wanted;
  }
  const bool too_old = wanted < earliest;
  const std::string fact =
      absl::StrCat(partition.label(), ": wanted offset ", wanted, ", but ",
                   too_old ? absl::StrCat("the earliest is ", earliest, ": Kafka has deleted the records between")
                           : absl::StrCat("the log ends at ", latest));
  if (config.properties.reset == OffsetReset::kFail) {
    throw_failed(absl::StrCat(fact, ". To go on from the earliest, set ", kResetOption, " = 'earliest'"));
  }
  const int64_t next = config.properties.reset == OffsetReset::kEarliest ? earliest : latest;
  log_warning(absl::StrCat(fact, "; going on from ", next,
                           too_old ? absl::StrCat(", with ", count_of(next - wanted, "offset"), " lost") : ""));
  return next;
}

}  // namespace millrace::kafka
