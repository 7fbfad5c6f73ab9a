#pragma once

#include <array>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "runtime/dead_letters.h"
#include "runtime/job_context.h"
#include "runtime/outbox/ledger.h"

namespace millrace {

// A thread that sends one sink's deliveries, one at a time, and sits out the target's outages.
class Sender {
 public:
  struct DeadLetter {
    size_t sink;
    Piece piece;
    Pieces instead;  // For the row's own sink.
  };
  // With neither part, the rows need no more care. Both parts are durable.
  struct Outcome {
    std::optional<std::array<Pieces, 2>> halves;  // The rows that are not stored, in two parts to send instead.
    std::optional<DeadLetter> dead_letter;        // In place of the delivery's one row.
  };

  Sender(const JobContext& job, const JobSink& sink);

  // The coordinator calls these. A delivery has an outcome before the next is sent.
  void send(Ledger::Handout handout);
  std::optional<Outcome> take_outcome();
  // Whether it met an error that it reported to the JobControl, and will send no more.
  bool failed() const { return failed_; }

 private:
  void run(const std::stop_token& stop);
  std::optional<Outcome> deliver(const Ledger::Handout& handout, const std::stop_token& stop);
  std::optional<Outcome> answer_refusal(const RowRefused& refusal, uint64_t rows, const std::stop_token& stop);

  Pieces remove_outdated_row(const Batch& refused) const;

  JobContext job_;
  const JobSink& sink_;
  std::unique_ptr<DeadLetters> dead_letters_;  // Null if a refused row stops the job.
  Delivery delivery_;                          // Kept so that its columns are reused.

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<Ledger::Handout> next_;
  std::optional<Outcome> outcome_;
  std::atomic<bool> failed_ = false;
  std::jthread thread_;
};

}  // namespace millrace
