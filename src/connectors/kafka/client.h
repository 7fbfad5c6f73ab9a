#pragma once

#include <librdkafka/rdkafka.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "connectors/kafka/connections.h"
#include "connectors/kafka/fetch_size.h"
#include "connectors/kafka/security/security.h"
#include "core/handle.h"

namespace millrace::kafka {

using Queue = Handle<rd_kafka_queue_t, rd_kafka_queue_destroy>;

// One librdkafka consumer or producer, with its threads and connections. It never joins a group.
//
// Threads: one at a time.
class Client {
 public:
  // `settings` are librdkafka's, and override Millrace's defaults.
  Client(std::map<std::string, std::string> settings, std::shared_ptr<const Security> security,
         rd_kafka_type_t role = RD_KAFKA_CONSUMER);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  rd_kafka_t* get() const { return client_; }

  // What has gone wrong with the connections since the last call. Throws once a login or certificate is refused.
  struct Trouble {
    bool any = false;
    bool all_brokers_down = false;
  };
  Trouble take_trouble();
  // The latest reason for such trouble; empty if there was none.
  const std::string& last_reason() const { return last_reason_; }

  // Starts again from the bootstrap servers if every connection is lost. take_trouble() does so too.
  void keep_in_touch();
  bool has_dropped_a_broker() const { return connections_.has_dropped_a_broker(); }
  // Fits a consumer's fetches to the messages just taken from its queue, at least one, and the number left there.
  void size_fetches(std::span<rd_kafka_message_t* const> taken, size_t left);
  // Changes a number that librdkafka looks up for each use. It has no call for that, and checks only the range.
  void change_setting(const std::string& name, size_t value);

 private:
  static void on_error(rd_kafka_t* client, int code, const char* reason, void* self);

  std::shared_ptr<const Security> security_;
  std::string servers_;
  Connections connections_;
  std::optional<FetchSize> fetch_size_;  // Unless the user has sized the fetches or the queue.
  rd_kafka_t* client_ = nullptr;
  std::optional<Error> refusal_;
  Trouble trouble_;
  std::string last_reason_;
};

// Lowers a number among checked settings, if it is there and above `most`.
void limit_setting(std::map<std::string, std::string>& settings, const std::string& name, int64_t most);

// What librdkafka holds against a setting, if anything.
std::optional<std::string> check_client_setting(const std::string& name, const std::string& value);

}  // namespace millrace::kafka
