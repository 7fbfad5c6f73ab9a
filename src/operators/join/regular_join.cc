#include <deque>

#include "operators/join/joins.h"
#include "operators/join/pairing.h"

namespace millrace {
namespace {

using enum RowKind;
using Layout = RowStore::Layout;

RowStore::Options store_options(const KeyedSetup& setup, const JoinRule& rule, size_t side) {
  const KeyedInput& input = setup.node.inputs[side];
  const bool only_presence_counts = side == kRightSide && !gives_pairs(rule.kind);
  const Layout many = input.updates || only_presence_counts ? Layout::kBag : Layout::kList;
  return {.layout = input.unique_by_key ? Layout::kOne : many,
          .counts_matches = stands_alone(rule.kind, side),
          .ttl_millis = input.ttl_millis};
}

// Each side keeps its rows, and each change of one is joined with the rows that the other has at that moment. A batch
// adds and removes rows of its own side only, so those of the other stay in place while it is joined.
class RegularJoinOperator final : public PairingOperator {
 public:
  RegularJoinOperator(const KeyedSetup& setup, const JoinRule& rule)
      : PairingOperator(setup, rule),
        inputs_(setup.node.inputs),
        stores_{RowStore(host_, kLeftSide, store_options(setup, rule, kLeftSide)),
                RowStore(host_, kRightSide, store_options(setup, rule, kRightSide))} {
    needs_all_matches_ = inputs_[kRightSide].updates;
  }

  void process(const KeyedRows& rows) override {
    probing_ = rows.input;
    encode(rows);
    own().roots().prefetch(rows.keys);
    stores_[1 - probing_].roots().prefetch(rows.keys);
    probes_.clear();
    if (own().options().layout == Layout::kList) {
      for (uint32_t row = 0; row < rows.size(); ++row) {
        probes_.push_back({.key = rows.keys[row], .record = records_[row], .row = row});
      }
    } else {
      apply_changes(rows);
    }
    join_probes();
    for (const StoredRow& row : forsaken_) {
      if (load<uint32_t>(row.matches) == kForsaken) {
        store<uint32_t>(row.matches, 0);
        show_partner(rule_.kind == JoinKind::kSemi ? kDelete : kInsert, row);
      }
    }
    forsaken_.clear();
    outdated_.clear();
  }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the base calls it through its `self`.
  void on_match(const Probe& probe, std::string_view carried, const StoredRow& partner) {
    RowKind kind = probe.kind;
    if (partner.matches != nullptr) {
      const auto before = load<uint32_t>(partner.matches);
      const bool had_none = before == 0 || before == kForsaken;
      if (!is_retraction(kind)) {
        store<uint32_t>(partner.matches, had_none || !inputs_[probing_].updates ? 1 : before + 1);
      } else if (had_none) {
        return;  // The partner came after this row had expired.
      } else {
        store<uint32_t>(partner.matches, before == 1 ? kForsaken : before - 1);
        if (before == 1) {
          forsaken_.push_back(partner);
        }
      }
      if (before == 0) {
        const RowKind unpadded = gives_pairs(rule_.kind) ? kUpdateBefore : kDelete;
        show_partner(rule_.kind == JoinKind::kSemi ? kInsert : unpadded, partner);
        kind = kUpdateAfter;
      }
    }
    give_pair(kind, carried, partner);
  }

  void on_close(const Probe& probe) {
    give_alone(probe.kind, probing_, probe.record, probe.matches > 0);
    if (is_retraction(probe.kind) || lacks_key(probe.row)) {
      return;
    }
    if (own().options().layout != Layout::kList) {
      if (own().options().counts_matches) {
        own().set_matches(row_of(probe), probe.matches);
      }
    } else if (gives_pairs(rule_.kind) || probe.matches == 0 || inputs_[kRightSide].updates) {
      // Otherwise nothing can change what a semi or anti join has made of the row.
      own().add({.key = probe.key, .record = probe.record}, probe.matches);
    }
  }

 private:
  // In place of a count, for a row that has lost its last match in this batch. The result shows that only at the end of
  // the batch, so an update of the match does not flicker.
  static constexpr uint32_t kForsaken = UINT32_MAX;

  RowStore& own() { return stores_[probing_]; }

  RowStore::Row row_of(const Probe& probe) const {
    return {.key = probe.key, .record = probe.record, .identity = identified_ ? identities_[probe.row] : probe.record};
  }

  // Changes the side's rows, and makes a probe of each change that the result may show.
  void apply_changes(const KeyedRows& rows) {
    const size_t keys = rule_.null_safe.size();
    const size_t identity_columns = rows.working.size() - keys - rule_.tested[probing_];
    identified_ = identity_columns > 0;
    if (identified_) {
      identities_.encode_keys(rows.working.subspan(keys, identity_columns), rows.size());
    }
    for (uint32_t row = 0; row < rows.size(); ++row) {
      const Probe change{.key = rows.keys[row], .record = records_[row], .row = row, .kind = rows.batch.kinds[row]};
      if (lacks_key(row)) {
        probes_.push_back(change);
      } else if (is_retraction(change.kind)) {
        const bool refills = row + 1 < rows.size() && !is_retraction(rows.batch.kinds[row + 1]) &&
                             rows.keys[row + 1].bytes == change.key.bytes;
        // Without a TTL, a row that is not there was never joined. With one, the result may still have its pairs.
        if (!remove(change, refills) && own().options().ttl_millis > 0) {
          probes_.push_back(change);
        }
      } else {
        add(change);
      }
    }
  }

  // Of the equal right rows of a semi or anti join, only the first to come and the last to go matter.
  bool each_copy_counts() const { return probing_ == kLeftSide || gives_pairs(rule_.kind); }

  bool remove(Probe change, bool refills) {
    const std::optional<RowStore::Removed> removed = own().remove(row_of(change), refills);
    if (removed && (removed->was_last || each_copy_counts())) {
      if (removed->record != change.record) {
        change.record = outdated_.emplace_back(removed->record);
      }
      probes_.push_back(change);
    }
    return removed.has_value();
  }

  void add(Probe change) {
    const RowStore::Options& options = own().options();
    if (options.layout == Layout::kOne) {
      Probe replaced = change;
      replaced.kind = kUpdateBefore;
      change.kind = remove(replaced, true) ? kUpdateAfter : change.kind;
    }
    if (!own().add(row_of(change), 0).is_first && !each_copy_counts()) {
      return;
    }
    // An update of columns that the join does not keep changes nothing, unless it renews later operators' TTL.
    if (!probes_.empty() && is_update(probes_.back(), change) && probes_.back().record == change.record &&
        !options.counts_matches && options.ttl_millis == 0) {
      probes_.resize(probes_.size() - 1);
    } else {
      probes_.push_back(change);
    }
  }

  static bool is_update(const Probe& before, const Probe& after) {
    return is_retraction(before.kind) && !is_retraction(after.kind) && before.key.bytes == after.key.bytes;
  }

  void join_probes() {
    // The halves of an update take turns at the partners, so that each -U is next to its +U. That would be out of order
    // if only one half could be padded.
    const bool interleaves = inputs_[probing_].updates && !(rule_.condition && stands_alone(rule_.kind, probing_));
    for (size_t probe = 0; probe < probes_.size(); ++probe) {
      if (probe == 0 || probes_[probe].key.bytes != probes_[probe - 1].key.bytes) {
        candidates_.clear();
        if (!lacks_key(probes_[probe].row)) {
          stores_[1 - probing_].find(probes_[probe].key, candidates_);
        }
      }
      if (interleaves && probe + 1 < probes_.size() && is_update(probes_[probe], probes_[probe + 1])) {
        for (const StoredRow& candidate : candidates_) {
          offer(probe, candidate);
          offer(probe + 1, candidate);
        }
        close(probe);
        close(++probe);
      } else {
        offer_all(probe);
      }
    }
    settle();
  }

  void show_partner(RowKind kind, const StoredRow& partner) {
    for (uint32_t copy = 0; copy < partner.copies; ++copy) {
      write_alone(kind, 1 - probing_, partner.record);
    }
  }

  const std::vector<KeyedInput>& inputs_;
  std::array<RowStore, 2> stores_;
  bool identified_ = false;
  EncodedRows identities_;
  std::deque<std::string> outdated_;  // Removed records that the batch itself does not have.
  StoredRows forsaken_;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_regular_join(const KeyedSetup& setup, const JoinRule& rule) {
  return std::make_unique<RegularJoinOperator>(setup, rule);
}

}  // namespace millrace
