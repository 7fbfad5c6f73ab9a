#pragma once

#include <string>
#include <string_view>

#include "core/http/http_client.h"

// What WebHDFS's error replies mean.
namespace millrace::webhdfs {

// The Java exception that a reply reports, if any.
struct Refusal {
  explicit Refusal(const HttpReply& reply);

  // A data node passes on a name node's exception, at times only in its message.
  bool is(std::string_view name) const { return exception == name || message.contains(name); }
  bool is_standby() const { return is("StandbyException") || is("ObserverRetryOnActiveException"); }

  std::string exception;
  std::string message;
};

bool is_missing(const HttpReply& reply);
bool refuses_token(const HttpReply& reply);
// The Error is of kind kOutage if the cause may pass.
[[noreturn]] void throw_refused(const HttpReply& reply, std::string_view action, std::string_view path);

}  // namespace millrace::webhdfs
