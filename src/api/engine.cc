#include "api/engine.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <mutex>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "api/cursor.h"
#include "core/format_value.h"
#include "core/log.h"
#include "runtime/display/progress_display.h"
#include "runtime/exit_status.h"
#include "runtime/script/default_folder.h"
#include "runtime/script/script.h"

namespace millrace::api {
namespace {

constexpr int kMostThreads = 256;

RawOptions script_settings(const v1::Settings& settings) {
  RawOptions all;
  if (settings.mode == v1::Mode::kBatch) {
    all.push_back({.key = "execution.runtime-mode", .value = "batch"});
  }
  for (const auto& [key, value] : settings.values) {
    all.push_back({.key = key, .value = value});
  }
  return all;
}

RunOptions run_options(const v1::Settings& settings, std::stop_token stop) {
  if (const int threads = settings.parallelism.value_or(1); threads < 1 || threads > kMostThreads) {
    throw v1::JobError(absl::StrCat("the parallelism must be from 1 to ", kMostThreads), kExitUsage);
  }
  RunOptions options{.state_folder = settings.state_dir,
                     .fresh = settings.fresh,
                     .drop_state = settings.drop_state,
                     .take_over = settings.take_over,
                     .parallelism = settings.parallelism,
                     .stop = std::move(stop)};
  try {
    options.worker = settings.worker.empty() ? std::nullopt : std::optional(parse_share(settings.worker));
  } catch (const Error& error) {
    throw v1::JobError(absl::StrCat("--worker or ", kWorkerVariable, ": ", error.what()), kExitUsage);
  }
  if (options.fresh && options.worker && options.worker->count > 1) {
    throw v1::JobError(kFreshWithWorkers, kExitUsage);
  }
  return options;
}

void override_from(const char* variable, std::string& setting) {
  if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') {
    setting = value;
  }
}

// A closed socket is an outage to outlast, not a death. A program's own handler serves as well.
void survive_closed_sockets() {
  struct sigaction action{};
  if (sigaction(SIGPIPE, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  }
}

bool keeps_state(const JobPlan& job) { return !std::holds_alternative<ResultNode>(job.nodes.back().operation); }

// Every job numbers its sources from 1, so one job would resume from another's positions. A program that names the same
// folder twice says that it is the same job.
void claim_folder(const std::string& folder, const std::string& named) {
  static std::mutex mutex;
  static std::map<std::string, std::string> named_by_folder;
  const std::scoped_lock lock(mutex);
  const auto [claim, is_first] = named_by_folder.emplace(folder, named);
  if (!is_first && (named.empty() || named != claim->second)) {
    throw_invalid(absl::StrCat("another Environment of this program has its state in ", folder,
                               "; put both jobs in one Environment, or give each its own Settings::state_dir (which ",
                               kStateFolderVariable, " overrides). To run the same job again, name the same folder"));
  }
}

}  // namespace

v1::Settings with_environment(v1::Settings settings) {
  override_from(kStateFolderVariable, settings.state_dir);
  override_from(kWorkerVariable, settings.worker);
  return settings;
}

std::string program_path() {
  // Linux adds the suffix once an upgrade has replaced the file.
  return std::string(absl::StripSuffix(std::filesystem::read_symlink("/proc/self/exe").native(), " (deleted)"));
}

std::shared_ptr<Engine> Engine::make(const v1::Settings& settings, std::string named_folder, FlagValues flags) {
  survive_closed_sockets();
  try {
    return std::make_shared<Engine>(settings, std::move(named_folder), std::move(flags));
  } catch (const Error& error) {
    throw v1::JobError(error.what(), exit_status_of(error));
  }
}

Engine::Engine(const v1::Settings& settings, std::string named_folder, FlagValues flags)
    : options_(run_options(settings, stop_.get_token())),
      named_folder_(std::move(named_folder)),
      flags_(std::move(flags)),
      script_(script_settings(settings), connectors_, functions_) {}

Engine::~Engine() {
  if (script_.has_jobs() && std::uncaught_exceptions() == 0) {
    log_warning("an Environment ends with sinks or statements that never ran; call its execute()");
  }
}

auto Engine::guarded(auto action) {
  try {
    return action();
  } catch (const Error& error) {
    throw script_.to_job_error(error);
  }
}

void Engine::execute_sql(std::string_view script) {
  guarded([&] { script_.add_users(script); });
}

void Engine::add_function(std::string_view name, Code code) {
  guarded([&] {
    const std::string key = absl::AsciiStrToUpper(name);
    // Views that use the earlier one would change their meaning.
    if (functions_.find_user_function(key)) {
      throw_invalid(absl::StrCat("function ", name, " exists already"));
    }
    if (functions_.is_built_in(key)) {
      throw_invalid(absl::StrCat(key, " is a built-in function; choose another name"));
    }
    functions_.add(key, std::make_shared<UserFunction>(describe_user_function(std::string(name), std::move(code), {})));
  });
}

Engine::Id Engine::from_indexes(std::string_view kind, std::optional<int64_t> count, Code row_at) {
  return guarded([&] { return streams_.from_indexes(kind, count, std::move(row_at)); });
}

Engine::Id Engine::from_reader(const std::string& row_type, bool bounded, v1::detail::ReaderFactory factory) {
  return guarded([&] { return streams_.from_reader(parse_user_type(row_type), bounded, std::move(factory)); });
}

Engine::Id Engine::from_query(std::string_view query, const std::string& columns, bool is_struct) {
  return guarded([&] { return streams_.from_query(query, parse_user_type(columns).fields(), is_struct); });
}

Engine::Id Engine::from_table(std::string_view name, const std::string& columns, bool is_struct) {
  return guarded([&] { return streams_.from_table(name, parse_user_type(columns).fields(), is_struct); });
}

Engine::Id Engine::add_step(Id input, v1::detail::Step step, Code code) {
  return guarded([&] { return streams_.add_step(input, step, std::move(code)); });
}

void Engine::create_view(Id stream, std::string_view name) {
  guarded([&] {
    script_.add_own(absl::StrCat("CREATE TEMPORARY VIEW ", sql_path(name), " AS ", streams_.select(stream)));
  });
}

void Engine::insert_into(Id stream, std::string_view table) {
  guarded([&] { streams_.insert_into(stream, table); });
}

void Engine::add_jdbc_sink(Id stream, const v1::detail::JdbcTarget& target) {
  guarded([&] { streams_.add_jdbc_sink(stream, target); });
}

void Engine::add_plain_sink(Id stream, std::string_view connector) {
  guarded([&] { streams_.add_plain_sink(stream, connector); });
}

std::unique_ptr<v1::detail::Cursor> Engine::open(Id stream, v1::detail::Reading reading) {
  using v1::detail::Reading;
  return guarded([&] {
    JobPlan plan = script_.plan_alone(streams_.select(stream));
    if (std::get<ResultNode>(plan.nodes.back().operation).updating && reading != Reading::kChanges) {
      throw_invalid("this stream updates and deletes rows; read it with changes(), which gives each row's kind");
    }
    if (reading == Reading::kAllRows && !plan.bounded && !ends_at_limit(plan.nodes)) {
      throw_invalid("this stream never ends, so to_vector() would never return; loop over results(), or add a LIMIT");
    }
    return open_cursor(std::move(plan), connectors_, {.parallelism = options_.parallelism, .stop = options_.stop},
                       [self = shared_from_this()](const Error& error) { return self->script_.to_job_error(error); });
  });
}

void Engine::execute() {
  guarded([&] {
    const ScriptPlan plan = script_.finish();
    RunOptions options = options_;
    if (options.state_folder.empty()) {
      const std::filesystem::path program = program_path();
      const StateFolder folder = default_state_folder(program, plan);
      // Unlike a script's, all of a program's name tells it from others.
      options.state_folder = folder.path + program.extension().native();
      options.owner = folder.owner;
    }
    if (std::ranges::any_of(plan.jobs, keeps_state)) {
      claim_folder(options.state_folder, named_folder_);
    }
    ProgressDisplay display;
    options.on_progress = [&](const Progress& progress) { display.update(progress); };
    run_script(plan, connectors_, options);
  });
}

const std::string& Engine::flag(std::string_view name) const {
  const auto found = flags_.find(name);
  if (found == flags_.end()) {
    throw v1::JobError(absl::StrCat("the program asks for the flag ", quote(name), ", which is not in Program::flags"));
  }
  return found->second;
}

}  // namespace millrace::api

std::shared_ptr<millrace::v1::detail::Engine> millrace::v1::detail::make_engine(const Settings& settings) {
  return api::Engine::make(api::with_environment(settings), settings.state_dir, {});
}
