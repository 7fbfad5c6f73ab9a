#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "connectors/known_table.h"
#include "connectors/sink.h"

namespace millrace {

// Checks rows against the newest known description of their table.
template <typename Description>
class KnownTableChecker final : public RowChecker {
 public:
  using Check = std::move_only_function<void(const Batch& batch, RowErrors& errors)>;
  // Throws an Error if the table as a whole does not match the job.
  using MakeCheck = std::function<Check(const Description&)>;

  KnownTableChecker(std::shared_ptr<KnownTable<Description>> known, MakeCheck make_check)
      : known_(std::move(known)), make_check_(std::move(make_check)) {}

  void check(const Batch& batch, RowErrors& errors) override {
    const size_t earlier_errors = errors.size();
    check_against_known(batch, errors);
    if (errors.size() == earlier_errors) {
      return;
    }
    known_->try_refresh();  // The table may have been widened for just these rows.
    if (known_->get() != description_) {
      errors.resize(earlier_errors);
      check_against_known(batch, errors);
    }
  }

 private:
  void check_against_known(const Batch& batch, RowErrors& errors) {
    if (auto newest = known_->get(); newest != description_) {
      description_ = std::move(newest);
      try {
        check_ = make_check_(*description_);
      } catch (const Error&) {
        check_ = nullptr;  // No row is at fault. The sender reports the table, and keeps the rows.
      }
    }
    if (check_) {
      check_(batch, errors);
    }
  }

  std::shared_ptr<KnownTable<Description>> known_;
  MakeCheck make_check_;
  std::shared_ptr<const Description> description_;
  Check check_;
};

}  // namespace millrace
