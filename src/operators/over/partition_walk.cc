#include "operators/over/partition_walk.h"

#include <bit>

#include "operators/keyed/encoded_value.h"
#include "state/keyed/keyed_store.h"

namespace millrace {
namespace {

using enum PlaceCall::Kind;
using Edge = OverFrame::Edge;

template <typename T>
int sign_of_difference(T left, T right) {
  return static_cast<int>(left > right) - static_cast<int>(left < right);
}

// The first buckets take one row more.
int64_t bucket_of(int64_t index, int64_t size, int64_t buckets) {
  const int64_t small = size / buckets;
  const int64_t in_large = size % buckets * (small + 1);
  return 1 + (index < in_large ? index / (small + 1) : (size % buckets) + ((index - in_large) / small));
}

}  // namespace

void PartitionWalk::Place::move_to(int64_t target) {
  for (; index < target; ++index) {
    scan.next();
  }
  for (; index > target; --index) {
    scan.previous();
  }
}

PartitionWalk::PartitionWalk(const Parts& parts, const StateKey& key, std::string_view first, int64_t size)
    : parts_(parts),
      key_(key),
      first_(first),
      size_(size),
      partition_(&parts.results.open(key)),
      progress_(FrameResults::progress(*partition_)),
      current_(add_place()) {
  if (!parts.over.aggregates.empty()) {
    next_to_enter_ = &add_place();
  }
  if (parts.over.frame.slides()) {
    next_to_leave_ = &add_place();
    next_to_leave_->move_to(progress_.left);
  }
  for (const PlaceCall& call : parts.over.places) {
    place_of_call_.push_back(call.shifts() || call.kind == kCumeDist ? &add_place() : nullptr);
  }
}

PartitionWalk::Place& PartitionWalk::add_place() {
  return places_.emplace_back(parts_.rows, key_, first_, progress_.numbers.row);
}

Entry& PartitionWalk::run() {
  const OverWindow& over = parts_.over;
  for (; current_.scan; current_.move_to(current_.index + 1)) {
    pause_at_times();
    const std::string_view sort_key = SortedRows::sort_key_of(current_.scan.item());
    progress_.numbers.count(!over.ordering.by_arrival && sort_key == previous_);
    previous_ = sort_key;
    slide();
    values_.clear();
    for (size_t i = 0; i < over.places.size(); ++i) {
      append_place(over.places[i], place_of_call_[i]);
    }
    parts_.results.give(*partition_, parts_.stored.carried(current_.scan.row()), view(values_));
    if (parts_.on_give) {
      parts_.on_give(current_.scan.item());
    }
  }
  parts_.results.save(*partition_, progress_);
  return *partition_;
}

int PartitionWalk::compare(const Place& place, const Edge& edge) const {
  if (edge.kind == Edge::Kind::kRows || parts_.over.ordering.by_arrival) {
    return sign_of_difference<Int128>(place.index - current_.index, edge.offset);
  }
  if (edge.kind == Edge::Kind::kDistance) {
    const Int128 there = StoredRows::position(place.scan.row());
    const Int128 here = StoredRows::position(current_.scan.row());
    Int128 distance = 0;
    if (there != StoredRows::kNowhere && here != StoredRows::kNowhere &&
        !__builtin_sub_overflow(there, here, &distance)) {
      const auto real = [](Int128 bits) { return std::bit_cast<double>(static_cast<int64_t>(bits)); };
      return parts_.stored.has_real_positions() ? sign_of_difference(real(there), real(here) + edge.real)
                                                : sign_of_difference(distance, edge.offset);
    }
  }
  return SortedRows::sort_key_of(place.scan.item()).compare(SortedRows::sort_key_of(current_.scan.item()));
}

void PartitionWalk::slide() {
  const OverFrame& frame = parts_.over.frame;
  for (Place* next = next_to_enter_;
       next != nullptr && next->scan && (frame.to.kind == Edge::Kind::kUnbounded || compare(*next, frame.to) <= 0);
       next->move_to(next->index + 1)) {
    parts_.results.enter(*partition_, parts_.stored.arguments(next->scan.row()));
    pause_at_times();
  }
  for (Place* next = next_to_leave_;
       next != nullptr && next->index < next_to_enter_->index && compare(*next, frame.from) < 0;
       next->move_to(++progress_.left)) {
    parts_.results.leave(*partition_, parts_.stored.arguments(next->scan.row()));
    pause_at_times();
  }
}

void PartitionWalk::append_place(const PlaceCall& call, Place* own) {
  const auto share = [](int64_t part, int64_t whole) {
    return EncodedValue(whole == 0 ? 0.0 : static_cast<double>(part) / static_cast<double>(whole));
  };
  if (const std::optional<Ranking> ranking = call.ranking()) {
    append(values_, EncodedValue(progress_.numbers[*ranking]).bytes());
  } else if (call.shifts()) {
    append(values_, shifted(call, *own));
  } else if (call.kind == kNtile) {
    append(values_, EncodedValue(bucket_of(current_.index, size_, call.count)).bytes());
  } else if (call.kind == kPercentRank) {
    append(values_, share(progress_.numbers.rank - 1, size_ - 1).bytes());
  } else {
    for (; own->scan && compare(*own, {.kind = Edge::Kind::kPeers}) <= 0; own->move_to(own->index + 1)) {
      pause_at_times();
    }
    append(values_, share(own->index, size_).bytes());
  }
}

std::string_view PartitionWalk::shifted(const PlaceCall& call, Place& own) {
  const std::string_view row = current_.scan.row();
  Int128 count = call.count;
  if (call.distance) {
    const std::string_view given = parts_.stored.operand(row, *call.distance);
    if (given == kEncodedNull) {
      return kEncodedNull;
    }
    count = load<int64_t>(given.data() + 1);
  }
  const Int128 ahead = call.kind == kLag ? -count : count;
  if (call.skips_nulls) {
    return ahead < 0 ? value_before(call, own, -ahead) : value_after(call, own, ahead);
  }
  const Int128 target = current_.index + ahead;
  if (target < 0 || target >= size_) {
    return otherwise(call);
  }
  own.move_to(static_cast<int64_t>(target));
  return parts_.stored.operand(own.scan.row(), call.value);
}

bool PartitionWalk::has_value(const PlaceCall& call, const Place& place) const {
  return parts_.stored.operand(place.scan.row(), call.value) != kEncodedNull;
}

// Only a walk's first row looks back. After that the place follows the current row.
std::string_view PartitionWalk::value_before(const PlaceCall& call, Place& own, Int128 count) {
  const bool is_first = !own.values_between;
  int64_t& between = is_first ? own.values_between.emplace(0) : *own.values_between;
  while (is_first && between < count && own.index > 0) {
    own.move_to(own.index - 1);
    between += static_cast<int64_t>(has_value(call, own));
    pause_at_times();
  }
  for (; between > count || (between > 0 && !has_value(call, own)); own.move_to(own.index + 1)) {
    between -= static_cast<int64_t>(has_value(call, own));
    pause_at_times();
  }
  const bool found = between == count;
  between += static_cast<int64_t>(has_value(call, current_));
  return found ? parts_.stored.operand(own.scan.row(), call.value) : otherwise(call);
}

std::string_view PartitionWalk::value_after(const PlaceCall& call, Place& own, Int128 count) {
  own.values_between = own.values_between ? *own.values_between - static_cast<int64_t>(has_value(call, current_)) : 0;
  int64_t& between = *own.values_between;
  while (between < count && own.index + 1 < size_) {
    own.move_to(own.index + 1);
    between += static_cast<int64_t>(has_value(call, own));
    pause_at_times();
  }
  return between == count ? parts_.stored.operand(own.scan.row(), call.value) : otherwise(call);
}

std::string_view PartitionWalk::otherwise(const PlaceCall& call) const {
  return call.otherwise ? parts_.stored.operand(current_.scan.row(), *call.otherwise) : kEncodedNull;
}

// Ends the validity of the rows' bytes.
void PartitionWalk::pause_at_times() {
  if (++steps_ % RowScan::kRowsBetweenReleases != 0 && !parts_.results.is_full()) {
    return;
  }
  for (Place& place : places_) {
    place.scan.park();
  }
  parts_.results.flush();
  parts_.store.release_if_grown();
  partition_ = &parts_.results.open(key_);
  for (Place& place : places_) {
    place.scan.resume();
  }
}

}  // namespace millrace
