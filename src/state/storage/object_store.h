#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "state/storage/storage.h"

namespace millrace {

// Whole files across a network, under one base. A key is a relative path; a folder's ends in a slash or is empty.
//
// Each call tries once. After an Error of kind kOutage its change may have been made, or may still be on its way.
//
// Threads: any.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  virtual std::string url() const = 0;
  virtual uint64_t requests() const = 0;

  // The key gets no other bytes than these. `again` says that an earlier try may have left some of them.
  virtual void put(const std::string& key, std::string_view bytes, bool again) = 0;
  // Makes the file appear whole, or returns false if the key is taken. It calls `wait` first, as late as it can.
  virtual bool put_if_absent(const std::string& key, std::string_view bytes, const std::function<void()>& wait) = 0;
  virtual std::optional<std::string> get(const std::string& key) = 0;
  // The names of its files and folders.
  virtual std::vector<std::string> list(const std::string& folder) = 0;
  virtual void remove(const std::string& key) = 0;
};

// Neither does any I/O over the network.
std::unique_ptr<ObjectStore> open_hdfs_store(const std::string& url);
std::unique_ptr<ObjectStore> open_s3_store(const std::string& url);

// Keeps Storage's promises on an ObjectStore, through outages and lost replies. New files are compressed and uploaded
// by threads of its own, and stay in memory for their reader while there is room.
std::shared_ptr<Storage> open_remote_storage(std::shared_ptr<ObjectStore> store, const StoragePatience& patience);

}  // namespace millrace
