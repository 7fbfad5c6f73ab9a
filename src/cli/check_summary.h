#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/options.h"
#include "core/text/text_table.h"
#include "sql/source_files.h"

namespace millrace {

// The table that ends `millrace check --offline`: which scripts run as they are, and all that blocks the others.
class CheckSummary {
 public:
  explicit CheckSummary(RawOptions settings);

  void add_runnable(const std::string& path);
  // `first` is the fault that ended its planning.
  void add_blocked(const std::string& path, const Error& first, const SourceFiles& files);

  std::string finish();

 private:
  void add_row(std::initializer_list<std::string_view> cells);

  RawOptions settings_;
  TextTable table_;
  size_t scripts_ = 0;
  size_t runnable_ = 0;
};

}  // namespace millrace
