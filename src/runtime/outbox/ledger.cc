#include "runtime/outbox/ledger.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "connectors/erased_position.h"
#include "core/error.h"
#include "core/system/clock.h"

namespace millrace {
namespace {

// Progress is committed this often even when no sink flushes.
constexpr int64_t kProgressMillis = 1000;
constexpr int64_t kNever = INT64_MAX / 2;
// Every record lists all pieces, so a slow trickle fills the outbox by their number rather than their size.
constexpr size_t kMostFiles = 4096;
// Each holds all positions. Past this number the last one moves on, which only delays its report.
constexpr size_t kMostMilestones = 64;

// Moves a periodic timer past `now`, and says whether it fired.
bool fire(int64_t& due, int64_t period, int64_t now) {
  if (now < due) {
    return false;
  }
  due += ((now - due) / period + 1) * period;
  return true;
}

void move_positions(const std::string& source, Positions moved, SourcePositions& positions) {
  for (auto& [split, position] : moved) {
    if (position == kErasedPosition) {
      positions[source].erase(split);
    } else {
      positions[source][split] = std::move(position);
    }
  }
}

std::string new_id(CheckpointStore& store, const FlushPolicy& policy) {
  return policy.label.empty() ? store.unique_name() : store.unique_name() + "-" + policy.label;
}

}  // namespace

void Ledger::Backlog::add(const Spool& spool) {
  bytes += spool.bytes();
  for (size_t sink = 0; sink < rows.size(); ++sink) {
    rows[sink] += spool.rows(sink);
  }
}

Ledger::Ledger(CheckpointStore& store, JobState& job, std::vector<SinkInfo> sinks, Limits limits, int64_t now)
    : store_(store), job_(job), limits_(limits), delivery_bytes_(store.storage().preferred_delivery_bytes()) {
  const auto first_due = [&](int64_t period) { return period > 0 ? now + period : kNever; };
  next_checkpoint_ = first_due(limits.checkpoint_interval_millis);
  for (SinkInfo& sink : sinks) {
    Outbox& outbox = job.outboxes[sink.key];
    Lane lane{.policy = sink.policy,
              .outbox = &outbox,
              .resumed_delivery = !outbox.deliveries.empty() && !outbox.deliveries.front().id.empty(),
              .next_flush = first_due(sink.policy.interval_millis)};
    seal_leftovers(lane);
    outbox.schema = std::move(sink.schema);
    sinks_.push_back(lane);
  }
  write_epoch(false, now);
}

// An earlier run's rows go out at once, and apart from new ones, whose columns may differ.
void Ledger::seal_leftovers(Lane& lane) {
  Outbox& outbox = *lane.outbox;
  std::vector<SealedDelivery> left = std::exchange(outbox.deliveries, {});
  left.push_back({.schema = outbox.schema, .pieces = std::exchange(outbox.waiting, {})});
  for (SealedDelivery& rows : left) {
    if (!rows.id.empty()) {
      outbox.deliveries.push_back(std::move(rows));
      continue;
    }
    outbox.schema = std::move(rows.schema);
    outbox.waiting = std::move(rows.pieces);
    while (!outbox.waiting.empty()) {
      seal(lane);
    }
  }
}

void Ledger::run_timers(int64_t now) {
  const bool checkpoint = fire(next_checkpoint_, limits_.checkpoint_interval_millis, now);
  for (Lane& lane : sinks_) {
    if (fire(lane.next_flush, lane.policy.interval_millis, now) || checkpoint) {
      lane.flush_through_epoch = store_.draft().epoch + 1;
    }
  }
}

// Whether the outbox is half full, and these rows keep a fair share of its files alive. A sink that is down must not
// make the others flush at every epoch.
bool Ledger::crowds_outbox(const Pieces& waiting) const {
  const bool by_bytes = store_.outbox_bytes() >= limits_.outbox_bytes / 2;
  const bool by_files = store_.outbox_files() >= kMostFiles / 2;
  if (!by_bytes && !by_files) {
    return false;
  }
  std::set<std::string_view> files;
  uint64_t bytes = 0;
  for (const Piece& piece : waiting) {
    bytes += files.insert(piece.file).second ? store_.file_bytes(piece.file) : 0;
  }
  const size_t shares = 2 * sinks_.size();
  return (by_bytes && bytes >= limits_.outbox_bytes / shares) || (by_files && files.size() >= kMostFiles / shares);
}

bool Ledger::wants_seal(const Lane& lane, uint64_t new_rows) const {
  const Pieces& waiting = lane.outbox->waiting;
  if (!lane.outbox->deliveries.empty() || (waiting.empty() && new_rows == 0)) {
    return false;
  }
  const uint64_t oldest = waiting.empty() ? store_.draft().epoch + 1 : waiting.front().epoch;
  uint64_t rows = new_rows;
  uint64_t bytes = 0;
  for (const Piece& piece : waiting) {
    rows += piece.rows;
    bytes += piece.bytes;
  }
  const FlushPolicy& policy = lane.policy;
  return draining_ || oldest <= lane.flush_through_epoch ||
         (policy.trigger_rows > 0 && std::cmp_greater_equal(rows, policy.trigger_rows)) ||
         std::cmp_greater_equal(rows, policy.max_rows) || bytes >= delivery_bytes_ || crowds_outbox(waiting);
}

int64_t Ledger::millis_to_epoch(const Backlog& backlog, int64_t now) {
  run_timers(now);
  bool urgent = outcome_unrecorded_ || backlog.bytes >= std::min(delivery_bytes_, limits_.outbox_bytes / 2);
  int64_t due = backlog.moved ? last_commit_ + kProgressMillis : kNever;
  for (size_t sink = 0; sink < sinks_.size(); ++sink) {
    Lane& lane = sinks_[sink];
    if (lane.outbox->waiting.empty() && backlog.rows[sink] == 0) {
      lane.flush_through_epoch = 0;  // A timer that finds no rows says nothing about later ones.
    } else {
      urgent |= wants_seal(lane, backlog.rows[sink]);
    }
    due = std::min({due, lane.next_flush, next_checkpoint_});
  }
  if (urgent) {
    due = draining_ ? now : last_commit_ + kEpochSpacingMillis;
  }
  return std::max<int64_t>(due - now, 0);
}

void Ledger::commit(std::vector<Harvest> harvests, int64_t now) {
  bool took_rows = false;
  for (Harvest& harvest : harvests) {
    move_positions(harvest.source, std::move(harvest.moved), job_.sources);
    move_positions(kCountersKey, std::move(harvest.counters), job_.sources);
    for (size_t sink = 0; sink < harvest.pieces.size(); ++sink) {
      for (Piece& piece : harvest.pieces[sink]) {
        piece.epoch = store_.draft().epoch + 1;
        sinks_[sink].outbox->waiting.push_back(std::move(piece));
        took_rows = true;
      }
    }
  }
  for (Lane& lane : sinks_) {
    if (wants_seal(lane, 0)) {
      seal(lane);
    }
  }
  job_.finished = sources_finished_ && oldest_open_epoch() == UINT64_MAX;
  write_epoch(took_rows, now);
}

void Ledger::seal(Lane& lane) {
  Pieces& waiting = lane.outbox->waiting;
  auto end = waiting.begin();
  uint64_t rows = 0;
  uint64_t bytes = 0;
  for (; end != waiting.end(); ++end) {
    rows += end->rows;
    bytes += end->bytes;
    if (end != waiting.begin() && (std::cmp_greater(rows, lane.policy.max_rows) || bytes > delivery_bytes_)) {
      break;
    }
  }
  lane.outbox->deliveries.push_back({.id = new_id(store_, lane.policy),
                                     .sealed_at_millis = wall_millis(),
                                     .schema = lane.outbox->schema,
                                     .pieces = Pieces(waiting.begin(), end)});
  waiting.erase(waiting.begin(), end);
}

void Ledger::commit_draft() {
  store_.commit();
  for (Lane& lane : sinks_) {
    if (lane.waits_for_commit()) {
      lane.sending = Sending::kReady;
    }
  }
}

void Ledger::write_epoch(bool took_rows, int64_t now) {
  commit_draft();
  last_commit_ = now;
  outcome_unrecorded_ = false;
  // An epoch without rows is delivered as soon as the one before it is.
  if (milestones_.empty() || (took_rows && milestones_.size() < kMostMilestones)) {
    milestones_.emplace_back();
    took_rows = true;
  }
  if (took_rows) {
    milestones_.back().epoch = store_.draft().epoch;
  }
  milestones_.back().positions = job_.sources;
}

std::optional<Ledger::Handout> Ledger::take_delivery(size_t sink) {
  Lane& lane = sinks_[sink];
  if (lane.sending != Sending::kReady) {
    return std::nullopt;
  }
  lane.sending = Sending::kTaken;
  const SealedDelivery& first = lane.outbox->deliveries.front();
  return Handout{.delivery = first, .maybe_sent = std::exchange(lane.resumed_delivery, false) || first.maybe_sent};
}

void Ledger::acknowledge(size_t sink) {
  Lane& lane = sinks_[sink];
  ensure(lane.sending == Sending::kTaken, "only a delivery that went out has an outcome");
  lane.outbox->deliveries.erase(lane.outbox->deliveries.begin());
  lane.sending = Sending::kNothing;
  outcome_unrecorded_ = true;
}

void Ledger::replace_with_halves(size_t sink, std::array<Pieces, 2> halves) {
  std::vector<SealedDelivery>& deliveries = sinks_[sink].outbox->deliveries;
  const SealedDelivery whole = deliveries.front();
  acknowledge(sink);
  auto place = deliveries.begin();
  for (Pieces& half : halves) {
    for (Piece& piece : half) {
      piece.epoch = whole.pieces.front().epoch;
    }
    if (!half.empty()) {
      place = 1 + deliveries.insert(
                      place, {.sealed_at_millis = wall_millis(), .schema = whole.schema, .pieces = std::move(half)});
    }
  }
  // Those that wait behind the halves take new ids too, unless they may have gone out from another worker.
  for (SealedDelivery& delivery : deliveries) {
    delivery.id = delivery.maybe_sent ? delivery.id : new_id(store_, sinks_[sink].policy);
  }
}

void Ledger::set_aside(size_t sink, size_t dead_letter_sink, Piece letter, Pieces instead) {
  letter.epoch = sinks_[sink].outbox->deliveries.front().pieces.front().epoch;
  instead.empty() ? acknowledge(sink) : replace_with_halves(sink, {std::move(instead), {}});
  Pieces& waiting = sinks_[dead_letter_sink].outbox->waiting;
  const auto place = std::ranges::upper_bound(waiting, letter.epoch, {}, &Piece::epoch);
  waiting.insert(place, std::move(letter));
}

// The next full epoch comes when it would have, and seals and reports what these outcomes allow.
void Ledger::record_outcomes() {
  if (draining_ || std::ranges::none_of(sinks_, &Lane::waits_for_commit)) {
    return;
  }
  for (Lane& lane : sinks_) {
    // A timer that has fired for the workers' rows follows them to their epoch.
    lane.flush_through_epoch += lane.flush_through_epoch > store_.draft().epoch ? 1 : 0;
  }
  commit_draft();
}

void Ledger::drain(bool finished) {
  draining_ = true;
  sources_finished_ = finished;
}

bool Ledger::full(const Backlog& backlog) const {
  return store_.outbox_bytes() + backlog.bytes >= limits_.outbox_bytes || store_.outbox_files() >= kMostFiles;
}

uint64_t Ledger::oldest_open_epoch() const {
  uint64_t oldest = UINT64_MAX;
  for (const Lane& lane : sinks_) {
    // A dead letter keeps its row's epoch, so it may wait behind a delivery of later ones.
    for (const SealedDelivery& delivery : lane.outbox->deliveries) {
      oldest = std::min(oldest, delivery.pieces.front().epoch);
    }
    oldest = lane.outbox->waiting.empty() ? oldest : std::min(oldest, lane.outbox->waiting.front().epoch);
  }
  return oldest;
}

std::optional<SourcePositions> Ledger::take_delivered_positions() {
  std::optional<SourcePositions> positions;
  for (const uint64_t open = oldest_open_epoch(); !milestones_.empty() && milestones_.front().epoch < open;) {
    positions = std::move(milestones_.front().positions);
    milestones_.pop_front();
  }
  return positions;
}

}  // namespace millrace
