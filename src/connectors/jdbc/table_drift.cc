#include "connectors/jdbc/table_drift.h"

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/system/clock.h"

namespace millrace::jdbc {

ErrorKind MissingTable::note_missing(ErrorKind lasting) {
  constexpr int64_t kPatienceMillis = 30'000;
  const int64_t now = monotonic_millis();
  since_millis_ = since_millis_.value_or(now);
  return now - *since_millis_ < kPatienceMillis ? ErrorKind::kOutage : lasting;
}

void DroppedColumns::warn_once(const std::string& name, std::string_view target) {
  if (names_.insert(name).second) {
    log_warning(absl::StrCat("rows that waited for ", target, " go without their column ", quote(name),
                             ", which neither the table nor the job has any more"));
  }
}

}  // namespace millrace::jdbc
