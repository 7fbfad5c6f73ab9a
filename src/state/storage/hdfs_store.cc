#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "state/storage/object_store.h"
#include "state/storage/webhdfs.h"
#include "state/wire.h"

namespace millrace {
namespace {

// A file can be seen while it is written, so one that must appear whole is written as a draft and renamed.
class HdfsStore final : public ObjectStore {
 public:
  explicit HdfsStore(const std::string& url) : url_(url), hdfs_(url, HadoopConfig::from_environment()) {
    if (hdfs_.path().empty()) {
      throw_invalid(absl::StrCat("the state needs a folder of its own, such as ", url_, "/millrace/JOB"));
    }
  }

  std::string url() const override { return std::string(absl::StripSuffix(url_, "/")); }
  uint64_t requests() const override { return hdfs_.requests(); }

  // No try overwrites in place: one that arrived late would cut short a file that is committed.
  void put(const std::string& key, std::string_view bytes, bool again) override {
    if ((again || !hdfs_.create(path_of(key), bytes, {})) &&
        !hdfs_.rename(write_draft(key, bytes), path_of(key), true)) {
      throw_outage(absl::StrCat("the draft of ", path_of(key), " has vanished"));
    }
  }

  bool put_if_absent(const std::string& key, std::string_view bytes, const std::function<void()>& wait) override {
    const std::string draft = write_draft(key, bytes);
    wait();
    const bool renamed = hdfs_.rename(draft, path_of(key));
    if (!renamed) {
      hdfs_.remove(draft);
    }
    return renamed;
  }

  std::optional<std::string> get(const std::string& key) override { return hdfs_.read(path_of(key)); }

  std::vector<std::string> list(const std::string& folder) override {
    std::vector<std::string> names;
    for (WebHdfs::Entry& entry : hdfs_.list(path_of(folder)).value_or(std::vector<WebHdfs::Entry>())) {
      names.push_back(std::move(entry.name));
    }
    return names;
  }

  void remove(const std::string& key) override { hdfs_.remove(path_of(key)); }

 private:
  std::string path_of(std::string_view key) const {
    return absl::StrCat(hdfs_.path(), key.empty() ? "" : "/", absl::StripSuffix(key, "/"));
  }

  std::string write_draft(const std::string& key, std::string_view bytes) {
    std::string draft = absl::StrCat(path_of(key), ".", random_name(), Storage::kDraftSuffix);
    if (!hdfs_.create(draft, bytes, {})) {
      throw_outage(absl::StrCat("the upload of ", draft, " was repeated on the way"));
    }
    return draft;
  }

  std::string url_;
  WebHdfs hdfs_;
};

}  // namespace

std::unique_ptr<ObjectStore> open_hdfs_store(const std::string& url) { return std::make_unique<HdfsStore>(url); }

}  // namespace millrace
