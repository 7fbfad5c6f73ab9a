#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "connectors/registry.h"
#include "planner/plan.h"
#include "runtime/run_options.h"
#include "state/storage/storage.h"

namespace millrace {

// A row is its values with commas between them, where an empty one is NULL. A delete starts with "-D ", and so on.
using TextRows = std::vector<std::string>;

// Runs SQL over tables of the connector 'memory', whose columns are INT, BIGINT or STRING. With a primary key, a table
// gives and takes upserts, unless its option 'takes' says otherwise.
class MemoryTables : public testing::Test {
 public:
  std::map<std::string, TextRows> tables;  // A sink appends to its own.
  size_t batch_rows = kBatchRecords;
  bool endless = false;
  std::function<void(const std::string&)> on_event;  // May throw in place of the connector.
  TextRows events;                                   // Such as "read 0", "send 1 2" and "receive".
  size_t largest_batch = 0;                          // That a sink was given.
  std::stop_source stop;

  void record(const std::string& event);

 protected:
  MemoryTables();

  // `columns` may end in a primary key.
  void declare(const std::string& name, const std::string& columns, const std::string& options = "");
  JobPlan plan(const std::string& sql) const;
  std::string explained(const std::string& sql) const;
  // Resumes the last run. Returns whether the job finished.
  bool run(const std::string& sql, int parallelism = 1);
  // What a new job writes to the table `out`.
  TextRows written(const std::string& sql);
  // Such as "invalid: unknown column 'a'".
  std::string error_of(const std::string& sql);

 private:
  ConnectorRegistry connectors_;
  std::string declarations_;
  std::shared_ptr<Storage> disk_ = make_memory_storage();
  std::mutex mutex_;
};

}  // namespace millrace
