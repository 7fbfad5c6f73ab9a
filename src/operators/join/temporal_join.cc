#include "operators/join/joins.h"
#include "operators/join/pairing.h"
#include "operators/keyed/due_keys.h"
#include "operators/keyed/times.h"

namespace millrace {
namespace {

// A left row waits until the watermark reaches its time, and is then joined with the version that was in force.
// Both sides keep a key's rows in the order of their times. A value is a RowKind and then the record.
class TemporalJoinOperator final : public PairingOperator {
 public:
  TemporalJoinOperator(const KeyedSetup& setup, const JoinRule& rule)
      : PairingOperator(setup, rule),
        expires_(setup.node.inputs[kRightSide].ttl_millis > 0),
        keeps_versions_(setup.as<TemporalJoin>()->keeps_versions),
        waiting_(host_.state(), "left", {.timers = true}),
        versions_(host_.state(), "versions", {.ttl_millis = setup.node.inputs[kRightSide].ttl_millis}),
        outdating_(host_.state(), "outdating", {.timers = true}) {}

  void process(const KeyedRows& rows) override {
    encode(rows);
    const Column& times = *rows.working[rule_.null_safe.size()];
    (rows.input == kLeftSide ? waiting_ : versions_).roots().prefetch(rows.keys);
    for (size_t row = 0; row < rows.size(); ++row) {
      const RowKind kind = rows.batch.kinds[row];
      const std::optional<int64_t> time = times.is_null(row) ? std::nullopt : std::optional(millis_at(times, row));
      value_.assign(bytes_of(kind)).append(records_[row]);
      if (rows.input == kRightSide) {
        if (kind != RowKind::kUpdateBefore && !lacks_key(row)) {
          add_version(rows.keys[row], time, kind == RowKind::kDelete);
        }
      } else if (lacks_key(row) || !time) {
        give_alone(kind, kLeftSide, records_[row], false);
      } else {
        SortedMap map = waiting_.open(rows.keys[row]);
        put_by_time(map, *time, value_);
        waiting_.roots().wake_by(*map.root(), *time);
      }
    }
  }

  void advance() override {
    while (const StateTable::Due due = waiting_.roots().take_due(host_.watermark())) {
      join(due.entries);
    }
    while (const StateTable::Due due = outdating_.take_due(host_.watermark())) {
      for (Entry* entry : due.entries) {
        drop_old_versions(*entry);
      }
    }
  }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the base calls it through its `self`.
  void on_match(const Probe& probe, std::string_view carried, const StoredRow& partner) {
    give_pair(probe.kind, carried, partner);
  }

  void on_close(const Probe& probe) { give_alone(probe.kind, kLeftSide, probe.record, probe.matches > 0); }

 private:
  static RowKind kind_at(const SortedMap::Cursor& at) { return load<RowKind>(at.value().data()); }
  static std::string_view record_at(const SortedMap::Cursor& at) { return at.value().substr(sizeof(RowKind)); }

  // A delete is a version too, which matches nothing. One without a time, as upserts have, replaces the latest.
  void add_version(const StateKey& key, std::optional<int64_t> time, bool deletes) {
    SortedMap map = versions_.open(key);
    if (!time && (!deletes || map.empty())) {
      return;
    }
    const SortableNumber since(time ? *time : time_at(map.last()));
    if (map.put(since.bytes(), deletes ? std::string_view(value_).substr(0, sizeof(RowKind)) : value_) &&
        map.size() > 1 && !keeps_versions_) {
      outdating_.wake_by(outdating_.find_or_add(key, 0), second_time(map));
    }
  }

  // When the oldest version goes out of force.
  static int64_t second_time(SortedMap& versions) {
    SortedMap::Cursor at = versions.first();
    at.next();
    return time_at(at);
  }

  void join(std::span<Entry* const> roots) {
    collect_keys(roots, keys_);
    versions_.roots().prefetch(keys_);
    probes_.clear();
    for (Entry* root : roots) {
      SortedMap rows = waiting_.open(*root);
      SortedMap versions = versions_.open(root->key());
      if (expires_ && !versions.empty()) {
        versions_.roots().edit(*versions.root());  // A key that is in use keeps its versions.
      }
      for (SortedMap::Cursor at = rows.first(); at && time_at(at) <= host_.watermark(); at.next()) {
        probes_.push_back({.key = root->key(), .record = record_at(at), .kind = kind_at(at)});
        const SortedMap::Cursor version = versions.floor(SortableNumber(time_at(at)).bytes());
        if (version && !is_retraction(kind_at(version))) {
          offer(probes_.size() - 1, {.record = record_at(version)});
        }
        close(probes_.size() - 1);
      }
    }
    settle();
    for (Entry* root : roots) {
      SortedMap rows = waiting_.open(*root);
      erase_through(rows, host_.watermark());
      if (!rows.empty()) {
        waiting_.roots().set_timer(*root, time_at(rows.first()));
      }
    }
  }

  void drop_old_versions(Entry& timer) {
    SortedMap versions = versions_.open(timer.key());
    if (const SortedMap::Cursor in_force = versions.floor(SortableNumber(host_.watermark()).bytes())) {
      erase_through(versions, time_at(in_force) - 1);
    }
    if (versions.size() > 1) {
      outdating_.set_timer(timer, second_time(versions));
    } else {
      outdating_.erase(timer);
    }
  }

  bool expires_;
  bool keeps_versions_;
  SortedMaps waiting_;
  SortedMaps versions_;
  StateTable outdating_;  // A timer for each key that has several versions.
  std::string value_;
  PodVector<StateKey> keys_;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_temporal_join(const KeyedSetup& setup, const JoinRule& rule) {
  return std::make_unique<TemporalJoinOperator>(setup, rule);
}

}  // namespace millrace
