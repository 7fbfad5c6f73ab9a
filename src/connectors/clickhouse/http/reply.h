#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/error.h"

namespace millrace::clickhouse {

// A complete HTTP response.
struct Reply {
  int status = 0;
  std::optional<int> exception_code;  // From the header, which old servers do not send.
  std::string body;

  bool is_success() const { return status == 200 && !exception_code; }
};

// Newer servers put this before a late error, and then break the connection.
inline constexpr std::string_view kLateErrorMark = "__exception__";

// The error that a server has appended to a body of which `tail` is the end, after it had sent status 200.
std::optional<Reply> find_late_error(std::string_view tail);

// Why a request failed, as far as it decides what to do next.
enum class Cause : uint8_t {
  kOutage,  // The server is away or busy, or the outcome is unknown: send the same again.
  kTooManyParts,
  kTooManyPartitions,
  kTooLarge,  // For a proxy on the way.
  kBadRow,
  kNoTable,
  kLogin,
  kNativePort,
  kOther,
};

Cause classify(const Reply& reply);

// A request that the server, or something before it, has answered with an error.
class Refusal : public Error {
 public:
  Refusal(const Reply& reply, std::string_view host);

  Cause cause() const { return cause_; }
  // The setting that limits a single query, if one has caused this outage. Otherwise empty.
  std::string_view query_limit() const { return query_limit_; }

 private:
  Refusal(Cause cause, const Reply& reply, std::string_view host);

  Cause cause_;
  std::string_view query_limit_;
};

}  // namespace millrace::clickhouse
