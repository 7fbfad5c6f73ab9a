#include "deploy/report.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "state/storage/object_store.h"
#include "state/storage/webhdfs.h"

namespace millrace::deploy {

// NOLINTNEXTLINE(misc-use-internal-linkage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Report, finished, failure, output, printed, started, status)

Reports::Reports(const std::string& url) : store_(is_hdfs_url(url) ? open_hdfs_store(url) : open_s3_store(url)) {}

Reports::~Reports() = default;

void Reports::write(int worker, const Report& report) {
  std::string bytes;
  nlohmann::json::to_cbor(report, bytes);
  store_->put(absl::StrCat(worker), bytes, true);
}

std::optional<Report> Reports::read(int worker) {
  const auto report = nlohmann::json::from_cbor(store_->get(absl::StrCat(worker)).value_or(""), true, false);
  return report.is_object() ? std::optional(report.get<Report>()) : std::nullopt;
}

void Reports::clear() {
  for (const std::string& name : store_->list("")) {
    store_->remove(name);
  }
}

}  // namespace millrace::deploy
