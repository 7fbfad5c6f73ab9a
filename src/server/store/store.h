#pragma once

#include <cstdint>
#include <string>

#include "core/system/file.h"
#include "server/hosted/protocol.h"
#include "server/store/database.h"
#include "server/store/vault.h"

namespace millrace::server {

// The data folder, which one server has to itself.
//
// Threads: any.
class Store {
 public:
  // Makes or migrates it. An empty `key_file` is one in the folder.
  Store(const std::string& folder, const std::string& key_file);

  Database& database() { return database_; }

  // Secrets are sealed per application.
  std::string seal(const std::string& secret, const std::string& application) const;
  // Opens the row's `sealed` column.
  std::string open(const Json& row, const std::string& application) const;

  std::string job_folder(int64_t job) const;
  std::string state_folder(int64_t job) const;
  std::string library_folder(const std::string& application) const;

  // A request with all that the application has saved, and nothing of any other.
  hosted::Request request_for(hosted::Action action, const std::string& application);
  // With a script's SQL, kind and settings besides.
  hosted::Request request_for(hosted::Action action, const std::string& application, const Json& script);

 private:
  std::string folder_;
  File lock_;
  Database database_;
  Vault vault_;
};

}  // namespace millrace::server
