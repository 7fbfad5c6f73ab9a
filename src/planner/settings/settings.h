#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/options.h"
#include "functions/function_registry.h"
#include "planner/plan.h"

namespace millrace {

// What SET, RESET and the -D flags have made of the settings so far.
class Settings {
 public:
  // RESET goes back to `initial`.
  explicit Settings(const RawOptions& initial, const Sandbox* sandbox = nullptr);

  // Each throws for an unknown key or a value that is wrong or cannot be honoured.
  void set(const RawOption& setting);
  void reset(const std::string& key, SourceSpan span);
  void reset_all();

  const JobSettings& job() const { return job_; }
  const FunctionContext& functions() const { return functions_; }
  bool batch_mode() const { return batch_mode_; }
  // Whether a row with NULL in a sink's NOT NULL column is dropped, rather than an error.
  bool drops_null_rows() const { return drops_null_rows_; }
  // Whether the script vouches that a sink's primary key is a key of its query.
  bool trusts_sink_keys() const { return trusts_sink_keys_; }
  // How long state outlives its last change; 0 for ever. Batch mode keeps all.
  int64_t state_ttl_millis() const { return batch_mode_ ? 0 : state_ttl_millis_; }
  int64_t idle_millis() const { return idle_millis_; }
  bool repeats_changes() const { return repeats_changes_; }
  // Its value is empty if bad rows stop the job.
  const RawOption& dead_letter_table() const { return dead_letter_table_; }
  const std::string& keytab() const { return keytab_; }
  const std::string& principal() const { return principal_; }
  // The keys that are set now, with or without an effect.
  const std::map<std::string, std::string>& given() const { return given_; }
  // Every key that was ever set to no effect, once.
  std::vector<std::string> without_effect() const;

 private:
  void read_values();

  const Sandbox* sandbox_;
  RawOptions initial_;
  RawOptions current_;  // Only keys with an effect, each once.
  std::vector<std::string> without_effect_;
  std::map<std::string, std::string> initially_given_;
  std::map<std::string, std::string> given_;
  JobSettings job_;
  FunctionContext functions_;
  RawOption dead_letter_table_;
  bool batch_mode_ = false;
  bool drops_null_rows_ = false;
  bool trusts_sink_keys_ = false;
  bool repeats_changes_ = false;
  int64_t state_ttl_millis_ = 0;
  int64_t idle_millis_ = 0;
  std::string keytab_;
  std::string principal_;
};

}  // namespace millrace
