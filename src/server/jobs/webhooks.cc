#include "server/jobs/webhooks.h"

#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/format_value.h"
#include "core/http/http_client.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "nlohmann/json.hpp"

namespace millrace::server {
namespace {

constexpr int kMostAttempts = 4;
constexpr int64_t kPauseMillis = 1000;
constexpr int64_t kSilenceMillis = 5000;
constexpr size_t kMostReplyBytes = size_t{1} << 20;
constexpr size_t kMostWaiting = 1000;

// Chat services show the field `text`.
Json event_body(const std::string& event, const std::string& application, const std::string& text) {
  return {{"event", event}, {"time", wall_millis()}, {"application", application}, {"text", text}};
}

std::string post(const std::string& url, const std::string& body, const std::stop_token& stop = {}) {
  try {
    const HttpReply reply = HttpClient({.peer = "the webhook"})
                                .send({.method = "POST",
                                       .url = url,
                                       .headers = {"Content-Type: application/json"},
                                       .body = body,
                                       .silence_timeout_millis = kSilenceMillis,
                                       .max_reply_bytes = kMostReplyBytes},
                                      stop);
    return reply.is_success() ? "" : absl::StrCat("it answered with status ", reply.status);
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

Webhooks::Webhooks(Store& store) : store_(store), thread_([this](const std::stop_token& stop) { deliver(stop); }) {}

std::string Webhooks::url_of(const std::string& application) {
  const Json row = store_.database().one("SELECT sealed FROM applications WHERE name = ?", {application});
  return row.contains("sealed") ? store_.open(row, application) : "";
}

void Webhooks::announce(const std::string& event, const Json& job, const std::string& message) {
  const std::string application = job.at("application");
  const std::string text = absl::StrCat("job ", application, "/", job.value("name", ""), " ", event, ": ", message);
  log_warning(escape_controls(text));
  const std::string url = url_of(application);
  if (url.empty()) {
    return;
  }
  Json body = event_body(event, application, text);
  body.update({{"job", job.at("id")}, {"name", job.at("name")}, {"message", message}});
  const std::scoped_lock lock(mutex_);
  if (waiting_.size() >= kMostWaiting) {
    log_warning(absl::StrCat("dropped an event for the webhook of ", application, ": too many wait"));
    return;
  }
  waiting_.emplace_back(url, application, body.dump());
  arrived_.notify_one();
}

std::string Webhooks::test(const std::string& application) {
  const std::string url = url_of(application);
  return url.empty() ? "no webhook is set" : post(url, event_body("test", application, "a test from Millrace").dump());
}

void Webhooks::deliver(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (arrived_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested()) {
    Event event = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    sleep_millis(event.attempts * kPauseMillis, stop);
    const std::string failure = post(event.url, event.body, stop);
    lock.lock();
    if (failure.empty()) {
      continue;
    }
    if (++event.attempts < kMostAttempts) {
      waiting_.push_back(std::move(event));
    } else {
      log_warning(absl::StrCat("gave up on an event for the webhook of ", event.application, ": ", failure));
    }
  }
}

}  // namespace millrace::server
