#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/error.h"
#include "core/log.h"
#include "core/retry.h"
#include "core/system/clock.h"
#include "state/file_names.h"
#include "state/storage/object_store.h"
#include "state/storage/packed_file.h"
#include "state/storage/task_queue.h"
#include "state/wire.h"

namespace millrace {
namespace {

// Uploads start while an epoch still fills, so that its commit waits only for the last.
constexpr uint64_t kFileBytes = uint64_t{16} << 20;
// A commit may take half a second here.
constexpr uint64_t kDeliveryBytes = uint64_t{96} << 20;
constexpr size_t kUploadThreads = 3;
constexpr size_t kMostWaitingUploads = 2;  // Then the workers wait, which bounds the memory in an outage.
constexpr size_t kMostKeptBytes = size_t{192} << 20;
constexpr size_t kMostFetchedFiles = 4;

struct UploadFailed : std::exception {
  explicit UploadFailed(std::exception_ptr failure) : cause(std::move(failure)) {}
  std::exception_ptr cause;
};

// What a folder shares with those within it.
class Connection {
 public:
  Connection(std::shared_ptr<ObjectStore> store, StoragePatience patience)
      : store_(std::move(store)), patience_(std::move(patience)) {}

  ObjectStore& store() const { return *store_; }

  // `attempt` is told whether it has been tried before.
  void persist(const std::function<void(bool again)>& attempt) {
    bool tried = false;
    const auto once = [&] { attempt(std::exchange(tried, true)); };
    const std::string subject = "state in " + store_->url();
    const RetryLimits limits{.millis = answered_ ? std::nullopt : std::optional(patience_.first_contact_millis)};
    if (!retry_outages(subject, limits, patience_.stop, once)) {
      // A stopping job has one allowance for all its calls.
      int64_t deadline = 0;
      give_up_at_.compare_exchange_strong(deadline, monotonic_millis() + (answered_ ? patience_.after_stop_millis : 0));
      static_cast<void>(retry_outages(subject, {.millis = give_up_at_ - monotonic_millis()}, {}, once));
      give_up_at_ = 0;
    }
    answered_ = true;
  }

 private:
  std::shared_ptr<ObjectStore> store_;
  StoragePatience patience_;
  std::atomic<bool> answered_ = false;
  std::atomic<int64_t> give_up_at_ = 0;
};

// Files as the store has them. Rows are read in the order of their writing, so when there is no room, the older stay.
class KeptFiles {
 public:
  using Contents = std::shared_ptr<const std::string>;

  void add_written(const std::string& name, Contents bytes) {
    const std::scoped_lock lock(mutex_);
    if (written_bytes_ + bytes->size() <= kMostKeptBytes) {
      written_bytes_ += bytes->size();
      written_[name] = std::move(bytes);
    }
  }

  void add_fetched(const std::string& name, Contents bytes) {
    const std::scoped_lock lock(mutex_);
    fetched_.emplace_front(name, std::move(bytes));
    fetched_.resize(std::min(fetched_.size(), kMostFetchedFiles));
  }

  Contents find(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    if (const auto file = written_.find(name); file != written_.end()) {
      return file->second;
    }
    const auto file = std::ranges::find(fetched_, name, &Fetched::first);
    return file == fetched_.end() ? nullptr : file->second;
  }

  void forget(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    if (const auto file = written_.extract(name)) {
      written_bytes_ -= file.mapped()->size();
    }
    std::erase_if(fetched_, [&](const Fetched& file) { return file.first == name; });
  }

 private:
  using Fetched = std::pair<std::string, Contents>;

  std::mutex mutex_;
  std::map<std::string, Contents> written_;
  size_t written_bytes_ = 0;
  std::deque<Fetched> fetched_;
};

class RemoteStorage final : public Storage {
 public:
  RemoteStorage(std::shared_ptr<Connection> connection, std::string prefix)
      : connection_(std::move(connection)), store_(connection_->store()), prefix_(std::move(prefix)) {}

  std::string location() const override { return std::string(absl::StripSuffix(url_of(""), "/")); }
  uint64_t preferred_file_bytes() const override { return kFileBytes; }
  uint64_t preferred_delivery_bytes() const override { return kDeliveryBytes; }
  uint64_t requests() const override { return store_.requests(); }

  std::shared_ptr<Storage> folder(const std::string& name) override {
    return std::make_shared<RemoteStorage>(connection_, absl::StrCat(prefix_, name, "/"));
  }

  std::unique_ptr<FileWriter> create(const std::string& name) override { return std::make_unique<Writer>(*this, name); }

  bool publish(const std::string& name, std::string_view bytes) override {
    // An upload that has given up must not pass for an outage of this call, which would be tried again.
    const auto await_uploads = [&] {
      try {
        uploads_.wait();
        uploads_.rethrow();
      } catch (...) {
        throw UploadFailed(std::current_exception());
      }
    };
    bool published = false;
    try {
      connection_->persist([&](bool /*again*/) {
        // The name may be taken by an earlier try whose reply was lost, even one that a proxy or libcurl has repeated.
        published = store_.put_if_absent(prefix_ + name, bytes, await_uploads) || store_.get(prefix_ + name) == bytes;
      });
    } catch (const UploadFailed& failure) {
      std::rethrow_exception(failure.cause);
    }
    return published;
  }

  std::string read(const std::string& name) override {
    const KeptFiles::Contents packed = find(name);
    std::string bytes(unpacked_size(*packed, url_of(name)), '\0');
    unpack_range(*packed, url_of(name), 0, bytes);
    return bytes;
  }

  size_t read_at(const std::string& name, uint64_t offset, std::span<char> out) override {
    KeptFiles::Contents packed = kept_.find(name);
    if (!packed) {
      packed = find(name);
      kept_.add_fetched(name, packed);
    }
    // Keyed state is read once, from its start to its end.
    if (name.ends_with(kStateSuffix) && offset + out.size() >= unpacked_size(*packed, url_of(name))) {
      kept_.forget(name);
    }
    return unpack_range(*packed, url_of(name), offset, out);
  }

  std::vector<std::string> list() override {
    const std::set<std::string> leaving = [&] {
      const std::scoped_lock lock(mutex_);
      return leaving_;
    }();
    std::vector<std::string> names;
    connection_->persist([&](bool /*again*/) { names = store_.list(prefix_); });
    resume_removals();
    std::erase_if(names, [&](const std::string& name) { return leaving.contains(name); });
    return names;
  }

  // Nothing waits for it.
  void remove(const std::string& name) override {
    kept_.forget(name);
    {
      const std::scoped_lock lock(mutex_);
      leaving_.insert(name);
    }
    removals_.add([this, name] { try_removal(name); });
  }

 private:
  class Writer final : public FileWriter {
   public:
    Writer(RemoteStorage& storage, std::string name) : storage_(storage), name_(std::move(name)) {}

    void append(std::string_view bytes) override { parts_.emplace_back(bytes); }
    void finish() override {
      storage_.uploads_.add([&storage = storage_, name = name_, parts = std::move(parts_)]() mutable {
        // In a statement of its own, so that the plain rows are freed before the upload.
        const auto packed = std::make_shared<const std::string>(pack_file(std::exchange(parts, {})));
        storage.upload(name, packed);
      });
    }

   private:
    RemoteStorage& storage_;
    std::string name_;
    std::vector<std::string> parts_;
  };

  std::string url_of(std::string_view name) const { return absl::StrCat(store_.url(), "/", prefix_, name); }

  // In an outage, removals wait until the store answers a listing. So an exit waits for one of them at most.
  void try_removal(const std::string& name) {
    std::unique_lock lock(mutex_);
    if (!postponed_.empty()) {
      postponed_.insert(postponed_.end() - 1, name);  // The one that failed stays last, in case it always does.
      return;
    }
    lock.unlock();
    try {
      store_.remove(prefix_ + name);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kOutage) {
        lock.lock();
        postponed_.push_back(name);
        return;
      }
      if (!removal_refused_.exchange(true)) {
        log_warning(absl::StrCat("spare files pile up in the state: ", error.what()));
      }
    }
    lock.lock();
    leaving_.erase(name);
  }

  void resume_removals() {
    std::unique_lock lock(mutex_);
    const std::vector<std::string> names = std::exchange(postponed_, {});
    lock.unlock();
    for (const std::string& name : names) {
      remove(name);
    }
  }

  void upload(const std::string& name, const KeptFiles::Contents& packed) {
    connection_->persist([&](bool again) { store_.put(prefix_ + name, *packed, again); });
    if (!name.ends_with(kStateSuffix)) {  // No sender will read that.
      kept_.add_written(name, packed);
    }
  }

  KeptFiles::Contents find(const std::string& name) {
    if (KeptFiles::Contents kept = kept_.find(name)) {
      return kept;
    }
    std::optional<std::string> bytes;
    connection_->persist([&](bool /*again*/) { bytes = store_.get(prefix_ + name); });
    if (!bytes) {
      throw_damaged(url_of(name), "it is missing");
    }
    return std::make_shared<const std::string>(std::move(*bytes));
  }

  std::shared_ptr<Connection> connection_;
  ObjectStore& store_;
  std::string prefix_;
  KeptFiles kept_;
  std::mutex mutex_;
  std::set<std::string> leaving_;       // Under the mutex.
  std::vector<std::string> postponed_;  // Likewise.
  std::atomic<bool> removal_refused_ = false;
  TaskQueue removals_{1, SIZE_MAX};
  TaskQueue uploads_{kUploadThreads, kMostWaitingUploads};
};

}  // namespace

std::shared_ptr<Storage> open_remote_storage(std::shared_ptr<ObjectStore> store, const StoragePatience& patience) {
  return std::make_shared<RemoteStorage>(std::make_shared<Connection>(std::move(store), patience), "");
}

}  // namespace millrace
