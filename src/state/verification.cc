#include "state/verification.h"

#include <functional>
#include <map>

#include "state/division.h"
#include "state/keyed/change_log.h"
#include "state/spool.h"

namespace millrace {
namespace {

class FolderVerifier {
 public:
  explicit FolderVerifier(std::shared_ptr<Storage> folder) : folder_(std::move(folder)) {}

  Checkpoint last_commit() const { return CheckpointStore(folder_, false).draft(); }

  uint64_t verify(const Checkpoint& state) {
    needed_ = files_in_use(state);
    for (const auto& [job_key, job] : state.jobs) {
      // Rows first, since a running job is soon done with them.
      for (const auto& [sink_key, outbox] : job.outboxes) {
        for (const SealedDelivery& delivery : outbox.deliveries) {
          verify_rows(delivery.schema, delivery.pieces);
        }
        verify_rows(outbox.schema, outbox.waiting);
      }
      for (const StateFile& file : job.keyed.log) {
        read_if_needed(file.name, file.bytes,
                       [&] { ChangeLog::read(*folder_, file, [](const ChangeLog::Block&, const std::string&) {}); });
      }
    }
    return bytes_;
  }

 private:
  void verify_rows(const Schema& schema, const Pieces& pieces) {
    std::vector<Batch> batches;
    for (const Piece& piece : pieces) {
      read_if_needed(piece.file, piece.bytes,
                     [&] { load_rows(*folder_, {.schema = schema, .pieces = {piece}}, batches); });
    }
  }

  void read_if_needed(const std::string& file, uint64_t bytes, const std::function<void()>& read) {
    try {
      if (needed_.contains(file)) {
        read();
        bytes_ += bytes;
      }
    } catch (const Error&) {
      needed_ = files_in_use(last_commit());
      if (needed_.contains(file)) {
        throw;
      }
    }
  }

  std::shared_ptr<Storage> folder_;
  std::map<std::string, uint64_t> needed_;  // By the newest record that it has seen.
  uint64_t bytes_ = 0;
};

}  // namespace

uint64_t verify_files(const std::shared_ptr<Storage>& root) {
  FolderVerifier outer(root);
  const Checkpoint state = outer.last_commit();
  uint64_t bytes = outer.verify(state);
  for (uint64_t worker = 0; worker < state.division.workers; ++worker) {
    FolderVerifier inner(worker_folder(*root, worker));
    bytes += inner.verify(inner.last_commit());
  }
  return bytes;
}

}  // namespace millrace
