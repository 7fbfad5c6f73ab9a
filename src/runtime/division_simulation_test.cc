// Workers start, die, freeze and change their number at random, between any two operations on a shared store. They use
// the real protocol, stores and ledgers. Each is a thread, but a seed decides which one runs.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <semaphore>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "runtime/outbox/ledger.h"
#include "state/division.h"

namespace millrace {
namespace {

constexpr uint32_t kSeeds = 200;
constexpr int kFirstSplits = 4;
constexpr int kAllSplits = 6;  // The others appear on the way.
constexpr int kRowsPerSplit = 12;
constexpr size_t kMostPiecesTaken = 3;  // The target refuses a larger delivery, which is then halved.
constexpr int kTroubledTurns = 120;
constexpr int kMostCalmTurns = 20'000;

struct Killed {};

// What the processes share.
struct World {
  explicit World(uint32_t seed) : random(seed) {}
  int draw(int count) { return static_cast<int>(random() % count); }

  std::mt19937 random;
  std::map<std::string, std::string> files;
  int latest_offset = 0;
  int splits = kFirstSplits;
  std::map<std::string, int64_t> highest_stored;  // By series, as PostgreSQL's progress table has it.
  std::map<std::string, std::vector<std::string>> rows_by_id;
  std::map<int, std::vector<int>> stored;  // Offsets, by split.
  int taken_over = 0;                      // Deliveries that were stored for another worker.
  int fenced = 0;
  std::binary_semaphore scheduler{0};
};

// A listing is not one instant: like a paged one, it finds the records first and the other files later.
class SharedFolder final : public Storage {
 public:
  SharedFolder(World& world, std::function<void()> step, std::string prefix = "")
      : world_(world), step_(std::move(step)), prefix_(std::move(prefix)) {}

  std::string location() const override { return prefix_; }
  std::shared_ptr<Storage> folder(const std::string& name) override {
    return std::make_shared<SharedFolder>(world_, step_, prefix_ + name + "/");
  }
  std::unique_ptr<FileWriter> create(const std::string& name) override { return std::make_unique<Writer>(*this, name); }

  bool publish(const std::string& name, std::string_view bytes) override {
    step_();
    const bool published = world_.files.emplace(prefix_ + name, bytes).second;
    step_();
    return published;
  }

  std::string read(const std::string& name) override {
    step_();
    if (!world_.files.contains(prefix_ + name)) {
      throw_failed("cannot open " + prefix_ + name);
    }
    return world_.files[prefix_ + name];
  }
  size_t read_at(const std::string& name, uint64_t offset, std::span<char> out) override {
    return read(name).copy(out.data(), out.size(), offset);
  }

  std::vector<std::string> list() override {
    std::set<std::string> names;
    for (const bool records : {true, false}) {
      step_();
      for (const auto& [path, bytes] : world_.files) {
        const std::string name = path.starts_with(prefix_) ? path.substr(prefix_.size()) : "";
        if (!name.empty() && name.ends_with("-epoch") == records) {
          names.insert(name.substr(0, name.find('/')));
        }
      }
    }
    return {names.begin(), names.end()};
  }

  void remove(const std::string& name) override {
    if (name.ends_with("-epoch")) {  // The order of the others is random, and must not steer the run.
      step_();
    }
    world_.files.erase(prefix_ + name);
  }

 private:
  struct Writer final : FileWriter {
    Writer(SharedFolder& in, std::string called) : folder(in), name(std::move(called)) {}
    void append(std::string_view more) override { bytes += more; }
    void finish() override { EXPECT_TRUE(folder.publish(name, bytes)); }

    SharedFolder& folder;
    std::string name;
    std::string bytes;
  };

  World& world_;
  std::function<void()> step_;
  std::string prefix_;
};

class Process {
 public:
  Process(World& world, Share share) : world_(world), share_(share), thread_([this] { live(); }) {}
  ~Process() { kill(); }

  Share share() const { return share_; }
  bool ended() const { return ended_; }
  bool finished() const { return finished_; }

  void run(int steps) {
    if (!ended_) {
      steps_left_ = steps;
      turn_.release();
      world_.scheduler.acquire();
    }
  }
  void kill() {
    killed_ = true;
    run(0);
  }

 private:
  void step() {
    if (--steps_left_ < 0 && !killed_) {
      world_.scheduler.release();
      turn_.acquire();
    }
    if (killed_) {
      throw Killed();
    }
  }

  void live() {
    turn_.acquire();
    try {
      const auto root = std::make_shared<SharedFolder>(world_, [this] { step(); });
      const std::unique_ptr<CheckpointStore> store =
          share_.count == 1 ? take_whole_state(root, false, [](CheckpointStore&) { return true; }).store
                            : join_workers(root, member()).own;
      work(*store, share_);
      finished_ = true;
    } catch (const Killed&) {  // NOLINT(bugprone-empty-catch)
    } catch (const Fenced&) {
      ++world_.fenced;
    } catch (const Error& error) {
      ADD_FAILURE() << "worker " << share_.text() << ": " << error.what();
    }
    ended_ = true;
    world_.scheduler.release();
  }

  Member member() {
    return {.share = share_,
            .admit = [](Checkpoint&) { return true; },
            .prepare =
                [this](std::unique_ptr<CheckpointStore>& root) {
                  work(*root, {.index = Share::kNobody, .count = share_.count});
                  return true;
                },
            .pause =
                [this](int64_t) {
                  step();
                  return true;
                },
            .now_millis = [now = int64_t{0}]() mutable { return now += 300; }};
  }

  void work(CheckpointStore& store, Share share) {
    JobState& job = store.draft().jobs["main"];
    Positions& positions = job.sources["in"];
    if (positions.empty()) {
      EXPECT_FALSE(share.has_peers());
      positions["start"] = absl::StrCat(world_.latest_offset);
    }
    Positions read = positions;
    Ledger ledger(store, job, {{.key = "out", .policy = {.trigger_rows = 4}}}, {.outbox_bytes = 1 << 20}, 0);
    for (bool more = true; more || !ledger.outbox(0).empty();) {
      Harvest harvest{.source = "in", .pieces = {{}}};
      more = read_rows(store, share, read, harvest);
      if (!more) {
        ledger.drain(false);
      }
      ledger.commit({harvest}, 0);
      if (world_.draw(2) == 0) {
        send(store, ledger);
      }
    }
    ledger.commit({}, 0);
  }

  bool read_rows(CheckpointStore& store, Share share, Positions& read, Harvest& harvest) const {
    const int start = std::stoi(read["start"]);
    for (int split = 0; split < world_.splits; ++split) {
      const std::string key = absl::StrCat(split);
      const int offset = read.contains(key) ? std::stoi(read[key]) : start;
      if (share.owns(split) && offset < start + kRowsPerSplit) {
        const std::string row = absl::StrCat(split, " ", offset);
        const Piece piece{.file = store.new_rows_file(), .bytes = row.size(), .rows = 1};
        const std::unique_ptr<FileWriter> file = store.storage().create(piece.file);
        file->append(row);
        file->finish();
        harvest.pieces[0].push_back(piece);
        harvest.moved[key] = read[key] = absl::StrCat(offset + 1);
      }
    }
    return !harvest.moved.empty();
  }

  void send(CheckpointStore& store, Ledger& ledger) {
    const std::optional<Ledger::Handout> handout = ledger.take_delivery(0);
    if (!handout) {
      return;
    }
    const SealedDelivery& delivery = handout->delivery;
    const Pieces& pieces = delivery.pieces;
    if (pieces.size() > kMostPiecesTaken) {
      ledger.replace_with_halves(
          0, {Pieces(pieces.begin(), pieces.begin() + 2), Pieces(pieces.begin() + 2, pieces.end())});
      return;
    }
    std::vector<std::string> rows;
    try {
      for (const Piece& piece : pieces) {
        rows.push_back(store.storage().read(piece.file));
      }
    } catch (const Error&) {
      store.verify();
      throw;
    }
    step();
    receive(delivery.id, rows);
    step();
    ledger.acknowledge(0);
  }

  void receive(const std::string& id, const std::vector<std::string>& rows) {
    EXPECT_EQ(world_.rows_by_id.emplace(id, rows).first->second, rows) << "an id names other rows";
    const std::pair<std::string, std::string> parts = absl::StrSplit(id, '-');
    int64_t& highest = world_.highest_stored[parts.first];
    if (std::stoll(parts.second) <= highest) {
      return;
    }
    highest = std::stoll(parts.second);
    world_.taken_over += worker_of(parts.first) > 0 && worker_of(parts.first) != share_.index ? 1 : 0;
    for (const std::string& row : rows) {
      world_.stored[std::stoi(row)].push_back(std::stoi(row.substr(row.find(' '))));
    }
  }

  World& world_;
  Share share_;
  std::binary_semaphore turn_{0};
  int steps_left_ = 0;
  bool killed_ = false;
  bool ended_ = false;
  bool finished_ = false;
  std::jthread thread_;
};

using Processes = std::vector<std::unique_ptr<Process>>;

// The newest processes get most turns, so the older ones wake up long after they were replaced.
void make_trouble(World& world, Processes& processes) {
  int count = 1 + world.draw(4);
  for (int turn = 0; turn < kTroubledTurns; ++turn) {
    ++world.latest_offset;
    world.splits = std::min(kAllSplits, world.splits + (world.draw(40) == 0 ? 1 : 0));
    count = world.draw(25) == 0 ? 1 + world.draw(4) : count;
    if (processes.empty() || world.draw(4) == 0) {
      processes.push_back(std::make_unique<Process>(world, Share{.index = world.draw(count), .count = count}));
    }
    const int size = static_cast<int>(processes.size());
    Process& chosen = *processes[size - 1 - world.draw(world.draw(5) == 0 ? size : std::min(size, 3))];
    world.draw(20) == 0 ? chosen.kill() : chosen.run(1 + world.draw(world.draw(2) == 0 ? 6 : 80));
    std::erase_if(processes, [](const auto& process) { return process->ended(); });
  }
}

// A cluster manager starts its workers again until each has finished. The old processes run on to their ends.
void calm_down(World& world, const Processes& old) {
  world.splits = kAllSplits;
  Processes workers(1 + world.draw(4));
  const auto is_finished = [](const auto& worker) { return worker && worker->finished(); };
  for (int turn = 0; !std::ranges::all_of(workers, is_finished) && !testing::Test::HasFailure(); ++turn) {
    ASSERT_LT(turn, kMostCalmTurns) << "the workers never finish";
    const Share share{.index = world.draw(static_cast<int>(workers.size())), .count = static_cast<int>(workers.size())};
    std::unique_ptr<Process>& worker = workers[share.index];
    if (!worker || (worker->ended() && !worker->finished())) {
      worker = std::make_unique<Process>(world, share);
    }
    worker->run(1 + world.draw(80));
    if (!old.empty()) {
      old[turn % old.size()]->run(1 + world.draw(80));
    }
  }
}

void expect_each_row_once_in_order(World& world) {
  const auto root = std::make_shared<SharedFolder>(world, [] {});
  Checkpoint state = peek_whole_state(root);
  const int start = std::stoi(state.jobs["main"].sources["in"]["start"]);
  std::vector<int> expected;
  for (int offset = start; offset < start + kRowsPerSplit; ++offset) {
    expected.push_back(offset);
  }
  for (int split = 0; split < kAllSplits; ++split) {
    EXPECT_EQ(world.stored[split], expected) << "split " << split;
    EXPECT_EQ(state.jobs["main"].sources["in"][absl::StrCat(split)], absl::StrCat(start + kRowsPerSplit));
  }
}

TEST(DivisionSimulation, WorkersNeitherLoseNorDoubleNorReorderRows) {
  const char* chosen = std::getenv("MILLRACE_SEED");
  const char* many = std::getenv("MILLRACE_SEEDS");
  const uint32_t first = chosen != nullptr ? std::stoul(chosen) : 0;
  const uint32_t usual = chosen != nullptr ? 1 : kSeeds;
  const uint32_t count = many != nullptr ? std::stoul(many) : usual;
  int taken_over = 0;
  int fenced = 0;
  testing::internal::CaptureStderr();
  for (uint32_t seed = first; seed - first < count && !HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrCat("replay with MILLRACE_SEED=", seed));
    World world(seed);
    Processes processes;
    make_trouble(world, processes);
    calm_down(world, processes);
    processes.clear();
    expect_each_row_once_in_order(world);
    taken_over += world.taken_over;
    fenced += world.fenced;
    EXPECT_FALSE(HasFailure());
  }
  testing::internal::GetCapturedStderr();
  if (count >= kSeeds) {
    EXPECT_GT(taken_over, count / 10);
    EXPECT_GT(fenced, count);
  }
}

}  // namespace
}  // namespace millrace
