#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "connectors/clickhouse/sink/changes.h"
#include "connectors/lookup.h"

namespace millrace::clickhouse {

// Updates and deletes as inserts that a CollapsingMergeTree or a VersionedCollapsingMergeTree merges.
//
// The rows to cancel are read from the table, not remembered. So they are right after a restart or --fresh, and
// applying a change twice leaves what applying it once does.
//
// Threads: the sender's.
class Collapser {
 public:
  Collapser(Location location, TimeZone zone, std::vector<std::string> key);

  // Throws unless rows of this schema can be read back by their key. `absent` marks the columns that are not sent.
  void prepare(const Schema& schema, const std::vector<bool>& absent, const ChangeColumns& columns,
               const std::stop_token& stop);
  // What the table holds for the changed keys, with the opposite sign, and then each key's last row unless it is
  // deleted. One share, so that no reader sees a key without its row; none if there is nothing to do.
  std::vector<Share> as_signed_rows(const Share& changes, const std::vector<bool>& absent, const ChangeColumns& columns,
                                    int64_t version, const std::stop_token& stop);

 private:
  Batch cancel(const Batch& found, const Batch& cause) const;

  Location location_;
  std::vector<std::string> key_;
  LookupSpec spec_;  // Its columns are the job's, then the version if there is one, then the sign.
  std::unique_ptr<LookupReader> reader_;
};

}  // namespace millrace::clickhouse
