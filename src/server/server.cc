#include "server/server.h"

#include <sys/stat.h>

#include <system_error>

#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "server/api/same_site.h"
#include "server/routes/router.h"

namespace millrace::server {
namespace {

constexpr size_t kMostThreads = 128;
// A longer body is cut off without being read; up to here the sender gets to hear why it was refused.
constexpr size_t kMostBodyBytes = size_t{64} << 20;

std::unique_ptr<HttpServer> listen(const ServerOptions& options, Router& router) {
  try {
    return std::make_unique<HttpServer>(
        HttpServer::Options{.address = options.address,
                            .port = options.port,
                            .certificate_file = options.tls_certificate,
                            .key_file = options.tls_key,
                            .most_threads = kMostThreads,
                            .most_body_bytes = kMostBodyBytes,
                            .keep_alive = true,
                            .handle = [&](const HttpRequest& request) { return router.answer(request); },
                            .refuse = refuse_unreadable});
  } catch (const std::system_error& error) {
    throw_failed(
        absl::StrCat("cannot listen at ", host_and_port(options.address, options.port), ": ", error.code().message(),
                     error.code() == std::errc::address_not_available ? "; give --address an address of this machine"
                                                                      : "; choose another --port"));
  }
}

void print_one_time_password(const std::string& user, const std::string& password) {
  if (!password.empty()) {
    print_diagnostic(absl::StrCat("log in as ", user, " with the one-time password ", password));
  }
}

}  // namespace

void serve(const ServerOptions& options, const std::stop_token& stop) {
  ::umask(S_IRWXG | S_IRWXO);
  Services services{.options = options};
  Router router(services);
  const std::unique_ptr<HttpServer> listener = listen(options, router);
  Database& database = services.store.database();
  print_one_time_password("admin", add_first_user(database));
  if (!options.reset_user.empty()) {
    print_one_time_password(options.reset_user, reset_password(database, options.reset_user));
  }
  const bool tls = !options.tls_certificate.empty();
  if (!tls && !is_loopback(options.address)) {
    log_warning("without --tls-certificate, passwords and sessions cross the network unencrypted");
  }
  log_info(absl::StrCat("listening at http", tls ? "s" : "", "://", host_and_port(options.address, options.port)));
  while (sleep_millis(3'600'000, stop)) {
  }
}

}  // namespace millrace::server
