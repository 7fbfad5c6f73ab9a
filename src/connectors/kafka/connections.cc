#include "connectors/kafka/connections.h"

#include <string_view>
#include <utility>

#include "core/system/clock.h"

namespace millrace::kafka {
namespace {

// A client is briefly without a connection whenever it moves from a bootstrap server to a broker.
constexpr int64_t kLossMillis = 2000;
constexpr int16_t kFetchApiKey = 1;

}  // namespace

void Connections::attach(rd_kafka_conf_t* configuration) {
  rd_kafka_conf_interceptor_add_on_new(configuration, "connections", on_new, this);
}

rd_kafka_resp_err_t Connections::on_new(rd_kafka_t* client, const rd_kafka_conf_t* /*configuration*/, void* self,
                                        char* /*problem*/, size_t /*size*/) {
  const auto on_state = [](rd_kafka_t*, int32_t id, const char*, const char*, int port, const char* state,
                           void* watcher) {
    // Without a port it is the library's own stand-in, or a coordinator, which is never asked for metadata.
    if (port != 0) {
      static_cast<Connections*>(watcher)->note_state(id, std::string_view(state) == "UP");
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  const auto on_reply = [](rd_kafka_t*, int, const char*, int32_t, int16_t api_key, int16_t, int32_t, size_t bytes,
                           int64_t micros, rd_kafka_resp_err_t code, void* watcher) {
    if (api_key == kFetchApiKey && code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      static_cast<Connections*>(watcher)->note_fetch(bytes, micros);
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  const auto on_thread_end = [](rd_kafka_t*, rd_kafka_thread_type_t, const char*, void* watcher) {
    static_cast<Connections*>(watcher)->note_thread_end();
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  rd_kafka_interceptor_add_on_thread_exit(client, "connections", on_thread_end, self);
  rd_kafka_interceptor_add_on_broker_state_change(client, "connections", on_state, self);
  return rd_kafka_interceptor_add_on_response_received(client, "connections", on_reply, self);
}

void Connections::note_state(int32_t broker_id, bool up) {
  const std::scoped_lock lock(mutex_);
  if (up) {
    up_.insert(std::this_thread::get_id());
    if (broker_id >= 0) {
      listed_.insert(std::this_thread::get_id());
    }
    lost_at_ = INT64_MAX;
  } else if (up_.erase(std::this_thread::get_id()) > 0 && up_.empty()) {
    lost_at_ = monotonic_millis() + kLossMillis;
  }
}

void Connections::note_thread_end() {
  const std::scoped_lock lock(mutex_);
  if (listed_.erase(std::this_thread::get_id()) > 0) {
    has_dropped_ = true;
  }
}

bool Connections::take_loss() {
  const std::scoped_lock lock(mutex_);
  if (lost_at_ == INT64_MAX || monotonic_millis() < lost_at_) {
    return false;
  }
  lost_at_ = INT64_MAX;
  return true;
}

void Connections::note_fetch(size_t bytes, int64_t micros) {
  const std::scoped_lock lock(mutex_);
  if (bytes > largest_fetch_.bytes) {
    largest_fetch_ = {.bytes = bytes, .millis = micros / 1000};
  }
}

Connections::Fetch Connections::take_largest_fetch() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(largest_fetch_, {});
}

}  // namespace millrace::kafka
