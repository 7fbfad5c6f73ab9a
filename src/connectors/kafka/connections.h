#pragma once

#include <librdkafka/rdkafka.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <thread>

namespace millrace::kafka {

// What the threads of one client see of their brokers.
//
// Threads: any. It must outlive the client that it is attached to.
class Connections {
 public:
  // Watches the client that is created from `configuration`.
  void attach(rd_kafka_conf_t* configuration);

  // Whether no broker has been connected for a while. It says so once, and again only after a broker was connected.
  bool take_loss();
  // Whether the client has ever dropped a broker, because the cluster no longer listed it.
  bool has_dropped_a_broker() const { return has_dropped_; }

  struct Fetch {
    size_t bytes = 0;
    int64_t millis = 0;
  };
  // Of the replies since the last call.
  Fetch take_largest_fetch();

 private:
  static rd_kafka_resp_err_t on_new(rd_kafka_t* client, const rd_kafka_conf_t* configuration, void* self, char* problem,
                                    size_t size);
  void note_state(int32_t broker_id, bool up);
  void note_thread_end();
  void note_fetch(size_t bytes, int64_t micros);

  std::mutex mutex_;
  std::set<std::thread::id> up_;      // Each connection has a thread.
  std::set<std::thread::id> listed_;  // Those that were up and serve a broker, rather than a bootstrap address.
  std::atomic<bool> has_dropped_ = false;
  int64_t lost_at_ = INT64_MAX;
  Fetch largest_fetch_;
};

}  // namespace millrace::kafka
