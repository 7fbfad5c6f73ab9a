#include "connectors/clickhouse/http/reply.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace millrace::clickhouse {
namespace {

constexpr int kTimeout = 159;
constexpr int kReadOnly = 164;
constexpr int kOutOfMemory = 241;
constexpr int kTooManyParts = 252;

// clang-format off
constexpr std::array kOutageCodes = {
    // The network, also between shards.
    3, 32, 33, 40, 95, 96, 198, 209, 210, 279, 297, 519, 904, 1000,
    // Load, time limits and quotas.
    159, 201, 202, 203, 216, 364, 439, 473, 574, 692, 700, 745, 749, 762, 1019, 1020,
    // Cancellation, and a server or table that stops or restarts.
    236, 394, 696, 733, 735,
    // Memory and storage.
    74, 75, 107, 173, 241, 243, 384, 425, 499, 500,
    // Replication and Keeper.
    225, 242, 244, 254, 265, 285, 286, 289, 319, 369, 667, 999,
};
// Values that the server cannot parse or that break a constraint or a default expression.
constexpr std::array kBadRowCodes = {
    6, 25, 26, 27, 38, 41, 69, 70, 72, 117, 128, 131, 153, 190,
    321, 349, 376, 395, 407, 441, 467, 469, 632, 675, 676, 691,
};
// clang-format on
constexpr std::array kNoTableCodes = {60, 81, 218};
constexpr std::array kLoginCodes = {192, 193, 194, 195, 516, 720};

std::optional<int> exception_code(const Reply& reply) {
  constexpr std::string_view kLabel = "Code: ";
  const size_t label = reply.body.find(kLabel);
  if (reply.exception_code || label == std::string::npos || !reply.body.contains("Exception")) {
    return reply.exception_code;
  }
  const std::string_view digits = std::string_view(reply.body).substr(label + kLabel.size());
  int code = 0;
  return std::from_chars(digits.begin(), digits.end(), code).ec == std::errc() ? std::optional(code) : std::nullopt;
}

Cause classify_exception(int code, std::string_view text) {
  if (code == kTooManyParts) {
    return text.contains("Too many partitions") ? Cause::kTooManyPartitions : Cause::kTooManyParts;
  }
  if (code == kReadOnly) {
    // The same code reports a read-only user and an inactive replica.
    return text.contains("Cannot ") && text.contains("readonly") ? Cause::kOther : Cause::kOutage;
  }
  if (std::ranges::contains(kOutageCodes, code)) {
    return Cause::kOutage;
  }
  if (std::ranges::contains(kBadRowCodes, code)) {
    return Cause::kBadRow;
  }
  // These come under the code of whichever call met them.
  if (text.contains("No space left on device") || text.contains("Too many open files")) {
    return Cause::kOutage;
  }
  if (std::ranges::contains(kNoTableCodes, code)) {
    return Cause::kNoTable;
  }
  return std::ranges::contains(kLoginCodes, code) ? Cause::kLogin : Cause::kOther;
}

Cause classify_status(int status) {
  switch (status) {
    case 401:
    case 403:
      return Cause::kLogin;
    case 413:
      return Cause::kTooLarge;
    case 408:
    case 429:
      return Cause::kOutage;
    default:
      return status >= 500 && status != 501 ? Cause::kOutage : Cause::kOther;
  }
}

// Both codes also report what is not the query's own fault, such as a wait for a lock or the server's total memory.
std::string_view find_query_limit(const Reply& reply) {
  const std::optional<int> code = exception_code(reply);
  if (code == kTimeout && reply.body.contains("Timeout exceeded: ")) {
    return "max_execution_time";
  }
  const bool of_query = reply.body.contains("(for query)") || reply.body.contains("Query memory limit");
  return code == kOutOfMemory && of_query ? "max_memory_usage" : "";
}

// The body on one line, without a stack trace.
std::string excerpt(std::string_view body) {
  constexpr size_t kMaxBytes = 600;
  body = body.substr(0, std::min(body.find("Stack trace"), body.find(", e.what() = ")));
  std::string text(body.substr(0, kMaxBytes));
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  absl::RemoveExtraAsciiWhitespace(&text);
  return body.size() > kMaxBytes ? text + "..." : text;
}

std::string explain(Cause cause, const Reply& reply, std::string_view host) {
  const std::string text = excerpt(reply.body);
  const std::string answer =
      exception_code(reply) ? text : absl::StrCat("HTTP status ", reply.status, text.empty() ? "" : ": ", text);
  switch (cause) {
    case Cause::kNativePort:
      return absl::StrCat(host, " is ClickHouse's native-protocol port; put its HTTP port in the URL (usually 8123, ",
                          "or 8443 with ssl=true)");
    case Cause::kLogin:
      return absl::StrCat("ClickHouse at ", host, " refused the login; check 'username' and 'password': ", answer);
    case Cause::kTooManyParts:
      return absl::StrCat("ClickHouse at ", host, " has too many parts and takes no rows until merges catch up (a ",
                          "longer 'sink.buffer-flush.interval' makes fewer parts): ", answer);
    default:
      return absl::StrCat("ClickHouse at ", host, " answered: ", answer);
  }
}

}  // namespace

std::optional<Reply> find_late_error(std::string_view tail) {
  // The last label that comes before the exception's name: rows before it may hold anything, and so may its message.
  const size_t label = tail.rfind("Code: ", tail.rfind("DB::Exception: "));
  if (label == std::string_view::npos) {
    return std::nullopt;
  }
  tail.remove_prefix(label);
  Reply reply{.status = 200, .body = std::string(tail.substr(0, tail.find(absl::StrCat("\r\n", kLateErrorMark))))};
  return exception_code(reply) ? std::optional(std::move(reply)) : std::nullopt;
}

Cause classify(const Reply& reply) {
  if (const std::optional<int> code = exception_code(reply)) {
    return classify_exception(*code, reply.body);
  }
  return reply.body.contains("is for clickhouse-client") ? Cause::kNativePort : classify_status(reply.status);
}

Refusal::Refusal(const Reply& reply, std::string_view host) : Refusal(classify(reply), reply, host) {}

Refusal::Refusal(Cause cause, const Reply& reply, std::string_view host)
    : Error(cause == Cause::kOutage || cause == Cause::kTooManyParts ? ErrorKind::kOutage : ErrorKind::kFailed,
            explain(cause, reply, host)),
      cause_(cause),
      query_limit_(find_query_limit(reply)) {}

}  // namespace millrace::clickhouse
