#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// A cluster's settings, from core-site.xml, hdfs-site.xml and yarn-site.xml. Hadoop's own defaults are the caller's.
class HadoopConfig {
 public:
  HadoopConfig() = default;
  // Any of the files may be missing. Throws if the folder is, or if a file is not Hadoop's XML.
  explicit HadoopConfig(std::string folder);
  // From HADOOP_CONF_DIR, YARN_CONF_DIR or HADOOP_HOME/etc/hadoop; empty if none is set.
  static HadoopConfig from_environment();

  const std::string& folder() const { return folder_; }
  // Trimmed, with ${other.key}, ${env.NAME} and ${user.name} replaced. An empty value counts as none.
  std::string get(const std::string& key, std::string_view fallback = "") const;
  // A value's parts between commas.
  std::vector<std::string> list(const std::string& key) const;

  bool uses_kerberos() const;

 private:
  struct Property {
    std::string value;
    bool final = false;
  };
  void read_file(const std::string& path, int depth);

  std::string folder_;
  std::map<std::string, Property> properties_;
};

// Who a cluster without Kerberos is told that we are: HADOOP_USER_NAME, or else the system's user.
std::string hadoop_user();

}  // namespace millrace
