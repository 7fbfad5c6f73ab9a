#include "runtime/outbox/sender.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/retry.h"
#include "runtime/display/row_json.h"
#include "runtime/keyed/graph.h"
#include "runtime/outbox/halve.h"
#include "state/spool.h"

namespace millrace {

Sender::Sender(const JobContext& job, const JobSink& sink)
    : job_(job),
      sink_(sink),
      dead_letters_(sink.key == kDeadLettersKey ? nullptr : DeadLetters::make(job.plan, job.endpoints)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Sender::send(Ledger::Handout handout) {
  const std::scoped_lock lock(mutex_);
  next_ = std::move(handout);
  changed_.notify_one();
}

std::optional<Sender::Outcome> Sender::take_outcome() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(outcome_, std::nullopt);
}

void Sender::run(const std::stop_token& stop) {
  try {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return next_.has_value(); })) {
      const Ledger::Handout handout = std::exchange(next_, std::nullopt).value_or(Ledger::Handout());
      lock.unlock();
      std::optional<Outcome> outcome = deliver(handout, stop);
      lock.lock();
      outcome_ = std::move(outcome);
      job_.control.wake_coordinator();
    }
  } catch (...) {
    job_.control.fail();
    failed_ = true;
    job_.control.wake_coordinator();
  }
}

std::optional<Sender::Outcome> Sender::deliver(const Ledger::Handout& handout, const std::stop_token& stop) {
  const SealedDelivery& sealed = handout.delivery;
  if (delivery_.schema != sealed.schema) {
    delivery_ = {.schema = sealed.schema};
  }
  delivery_.id = sealed.id;
  const std::vector<std::string_view> parts = absl::StrSplit(sealed.id, '-');
  ensure(parts.size() > 1 && absl::SimpleAtoi(parts[1], &delivery_.number), "a delivery's id is a unique_name()");
  delivery_.label = parts.size() > 2 ? parts[2] : "";
  delivery_.series = absl::StrCat(parts[0], " ", sink_.key);
  delivery_.own_series = parts[0] == job_.store.generation();
  delivery_.worker = worker_of(parts[0]);
  // A gathered delivery had peers, however few workers there are now.
  delivery_.workers = std::max({job_.processes, delivery_.worker + 1, sealed.maybe_sent ? 2 : 1});
  delivery_.require_current = [this] { job_.store.verify(); };
  delivery_.sealed_at_millis = sealed.sealed_at_millis;
  delivery_.maybe_sent = handout.maybe_sent;
  load_rows(job_.store.storage(), sealed, delivery_.batches);

  OutboxSink& target = *sink_.outbox();
  std::optional<Halve> halve;
  bool tried = false;
  const auto attempt = [&] {
    if (std::exchange(tried, true)) {
      // A successor may have sent these rows and so many more that the target no longer knows them for a repeat.
      job_.store.verify();
      delivery_.maybe_sent = true;
    }
    halve = target.send(delivery_, stop);
  };
  try {
    if (!retry_outages(sink_.title, {.retries = target.flush_policy().max_retries}, stop, attempt)) {
      return std::nullopt;
    }
  } catch (const RowRefused& refusal) {
    return answer_refusal(refusal, count_rows(sealed.pieces), stop);
  }
  const uint64_t written = halve ? std::ranges::count(halve->stored, true) : count_rows(sealed.pieces);
  job_.metrics.rows_written += sink_.key == kDeadLettersKey ? 0 : written;
  job_.shared.node_rows[sink_.node] += written;
  if (halve) {
    return Outcome{.halves = write_halves(delivery_, *halve, job_.store)};
  }
  for (const Piece& piece : sealed.pieces) {
    job_.metrics.delivered_bytes += piece.bytes;
  }
  return Outcome{};
}

std::optional<Sender::Outcome> Sender::answer_refusal(const RowRefused& refusal, uint64_t rows,
                                                      const std::stop_token& stop) {
  if (!dead_letters_) {
    if (job_.observer != nullptr) {
      job_.observer->stopped_at({.reason = refusal.cause().reason, .column = refusal.cause().column});
    }
    throw_failed(absl::StrCat(refusal.what(), sink_.key == kDeadLettersKey ? "" : kDeadLettersHint));
  }
  if (rows > 1) {
    return Outcome{.halves = write_halves(delivery_, {}, job_.store)};
  }
  const Batch& batch = *std::ranges::find_if(delivery_.batches, &Batch::rows);
  RowError error = refusal.cause();
  error.origin = batch.origins[0];
  dead_letters_->clear();
  const std::string payload(rows_as_json(batch, delivery_.schema).bytes(0));
  dead_letters_->add(error, batch, payload);
  try {
    if (const RowErrors misfits = dead_letters_->check(stop); !misfits.empty()) {
      throw_failed(describe(misfits.front(), batch));
    }
  } catch (const Interrupted&) {
    return std::nullopt;
  }
  ++job_.metrics.dead_letters;
  if (job_.observer != nullptr) {
    job_.observer->set_aside(make_bad_row(error, batch, payload));
  }
  Pieces instead = remove_outdated_row(batch);
  if (DirectSink* direct = job_.endpoints.sinks[dead_letters_->sink()].direct()) {
    direct->write(dead_letters_->rows());
    return instead.empty() ? Outcome{} : Outcome{.halves = std::array<Pieces, 2>{std::move(instead)}};
  }
  Spool spool(job_.store, 1);
  spool.add(0, dead_letters_->rows());
  return Outcome{.dead_letter = DeadLetter{.sink = dead_letters_->sink(),
                                           .piece = spool.finish().front().front(),
                                           .instead = std::move(instead)}};
}

// A result that has been updated is wrong from then on, so if the update is refused, the key is deleted.
Pieces Sender::remove_outdated_row(const Batch& refused) const {
  if (refused.kinds[0] != RowKind::kUpdateAfter || sink_.sink->takes() != SinkChanges::kUpserts ||
      !KeyedGraph::is_needed(job_.plan)) {
    return {};
  }
  Batch removal(delivery_.schema);
  removal.append(refused);
  removal.kinds[0] = RowKind::kDelete;
  Spool spool(job_.store, 1);
  spool.add(0, removal);
  return spool.finish().front();
}

}  // namespace millrace
