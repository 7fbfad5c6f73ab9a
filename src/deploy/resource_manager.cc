#include "deploy/resource_manager.h"

#include <array>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/format_value.h"
#include "core/system/environment.h"
#include "deploy/reply.h"

namespace millrace::deploy {
namespace {

using Json = nlohmann::json;

constexpr int kOnStandby = 307;
constexpr int kUnauthorized = 401;
constexpr int kForbidden = 403;
constexpr int kNotFound = 404;
constexpr int kServerError = 500;
constexpr int kBadGateway = 502;
constexpr int kGatewayTimeout = 504;
constexpr std::string_view kLoginAdvice =
    "with Kerberos, run kinit or give --keytab; without, name the user in HADOOP_USER_NAME";

Json body_of(const HttpReply& reply) { return parse_reply(reply.body); }

// Empty if the refusal comes from a filter or a gateway before YARN.
std::string stated_reason(const HttpReply& reply) {
  const Json body = body_of(reply);
  return body.value("diagnostics", body.value("/RemoteException/message"_json_pointer, ""));
}

std::string reason_of(const HttpReply& reply) {
  const std::string reason = stated_reason(reply);
  return reason.empty() ? absl::StrCat("HTTP status ", reply.status) : escape_controls(summarize_diagnostics(reason));
}

bool may_pass(const HttpReply& reply, const std::string& method) {
  // After a gateway's error, the resource manager may yet have done what was asked. Its own status 500 refuses a
  // change, but to a question it says that the service master or HDFS did not answer.
  return reply.status == kOnStandby || (reply.status >= kBadGateway && reply.status <= kGatewayTimeout) ||
         (reply.status == kServerError && method == "GET");
}

std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }

// A node manager begins each remark with the time in brackets. If the container ran, it quotes the end of some error
// files, each under a heading. By default the master's own is not among them.
std::string cause_in(std::string_view remarks) {
  constexpr std::string_view kHeading = " bytes of ";
  const size_t heading = remarks.find(kHeading);
  if (heading == std::string_view::npos) {
    const std::string_view line = first_line(remarks);
    return std::string(line.starts_with('[') ? line.substr(line.find(']') + 1) : line);
  }
  std::string_view last;
  for (const std::string_view line : absl::StrSplit(remarks.substr(heading), '\n', absl::SkipEmpty())) {
    if (!absl::ascii_isspace(line[0]) && line[0] != '[' && !line.contains(kHeading) && !line.contains("warning: ")) {
      last = line;
    }
  }
  return absl::StrCat(last, last.empty() ? "" : "; ", "see serviceam-err.txt and serviceam.log in `yarn logs`");
}

constexpr auto kAdvice = std::to_array<Advice>({
    {"impersonate", "let the resource manager act for this user, with hadoop.proxyuser.* in core-site.xml"},
    {"queue", "give --queue a leaf queue that exists and that this user may use (`mapred queue -list` shows them)"},
    {"configured max", "ask for less with --memory or -p, or raise yarn.scheduler.maximum-allocation-*"},
    {"registry.zk.quorum", "set hadoop.registry.zk.quorum in the resource manager's core-site.xml"},
    {"/yarn-services/", "have an administrator run `yarn app -enableFastLaunch`"},
});

}  // namespace

std::string summarize_diagnostics(std::string_view text) {
  constexpr std::string_view kCauseMark = "Failing this attempt.Diagnostics: ";
  const size_t mark = text.find(kCauseMark, first_line(text).size());
  if (mark == std::string_view::npos) {
    return std::string(first_line(text));
  }
  const std::string_view remarks = text.substr(mark + kCauseMark.size());
  return absl::StrCat(first_line(text), ": ", cause_in(remarks.substr(0, remarks.find("For more detailed output"))));
}

std::vector<std::string> resource_manager_urls(const HadoopConfig& config) {
  const bool tls = absl::EqualsIgnoreCase(config.get("yarn.http.policy"), "HTTPS_ONLY");
  const std::string key = tls ? "yarn.resourcemanager.webapp.https.address" : "yarn.resourcemanager.webapp.address";
  std::vector<std::string> suffixes = {""};
  if (absl::EqualsIgnoreCase(config.get("yarn.resourcemanager.ha.enabled"), "true")) {
    suffixes = config.list("yarn.resourcemanager.ha.rm-ids");
  }
  std::vector<std::string> urls;
  for (std::string suffix : suffixes) {
    suffix.insert(0, suffix.empty() ? "" : ".");
    const std::string address = config.get(key + suffix);
    const size_t colon = address.ends_with(']') ? address.size() : std::min(address.rfind(':'), address.size());
    std::string host = address.substr(0, colon);
    // The address is one to listen on, so its host may be a wildcard, or Hadoop's default.
    if (host.empty() || host == "0.0.0.0" || host.starts_with("${")) {
      host = config.get("yarn.resourcemanager.hostname" + suffix);
    }
    if (!host.empty() && host != "0.0.0.0") {
      const std::string port = colon < address.size() ? address.substr(colon) : tls ? ":8090" : ":8088";
      urls.push_back(absl::StrCat(tls ? "https://" : "http://", host, port));
    }
  }
  if (urls.empty()) {
    throw_invalid(config.folder().empty()
                      ? "set HADOOP_CONF_DIR to the folder of the cluster's yarn-site.xml and core-site.xml"
                      : absl::StrCat("yarn-site.xml in ", config.folder(), " names no resource manager; set ", key,
                                     " or yarn.resourcemanager.hostname there, or another HADOOP_CONF_DIR"));
  }
  return urls;
}

ResourceManager::ResourceManager(const HadoopConfig& config)
    : urls_(resource_manager_urls(config)),
      kerberos_(config.uses_kerberos()),
      http_({.peer = "YARN",
             // The last is what a cluster with protection against cross-site requests wants.
             .headers = {"Accept: application/json, text/plain", "Content-Type: application/json", "X-XSRF-Header: 1"},
             .root_certificate = first_variable({"SSL_CERT_FILE"}),
             .kerberos = true,
             .advice = {.untrusted = "name its authority's PEM file in SSL_CERT_FILE",
                        .root_certificate = "SSL_CERT_FILE"}}) {}

HttpReply ResourceManager::send(const std::string& method, std::string url, std::string_view body) {
  if (!kerberos_) {
    absl::StrAppend(&url, url.contains('?') ? "&" : "?", "user.name=", percent_encode(hadoop_user()));
  }
  // Before it starts a job, the resource manager may upload the service master's jars.
  const int64_t patience = method == "GET" ? 15'000 : 180'000;
  HttpReply reply = http_.send({.method = method, .url = url, .body = body, .silence_timeout_millis = patience});
  if (reply.status == kUnauthorized || (reply.status == kForbidden && stated_reason(reply).empty())) {
    throw_failed(
        absl::StrCat("YARN at ", host_of(url), " refused the login (HTTP status ", reply.status, "); ", kLoginAdvice));
  }
  return reply;
}

const std::string& ResourceManager::active() {
  std::vector<std::string> problems;
  for (auto url = urls_.begin(); active_.empty() && url != urls_.end(); ++url) {
    try {
      // A standby answers this itself, and redirects all else.
      const HttpReply reply = send("GET", *url + "/ws/v1/cluster/info");
      const std::string state = body_of(reply).value("/clusterInfo/haState"_json_pointer, "");
      if (state != "ACTIVE") {
        problems.push_back(absl::StrCat(
            host_of(*url), state.empty() ? " does not answer as a resource manager" : " is on standby, or starting"));
        continue;
      }
      const HttpReply services = send("GET", *url + "/app/v1/services/version");
      if (may_pass(services, "GET")) {
        problems.push_back(absl::StrCat(host_of(*url), " answers with ", reason_of(services)));
        continue;
      }
      version_ = body_of(services).value("hadoop_version", "");
      if (version_.empty()) {
        throw_failed(absl::StrCat("the Services API of YARN at ", host_of(*url),
                                  " is off; set yarn.webapp.api-service.enable to true in its yarn-site.xml, and "
                                  "restart the resource manager (Hadoop 3.1.1 or later)"));
      }
      active_ = *url;
    } catch (const TransportError& error) {
      if (error.kind() != ErrorKind::kOutage) {
        throw;
      }
      problems.emplace_back(error.what());
    }
  }
  if (active_.empty()) {
    throw_outage(absl::StrCat("no resource manager is active: ", absl::StrJoin(problems, "; "),
                              "; check that YARN runs, and its addresses in yarn-site.xml"));
  }
  return active_;
}

const std::string& ResourceManager::version() {
  active();
  return version_;
}

std::optional<Json> ResourceManager::call(std::string_view action, const std::string& method, const std::string& path,
                                          std::string_view body) {
  std::string url;
  const auto ask = [&] {
    active();
    url = std::exchange(active_, "");  // After any failure another one may have become active.
    return send(method, url + path, body);
  };
  HttpReply reply = ask();
  if (reply.status == kOnStandby) {
    reply = ask();
  }
  const std::string reason = reason_of(reply);
  const bool missing = reply.status == kNotFound || (method == "DELETE" && reason.ends_with("doesn't exist"));
  if (!reply.is_success() && !missing) {
    throw Error(may_pass(reply, method) ? ErrorKind::kOutage : ErrorKind::kFailed,
                absl::StrCat("YARN cannot ", action, ": ", reason, advice_for(reason, kAdvice)));
  }
  // Such as a gateway's page. It would pass for a job that has ended.
  if (!missing && method == "GET" && !Json::accept(reply.body)) {
    throw_outage(absl::StrCat("YARN cannot ", action, ": the reply is not JSON: ", quote(reply.body)));
  }
  active_ = url;
  return missing ? std::nullopt : std::optional(body_of(reply));
}

std::optional<std::string> ResourceManager::container_log(const std::string& host, const std::string& container) {
  const Json nodes = call("list its nodes", "GET", "/ws/v1/cluster/nodes").value_or(Json::object());
  for (const Json& node : nodes.value("/nodes/node"_json_pointer, Json::array())) {
    const std::string address = node.value("nodeHTTPAddress", "");
    if (node.value("nodeHostName", "") != host || address.empty()) {
      continue;
    }
    const std::string text =
        send("GET", absl::StrCat(active_.starts_with("https") ? "https://" : "http://", address,
                                 "/ws/v1/node/containers/", percent_encode(container), "/logs/stderr.txt?size=-65536"))
            .body;
    constexpr std::string_view kStart = "LogContents:\n";
    if (const size_t start = text.find(kStart); start != std::string::npos) {
      const std::string rest = text.substr(start + kStart.size());
      return rest.substr(0, rest.rfind("End of LogType:"));
    }
  }
  return std::nullopt;
}

}  // namespace millrace::deploy
