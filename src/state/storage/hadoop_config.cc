#include "state/storage/hadoop_config.h"

#include <fcntl.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <pugixml.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/error.h"
#include "core/system/environment.h"
#include "core/system/file.h"

namespace millrace {
namespace {

constexpr size_t kMostFileBytes = size_t{16} << 20;
constexpr int kDeepestInclude = 4;
constexpr int kMostReplacements = 20;  // Hadoop's own limit, which ends a cycle.

std::string system_user() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  ::getpwuid_r(::geteuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : first_variable({"USER", "LOGNAME"});
}

// Hadoop takes each field of a property as an element or as an attribute.
std::string field(const pugi::xml_node& property, const char* name) {
  return std::string(absl::StripAsciiWhitespace(property.attribute(name).as_string(property.child_value(name))));
}

}  // namespace

HadoopConfig::HadoopConfig(std::string folder) : folder_(std::move(folder)) {
  if (::access(folder_.c_str(), X_OK) != 0) {
    throw_file_error("open Hadoop's configuration folder", folder_);
  }
  for (const char* name : {"core-site.xml", "hdfs-site.xml", "yarn-site.xml"}) {
    if (const std::string path = absl::StrCat(folder_, "/", name); ::access(path.c_str(), F_OK) == 0) {
      read_file(path, 0);
    }
  }
}

HadoopConfig HadoopConfig::from_environment() {
  if (std::string folder = first_variable({"HADOOP_CONF_DIR", "YARN_CONF_DIR"}); !folder.empty()) {
    return HadoopConfig(std::move(folder));
  }
  const std::string home = first_variable({"HADOOP_HOME"});
  const std::string folder = home + "/etc/hadoop";
  return !home.empty() && ::access(folder.c_str(), F_OK) == 0 ? HadoopConfig(folder) : HadoopConfig();
}

void HadoopConfig::read_file(const std::string& path, int depth) {
  const std::string text = File(path, O_RDONLY).read_rest(kMostFileBytes);
  if (text.size() > kMostFileBytes || depth > kDeepestInclude) {
    throw_failed(absl::StrCat(path, " is over 16 MiB, or included more than ", kDeepestInclude, " files deep"));
  }
  pugi::xml_document document;
  if (const pugi::xml_parse_result parsed = document.load_buffer(text.data(), text.size()); !parsed) {
    throw_failed(absl::StrCat(path, " is not XML: ", parsed.description(), " at byte ", parsed.offset));
  }
  if (!document.child("configuration")) {
    throw_failed(absl::StrCat(path, " has no <configuration> element"));
  }
  for (const pugi::xml_node& node : document.child("configuration").children()) {
    const std::string_view element = node.name();
    if (element == "property") {
      if (Property& property = properties_[field(node, "name")]; !property.final) {
        property = {.value = field(node, "value"), .final = field(node, "final") == "true"};
      }
    } else if (element.ends_with(":include")) {
      const std::string name = field(node, "href");
      const std::string included = name.starts_with('/') ? name : absl::StrCat(folder_, "/", name);
      if (node.first_child().empty() || ::access(included.c_str(), F_OK) == 0) {  // A child is a fallback.
        read_file(included, depth + 1);
      }
    }
  }
}

std::string HadoopConfig::get(const std::string& key, std::string_view fallback) const {
  const auto found = properties_.find(key);
  std::string value(found == properties_.end() || found->second.value.empty() ? fallback : found->second.value);
  for (int replaced = 0; replaced < kMostReplacements; ++replaced) {
    const size_t end = value.find('}', value.find("${"));
    if (end == std::string::npos) {
      break;
    }
    const size_t begin = value.rfind("${", end);
    const std::string name = value.substr(begin + 2, end - begin - 2);
    std::string replacement;
    if (name.starts_with("env.")) {
      const std::pair<std::string, std::string> variable = absl::StrSplit(name.substr(4), absl::MaxSplits(":-", 1));
      replacement = first_variable({variable.first.c_str()});
      replacement = replacement.empty() ? variable.second : replacement;
    } else if (name == "user.name") {
      replacement = system_user();
    } else if (const auto other = properties_.find(name); other != properties_.end()) {
      replacement = other->second.value;
    } else {
      break;
    }
    value.replace(begin, end - begin + 1, replacement);
  }
  return value;
}

std::vector<std::string> HadoopConfig::list(const std::string& key) const {
  return absl::StrSplit(get(key), absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty());
}

bool HadoopConfig::uses_kerberos() const {
  return absl::EqualsIgnoreCase(get("hadoop.security.authentication"), "kerberos");
}

std::string hadoop_user() {
  const std::string named = first_variable({"HADOOP_USER_NAME"});
  return named.empty() ? system_user() : named;
}

}  // namespace millrace
