#pragma once

#include <memory>
#include <string>

#include "deploy/cluster.h"
#include "state/storage/hadoop_config.h"

namespace millrace::deploy {

// All but `config` matter only for submitting.
struct YarnSettings {
  HadoopConfig config;
  std::string queue;      // Empty for the cluster's default.
  std::string package;    // See Package.
  std::string keytab;     // Its bytes. With `principal`, the service master logs in with it.
  std::string principal;  // YARN takes only one with a host part.
};

// Runs each job as a YARN service. In the user's home folder on HDFS, .millrace/ holds the packages by checksum, a
// folder for each job, and the jobs' state.
std::unique_ptr<Cluster> open_yarn(YarnSettings settings);

}  // namespace millrace::deploy
