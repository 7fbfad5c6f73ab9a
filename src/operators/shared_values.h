#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "functions/call.h"
#include "planner/plan.h"

namespace millrace {

// One of a family: the Calcs that get their rows from one batch, directly or through each other.
struct FamilyMember {
  CalcNode calc;
  std::optional<size_t> parent;  // The earlier member whose output it reads.
};

// Lets a family compute a call that stands in it several times once.
//
// Nothing that can fail is computed ahead: the first use computes the rows that reach it, and a later one takes those
// values if it needs no other row. So a call fails only where it would have anyway. A later use sees NULL for a row
// that failed, but the first has reported it, which voids the whole batch.
//
// Threads: one worker's.
class SharedValues {
 public:
  // Rewrites the members' expressions, which then work only while this lives.
  explicit SharedValues(std::span<FamilyMember> family);
  SharedValues(const SharedValues&) = delete;
  SharedValues& operator=(const SharedValues&) = delete;
  ~SharedValues() = default;

  // Comes between two batches.
  void forget() { ++batch_; }
  // A member begins to evaluate its input, once for each batch.
  void begin(size_t member);
  // It goes on with some of those rows, ascending.
  void narrow(std::span<const uint32_t> kept);

 private:
  // Rows of the family's batch, ascending. A null pointer stands for all.
  using Rows = PodVector<uint32_t>;

  struct Member {
    std::optional<size_t> parent;
    Rows kept;
    const Rows* rows = nullptr;
  };
  struct Known {
    uint64_t batch = 0;
    const Rows* rows = nullptr;
    Operand values;
    RowMask skipped;
  };
  struct Slot {
    Known computed;
    Known gathered;  // From those, for other rows.
    bool never_fails = false;
    size_t rows_computed = 0;  // In this batch, by all uses. Counted only if it never fails.
  };

  void share(Expression& call, Slot& slot);
  Operand evaluate(Slot& slot, Call& call);
  const RowMask& rows_to_skip(Slot& slot, const Call& call);
  bool serves(const Known& known, const RowMask& skipped) const;
  bool find_places(const Known& known, const RowMask& skipped);

  std::vector<Member> members_;
  std::deque<Slot> slots_;
  uint64_t batch_ = 1;
  Member* current_ = nullptr;
  PodVector<uint32_t> places_;
  RowMask lacking_;
  RowMask none_;
};

}  // namespace millrace
