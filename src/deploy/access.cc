#include "deploy/access.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/system/environment.h"
#include "core/system/file.h"
#include "runtime/run_options.h"
#include "runtime/script/script_jobs.h"
#include "state/state_folder.h"
#include "state/storage/webhdfs.h"

namespace millrace::deploy {
namespace {

constexpr int64_t kContactMillis = 5000;

void give_variable(Bundle& bundle, const char* name) {
  if (std::string value = first_variable({name}); !value.empty()) {
    bundle.environment.try_emplace(name, std::move(value));
  }
}

// For a variable that names a file, or several between colons.
void give_files(Bundle& bundle, const char* variable) {
  std::string names;
  for (const std::string_view path : absl::StrSplit(first_variable({variable}), ':', absl::SkipEmpty())) {
    if (access(std::string(path).c_str(), F_OK) == 0) {
      names += (names.empty() ? "" : ":") + add_file(bundle, std::string(path));
    }
  }
  if (!names.empty()) {
    bundle.environment.try_emplace(variable, names);
  }
}

}  // namespace

void give_state(Bundle& bundle, const std::string& url, const HadoopConfig& config) {
  bundle.environment[kStateFolderVariable] = url;
  if (is_hdfs_url(url)) {
    const WebHdfs hdfs(url, config);
    bundle.environment[kStateFolderVariable] = hdfs.direct_url() + hdfs.path();
    bundle.environment["HADOOP_USER_NAME"] = hadoop_user();
  } else if (url.contains("://")) {
    for (const char* name : kS3Variables) {
      give_variable(bundle, name);
    }
    give_files(bundle, "AWS_CA_BUNDLE");
  }
  give_files(bundle, "SSL_CERT_FILE");
}

void prepare_state(const std::string& url, bool fresh, bool endless) {
  try {
    if (newest_record(open_storage(url, Lock::kNone, {.first_contact_millis = kContactMillis})->list()) == 0) {
      log_info(absl::StrCat("there is no state in ", url, " to resume from"));
      return;
    }
  } catch (const Error& error) {
    if (fresh || !endless || error.kind() != ErrorKind::kFailed) {
      throw;
    }
    log_warning(absl::StrCat("cannot see the state from here, and the workers must: ", error.what()));
    return;
  }
  if (!fresh) {
    const Checkpoint state = peek_state(url);
    const auto last = state.jobs.find(kMainJob);
    if (!state.finished && (last == state.jobs.end() || !last->second.finished)) {
      log_info("the job resumes from the state in " + url);
      return;
    }
    log_info("the last run of this job finished, so this one starts anew");
  }
  if (const uint64_t rows = discard_state(url); rows > 0) {
    log_warning("discarded the state, with " + count_of(rows, "undelivered row"));
  }
}

std::string use_keytab(const std::string& path) {
  if (path.empty()) {
    return "";
  }
  std::string bytes = File(path, O_RDONLY).read_rest(size_t{1} << 20);
  if (!bytes.starts_with('\x05')) {
    throw_invalid(path + " is not a keytab");
  }
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment yet.
  setenv("KRB5_CLIENT_KTNAME", ("FILE:" + path).c_str(), 1);
  setenv("KRB5CCNAME", "MEMORY:millrace", 1);
  // NOLINTEND(concurrency-mt-unsafe)
  return bytes;
}

void give_keytab(Bundle& bundle, const std::string& bytes) {
  bundle.files[".keytab"] = bytes;
  bundle.environment["KRB5_CLIENT_KTNAME"] = "FILE:.keytab";
  bundle.environment["KRB5CCNAME"] = "MEMORY:millrace";  // The machine's cache may be another's.
  give_files(bundle, "KRB5_CONFIG");
}

}  // namespace millrace::deploy
