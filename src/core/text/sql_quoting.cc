#include "core/text/sql_quoting.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace millrace {

std::string sql_name(std::string_view name) { return absl::StrCat("`", absl::StrReplaceAll(name, {{"`", "``"}}), "`"); }

std::string sql_string(std::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "''"}}), "'");
}

}  // namespace millrace
