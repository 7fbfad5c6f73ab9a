// The promises of Storage, for each kind. tests/test_remote_state.py runs them on real HDFS and S3 too, by naming a URL
// in MILLRACE_TEST_STORAGE.

#include "state/storage/storage.h"

#include <gmock/gmock.h>

#include <atomic>
#include <filesystem>
#include <map>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "core/system/clock.h"
#include "core/system/environment.h"
#include "state/checkpoint_store.h"
#include "state/storage/object_store.h"
#include "state/wire.h"

namespace millrace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using testing::UnorderedElementsAre;

class FakeStore final : public ObjectStore {
 public:
  std::string url() const override { return "fake://"; }
  uint64_t requests() const override { return requests_; }

  void put(const std::string& key, std::string_view bytes, bool /*again*/) override {
    serve([&] { return files.insert_or_assign(key, bytes).second; });
  }
  bool put_if_absent(const std::string& key, std::string_view bytes, const std::function<void()>& wait) override {
    wait();
    return serve([&] { return files.emplace(key, bytes).second; });
  }
  std::optional<std::string> get(const std::string& key) override {
    return serve([&] { return files.contains(key) ? std::optional(files[key]) : std::nullopt; });
  }
  std::vector<std::string> list(const std::string& folder) override {
    std::set<std::string> names;
    serve([&] {
      for (const auto& [key, bytes] : files) {
        if (key.starts_with(folder)) {
          names.insert(key.substr(folder.size(), key.find('/', folder.size()) - folder.size()));
        }
      }
      return true;
    });
    return {names.begin(), names.end()};
  }
  void remove(const std::string& key) override {
    if (removals_to_fail-- > 0) {
      throw_outage("away");
    }
    serve([&] { return files.erase(key); });
  }

  std::map<std::string, std::string> files;
  int replies_to_lose = 0;
  std::atomic<int> removals_to_fail = 0;
  bool refuses = false;

 private:
  template <typename Act>
  std::invoke_result_t<Act> serve(Act act) {
    const std::scoped_lock lock(mutex_);
    ++requests_;
    if (refuses) {
      throw_failed("refused");
    }
    auto result = act();
    if (replies_to_lose-- > 0) {
      throw_outage("no reply");
    }
    return result;
  }

  std::mutex mutex_;
  std::atomic<uint64_t> requests_ = 0;
};

void write(Storage& storage, const std::string& name, const std::vector<std::string>& parts) {
  const std::unique_ptr<FileWriter> file = storage.create(name);
  for (const std::string& part : parts) {
    file->append(part);
  }
  file->finish();
}

std::string read_range(Storage& storage, const std::string& name, uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(storage.read_at(name, offset, bytes));
  return bytes;
}

class StorageContract : public testing::TestWithParam<std::string> {
 protected:
  void TearDown() override { std::filesystem::remove_all(local_); }

  // As another process would.
  std::shared_ptr<Storage> open() {
    if (GetParam() == "fake") {
      return open_remote_storage(fake_, {});
    }
    return open_storage(GetParam() == "local" ? local_ : absl::StrCat(GetParam(), "/a b+ü=", name_), Lock::kNone);
  }

 private:
  std::string name_ = random_name();
  std::string local_ = testing::TempDir() + name_;
  std::shared_ptr<FakeStore> fake_ = std::make_shared<FakeStore>();
};

std::vector<std::string> own_files(Storage& storage) {
  std::vector<std::string> names = storage.list();
  std::erase(names, "millrace-probe");
  return names;
}

TEST_P(StorageContract, AFolderThatIsNotThereIsEmpty) {
  EXPECT_THAT(open()->list(), IsEmpty());
  EXPECT_THROW(open()->read("none"), Error);
  open()->remove("none");
}

TEST_P(StorageContract, ANameIsPublishedOnce) {
  EXPECT_TRUE(open()->publish("record", "first"));
  EXPECT_FALSE(open()->publish("record", "second"));
  EXPECT_EQ(open()->read("record"), "first");
  EXPECT_THAT(own_files(*open()), ElementsAre("record"));
}

TEST_P(StorageContract, OneOfThoseWhoRaceWins) {
  for (const char* name : {"a", "b", "c"}) {
    std::atomic<int> winners = 0;
    std::atomic<int> winner = -1;
    {
      std::vector<std::jthread> racers;
      racers.reserve(6);
      for (int racer = 0; racer < 6; ++racer) {
        racers.emplace_back([&, racer] {
          if (open()->publish(name, absl::StrCat(racer))) {
            ++winners;
            winner = racer;
          }
        });
      }
    }
    EXPECT_EQ(winners, 1);
    EXPECT_EQ(open()->read(name), absl::StrCat(winner.load()));
  }
}

TEST_P(StorageContract, FinishedFilesAreThereOnceARecordIs) {
  const std::string large(size_t{5} << 20, 'x');
  const std::shared_ptr<Storage> writer = open();
  write(*writer, "rows", {"abc", "defgh", large, "end"});
  ASSERT_TRUE(writer->publish("record", "r"));
  for (const std::shared_ptr<Storage>& reader : {writer, open()}) {
    EXPECT_TRUE(reader->read("rows") == "abcdefgh" + large + "end");
    EXPECT_EQ(read_range(*reader, "rows", 3, 5), "defgh");
    EXPECT_EQ(read_range(*reader, "rows", 1, 9), "bcdefghxx");
    EXPECT_EQ(read_range(*reader, "rows", large.size() + 7, 100), "xend");
    EXPECT_EQ(read_range(*reader, "rows", large.size() + 11, 1), "");
  }
}

TEST_P(StorageContract, FoldersKeepTheirFilesApart) {
  {
    const std::shared_ptr<Storage> root = open();
    const std::shared_ptr<Storage> inner = root->folder("worker-1");
    write(*inner, "rows", {"abc"});
    ASSERT_TRUE(inner->publish("record", "inner"));
    ASSERT_TRUE(root->folder("worker-10")->publish("other", "o"));
    root->copy(*inner, "rows", "copy");
    ASSERT_TRUE(root->publish("record", "outer"));
    inner->remove("rows");
    EXPECT_THAT(inner->list(), ElementsAre("record"));
  }
  EXPECT_THAT(own_files(*open()), UnorderedElementsAre("copy", "record", "worker-1", "worker-10"));
  EXPECT_THAT(open()->folder("worker-1")->list(), ElementsAre("record"));
  EXPECT_EQ(open()->read("copy"), "abc");
}

TEST_P(StorageContract, AProcessIsFencedLongAfterItWasReplaced) {
  CheckpointStore old(open(), false);
  old.commit();
  old.verify();
  {
    CheckpointStore successor(open(), false);
    successor.draft().owner = "successor";
    for (int i = 0; i < 4; ++i) {
      successor.commit();
    }
  }
  EXPECT_THROW(old.verify(), Fenced);
  EXPECT_THROW(old.commit(), Fenced);
  EXPECT_EQ(CheckpointStore(open(), false).draft().owner, "successor");
}

TEST_P(StorageContract, AProcessThatIsAskedForItsFolderStops) {
  CheckpointStore busy(open(), false);
  busy.commit();
  CheckpointStore(open(), false).ask_for_folder();
  EXPECT_THROW(busy.commit(), Fenced);
  CheckpointStore next(open(), false);
  next.commit();
  EXPECT_THAT(own_files(next.storage()), ElementsAre("000000000003.millrace-epoch"));
}

std::vector<std::string> kinds() {
  const std::string url = first_variable({"MILLRACE_TEST_STORAGE"});
  return url.empty() ? std::vector<std::string>{"local", "fake"} : std::vector{url};
}

INSTANTIATE_TEST_SUITE_P(Each, StorageContract, testing::ValuesIn(kinds()));

class RemoteStorageTest : public testing::Test {
 protected:
  std::shared_ptr<FakeStore> store_ = std::make_shared<FakeStore>();
  std::shared_ptr<Storage> storage_ = open_remote_storage(store_, {});
};

TEST_F(RemoteStorageTest, ALostReplyIsToldFromARivalsRecord) {
  store_->replies_to_lose = 1;
  EXPECT_TRUE(storage_->publish("record", "mine"));
  store_->replies_to_lose = 1;
  EXPECT_FALSE(storage_->publish("record", "another"));
}

TEST_F(RemoteStorageTest, NoRecordFollowsAFailedUpload) {
  store_->refuses = true;
  write(*storage_, "rows", {"abc"});
  EXPECT_THAT([&] { static_cast<void>(storage_->publish("record", "r")); }, ThrowsMessage<Error>(HasSubstr("refused")));
  EXPECT_EQ(store_->requests(), 1);
}

TEST_F(RemoteStorageTest, RowsAreCompressedAndNotReadBack) {
  write(*storage_, "rows", {std::string(100'000, 'x')});
  ASSERT_TRUE(storage_->publish("record", "r"));
  EXPECT_EQ(read_range(*storage_, "rows", 5, 2), "xx");
  EXPECT_EQ(store_->requests(), 2);
  EXPECT_LT(store_->files["rows"].size(), 1000);
  store_->files["rows"].pop_back();
  EXPECT_THAT([&] { open_remote_storage(store_, {})->read("rows"); }, ThrowsMessage<Error>(HasSubstr("damaged")));
}

TEST_F(RemoteStorageTest, RemovalsOutlastAnOutage) {
  store_->files = {{"a", ""}, {"b", ""}, {"c", ""}};
  store_->removals_to_fail = 1;
  storage_->remove("a");
  storage_->remove("b");
  for (int looks = 0; looks < 30'000 && store_->list("").size() > 1; ++looks) {
    ASSERT_THAT(storage_->list(), ElementsAre("c"));
    sleep_millis(1, {});
  }
  EXPECT_THAT(store_->list(""), ElementsAre("c"));
}

TEST_F(RemoteStorageTest, AnExitDoesNotTryEachRemovalInAnOutage) {
  store_->removals_to_fail = 10;
  for (const char* name : {"a", "b", "c"}) {
    storage_->remove(name);
  }
  storage_.reset();
  EXPECT_EQ(store_->removals_to_fail, 9);
}

TEST_F(RemoteStorageTest, AStoppedJobGivesUpOnAStoreThatIsAway) {
  std::stop_source stop;  // NOLINT(misc-const-correctness)
  storage_ = open_remote_storage(store_, {.stop = stop.get_token(), .after_stop_millis = 0});
  storage_->list();
  stop.request_stop();
  store_->replies_to_lose = 100;
  EXPECT_THAT([&] { storage_->list(); }, ThrowsMessage<Error>(HasSubstr("gave up")));
}

}  // namespace
}  // namespace millrace
