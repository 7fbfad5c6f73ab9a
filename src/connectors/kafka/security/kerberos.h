#pragma once

#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "core/error.h"

namespace millrace::kafka {

// What is empty is left to Kerberos's environment; an empty domain stands for each broker's own host.
struct KerberosConfig {
  std::string keytab;
  std::string principal;
  std::string ticket_cache;
  std::string domain;
  std::string origin;  // The options that name the keytab and principal, for messages.
};

// What librdkafka reports when a login could not begin for lack of a ticket: Cyrus SASL's words for SASL_UNAVAIL.
inline constexpr std::string_view kNoTicketReport = "remote authentication server unavailable";

// Keeps a ticket in a cache in memory, from its first use on. The user's own cache is only read.
//
// Threads: any. It must outlive the clients that it is attached to.
class KerberosLogin {
 public:
  explicit KerberosLogin(KerberosConfig config);
  KerberosLogin(const KerberosLogin&) = delete;
  KerberosLogin& operator=(const KerberosLogin&) = delete;
  ~KerberosLogin();

  // Makes the client that is created from `configuration` log in with this ticket.
  void attach(rd_kafka_conf_t* configuration);
  // Lets the calling thread's next GSSAPI exchange use a valid ticket, or else sets failure().
  bool prepare_thread();
  // Why there is no ticket, if the last attempt left none.
  std::optional<Error> failure() const;
  const std::string& domain() const { return config_.domain; }

 private:
  // Returns how long the ticket lasts; 0 if there is none.
  int64_t refresh();

  const KerberosConfig config_;
  const std::string cache_name_;
  std::mutex refresh_mutex_;  // Held while the KDC is asked.
  bool has_cache_ = false;
  bool has_warned_ = false;  // That the present ticket could not be replaced.
  mutable std::mutex failure_mutex_;
  std::optional<Error> failure_;
  std::once_flag renewer_started_;
  std::jthread renewer_;
};

}  // namespace millrace::kafka
