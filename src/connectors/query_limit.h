#pragma once

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/error.h"

namespace millrace {

// A server has ended a query for the time or memory that it took. That passes with the load, or never does.
class QueryLimit : public Error {
 public:
  QueryLimit(const std::string& message, std::string remedy)
      : Error(ErrorKind::kOutage, message), remedy_(std::move(remedy)) {}

  const std::string& remedy() const { return remedy_; }

 private:
  std::string remedy_;
};

// Tells the two apart.
class QueryLimitCount {
 public:
  // Throws an Error of kind kFailed if it is one QueryLimit too many.
  void note(const Error& error) {
    constexpr int kMostTries = 4;
    const auto* limit = dynamic_cast<const QueryLimit*>(&error);
    if (limit != nullptr && ++count_ >= kMostTries) {
      throw_failed(absl::StrCat(error.what(), ", ", count_, " times with no progress; ", limit->remedy()));
    }
  }
  void note_progress() { count_ = 0; }

 private:
  int count_ = 0;
};

}  // namespace millrace
