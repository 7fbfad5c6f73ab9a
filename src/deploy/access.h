#pragma once

#include <array>
#include <string>

#include "deploy/bundle.h"
#include "state/storage/hadoop_config.h"

// What workers need from this machine to reach their state and to log in.
namespace millrace::deploy {

inline constexpr std::array kS3Variables = {"AWS_ACCESS_KEY_ID",  "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
                                            "AWS_REGION",         "AWS_DEFAULT_REGION",    "AWS_ENDPOINT_URL",
                                            "AWS_ENDPOINT_URL_S3"};

// `url` is a place that all workers see. One on HDFS is spelled out, so that they need no configuration; for S3 they
// get this environment's keys.
void give_state(Bundle& bundle, const std::string& url, const HadoopConfig& config);

// Says whether the job resumes. Discards the state if `fresh`, or if a bounded job has finished with it: workers would
// leave any job there finished. A stream job may have its state where only the workers reach it.
void prepare_state(const std::string& url, bool fresh, bool endless);

// Makes this process log in with the keytab, if `path` is not empty, and leaves the user's own tickets alone. Returns
// the file's bytes.
std::string use_keytab(const std::string& path);
// The keytab serves for HDFS and for Kafka. The file in KRB5_CONFIG goes with it.
void give_keytab(Bundle& bundle, const std::string& bytes);

}  // namespace millrace::deploy
