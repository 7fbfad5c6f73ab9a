#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "core/batch.h"
#include "core/error.h"

namespace millrace {

// What a sink promises across crashes and retries, as the job prints it at its start.
struct Guarantee {
  bool exactly_once = false;
  std::string detail;  // Why, and if it is weaker than it could be, the one statement that would strengthen it.
};

enum class SinkChanges : uint8_t {
  kInserts,  // A query that updates is refused.
  // By the table's primary key. +I and +U both insert or replace; of a -D row only the key counts, and the other
  // columns may be NULL, whatever their type; it may name a key that is not there. No -U comes.
  kUpserts,
  kDropsDeletes,  // Gets +I and +U. The runtime drops and counts the -U and -D rows.
  kAnything,      // Gets what Flink's print sink does.
};

// Making one checks its options and does no I/O. Every sink is a DirectSink or an OutboxSink.
class Sink {
 public:
  virtual ~Sink() = default;

  // One line for the plan, such as "ClickHouse table db.t at host:8123". Holds no secret.
  virtual std::string describe() const = 0;
  // Reaches the target and checks it against the columns. Tries once; after an Error of kind kOutage it is called
  // again.
  virtual Guarantee open(const std::stop_token& stop) = 0;
  // The same for `millrace check`, which creates and changes nothing. No rows follow.
  virtual Guarantee probe(const std::stop_token& stop) { return open(stop); }
  virtual SinkChanges takes() const = 0;
};

// A sink with nothing to make durable, such as standard output.
class DirectSink : public Sink {
 public:
  // Threads: any worker, also at the same time.
  virtual void write(const Batch& batch) = 0;
  // After the last write. `failed` is whether an error cut the rows short.
  virtual void finish(bool /*failed*/) {}
};

// When an OutboxSink's waiting rows become a delivery. A zero turns a trigger off.
struct FlushPolicy {
  int64_t trigger_rows = 0;
  int64_t interval_millis = 0;
  int64_t max_rows = INT64_MAX;        // The most that the target takes as one unit; at least a batch is always taken.
  std::optional<int64_t> max_retries;  // Unset: an outage is retried without end.
  // Becomes the label of each delivery that this start seals: what a repeat must do as the first attempt did, even if
  // the target or the job has changed since. Letters, digits and '.'. Read after open().
  std::string label;
};

// A fixed list of rows with an id that no other list ever has. After a crash it comes again, the same.
struct Delivery {
  std::string id;  // Letters, digits, '-' and '.'.
  // The deliveries that one start of a job seals for one sink form a series, and go out by rising number.
  std::string series;
  int64_t number = 0;
  std::string label;
  bool own_series = false;  // Whether this process sealed it.
  int worker = 0;           // The one that sealed it. A job's workers send at the same time.
  int workers = 1;          // How many there are now.
  // Throws if this process has been replaced. For a sink that has just locked other writers out of its target.
  std::function<void()> require_current = [] {};
  // The batches' columns. They differ from the sink's own if the job was edited while the rows waited.
  Schema schema;
  std::vector<Batch> batches;
  int64_t sealed_at_millis = 0;  // Since 1970.
  bool maybe_sent = false;       // Whether an earlier attempt may have reached the target.
};

size_t count_rows(const Delivery& delivery);

// Asks for a delivery to be replaced by two halves, each with an id of its own.
struct Halve {
  // Columns to sort the rows by first, so that equal values stay together. Rows with equal values keep their order.
  std::vector<size_t> order_by;
  // For each row of the delivery, whether the target has it already, so that neither half gets it. Empty if it has
  // none.
  std::vector<bool> stored;
};

// Says that the target refuses a row of a delivery for its data, and that sending the delivery in parts breaks no
// guarantee. A job with dead letters halves the delivery until the row is alone, and sets it aside; any other stops.
class RowRefused : public Error {
 public:
  RowRefused(const std::string& message, RowError cause)
      : Error(ErrorKind::kFailed, message), cause_(std::make_shared<RowError>(std::move(cause))) {}

  // Its origin need not be set.
  const RowError& cause() const { return *cause_; }

 private:
  std::shared_ptr<const RowError> cause_;  // Shared, since copying an exception must not throw.
};

// Finds the values that a target cannot hold, while the row's source position can still be kept.
//
// Threads: one per worker.
class RowChecker {
 public:
  virtual ~RowChecker() = default;
  virtual void check(const Batch& batch, RowErrors& errors) = 0;
};

// A sink whose rows are durable in the outbox before they are sent. It has only to make a repeated delivery harmless.
class OutboxSink : public Sink {
 public:
  virtual FlushPolicy flush_policy() const = 0;
  // Called after open(). Checkers run while send() does.
  virtual std::unique_ptr<RowChecker> make_checker() = 0;

  // Tries once to store the rows, and returns nothing when they are stored. Returns Halve only for two or more
  // rows, and if sending those that it does not call stored, at least one, under new ids doubles nothing. Throws an
  // Error: of kind kOutage to be called again after a pause, a RowRefused, or another to stop the job with the rows
  // kept. Gives up promptly, with kOutage, when `stop` is requested.
  //
  // Threads: the sink's one sender.
  virtual std::optional<Halve> send(const Delivery& delivery, const std::stop_token& stop) = 0;
  // After the last send(), if every acknowledgement is durable: no delivery of this process's series comes again.
  virtual void finish() {}
};

}  // namespace millrace
