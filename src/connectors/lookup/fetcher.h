#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "connectors/lookup.h"
#include "connectors/lookup/grouped_rows.h"

namespace millrace {

// The job was stopped while a worker waited for a table.
struct Interrupted : std::exception {};

// A batch gives more rows or bytes than are held at a time. The worker tries again with a part of it.
struct BatchTooLarge : std::exception {
  static void check(size_t rows, size_t bytes);
};

struct Matches {
  const GroupedRows* table = nullptr;
  PodVector<RowList> of_key;  // Rows of `table`, for each key that was asked for.
};

// Gets the rows of a batch's keys, from a table or a cache.
//
// Threads: one worker's.
class Fetcher {
 public:
  virtual ~Fetcher() = default;

  // Does not wait for the answer, and drops any earlier question. `keys` are distinct, hold no NULL, and stay valid
  // until the next call.
  virtual void ask(const Batch& keys) = 0;
  // Valid until the next ask(). Waits out outages. Throws Interrupted, and BatchTooLarge if `may_refuse`.
  virtual const Matches& collect(bool may_refuse) = 0;
};

// Asks the table for every key. `title` is for messages.
std::unique_ptr<Fetcher> make_table_fetcher(LookupTable& table, const LookupSpec& spec, std::string title,
                                            std::stop_token stop);

// Like retry_outages(), and puts `title` before every other Error too.
[[nodiscard]] bool retry_lookup(const std::string& title, std::optional<int64_t> retries, const std::stop_token& stop,
                                const std::function<void()>& attempt);

// The columns of GroupedRows for a lookup.
Schema wanted_schema(const LookupSpec& spec);

}  // namespace millrace
