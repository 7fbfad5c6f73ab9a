#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/row_codec.h"
#include "functions/evaluator.h"
#include "operators/join/row_store.h"
#include "operators/keyed/keyed_operator.h"
#include "planner/join/join_operations.h"

namespace millrace {

// A row that looks for its matches among those of the other side.
struct Probe {
  StateKey key;
  std::string_view record;
  uint32_t row = 0;  // In its batch.
  uint32_t matches = 0;
  RowKind kind = RowKind::kInsert;
};

// What all joins share: it tests pairs of rows, many at once, and writes the result's rows.
//
// A join fills `probes_` with rows of the side `probing_`, offers each its candidates, closes it, and at last calls
// settle(). Until then neither the probes nor the candidates may move. Meanwhile, in the order of those calls, it gets
//
//   on_match(Probe&, std::string_view carried, const StoredRow& partner)   for a pair that passes, and
//   on_close(Probe&)                                                       when all of a probe's matches are counted.
//
// The partner's record is then cut to its carried columns, and `carried` has those of the probe.
class PairingOperator : public KeyedOperator {
 protected:
  PairingOperator(const KeyedSetup& setup, const JoinRule& rule);

  // Fills `records_`, and finds the rows that lack a key.
  void encode(const KeyedRows& rows);
  // Whether a NULL in its key keeps a row of that batch from matching any.
  bool lacks_key(size_t row) const { return null_keys_[row] != 0; }

  void offer(this auto& self, size_t probe, const StoredRow& candidate) {
    if (!self.condition_) {
      self.accept(self.probes_[probe], self.probes_[probe].record, candidate);
    } else if (gives_pairs(self.rule_.kind) || self.probing_ == kRightSide || self.probes_[probe].matches == 0 ||
               self.needs_all_matches_) {
      self.enqueue({.candidate = candidate, .probe = probe});
    }
  }
  void close(this auto& self, size_t probe) {
    if (self.queue_.empty()) {
      self.on_close(self.probes_[probe]);
    } else {
      self.enqueue({.probe = probe, .closes = true});
    }
  }
  // Offers all of `candidates_`, and closes the probe.
  void offer_all(this auto& self, size_t probe) {
    for (const StoredRow& candidate : self.candidates_) {
      self.offer(probe, candidate);
    }
    self.close(probe);
  }
  void settle(this auto& self) {
    self.test_queue();
    for (const Queued& each : self.queue_) {
      if (each.closes) {
        self.on_close(self.probes_[each.probe]);
      } else if (each.passes) {
        self.accept(self.probes_[each.probe], each.carried, each.candidate);
      }
    }
    self.queue_.clear();
    self.queued_bytes_ = 0;
  }

  // That of a join of inserts, which only needs to know whether a row has had a match. Others hide it with their own.
  void on_match(const Probe& /*probe*/, std::string_view carried, const StoredRow& partner) {
    if (partner.matches != nullptr) {
      store<uint32_t>(partner.matches, 1);
    }
    give_pair(RowKind::kInsert, carried, partner);
  }

  // Each does nothing unless this kind of join gives such a row.
  void give_pair(RowKind kind, std::string_view carried, const StoredRow& partner) {
    for (uint32_t copy = 0; copy < partner.copies && gives_pairs(rule_.kind); ++copy) {
      probing_ == kLeftSide ? out_.add(kind, {carried, partner.record}) : out_.add(kind, {partner.record, carried});
    }
  }
  void give_alone(RowKind kind, size_t side, std::string_view record, bool matched) {
    if (stands_alone(rule_.kind, side) && matched == (rule_.kind == JoinKind::kSemi)) {
      write_alone(kind, side, carried_of(side, record));
    }
  }
  // Pads a side's carried columns with NULLs.
  void write_alone(RowKind kind, size_t side, std::string_view carried) {
    side == kLeftSide ? out_.add(kind, {carried, padding_[kRightSide]})
                      : out_.add(kind, {padding_[kLeftSide], carried});
  }

  KeyedHost& host_;
  const JoinRule& rule_;
  EncodedRows records_;
  size_t probing_ = kLeftSide;
  PodVector<Probe> probes_;
  StoredRows candidates_;
  // If not, a semi or anti join may stop testing a left row after its first match.
  bool needs_all_matches_ = false;

 private:
  struct Queued {
    StoredRow candidate;
    size_t probe = 0;
    bool closes = false;
    // Set by test_queue(), which also cuts the candidate's record.
    bool passes = false;
    std::string_view carried;
  };

  void accept(this auto& self, Probe& probe, std::string_view carried, const StoredRow& partner) {
    probe.matches += gives_pairs(self.rule_.kind) ? partner.copies : 1;
    self.on_match(probe, carried, partner);
  }
  void enqueue(this auto& self, const Queued& next) {
    self.queue_.push_back(next);
    self.queued_bytes_ += next.candidate.record.size() + self.probes_[next.probe].record.size();
    if (self.queue_.size() >= kBatchRecords || self.queued_bytes_ >= kBatchBytes) {
      self.settle();
    }
  }
  void test_queue();
  std::string_view carried_of(size_t side, std::string_view record);

  RowWriter& out_;
  std::array<std::string, 2> padding_;  // A NULL for each carried column.
  PodVector<uint8_t> null_keys_;

  std::optional<Evaluator> condition_;
  PodVector<Queued> queue_;
  size_t queued_bytes_ = 0;
  Batch pairs_;                   // The tested columns of both sides.
  std::array<Batch, 2> skipped_;  // Takes the tested columns of a row that stands alone.
  std::array<PodVector<const char*>, 2> cursors_;
};

}  // namespace millrace
