#include "server/clusters/cluster_requests.h"

#include <fcntl.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/system/environment.h"
#include "deploy/access.h"
#include "deploy/resource_manager.h"
#include "nlohmann/json.hpp"
#include "server/api/refusal.h"
#include "server/clusters/relay.h"
#include "server/store/files.h"

namespace millrace::server {
namespace {

std::optional<std::string> read_if_there(const std::string& path) {
  return access(path.c_str(), F_OK) == 0 ? std::optional(File(path, O_RDONLY).read_rest(SIZE_MAX)) : std::nullopt;
}

// The connection's settings that libraries and kubectl read from there, and the server's keys for S3.
std::string with_environment(Json cluster) {
  Json environment = Json::object();
  const auto inherit = [&](const char* name) {
    if (const std::string value = first_variable({name}); !value.empty()) {
      environment[name] = value;
    }
  };
  std::ranges::for_each(deploy::kS3Variables, inherit);
  std::ranges::for_each(std::array{"AWS_CA_BUNDLE", "PATH", "HOME", "KUBECONFIG"}, inherit);
  for (const auto& [key, name] : {std::pair{"hadoop_conf_dir", "HADOOP_CONF_DIR"},
                                  std::pair{"user", "HADOOP_USER_NAME"}, std::pair{"kubeconfig", "KUBECONFIG"}}) {
    if (cluster.contains(key)) {
      environment[name] = cluster.at(key);
    }
  }
  cluster["environment"] = environment;
  return cluster.dump();
}

// Several servers may share a cluster, so the job's number alone will not do.
std::string name_on_clusters(Store& store, int64_t job) {
  const std::string path = store.job_folder(job) + "/cluster-name";
  if (!read_if_there(path)) {
    replace_file(path, absl::StrCat("job", job, "-", sha256_hex(random_text(16)).substr(0, 8)));
  }
  return *read_if_there(path);
}

}  // namespace

void check_cluster(const Json& cluster) {
  const bool yarn = cluster.at("kind") == "yarn";
  const std::vector<const char*> needed = yarn ? std::vector{"hadoop_conf_dir"} : std::vector{"image", "state_url"};
  const std::vector<const char*> foreign =
      yarn ? std::vector{"kubeconfig", "context", "namespace", "image", "service_account"}
           : std::vector{"queue", "package", "principal"};
  for (const char* field : needed) {
    if (!cluster.contains(field)) {
      refuse_invalid(absl::StrCat(yarn ? "YARN" : "Kubernetes", " needs '", field, "'"), field);
    }
  }
  for (const char* field : foreign) {
    if (cluster.contains(field)) {
      refuse_invalid(absl::StrCat("'", field, "' is not for ", yarn ? "YARN" : "Kubernetes"), field);
    }
  }
  for (const char* field : {"hadoop_conf_dir", "package", "keytab", "kubeconfig"}) {
    if (cluster.contains(field) && access(cluster.value(field, "").c_str(), R_OK) != 0) {
      refuse_invalid(absl::StrCat("the server cannot read ", quote(cluster.value(field, ""))), field);
    }
  }
  if (!yarn) {
    return;
  }
  bool kerberos = false;
  try {
    const HadoopConfig config(cluster.value("hadoop_conf_dir", ""));
    deploy::resource_manager_urls(config);
    kerberos = config.uses_kerberos();
  } catch (const Error& error) {
    refuse_invalid(error.what(), "hadoop_conf_dir");
  }
  if (kerberos && !cluster.contains("keytab")) {
    refuse_invalid("this cluster uses Kerberos, so it needs a keytab", "keytab");
  }
  if (kerberos && !cluster.value("principal", "").contains('/')) {
    refuse_invalid("this cluster uses Kerberos, so it needs a principal of the form USER/HOST@REALM", "principal");
  }
}

std::string cluster_of(const Json& placement) {
  return placement.at("kind") == "local" ? "" : placement.value("cluster", "?");
}

std::string cluster_request(Store& store, const Json& job, const Json& placement) {
  const std::string name = cluster_of(placement);
  const Json row = store.database().one("SELECT settings FROM clusters WHERE application = ? AND name = ?",
                                        {job.at("application"), name});
  if (row.is_null()) {
    throw_invalid(absl::StrCat("this application has no cluster ", quote(name), "; choose one in the job's settings"));
  }
  Json cluster = row.at("settings");
  cluster["workers"] = placement.value("workers", 1);
  if (cluster.at("workers") > cluster.at("max_workers")) {
    throw_invalid(absl::StrCat("the cluster ", quote(name), " allows a job ",
                               count_of(cluster.at("max_workers").get<uint64_t>(), "worker"),
                               "; ask for fewer, or ask an administrator for more"));
  }
  cluster["job"] = name_on_clusters(store, job.at("id"));
  return with_environment(std::move(cluster));
}

std::optional<hosted::Request> removal_request(const std::string& run_folder) {
  const std::optional<std::string> left = read_if_there(run_folder + hosted::kOnClusterFile);
  if (!left) {
    return std::nullopt;
  }
  Json cluster = Json::parse(*left);
  cluster["remove_only"] = true;
  hosted::Request request{.action = hosted::Action::kRun};
  request.cluster = with_environment(std::move(cluster));
  return request;
}

}  // namespace millrace::server
