#include "runtime/testing/simulation.h"

#include <algorithm>
#include <random>
#include <set>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "runtime/outbox/halve.h"
#include "runtime/outbox/ledger.h"
#include "runtime/testing/fake_disk.h"
#include "runtime/testing/keyed_totals.h"
#include "state/spool.h"

namespace millrace::simulation {
namespace {

constexpr size_t kPartitions = 2;
constexpr size_t kTables = 2;
constexpr size_t kLetters = kTables;  // The dead letters' sink.
constexpr size_t kSinks = kTables + 1;
constexpr size_t kTotals = kSinks;  // The sink of the keyed step, if there is one.
constexpr int kMostStepsToFinish = 10'000;

// A row is one number: its offset times kPartitions, plus its partition.
using Rows = std::vector<int64_t>;
using Offsets = std::array<int64_t, kPartitions>;

struct Killed {};

void require(bool condition, const char* guarantee) {
  if (!condition) {
    throw std::logic_error(guarantee);
  }
}

Schema schema() { return {{"n", Type::bigint()}}; }

Offsets offsets_in(const Positions& positions) {
  return {stored_number(positions, "0").value_or(0), stored_number(positions, "1").value_or(0)};
}

// Which rows cannot be decoded, and which a table refuses. A dead letter is its row times kSinks, plus the table that
// refused it, or kLetters for the decoder.
struct BadRows {
  uint64_t salt = 0;
  uint64_t one_in = 0;  // 0 for none.

  bool is_letter(int64_t letter) const {
    const uint64_t mixed = ((letter + salt) * 0x9e3779b97f4a7c15U) >> 40;
    return one_in > 0 && mixed % one_in == 0 && (letter % kSinks == kLetters || decodes(letter / int64_t{kSinks}));
  }
  static int64_t letter(int64_t row, size_t cause) { return static_cast<int64_t>((row * kSinks) + cause); }
  bool decodes(int64_t row) const { return !is_letter(letter(row, kLetters)); }
  bool reaches(int64_t row, size_t table) const { return decodes(row) && !is_letter(letter(row, table)); }
};

int64_t row_at(size_t partition, int64_t offset) { return static_cast<int64_t>((offset * kPartitions) + partition); }

Batch batch_of(const Rows& rows) {
  Batch batch(schema());
  for (const int64_t row : rows) {
    batch.columns[0]->append(row);
    batch.finish_row({.offset = row});
  }
  return batch;
}

// Drops a delivery that it has seen, and checks all that a sink may count on.
struct Target {
  size_t most_rows = 0;         // It has larger deliveries halved.
  bool stores_in_part = false;  // Whether it keeps the rows before one that it refuses, as shards do.
  bool ordered = true;
  std::set<int64_t> stored;
  Rows arrived;
  std::array<int64_t, kPartitions> last_rows{-1, -1};
  std::map<std::string, Rows> seen;
  std::map<std::string, int64_t> last_numbers;  // By series.
  std::string last_id;

  // Returns whether the delivery is new.
  bool store(const std::string& id, const Rows& rows) {
    if (const auto [earlier, added] = seen.emplace(id, rows); !added) {
      require(earlier->second == rows, "an id was used again for other rows");
      return false;
    }
    const size_t hyphen = id.find('-');
    const int64_t number = std::stoll(id.substr(hyphen + 1));
    require(std::exchange(last_numbers[id.substr(0, hyphen)], number) < number, "a series went backwards");
    for (const int64_t row : rows) {
      require(stored.insert(row).second, "a row or a dead letter arrived twice");
      require(!ordered || std::exchange(last_rows[row % kPartitions], row) < row, "a row was overtaken");
    }
    arrived.append_range(rows);
    last_id = id;
    return true;
  }
};

// What outlives a process, apart from the disk.
struct World {
  explicit World(uint32_t seed) : random(seed), locked(seed % 2 == 0), keyed(seed % 4 >= 2) {
    limits = {.checkpoint_interval_millis = 900 * draw(2), .outbox_bytes = draw(3) == 0 ? 600U : 1U << 20};
    bad = {.salt = random(), .one_in = seed % 3 == 2 ? 0U : 4U + static_cast<uint32_t>(draw(20))};
    for (size_t sink = 0; sink < kSinks + (keyed ? 1 : 0); ++sink) {
      targets[sink].most_rows = 2 + draw(20);
      targets[sink].stores_in_part = draw(2) == 0;
      targets[sink].ordered = sink < kTables;
      sinks.push_back(
          {.key = absl::StrCat(sink),
           .schema = schema(),
           .policy = {.trigger_rows = draw(6), .interval_millis = 350 * draw(3), .max_rows = 4 + draw(30)}});
    }
  }
  int64_t draw(int64_t count) { return static_cast<int64_t>(random() % count); }

  // Whether each row before these offsets is in each table or among the dead letters, and in no wrong place.
  bool has_settled(const Offsets& ends) {
    for (size_t partition = 0; partition < kPartitions; ++partition) {
      for (int64_t& offset = settled[partition]; offset < ends[partition]; ++offset) {
        const int64_t row = row_at(partition, offset);
        for (size_t sink = 0; sink < kSinks; ++sink) {
          const int64_t letter = BadRows::letter(row, sink);
          if (targets[kLetters].stored.contains(letter) != bad.is_letter(letter) ||
              (sink != kLetters && targets[sink].stored.contains(row) != bad.reaches(row, sink))) {
            return false;
          }
        }
      }
    }
    return true;
  }

  Rows decoded_rows() const {
    Rows rows;
    for (size_t partition = 0; partition < kPartitions; ++partition) {
      for (int64_t offset = 0; offset < source_ends[partition]; ++offset) {
        rows.push_back(row_at(partition, offset));
      }
    }
    std::erase_if(rows, [&](int64_t row) { return !bad.decodes(row); });
    return rows;
  }

  std::mt19937 random;
  bool locked;
  bool keyed;
  BadRows bad;
  Ledger::Limits limits;
  std::vector<Ledger::SinkInfo> sinks;
  std::array<Target, kSinks + 1> targets;
  Offsets source_ends{};
  Offsets settled{};
  int64_t now = 0;
  Outcome outcome;
};

// One start of the job. Each step is a piece of work of one of its threads: a worker, a sender or the coordinator.
class Process {
 public:
  Process(World& world, FakeDisk& disk)
      : world_(world),
        store_(disk.open(world.locked), false),
        job_(store_.draft().jobs["main"]),
        next_(offsets_in(job_.sources["in"])),
        sinks_(world.sinks.size()),
        spools_{Spool(store_, sinks_), Spool(store_, sinks_), Spool(store_, sinks_)},
        totals_(world.keyed ? std::make_unique<KeyedTotals>(store_, job_.keyed, world.random) : nullptr),
        ledger_(store_, job_, world.sinks, world.limits, world.now) {}

  void step() {
    const int64_t work = world_.draw(10);
    if (work < 2) {
      const size_t partition = world_.draw(kPartitions);
      read(partition, ledger_.full(backlog()) ? 0 : 1 + world_.draw(4));
    } else if (work < 4) {
      world_.now += world_.draw(400);
      if (ledger_.millis_to_epoch(backlog(), world_.now) == 0) {
        commit();
      }
    } else {
      send(world_.draw(std::ssize(world_.sinks)));
    }
  }

  void finish() {
    for (size_t partition = 0; partition < kPartitions; ++partition) {
      read(partition, world_.source_ends[partition] - next_[partition]);
    }
    ledger_.drain(true);
    commit();
    for (int steps = 0; !job_.finished; ++steps) {
      require(steps < kMostStepsToFinish, "the job does not finish");
      send(steps % sinks_);
      if (ledger_.millis_to_epoch(backlog(), world_.now) == 0) {
        commit();
      }
    }
    require(delivered_ == world_.source_ends, "the last positions were not reported");
    if (totals_) {
      job_.keyed = {};
      store_.commit();
    }
  }

 private:
  struct Flight {
    Delivery delivery;
    bool answered = false;
    std::optional<std::array<Pieces, 2>> halves;
    std::optional<Piece> letter;
  };

  void read(size_t partition, int64_t count) {
    Rows good;
    Rows letters;
    for (int64_t& offset = next_[partition]; count > 0; --count, ++offset) {
      const int64_t row = row_at(partition, offset);
      world_.bad.decodes(row) ? good.push_back(row) : letters.push_back(BadRows::letter(row, kLetters));
    }
    for (size_t sink = 0; sink < kSinks; ++sink) {
      if (const Rows& rows = sink == kLetters ? letters : good; !rows.empty()) {
        spools_[partition].add(sink, batch_of(rows));
      }
    }
    world_.source_ends[partition] = std::max(world_.source_ends[partition], next_[partition]);
    if (totals_ && !good.empty()) {
      std::ranges::transform(good, good.begin(), [&](int64_t row) { return totals_->add(row); });
      spools_.back().add(kTotals, batch_of(good));
    }
  }

  Ledger::Backlog backlog() const {
    Ledger::Backlog backlog;
    for (size_t sink = 0; sink < sinks_; ++sink) {
      const uint64_t rows = spools_[0].rows(sink) + spools_[1].rows(sink) + spools_[2].rows(sink);
      backlog.moved |= backlog.rows.emplace_back(rows) > 0;
    }
    return backlog;
  }

  void commit() {
    std::vector<Harvest> harvests;
    if (totals_) {
      world_.outcome.sweeps += totals_->checkpoint() ? 1 : 0;
      world_.outcome.spilled_epochs += totals_->has_spilled() ? 1 : 0;
      harvests.push_back({.pieces = spools_.back().finish()});
    }
    for (size_t partition = 0; partition < kPartitions; ++partition) {
      harvests.push_back({.source = "in",
                          .moved = {{absl::StrCat(partition), absl::StrCat(next_[partition])}},
                          .pieces = spools_[partition].finish()});
    }
    ledger_.commit(std::move(harvests), world_.now);
    if (const std::optional<SourcePositions> positions = ledger_.take_delivered_positions()) {
      delivered_ = offsets_in(positions->at("in"));
      require(world_.has_settled(delivered_), "a position was reported before its rows and dead letters arrived");
    }
  }

  // Takes a sink's delivery one stage further.
  void send(size_t sink) {
    std::optional<Flight>& flight = flights_[sink];
    if (!flight) {
      if (const std::optional<Ledger::Handout> handout = ledger_.take_delivery(sink)) {
        flight =
            Flight{.delivery = {.id = handout->delivery.id, .schema = schema(), .maybe_sent = handout->maybe_sent}};
        load_rows(store_.storage(), handout->delivery, flight->delivery.batches);
      }
    } else if (!flight->answered) {
      attempt(sink, *flight);
    } else {
      if (flight->halves) {
        ledger_.replace_with_halves(sink, std::move(*flight->halves));
      } else if (flight->letter) {
        ledger_.set_aside(sink, kLetters, std::move(*flight->letter));
      } else {
        ledger_.acknowledge(sink);
      }
      flight.reset();
      ledger_.record_outcomes();
    }
  }

  void attempt(size_t sink, Flight& flight) {
    Target& target = world_.targets[sink];
    Rows rows;
    for (const Batch& batch : flight.delivery.batches) {
      rows.append_range(batch.column(0).values<int64_t>());
    }
    const auto refused =
        std::ranges::find_if(rows, [&](int64_t row) { return sink < kTables && !world_.bad.reaches(row, sink); });
    if (rows.size() > target.most_rows) {
      halve(flight, {});
    } else if (refused == rows.end()) {
      flight.answered = store(target, flight, rows);
    } else if (rows.size() == 1) {
      Spool spool(store_, 1);
      spool.add(0, batch_of({BadRows::letter(rows[0], sink)}));
      flight.letter = spool.finish().front().front();
      flight.answered = true;
      ++world_.outcome.refusals;
    } else if (!target.stores_in_part || refused == rows.begin()) {
      halve(flight, {});
    } else if (store(target, flight, Rows(rows.begin(), refused))) {
      std::vector<bool> stored(refused - rows.begin(), true);
      stored.resize(rows.size());
      halve(flight, {.stored = std::move(stored)});
    }
  }

  void halve(Flight& flight, const Halve& how) {
    flight.halves = write_halves(flight.delivery, how, store_);
    flight.answered = true;
    ++world_.outcome.halvings;
  }

  // Returns whether a reply came.
  bool store(Target& target, Flight& flight, const Rows& rows) {
    const bool request_arrives = world_.draw(8) > 0;
    if (request_arrives && !target.store(flight.delivery.id, rows)) {
      ++world_.outcome.repeats;
      // Only a process without a lock can be overtaken by another.
      require(!world_.locked || flight.delivery.id == target.last_id, "a delivery before the last one came again");
      require(!world_.locked || flight.delivery.maybe_sent, "a repeat was not marked as one");
    }
    flight.delivery.maybe_sent = true;
    return request_arrives && world_.draw(6) > 0;
  }

  World& world_;
  CheckpointStore store_;
  JobState& job_;
  Offsets next_;
  Offsets delivered_{};
  size_t sinks_;
  std::array<Spool, kPartitions + 1> spools_;  // The last is the keyed step's.
  std::unique_ptr<KeyedTotals> totals_;
  Ledger ledger_;
  std::array<std::optional<Flight>, kSinks + 1> flights_;
};

// Starts processes, gives them turns, and lets the faults happen.
class Scheduler {
 public:
  Scheduler(World& world, Faults faults) : world_(world), faults_(std::move(faults)), disk_([this] { moment(); }) {}

  void run(int steps) {
    take_turns(steps);
    world_.outcome.moments = moments_;
    faults_.clear();
    slots_.clear();
    disk_.set_full(false);
    Process(world_, disk_).finish();
    require(world_.has_settled(world_.source_ends), "a row or a dead letter never arrived");
    require(!world_.keyed || KeyedTotals::add_up(world_.targets[kTotals].arrived, world_.decoded_rows()),
            "the changes of the totals do not add each row once");
    world_.outcome.dead_letters = static_cast<int>(world_.targets[kLetters].stored.size());
    require(disk_.file_count() == 1, "spare files were left");
    world_.outcome.rows = static_cast<int>(world_.source_ends[0] + world_.source_ends[1]);
  }

 private:
  struct Slot {
    std::optional<Process> process;
    bool had_rival = false;
  };

  void take_turns(int64_t count) {
    for (; count > 0; --count) {
      std::unique_ptr<Slot> slot = take_slot();
      Slot* const interrupted = std::exchange(running_, slot.get());
      if (survives_turn(*slot)) {
        slots_.push_back(std::move(slot));
      }
      running_ = interrupted;
    }
  }

  std::unique_ptr<Slot> take_slot() {
    if (slots_.empty()) {
      auto slot = std::make_unique<Slot>();
      slot->had_rival = running_ != nullptr;
      return slot;
    }
    std::swap(slots_[world_.draw(std::ssize(slots_))], slots_.back());
    std::unique_ptr<Slot> slot = std::move(slots_.back());
    slots_.pop_back();
    return slot;
  }

  bool survives_turn(Slot& slot) {
    try {
      moment();
      if (slot.process) {
        slot.process->step();
      } else {
        slot.process.emplace(world_, disk_);
      }
      return true;
    } catch (const Killed&) {
      return false;
    } catch (const Error&) {
      if (!disk_.full() && !slot.had_rival) {
        throw;
      }
      world_.outcome.takeovers += disk_.full() ? 0 : 1;
      disk_.set_full(false);
      return false;
    }
  }

  void moment() {
    const auto fault = faults_.find(moments_++);
    if (fault == faults_.end()) {
      return;
    }
    if (fault->second == Fault::kFullDisk) {
      disk_.set_full(true);
      return;
    }
    if (fault->second == Fault::kFreeze && !world_.locked) {
      const int cuts_before = power_cuts_;
      running_->had_rival = true;
      take_turns(1 + world_.draw(40));
      if (power_cuts_ == cuts_before) {
        return;
      }
    } else if (fault->second == Fault::kPowerCut) {
      ++power_cuts_;
      slots_.clear();
      disk_.cut_power(world_.random());
    }
    throw Killed();
  }

  World& world_;
  Faults faults_;
  FakeDisk disk_;
  std::vector<std::unique_ptr<Slot>> slots_;  // The processes that are between two steps.
  Slot* running_ = nullptr;
  int moments_ = 0;
  int power_cuts_ = 0;
};

}  // namespace

Faults draw_faults(uint32_t seed) {
  std::mt19937 random(~seed);
  Faults faults;
  // Half of the faults come close behind another, to strike during its recovery.
  for (int moment = 0; faults.size() < 12;) {
    const int reach = random() % 2 == 0 ? 12 : 120;
    moment += 1 + static_cast<int>(random() % reach);
    faults[moment] = static_cast<Fault>(random() % 4);
  }
  return faults;
}

Outcome simulate(uint32_t seed, const Faults& faults, int steps) {
  World world(seed);
  try {
    Scheduler(world, faults).run(steps);
  } catch (const std::exception& error) {
    world.outcome.violation = error.what();
  }
  return world.outcome;
}

}  // namespace millrace::simulation
