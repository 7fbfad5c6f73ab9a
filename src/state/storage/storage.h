#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// A new file, which may be lost or cut short by a crash until a later publish() returns.
class FileWriter {
 public:
  virtual ~FileWriter() = default;
  virtual void append(std::string_view bytes) = 0;
  virtual void finish() = 0;
};

// A folder of files that never change: all that a job's state needs from a disk or an object store.
// Failures throw an Error.
//
// Threads: any, on different files at the same time.
// Checked by: storage_test.cc.
class Storage {
 public:
  // Ends the names of files that an interrupted publish() leaves behind.
  static constexpr std::string_view kDraftSuffix = ".millrace-draft";

  virtual ~Storage() = default;

  // For messages.
  virtual std::string location() const = 0;
  // Whether a lock keeps every other process out.
  virtual bool locked() const { return false; }
  // Past this size, rows should go on in a new file.
  virtual uint64_t preferred_file_bytes() const { return UINT64_MAX; }
  // A sink gets one delivery for each commit, and its sender holds that in memory.
  virtual uint64_t preferred_delivery_bytes() const { return uint64_t{32} << 20; }
  // How many have gone over the network, for this folder and those that it came from or gave.
  virtual uint64_t requests() const { return 0; }
  // A folder within this one, which exists from its first file on. It has no lock.
  virtual std::shared_ptr<Storage> folder(const std::string& name);

  virtual std::unique_ptr<FileWriter> create(const std::string& name) = 0;
  // Creates and finishes a file with the bytes of another.
  virtual void copy(Storage& source, const std::string& from, const std::string& to);
  // Makes a file appear whole and durable, and never before the files that were finished earlier.
  // Returns false, and changes nothing, if the name is taken. No two callers may publish the same bytes.
  [[nodiscard]] virtual bool publish(const std::string& name, std::string_view bytes) = 0;

  virtual std::string read(const std::string& name) = 0;
  // Gives fewer bytes than asked only at the end of the file.
  virtual size_t read_at(const std::string& name, uint64_t offset, std::span<char> out) = 0;
  // Files and folders. It may miss a file that came or went meanwhile.
  virtual std::vector<std::string> list() = 0;
  // A file or an empty folder. A crash may bring it back.
  virtual void remove(const std::string& name) = 0;
};

// Whom a local folder's lock keeps out. HDFS and S3 have no lock.
enum class Lock : uint8_t {
  kNone,       // Nobody. Nothing is created until a file is.
  kShared,     // Those who want it exclusively.
  kExclusive,  // All who want a lock.
};

// How long to wait for HDFS or S3. An outage is waited out without end, unless one of these limits applies.
struct StoragePatience {
  int64_t first_contact_millis = 30'000;  // The address may just be wrong.
  std::stop_token stop;
  int64_t after_stop_millis = 30'000;
};

// `location` is a path, or a URL with the scheme file, hdfs, webhdfs, swebhdfs or s3. Throws if the lock is refused.
std::shared_ptr<Storage> open_storage(const std::string& location, Lock lock, const StoragePatience& patience = {});

std::unique_ptr<Storage> open_local_storage(const std::string& folder, Lock lock = Lock::kExclusive);

// For scripts that keep no state, and for tests.
std::unique_ptr<Storage> make_memory_storage();

}  // namespace millrace
