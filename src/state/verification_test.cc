#include "state/verification.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <utility>

#include "state/division.h"
#include "state/spool.h"
#include "state/wire.h"

namespace millrace {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// Lets a job act between the reading of the record and that of the rows.
class InterruptedStorage final : public Storage {
 public:
  InterruptedStorage(Storage& inner, std::function<void()> act) : inner_(inner), act_(std::move(act)) {}

  std::string location() const override { return inner_.location(); }
  std::unique_ptr<FileWriter> create(const std::string& name) override { return inner_.create(name); }
  bool publish(const std::string& name, std::string_view bytes) override { return inner_.publish(name, bytes); }
  std::string read(const std::string& name) override { return inner_.read(name); }
  size_t read_at(const std::string& name, uint64_t offset, std::span<char> out) override {
    std::exchange(act_, [] {})();
    return inner_.read_at(name, offset, out);
  }
  std::vector<std::string> list() override { return inner_.list(); }
  void remove(const std::string& name) override { inner_.remove(name); }

 private:
  Storage& inner_;
  std::function<void()> act_;
};

Piece commit_a_row(CheckpointStore& store) {
  Outbox& outbox = store.draft().jobs["main"].outboxes["sink"];
  outbox.schema = {{"n", Type::bigint()}};
  Batch batch(outbox.schema);
  batch.split_labels = std::make_shared<SplitLabels>(SplitLabels{"a"});
  batch.columns[0]->append<int64_t>(7);
  batch.finish_row({});
  Spool spool(store, 1);
  spool.add(0, batch);
  outbox.waiting = spool.finish()[0];
  store.commit();
  return outbox.waiting[0];
}

class VerificationTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(path_); }

  std::string path_ = testing::TempDir() + random_name();
  std::shared_ptr<Storage> root_ = open_local_storage(path_, Lock::kNone);
  CheckpointStore store_{root_, false};
};

TEST_F(VerificationTest, FindsDamageInAWorkersFolder) {
  store_.draft().division.workers = 2;
  store_.commit();
  CheckpointStore worker(worker_folder(*root_, 1), false, 1);
  const Piece piece = commit_a_row(worker);
  EXPECT_EQ(verify_files(root_), piece.bytes);

  worker.storage().remove(piece.file);
  ASSERT_TRUE(worker.storage().publish(piece.file, std::string(piece.bytes, 'x')));
  EXPECT_THAT([&] { verify_files(root_); }, ThrowsMessage<Error>(HasSubstr(piece.file + ": its checksum is wrong")));
}

TEST_F(VerificationTest, PassesOverRowsThatAreDeliveredMeanwhile) {
  commit_a_row(store_);
  const auto deliver = [&] {
    store_.draft().jobs["main"].outboxes["sink"].waiting.clear();
    store_.commit();
  };
  EXPECT_EQ(verify_files(std::make_shared<InterruptedStorage>(*root_, deliver)), 0);
}

}  // namespace
}  // namespace millrace
