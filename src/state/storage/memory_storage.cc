#include <map>
#include <mutex>
#include <utility>

#include "core/error.h"
#include "state/storage/storage.h"

namespace millrace {
namespace {

class MemoryStorage final : public Storage {
 public:
  std::string location() const override { return "memory"; }

  std::unique_ptr<FileWriter> create(const std::string& name) override { return std::make_unique<Writer>(*this, name); }

  bool publish(const std::string& name, std::string_view bytes) override {
    const std::scoped_lock lock(mutex_);
    return files_.emplace(name, bytes).second;
  }

  std::string read(const std::string& name) override {
    const std::scoped_lock lock(mutex_);
    const auto file = files_.find(name);
    if (file == files_.end()) {
      throw_failed("cannot open " + name);
    }
    return file->second;
  }

  size_t read_at(const std::string& name, uint64_t offset, std::span<char> out) override {
    const std::string bytes = read(name);
    return offset < bytes.size() ? bytes.copy(out.data(), out.size(), offset) : 0;
  }

  std::vector<std::string> list() override {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> names;
    names.reserve(files_.size());
    for (const auto& [name, bytes] : files_) {
      names.push_back(name);
    }
    return names;
  }

  void remove(const std::string& name) override {
    const std::scoped_lock lock(mutex_);
    files_.erase(name);
  }

 private:
  // The file appears only when it is finished, so code that forgets finish() fails its tests.
  class Writer final : public FileWriter {
   public:
    Writer(Storage& storage, std::string name) : storage_(storage), name_(std::move(name)) {}
    void append(std::string_view bytes) override { bytes_ += bytes; }
    void finish() override { ensure(storage_.publish(name_, bytes_), "a new file has a new name"); }

   private:
    Storage& storage_;
    std::string name_;
    std::string bytes_;
  };

  std::mutex mutex_;
  std::map<std::string, std::string> files_;
};

}  // namespace

std::unique_ptr<Storage> make_memory_storage() { return std::make_unique<MemoryStorage>(); }

}  // namespace millrace
