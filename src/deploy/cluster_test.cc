#include "deploy/cluster.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "core/system/file.h"
#include "core/system/handover.h"
#include "deploy/resource_manager.h"

namespace millrace::deploy {
namespace {

using testing::ElementsAre;
using namespace std::string_literals;

std::vector<std::string> urls_for(const std::map<std::string, std::string>& settings) {
  std::string folder = testing::TempDir() + "conf-XXXXXX";
  const std::string path = mkdtemp(folder.data()) + "/yarn-site.xml"s;
  std::string text;
  for (const auto& [key, value] : settings) {
    absl::StrAppend(&text, "<property><name>yarn.", key, "</name><value>", value, "</value></property>");
  }
  File(path, O_WRONLY | O_CREAT).write("<configuration>" + text + "</configuration>");
  const HadoopConfig config(folder);
  unlink(path.c_str());
  rmdir(folder.c_str());
  return resource_manager_urls(config);
}

TEST(ResourceManagers, AreFoundAsHadoopFindsThem) {
  EXPECT_THAT(urls_for({{"resourcemanager.hostname", "a"}}), ElementsAre("http://a:8088"));
  EXPECT_THAT(urls_for({{"resourcemanager.hostname", "a"}, {"resourcemanager.webapp.address", "0.0.0.0:81"}}),
              ElementsAre("http://a:81"));
  EXPECT_THAT(urls_for({{"http.policy", "HTTPS_ONLY"},
                        {"resourcemanager.ha.enabled", "true"},
                        {"resourcemanager.ha.rm-ids", "x, y"},
                        {"resourcemanager.hostname.x", "a"},
                        {"resourcemanager.webapp.address.y", "b:1"},
                        {"resourcemanager.webapp.https.address.y", "[::1]:26001"}}),
              ElementsAre("https://a:8090", "https://[::1]:26001"));
  EXPECT_THROW(urls_for({}), Error);
}

TEST(Diagnostics, NameWhyAServiceMasterDidNotStart) {
  const auto cause = [](const std::string& remarks) {
    return summarize_diagnostics("exitCode: 1\nFailing this attempt.Diagnostics: [2030-01-01 00:00:00.000]" + remarks +
                                 "For more detailed output, check the page\n. Failing the application.");
  };
  const std::string launch =
      "Exception from container-launch.\nContainer id: c_1\nExit code: 1\n\n"
      "[2030-01-01 00:00:00.001]Container exited with a non-zero exit code 1. Error file: prelaunch.err.\n"
      "Last 4096 bytes of prelaunch.err :\n/bin/bash: warning: setlocale: LC_ALL: cannot change locale\n";
  const std::string logs = "see serviceam-err.txt and serviceam.log in `yarn logs`";
  EXPECT_EQ(cause("No space available."), "exitCode: 1: No space available.");
  EXPECT_EQ(cause("File /a does not exist\njava.io.IOException\n\tat a.B\n"), "exitCode: 1: File /a does not exist");
  EXPECT_EQ(cause(launch + "Last 4096 bytes of stderr :\nbash: java: not found\n\n"),
            "exitCode: 1: bash: java: not found; " + logs);
  EXPECT_EQ(cause(launch + "\n" + launch.substr(launch.find('[')) + "\n"), "exitCode: 1: " + logs);
  EXPECT_EQ(summarize_diagnostics("Killed by user.\nmore"), "Killed by user.");
}

TEST(JobNames, ComeFromTheFileAndSuitBothClusters) {
  EXPECT_EQ(default_job_name("my.jobs/_Orders v2.final.sql"), "orders-v2-final");
  EXPECT_EQ(default_job_name("./stream_job"), "stream-job");
  EXPECT_NO_THROW(check_job_name("2nd-" + std::string(36, 'a')));
  for (const std::string& name : {""s, "-a"s, "a-"s, "A"s, "a/b"s, ".."s, "订单"s, std::string(41, 'a')}) {
    EXPECT_THROW(check_job_name(name), Error) << name;
  }
}

TEST(Bundles, KeepAnyBytes) {
  const Bundle bundle{.arguments = {"\xff", ""}, .files = {{"\xfe", "a\0b"s}}, .endless = true};
  const Bundle decoded = decode_bundle(encode(bundle));
  EXPECT_EQ(decoded.arguments, bundle.arguments);
  EXPECT_EQ(decoded.files, bundle.files);
  EXPECT_TRUE(decoded.endless);
}

TEST(Handover, ReplacesThePlaceholdersAndPresetsTheReferences) {
  const std::string path = absl::StrCat(testing::TempDir(), "handover-", getpid());
  File(path, O_WRONLY | O_CREAT).write(encode_handover({"a\nb", ""}, {{"env:EMPTY", ""}, {"file:/gone", "x\ny"}}));
  setenv(kHandoverVariable, path.c_str(), 1);
  std::string placeholder = "***";
  std::array argv{placeholder.data(), placeholder.data(), placeholder.data()};
  take_handover(argv.size(), argv.data());
  unlink(path.c_str());
  EXPECT_THAT(std::vector<std::string>(argv.begin(), argv.end()), ElementsAre("***", "a\nb", ""));
  EXPECT_EQ(fill_in_references("<${env:EMPTY}${file:/gone}>"), "<x\ny>");
  EXPECT_EQ(std::getenv(kHandoverVariable), nullptr);
}

TEST(LastError, IsTheMessageAndNotWhatFollowsIt) {
  EXPECT_EQ(last_error("error: one\nstarted\nerror: two\n  SELECT x\n         ^\n"), "error: two");
  EXPECT_EQ(last_error("started\nSegmentation fault\n\n"), "Segmentation fault");
}

}  // namespace
}  // namespace millrace::deploy
