#include <algorithm>
#include <atomic>
#include <pugixml.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/format_value.h"
#include "core/http/http_client.h"
#include "core/log.h"
#include "core/system/environment.h"
#include "state/storage/object_store.h"

namespace millrace {
namespace {

constexpr int kTemporaryRedirect = 307;  // While a new bucket's name spreads.
constexpr int kNotFound = 404;
constexpr int kConflict = 409;  // With another conditional write that is under way.
constexpr int kPreconditionFailed = 412;
constexpr int kInternalError = 500;
constexpr int kNotImplemented = 501;
constexpr size_t kMostObjectBytes = size_t{2} << 30;
// It stays, so that later starts need one request.
constexpr const char* kProbeKey = "millrace-probe";

std::string region() {
  const std::string named = first_variable({"AWS_REGION", "AWS_DEFAULT_REGION"});
  return named.empty() ? "us-east-1" : named;
}

HttpOptions http_options() {
  HttpOptions options{
      .peer = "S3",
      .root_certificate = first_variable({"AWS_CA_BUNDLE", "SSL_CERT_FILE"}),
      .user = first_variable({"AWS_ACCESS_KEY_ID"}),
      .password = first_variable({"AWS_SECRET_ACCESS_KEY"}),
      .signature = absl::StrCat("aws:amz:", region(), ":s3"),
      .advice = {.untrusted = "name its authority's PEM file in AWS_CA_BUNDLE", .root_certificate = "AWS_CA_BUNDLE"}};
  if (options.user.empty() || options.password.empty()) {
    throw_failed("state on S3 needs the environment variables AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  hide_secret(options.password);
  if (const std::string token = first_variable({"AWS_SESSION_TOKEN"}); !token.empty()) {
    hide_secret(token);
    options.headers.push_back("x-amz-security-token: " + token);
  }
  return options;
}

// Without a slash at its end.
std::string bucket_address(const std::string& bucket) {
  const std::string endpoint = first_variable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (!endpoint.empty()) {
    return absl::StrCat(endpoint.contains("://") ? "" : "https://", absl::StripSuffix(endpoint, "/"), "/", bucket);
  }
  const std::string host = absl::StrCat("s3.", region(), ".amazonaws.com", region().starts_with("cn-") ? ".cn" : "");
  // The certificate's wildcard does not cover a name with dots.
  return bucket.contains('.') ? absl::StrCat("https://", host, "/", bucket)
                              : absl::StrCat("https://", bucket, ".", host);
}

std::string error_field(const HttpReply& reply, const char* name) {
  pugi::xml_document document;
  document.load_buffer(reply.body.data(), reply.body.size());
  return document.child("Error").child_value(name);
}

bool may_pass(int status, std::string_view code) {
  constexpr int kPassingStatuses[] = {kTemporaryRedirect, 408, kConflict, 429};
  // These come with status 400, and say that the request suffered on its way.
  constexpr std::string_view kPassingCodes[] = {"RequestTimeout", "IncompleteBody", "BadDigest"};
  return (status >= kInternalError && status != kNotImplemented) || std::ranges::contains(kPassingStatuses, status) ||
         std::ranges::contains(kPassingCodes, code);
}

std::string_view advice_for(std::string_view code) {
  if (code == "NoSuchBucket") {
    return "create the bucket first";
  }
  if (code == "RequestTimeTooSkewed") {
    return "set this machine's clock";
  }
  if (code == "ExpiredToken" || code == "TokenRefreshRequired") {
    return "Millrace does not renew temporary keys, so run it again with new ones";
  }
  if (code == "InvalidToken") {
    return "check that AWS_SESSION_TOKEN belongs to these keys";
  }
  return "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL, and that the keys may list, "
         "get, put and delete there";
}

class S3Store final : public ObjectStore {
 public:
  explicit S3Store(const std::string& url) : url_(absl::StripSuffix(url, "/")), http_(http_options()) {
    const std::vector<std::string> steps = absl::StrSplit(url.substr(url.find("://") + 3), '/', absl::SkipEmpty());
    const auto fits_bucket = [](char c) { return absl::ascii_isalnum(c) || std::string_view("-._").contains(c); };
    if (steps.empty() || !std::ranges::all_of(steps[0], fits_bucket) || std::ranges::contains(steps, "..") ||
        std::ranges::contains(steps, ".")) {
      throw_invalid(
          "state on S3 is written s3://BUCKET/FOLDER; the address goes in AWS_ENDPOINT_URL, and the keys in "
          "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    }
    address_ = bucket_address(steps[0]);
    for (const std::string& step : std::span(steps).subspan(1)) {
      absl::StrAppend(&prefix_, step, "/");
    }
  }

  std::string url() const override { return url_; }
  uint64_t requests() const override { return requests_; }

  void put(const std::string& key, std::string_view bytes, bool /*again*/) override {
    require_success(send({.method = "PUT", .url = address_of(key), .body = bytes}), "write", key);
  }

  bool put_if_absent(const std::string& key, std::string_view bytes, const std::function<void()>& wait) override {
    wait();
    if (!conditions_hold_ && put_conditionally(kProbeKey, "1") && put_conditionally(kProbeKey, "2")) {
      throw_unconditional();
    }
    conditions_hold_ = true;
    return put_conditionally(key, bytes);
  }

  std::optional<std::string> get(const std::string& key) override {
    HttpReply reply = fetch({.url = address_of(key), .max_reply_bytes = kMostObjectBytes});
    // Any other 404 is not the store's word on this key.
    if (reply.status == kNotFound && error_field(reply, "Code") == "NoSuchKey") {
      return std::nullopt;
    }
    require_success(reply, "read", key);
    return std::move(reply.body);
  }

  std::vector<std::string> list(const std::string& folder) override {
    std::vector<std::string> names;
    std::string token;
    do {
      token = list_page(folder, token, names);
    } while (!token.empty());
    return names;
  }

  void remove(const std::string& key) override {
    const HttpReply reply = send({.method = "DELETE", .url = address_of(key)});
    if (reply.status != kNotFound || error_field(reply, "Code") == "NoSuchBucket") {
      require_success(reply, "remove", key);
    }
  }

 private:
  std::string address_of(const std::string& key) const {
    return absl::StrCat(address_, "/", percent_encode_path(prefix_ + key));
  }

  HttpReply fetch(const HttpRequest& request) {
    ++requests_;
    return http_.send(request);
  }

  // For a reply that is no object. S3 may send the status 200 before it knows the outcome, and then an error.
  HttpReply send(const HttpRequest& request) {
    HttpReply reply = fetch(request);
    if (reply.is_success() && !error_field(reply, "Code").empty()) {
      reply.status = kInternalError;
    }
    return reply;
  }

  bool put_conditionally(const std::string& key, std::string_view bytes) {
    const HttpReply reply = send(
        {.method = "PUT", .url = address_of(key), .headers = {"If-None-Match: *"}, .body = bytes, .repeatable = false});
    if (reply.status == kNotImplemented) {
      throw_unconditional();
    }
    if (reply.status != kPreconditionFailed) {
      require_success(reply, "write", key);
    }
    return reply.is_success();
  }

  // Returns the token of the next page, if there is one.
  std::string list_page(const std::string& folder, const std::string& token, std::vector<std::string>& names) {
    const std::string prefix = prefix_ + folder;
    const std::string from = token.empty() ? "" : absl::StrCat("continuation-token=", percent_encode(token), "&");
    const HttpReply reply =
        send({.url = absl::StrCat(address_, "/?", from, "delimiter=%2F&list-type=2&prefix=", percent_encode(prefix))});
    require_success(reply, "list", folder);
    pugi::xml_document document;
    const bool parsed = document.load_buffer(reply.body.data(), reply.body.size());
    const pugi::xml_node page = document.child("ListBucketResult");
    const bool more = page.child("IsTruncated").text().as_bool();
    std::string next = more ? page.child_value("NextContinuationToken") : "";
    if (!parsed && (!page.empty() || reply.body.empty() || reply.body.starts_with("<?xml"))) {
      throw_outage(absl::StrCat("cannot list ", url_, "/", folder, ": the reply breaks off"));
    }
    if (!parsed || !page || (more && (next.empty() || next == token))) {
      throw_failed(absl::StrCat("cannot list ", url_, "/", folder, ": the reply of ", host_of(address_),
                                " is not S3's; check AWS_ENDPOINT_URL"));
    }
    for (const pugi::xml_node& entry : page.children()) {
      const std::string_view key = entry.child_value(std::string_view(entry.name()) == "Contents" ? "Key" : "Prefix");
      if (key.size() > prefix.size()) {
        names.emplace_back(absl::StripSuffix(key.substr(prefix.size()), "/"));
      }
    }
    return next;
  }

  [[noreturn]] void throw_unconditional() const {
    throw_failed(absl::StrCat("the S3 store at ", host_of(address_), " does not honour conditional writes ",
                              "(If-None-Match), so two processes could both commit; upgrade it, or keep the state ",
                              "on HDFS or in a folder"));
  }

  void require_success(const HttpReply& reply, std::string_view action, const std::string& key) const {
    if (reply.is_success()) {
      return;
    }
    const std::string code = error_field(reply, "Code");
    const std::string message =
        absl::StrCat("cannot ", action, " ", url_, "/", key, ": ",
                     escape_controls(code.empty() ? absl::StrCat("HTTP status ", reply.status)
                                                  : absl::StrCat(error_field(reply, "Message"), " (", code, ")")));
    const std::string_view header = reply.header("x-amz-bucket-region");
    const std::string actual = header.empty() ? error_field(reply, "Region") : std::string(header);
    const bool elsewhere = !actual.empty() && actual != region();
    if (may_pass(reply.status, code) && !(elsewhere && reply.status == kTemporaryRedirect)) {
      throw_outage(message);
    }
    if (elsewhere) {
      throw_failed(absl::StrCat(message, "; set AWS_REGION to ", escape_controls(actual)));
    }
    throw_failed(absl::StrCat(message, "; ", advice_for(code)));
  }

  std::string url_;
  std::string address_;
  std::string prefix_;
  HttpPool http_;
  std::atomic<bool> conditions_hold_ = false;
  std::atomic<uint64_t> requests_ = 0;
};

}  // namespace

std::unique_ptr<ObjectStore> open_s3_store(const std::string& url) { return std::make_unique<S3Store>(url); }

}  // namespace millrace
