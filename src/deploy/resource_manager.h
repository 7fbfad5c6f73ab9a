#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/http/http_client.h"
#include "nlohmann/json_fwd.hpp"
#include "state/storage/hadoop_config.h"

namespace millrace::deploy {

// The first line of YARN's diagnostics, with the cause if a service master could not start. Stack traces are left out.
std::string summarize_diagnostics(std::string_view text);

// The web addresses of a cluster's resource managers, such as "http://host:8088".
std::vector<std::string> resource_manager_urls(const HadoopConfig& config);

// YARN's REST interfaces, at whichever resource manager is active.
//
// Threads: one at a time.
class ResourceManager {
 public:
  explicit ResourceManager(const HadoopConfig& config);

  // Hadoop's, such as "3.4.2".
  const std::string& version();
  // A path such as "/ws/v1/cluster/nodes" or "/app/v1/services/NAME". Gives nothing for what is not there, and throws
  // an Error that starts "YARN cannot ACTION" for any other refusal.
  std::optional<nlohmann::json> call(std::string_view action, const std::string& method, const std::string& path,
                                     std::string_view body = "");
  // The end of a running container's standard error, if its node manager still has it.
  std::optional<std::string> container_log(const std::string& host, const std::string& container);

 private:
  HttpReply send(const std::string& method, std::string url, std::string_view body = "");
  const std::string& active();

  const std::vector<std::string> urls_;
  const bool kerberos_;
  HttpClient http_;
  std::string active_;  // Empty until it is known.
  std::string version_;
};

}  // namespace millrace::deploy
