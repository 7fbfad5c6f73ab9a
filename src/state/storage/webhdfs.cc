#include "state/storage/webhdfs.h"

#include <netdb.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/format_value.h"
#include "core/system/clock.h"
#include "core/system/environment.h"
#include "state/storage/webhdfs_refusal.h"

namespace millrace {
namespace {

using Json = nlohmann::json;
using webhdfs::is_missing;
using webhdfs::Refusal;
using webhdfs::refuses_token;
using webhdfs::throw_refused;

constexpr int kCreated = 201;
constexpr int kRedirect = 307;
constexpr int kNotActive = 405;  // At /isActive.
constexpr int kServerError = 500;
constexpr size_t kMostReadBytes = size_t{2} << 30;
constexpr std::string_view kTokenParameter = "&delegation=";
constexpr int64_t kMemoMillis = 600'000;

std::string scheme_of(std::string_view url) {
  return url.contains("://") ? absl::AsciiStrToLower(url.substr(0, url.find("://"))) : "";
}

// "host" and ":port", which may be empty.
std::pair<std::string, std::string> split_port(const std::string& address) {
  const size_t colon = address.ends_with(']') ? std::string::npos : address.rfind(':');
  return {address.substr(0, colon), colon == std::string::npos ? "" : address.substr(colon)};
}

std::vector<std::string> find_name_nodes(const std::string& authority, bool rpc, bool tls, const HadoopConfig& config) {
  const std::string key = tls ? "dfs.namenode.https-address" : "dfs.namenode.http-address";
  const std::string usual_port = split_port(config.get(key, tls ? ":9871" : ":9870")).second;
  // The configured address is one to listen on, so its host may be a wildcard.
  const auto address_of = [&](const std::string& suffix) {
    auto [host, port] = split_port(config.get(key + suffix));
    if (host.empty() || host == "0.0.0.0") {
      host = split_port(config.get("dfs.namenode.rpc-address" + suffix)).first;
    }
    if (host.empty()) {
      throw_failed(absl::StrCat("hdfs-site.xml in ", config.folder(), " lacks ", key, suffix));
    }
    return host + (port.empty() ? usual_port : port);
  };
  std::vector<std::string> nodes;
  const std::string service = split_port(authority).first;
  for (const std::string& id : config.list("dfs.ha.namenodes." + service)) {
    nodes.push_back(address_of(absl::StrCat(".", service, ".", id)));
  }
  if (nodes.empty() && std::ranges::contains(config.list("dfs.nameservices"), service)) {
    nodes.push_back(address_of("." + service));
  }
  if (nodes.empty()) {
    for (const std::string_view address : absl::StrSplit(authority, ',', absl::SkipEmpty())) {
      const auto [host, port] = split_port(std::string(address));
      nodes.push_back(host + (rpc || port.empty() ? usual_port : port));
    }
  }
  return nodes;
}

// A name node sends callers to a data node's name, but looks one up by its address. Empty if there is none.
std::string ip_address_of(std::string_view url) {
  const addrinfo wanted{.ai_family = AF_INET};
  addrinfo* found = nullptr;
  std::array<char, NI_MAXHOST> text{};
  if (::getaddrinfo(split_port(std::string(host_of(url))).first.c_str(), nullptr, &wanted, &found) == 0) {
    ::getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    ::freeaddrinfo(found);
  }
  return text.data();
}

HttpOptions http_options() {
  return {
      .peer = "HDFS",
      .headers = {"X-XSRF-Header: 1"},  // For a cluster with protection against cross-site requests.
      .root_certificate = first_variable({"SSL_CERT_FILE"}),
      .kerberos = true,
      .advice = {.untrusted = "name its authority's PEM file in SSL_CERT_FILE", .root_certificate = "SSL_CERT_FILE"}};
}

std::string token_in(std::string_view url) {
  const size_t place = url.find(kTokenParameter);
  const std::string_view rest = place == std::string_view::npos ? "" : url.substr(place + kTokenParameter.size());
  return std::string(rest.substr(0, rest.find('&')));
}

// Gives the reply's JSON to `use`, or throws what the reply reports.
template <typename Use>
auto parse(const HttpReply& reply, std::string_view action, std::string_view path, Use use) {
  if (!reply.is_success()) {
    throw_refused(reply, action, path);
  }
  try {
    return use(Json::parse(reply.body));
  } catch (const Json::exception&) {
    // A name node streams a listing, so one that fails meanwhile leaves it unfinished.
    throw Error(
        reply.body.starts_with('{') ? ErrorKind::kOutage : ErrorKind::kFailed,
        absl::StrCat("cannot ", action, " ", path, " on HDFS: the reply is not WebHDFS's: ", quote(reply.body)));
  }
}

WebHdfs::Entry to_entry(const Json& status) {
  return {.name = status.value("pathSuffix", ""),
          .folder = status.at("type") == "DIRECTORY",
          .bytes = status.at("length").get<uint64_t>(),
          .owner = status.value("owner", ""),
          .permission = status.value("permission", "")};
}

}  // namespace

bool is_hdfs_url(std::string_view url) {
  const std::string scheme = scheme_of(url);
  return scheme == "hdfs" || scheme == "webhdfs" || scheme == "swebhdfs";
}

WebHdfs::WebHdfs(std::string_view url, const HadoopConfig& config, std::stop_token stop)
    : user_(hadoop_user()), stop_(std::move(stop)), http_(http_options()), kerberos_(config.uses_kerberos()) {
  if (!is_hdfs_url(url)) {
    throw_invalid("a URL of HDFS starts with hdfs://, webhdfs:// or swebhdfs://");
  }
  const std::string_view rest = url.substr(url.find("://") + 3);
  const size_t slash = std::min(rest.find('/'), rest.size());
  for (const std::string_view step : absl::StrSplit(rest.substr(slash), '/', absl::SkipEmpty())) {
    absl::StrAppend(&path_, "/", step);
  }
  if (rest.substr(0, slash).contains('@') || rest.contains('?')) {
    throw_invalid("a URL of HDFS takes no login and no parameters; name the user in HADOOP_USER_NAME, or use kinit");
  }
  const std::string server = slash > 0 ? std::string(url) : config.get("fs.defaultFS", config.get("fs.default.name"));
  const std::string scheme = scheme_of(server);
  tls_ =
      scheme == "swebhdfs" || (scheme == "hdfs" && absl::EqualsIgnoreCase(config.get("dfs.http.policy"), "HTTPS_ONLY"));
  if (is_hdfs_url(server)) {
    name_nodes_ = find_name_nodes(std::string(host_of(server)), scheme == "hdfs", tls_, config);
  }
  if (name_nodes_.empty()) {
    throw_failed(absl::StrCat(url,
                              " names no cluster, and there is no fs.defaultFS of HDFS; set HADOOP_CONF_DIR to the ",
                              "folder of core-site.xml, or write webhdfs://HOST:9870", path_));
  }
}

std::string WebHdfs::direct_url() const {
  return absl::StrCat(tls_ ? "swebhdfs://" : "webhdfs://", absl::StrJoin(name_nodes_, ","));
}

HttpReply WebHdfs::send(const HttpRequest& request) {
  ++requests_;
  return http_.send(request, stop_);
}

HttpReply WebHdfs::send_as_user(std::string_view method, const std::string& url) {
  const auto ask = [&](bool named) {
    const std::string user = absl::StrCat(url.contains('?') ? "&" : "?", "user.name=", percent_encode(user_));
    return send({.method = std::string(method), .url = named ? url + user : url, .max_reply_bytes = kMostReadBytes});
  };
  const bool named = !kerberos_;
  HttpReply reply = ask(named);
  // A cluster with Kerberos refuses a name that is not the ticket's.
  if (named && Refusal(reply).message.contains("Usernames not matched")) {
    kerberos_ = true;
    reply = ask(false);
  }
  return reply;
}

HttpReply WebHdfs::ask_if_active(size_t node, std::string_view method, const std::string& target) {
  using Reason = TransportError::Reason;
  const std::string server = absl::StrCat(tls_ ? "https://" : "http://", name_nodes_[node]);
  const auto unusable = [&](Reason reason, std::string_view why) {
    return TransportError(reason, absl::StrCat("the name node at ", name_nodes_[node], " ", why));
  };
  // An observer refuses only changes. It would answer the rest from a state that lags behind.
  if (name_nodes_.size() > 1 && node != confirmed_ && send_as_user("GET", server + "/isActive").status == kNotActive) {
    throw unusable(Reason::kUnreachable, "is on standby");
  }
  HttpReply reply = send_as_user(method, server + target);
  const Refusal refusal(reply);
  if (refusal.is_standby()) {
    throw unusable(Reason::kUnreachable, "is on standby");
  }
  // One that starts says this for as long as it loads its image, while another may be active.
  if (refusal.is("RetriableException")) {
    throw unusable(Reason::kUnreachable, "is not ready: " + escape_controls(refusal.message));
  }
  if (reply.status >= kServerError && refusal.exception.empty()) {
    throw unusable(Reason::kBroken, absl::StrCat("answers with HTTP status ", reply.status));
  }
  return reply;
}

HttpReply WebHdfs::ask_name_node(std::string_view method, const std::string& path, const std::string& query) {
  const std::string target = absl::StrCat("/webhdfs/v1", path.empty() ? "/" : percent_encode_path(path), "?op=", query);
  std::vector<std::string> problems;
  const size_t first = active_;
  for (size_t turn = 0; turn < name_nodes_.size(); ++turn) {
    const size_t node = (first + turn) % name_nodes_.size();
    try {
      HttpReply reply = ask_if_active(node, method, target);
      active_ = node;
      confirmed_ = node;
      return reply;
    } catch (const TransportError& error) {
      if (error.kind() != ErrorKind::kOutage) {
        throw;
      }
      confirmed_ = SIZE_MAX;
      problems.emplace_back(error.what());
      // It may have acted, and the next one's answer would then mislead.
      if (error.reason() != TransportError::Reason::kUnreachable && method != "GET") {
        active_ = (node + 1) % name_nodes_.size();
        break;
      }
    }
  }
  throw_outage(absl::StrJoin(problems, "; "));
}

std::string WebHdfs::Memo::get() {
  const std::scoped_lock lock(mutex_);
  return monotonic_millis() - set_at_ < kMemoMillis ? text_ : "";
}

void WebHdfs::Memo::set(std::string text) {
  const std::scoped_lock lock(mutex_);
  text_ = std::move(text);
  set_at_ = monotonic_millis();
}

// A name node prefers the caller's own machine, and takes ten minutes to declare a data node dead.
HttpReply WebHdfs::ask_for_data_node(std::string_view method, const std::string& path, const std::string& query) {
  if (const std::string avoided = avoided_.get(); !avoided.empty()) {
    HttpReply reply = ask_name_node(method, path, absl::StrCat(query, "&excludedatanodes=", avoided));
    if (reply.status == kRedirect || is_missing(reply)) {
      return reply;
    }
    avoided_.set("");  // It may be the only one.
  }
  return ask_name_node(method, path, query);
}

HttpReply WebHdfs::follow(const HttpReply& redirect, std::string_view method, std::string_view body) {
  try {
    return send({.method = std::string(method),
                 .url = std::string(redirect.header("location")),
                 .body = body,
                 .max_reply_bytes = kMostReadBytes});
  } catch (const TransportError& error) {
    avoided_.set(ip_address_of(redirect.header("location")));
    if (error.reason() != TransportError::Reason::kUnreachable) {
      throw;
    }
    throw_outage(absl::StrCat(error.what(), "; that is a data node, and this machine must reach each by its name"));
  }
}

// With Kerberos, a name node makes a delegation token for each such request that brings none, and holds it in memory
// for a day. At several requests a second, that would wear it down.
HttpReply WebHdfs::transfer(std::string_view method, const std::string& path, const std::string& query,
                            std::string_view body) {
  if (const std::string token = token_.get(); !token.empty()) {
    HttpReply reply = ask_for_data_node(method, path, absl::StrCat(query, kTokenParameter, token));
    if (reply.status == kRedirect) {
      reply = follow(reply, method, body);
    }
    if (!refuses_token(reply)) {
      return reply;
    }
  }
  HttpReply reply = ask_for_data_node(method, path, query);
  if (reply.status != kRedirect) {
    return reply;
  }
  token_.set(token_in(reply.header("location")));
  return follow(reply, method, body);
}

bool WebHdfs::create(const std::string& path, std::string_view bytes, const Creation& creation) {
  const HttpReply reply = transfer(
      "PUT", path,
      absl::StrCat("CREATE&overwrite=", creation.overwrite ? "true" : "false", "&permission=", creation.permission),
      bytes);
  if (reply.status == kCreated) {
    return true;
  }
  const Refusal refusal(reply);
  if (!creation.overwrite && (refusal.is("FileAlreadyExistsException") || refusal.is("AlreadyBeingCreatedException"))) {
    return false;
  }
  if (refusal.is("FileNotFoundException") || refusal.is("LeaseExpiredException")) {
    // Another worker has taken it for a spare file. The next try, or its commit, finds out who goes on.
    throw_outage(absl::StrCat(path, " was removed while it was being written"));
  }
  throw_refused(reply, "create", path);
}

std::optional<std::string> WebHdfs::read(const std::string& path, uint64_t offset, std::optional<uint64_t> bytes) {
  HttpReply reply =
      transfer("GET", path, absl::StrCat("OPEN&offset=", offset, bytes ? absl::StrCat("&length=", *bytes) : ""), "");
  if (reply.is_success()) {
    return std::move(reply.body);
  }
  if (is_missing(reply)) {
    return std::nullopt;
  }
  if (Refusal(reply).message.contains("out of the range")) {
    return "";  // The offset is at or past the end.
  }
  throw_refused(reply, "read", path);
}

std::optional<std::vector<WebHdfs::Entry>> WebHdfs::list(const std::string& path) {
  const HttpReply reply = ask_name_node("GET", path, "LISTSTATUS");
  if (is_missing(reply)) {
    return std::nullopt;
  }
  return parse(reply, "list", path, [](const Json& body) {
    std::vector<Entry> entries;
    for (const Json& status : body.at("FileStatuses").at("FileStatus")) {
      entries.push_back(to_entry(status));
    }
    return entries;
  });
}

std::optional<WebHdfs::Entry> WebHdfs::status(const std::string& path) {
  const HttpReply reply = ask_name_node("GET", path, "GETFILESTATUS");
  if (is_missing(reply)) {
    return std::nullopt;
  }
  return parse(reply, "look at", path, [](const Json& body) { return to_entry(body.at("FileStatus")); });
}

void WebHdfs::make_folders(const std::string& path, std::string_view permission) {
  parse(ask_name_node("PUT", path, absl::StrCat("MKDIRS&permission=", permission)), "make the folder", path,
        [](const Json& body) { return body.at("boolean").get<bool>(); });
}

bool WebHdfs::rename(const std::string& from, const std::string& to, bool overwrite) {
  // Without options, a name node would move `from` into a folder `to`, and give no reason for a refusal.
  const HttpReply reply = ask_name_node(
      "PUT", from,
      absl::StrCat("RENAME&destination=", percent_encode(to), "&renameoptions=", overwrite ? "OVERWRITE" : "NONE"));
  if (is_missing(reply) || Refusal(reply).is("FileAlreadyExistsException")) {
    return false;
  }
  // A gateway such as HttpFS ignores the options, and answers in the plain way.
  const bool renamed = (reply.is_success() && reply.body.empty()) ||
                       parse(reply, "rename", from, [](const Json& body) { return body.at("boolean").get<bool>(); });
  if (!renamed && overwrite && status(to)) {
    throw_failed(absl::StrCat("cannot replace ", to, " on HDFS: a gateway such as HttpFS cannot do that in one step; ",
                              "give the name nodes' own addresses"));
  }
  return renamed;
}

void WebHdfs::remove(const std::string& path) {
  parse(ask_name_node("DELETE", path, "DELETE&recursive=true"), "remove", path,
        [](const Json& body) { return body.at("boolean").get<bool>(); });
}

std::string WebHdfs::home_folder() {
  return parse(ask_name_node("GET", "", "GETHOMEDIRECTORY"), "find", "the home folder",
               [](const Json& body) { return body.at("Path").get<std::string>(); });
}

}  // namespace millrace
