// The clusters on which an application's jobs may run.
#include <algorithm>
#include <array>

#include "core/format_value.h"
#include "core/system/clock.h"
#include "server/clusters/cluster_requests.h"
#include "server/routes/call.h"

namespace millrace::server {
namespace {

Json list_clusters(Call& call) {
  return call.database.all(
      "SELECT name, settings, updated_at, updated_by FROM clusters WHERE application = ? ORDER BY name",
      {call.application});
}

void require_unused(Call& call) {
  for (const Json& job :
       call.database.all("SELECT name, state, placement FROM jobs WHERE application = ?", {call.application})) {
    if (is_active(job.at("state")) && cluster_of(job.at("placement")) == call.parameters.value("name", "")) {
      refuse_conflict("the job " + quote(job.value("name", "")) + " runs on this cluster; stop it first");
    }
  }
}

// A job that is adopted after such a change would be submitted a second time, while the first runs on out of sight.
bool moves_jobs(const Json& before, const Json& after) {
  return std::ranges::any_of(
      std::array{"kind", "state_url", "hadoop_conf_dir", "user", "keytab", "kubeconfig", "context", "namespace"},
      [&](const char* field) { return before.value(field, "") != after.value(field, ""); });
}

Json save_cluster(Call& call) {
  check_cluster(call.body);
  const int64_t now = wall_millis();
  const Json& name = call.parameters.at("name");
  Database::Transaction transaction(call.database);
  const Json earlier =
      call.database.one("SELECT settings FROM clusters WHERE application = ? AND name = ?", {call.application, name});
  if (!earlier.is_null() && moves_jobs(earlier.at("settings"), call.body)) {
    require_unused(call);
  }
  call.database.run("INSERT OR REPLACE INTO clusters VALUES (?, ?, ?, ?, ?)",
                    {call.application, name, call.body, now, call.caller.user});
  transaction.commit();
  return {{"name", name}, {"settings", call.body}, {"updated_at", now}, {"updated_by", call.caller.user}};
}

Json delete_cluster(Call& call) {
  Database::Transaction transaction(call.database);
  require_unused(call);
  delete_named(call, "clusters", "cluster");
  transaction.commit();
  return {};
}

}  // namespace

Handlers cluster_routes() {
  return {{"listClusters", list_clusters}, {"saveCluster", save_cluster}, {"deleteCluster", delete_cluster}};
}

}  // namespace millrace::server
