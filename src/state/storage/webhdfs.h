#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "core/http/http_client.h"
#include "state/storage/hadoop_config.h"

namespace millrace {

// Whether the URL's scheme is hdfs, webhdfs or swebhdfs.
bool is_hdfs_url(std::string_view url);

// A client of HDFS's REST interface. Paths are absolute, and not encoded.
//
// Each call asks the name nodes in turn until it finds the active one, and tries no further. It throws an Error of kind
// kOutage if a later call may succeed; a change may then have been made or not. With Kerberos, it logs in with the
// ticket cache or with the keytab in KRB5_CLIENT_KTNAME. SSL_CERT_FILE names the authorities to trust.
//
// Threads: any.
class WebHdfs {
 public:
  struct Entry {
    std::string name;  // Empty from status().
    bool folder = false;
    uint64_t bytes = 0;
    std::string owner;
    std::string permission;  // Octal.
  };
  struct Creation {
    bool overwrite = false;
    std::string permission = "600";
  };

  // `url` is one of these, and making the client does no I/O:
  //   hdfs:///path                      fs.defaultFS
  //   hdfs://service/path               a name service of `config`
  //   hdfs://host:8020/path             that host, at the HTTP port that `config` gives
  //   webhdfs://host:9870,other:9870/p  these HTTP addresses, or a name service; swebhdfs:// for HTTPS
  // A request gives up when `stop` is requested.
  WebHdfs(std::string_view url, const HadoopConfig& config, std::stop_token stop = {});

  // The URL's path, without a slash at its end.
  const std::string& path() const { return path_; }
  // The same file system for a process that has no configuration, such as "webhdfs://host:9870,other:9870".
  std::string direct_url() const;
  // How many HTTP requests it has sent, to name nodes and data nodes.
  uint64_t requests() const { return requests_; }

  // Makes missing folders too. Returns false if the file exists and is to be kept. Others can see it before it is
  // whole.
  bool create(const std::string& path, std::string_view bytes, const Creation& creation);
  // These three give nothing if the path does not exist. A list is sorted by name.
  std::optional<std::string> read(const std::string& path, uint64_t offset = 0, std::optional<uint64_t> bytes = {});
  std::optional<std::vector<Entry>> list(const std::string& path);
  std::optional<Entry> status(const std::string& path);
  void make_folders(const std::string& path, std::string_view permission = "700");
  // In one step. Returns false, and changes nothing, if `from` or the folder of `to` is missing, or if `to` exists and
  // is to be kept.
  bool rename(const std::string& from, const std::string& to, bool overwrite = false);
  // A folder goes with all that it holds. A missing path is no error.
  void remove(const std::string& path);
  std::string home_folder();

 private:
  // A text that is forgotten after some minutes.
  class Memo {
   public:
    std::string get();
    void set(std::string text);

   private:
    std::mutex mutex_;
    std::string text_;
    int64_t set_at_ = 0;
  };

  HttpReply send(const HttpRequest& request);
  HttpReply send_as_user(std::string_view method, const std::string& url);
  // Throws a TransportError also if that name node answers, but cannot serve.
  HttpReply ask_if_active(size_t node, std::string_view method, const std::string& target);
  HttpReply ask_name_node(std::string_view method, const std::string& path, const std::string& query);
  // Asks a name node, and then the data node that it names.
  HttpReply transfer(std::string_view method, const std::string& path, const std::string& query, std::string_view body);
  HttpReply follow(const HttpReply& redirect, std::string_view method, std::string_view body);
  HttpReply ask_for_data_node(std::string_view method, const std::string& path, const std::string& query);

  std::string path_;
  bool tls_ = false;
  std::vector<std::string> name_nodes_;  // Each as "host:port".
  std::string user_;
  std::stop_token stop_;
  HttpPool http_;
  std::atomic<bool> kerberos_;
  std::atomic<size_t> active_ = 0;            // The name node to ask first.
  std::atomic<size_t> confirmed_ = SIZE_MAX;  // The one that has served as the active one, with no failure since.
  std::atomic<uint64_t> requests_ = 0;
  Memo token_;    // A delegation token, as a URL holds it.
  Memo avoided_;  // The IP address of the data node that failed last.
};

}  // namespace millrace
