#include "connectors/kafka/security/kerberos.h"

#include <dlfcn.h>
#include <gssapi/gssapi_krb5.h>
#include <krb5.h>
#include <sasl/sasl.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "core/system/installation.h"

namespace millrace::kafka {
namespace {

constexpr int64_t kShortestPauseMillis = 500;
constexpr int64_t kPauseWithoutTicketMillis = 60'000;

// The login of the client that owns this thread of librdkafka's.
thread_local KerberosLogin* thread_login = nullptr;

struct Lifetime {
  int64_t start_millis = 0;
  int64_t end_millis = 0;

  int64_t left_millis() const { return std::max<int64_t>(end_millis - wall_millis(), 0); }
  bool half_over() const { return 2 * left_millis() <= end_millis - start_millis; }
};

// One conversation with the Kerberos library, which owns what the library gives it.
class Session {
 public:
  Session(const KerberosConfig& config, const std::string& cache_name) : config_(config) {
    krb5_context context = nullptr;
    check(krb5_init_context(&context), "cannot read krb5.conf or the file in KRB5_CONFIG");
    context_.reset(context, krb5_free_context);
    own_ = open_cache(cache_name);
  }

  Lifetime lifetime() const { return lifetime(own_.get()); }

  void obtain_ticket() const {
    krb5_keytab found = nullptr;
    const bool named = !config_.keytab.empty();
    check(named ? krb5_kt_resolve(context(), ("FILE:" + config_.keytab).c_str(), &found)
                : krb5_kt_client_default(context(), &found),
          "cannot open the keytab");
    const auto keytab = own(found, krb5_kt_close);
    if (named) {
      log_in(found, absl::StrCat("the keytab ", config_.keytab, " of ", config_.origin));
    } else if (config_.ticket_cache.empty() && krb5_kt_have_content(context(), found) == 0) {
      log_in(found, "the keytab of KRB5_CLIENT_KTNAME");
    } else {
      follow_user_cache();
    }
  }

 private:
  using Cache = std::shared_ptr<std::remove_pointer_t<krb5_ccache>>;
  using Principal = std::shared_ptr<krb5_principal_data>;

  krb5_context context() const { return context_.get(); }

  template <typename T, typename Free>
  std::shared_ptr<T> own(T* object, Free free) const {
    return {object, [context = context_, free](T* owned) { free(context.get(), owned); }};
  }

  void check(krb5_error_code code, std::string_view action) const {
    if (code == 0) {
      return;
    }
    const auto reason = own(krb5_get_error_message(context(), code), krb5_free_error_message);
    const bool away =
        code == KRB5_KDC_UNREACH || code == KRB5_REALM_CANT_RESOLVE || code == KRB5KDC_ERR_SVC_UNAVAILABLE;
    throw Error(away ? ErrorKind::kOutage : ErrorKind::kFailed, absl::StrCat("Kerberos: ", action, ": ", reason.get()));
  }

  krb5_ccache resolve(const std::string& name) const {
    krb5_ccache cache = nullptr;
    check(krb5_cc_resolve(context(), name.c_str(), &cache), "cannot open the ticket cache " + name);
    return cache;
  }

  Cache open_cache(const std::string& name) const { return own(resolve(name), krb5_cc_close); }

  // Null for an empty cache.
  Principal owner(krb5_ccache cache) const {
    krb5_principal principal = nullptr;
    return krb5_cc_get_principal(context(), cache, &principal) == 0 ? own(principal, krb5_free_principal) : nullptr;
  }

  Principal named_principal() const {
    krb5_principal principal = nullptr;
    check(krb5_parse_name(context(), config_.principal.c_str(), &principal), "the principal of " + config_.origin);
    return own(principal, krb5_free_principal);
  }

  Principal first_principal(krb5_keytab keytab, std::string_view action) const {
    krb5_kt_cursor cursor = nullptr;
    check(krb5_kt_start_seq_get(context(), keytab, &cursor), action);
    krb5_keytab_entry entry{};
    const krb5_error_code code = krb5_kt_next_entry(context(), keytab, &entry, &cursor);
    krb5_kt_end_seq_get(context(), keytab, &cursor);
    check(code, action);
    Principal principal = own(std::exchange(entry.principal, nullptr), krb5_free_principal);
    krb5_free_keytab_entry_contents(context(), &entry);
    return principal;
  }

  // Of the ticket-granting ticket.
  Lifetime lifetime(krb5_ccache cache) const {
    Lifetime found;
    krb5_cc_cursor cursor = nullptr;
    if (krb5_cc_start_seq_get(context(), cache, &cursor) != 0) {
      return found;
    }
    const auto millis = [](krb5_timestamp time) { return int64_t{static_cast<uint32_t>(time)} * 1000; };
    for (krb5_creds ticket{}; krb5_cc_next_cred(context(), cache, &cursor, &ticket) == 0;) {
      const krb5_ticket_times& times = ticket.times;
      if (found.end_millis == 0 && ticket.server->length == 2 &&
          std::string_view(ticket.server->data->data, ticket.server->data->length) == KRB5_TGS_NAME) {
        found = {.start_millis = millis(std::max(times.starttime, times.authtime)),
                 .end_millis = millis(times.endtime)};
      }
      krb5_free_cred_contents(context(), &ticket);
    }
    krb5_cc_end_seq_get(context(), cache, &cursor);
    return found;
  }

  // In one step, since other threads may be reading the cache.
  template <typename Fill>
  void replace_tickets(krb5_principal principal, Fill fill) const {
    krb5_ccache fresh = nullptr;
    check(krb5_cc_new_unique(context(), "MEMORY", nullptr, &fresh), "cannot make a ticket cache");
    krb5_error_code code = krb5_cc_initialize(context(), fresh, principal);
    code = code != 0 ? code : fill(fresh);
    code = code != 0 ? code : krb5_cc_move(context(), fresh, own_.get());
    if (code != 0) {
      krb5_cc_destroy(context(), fresh);
    }
    check(code, "cannot keep the ticket");
  }

  void keep(krb5_creds& ticket) const {
    const auto contents = own(&ticket, krb5_free_cred_contents);
    replace_tickets(ticket.client, [&](krb5_ccache cache) { return krb5_cc_store_cred(context(), cache, &ticket); });
  }

  void log_in(krb5_keytab keytab, std::string_view source) const {
    // This also tells a missing or unreadable file from a missing key.
    const Principal first = first_principal(keytab, absl::StrCat("cannot read ", source));
    const Principal principal = config_.principal.empty() ? first : named_principal();
    krb5_creds ticket{};
    check(krb5_get_init_creds_keytab(context(), &ticket, principal.get(), keytab, 0, nullptr, nullptr),
          absl::StrCat("cannot log in with ", source));
    keep(ticket);
  }

  // Takes the user's ticket if it lasts longer, and renews whichever is kept.
  void follow_user_cache() const {
    const std::string name(config_.ticket_cache.empty() ? absl::NullSafeStringView(krb5_cc_default_name(context()))
                                                        : config_.ticket_cache);
    const Cache theirs = open_cache(name);
    const Principal user = owner(theirs.get());
    if (user && lifetime(theirs.get()).end_millis > lifetime().end_millis) {
      if (!config_.principal.empty() && krb5_principal_compare(context(), user.get(), named_principal().get()) == 0) {
        throw_failed(absl::StrCat("Kerberos: the ticket cache ", name, " is not that of ", config_.principal,
                                  ", the principal of ", config_.origin));
      }
      replace_tickets(user.get(),
                      [&](krb5_ccache cache) { return krb5_cc_copy_creds(context(), theirs.get(), cache); });
    }
    if (lifetime().left_millis() == 0) {
      throw_failed(absl::StrCat("Kerberos: there is no valid ticket in ", name,
                                "; name a keytab in the setting 'security.kerberos.login.keytab' or in "
                                "'properties.sasl.jaas.config', or run kinit"));
    }
    if (lifetime().half_over()) {
      krb5_creds ticket{};
      check(krb5_get_renewed_creds(context(), &ticket, owner(own_.get()).get(), own_.get(), nullptr),
            "cannot renew the ticket from " + name);
      keep(ticket);
    }
  }

  const KerberosConfig& config_;
  std::shared_ptr<std::remove_pointer_t<krb5_context>> context_;
  Cache own_;
};

std::string new_cache_name() {
  static std::atomic<uint64_t> count = 0;
  return absl::StrCat("MEMORY:millrace-", ++count);
}

rd_kafka_resp_err_t on_thread_start(rd_kafka_t* /*client*/, rd_kafka_thread_type_t /*type*/, const char* /*name*/,
                                    void* login) {
  thread_login = static_cast<KerberosLogin*>(login);
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t on_new(rd_kafka_t* client, const rd_kafka_conf_t* /*configuration*/, void* login, char* /*problem*/,
                           size_t /*size*/) {
  return rd_kafka_interceptor_add_on_thread_start(client, "kerberos", on_thread_start, login);
}

}  // namespace

KerberosLogin::KerberosLogin(KerberosConfig config) : config_(std::move(config)), cache_name_(new_cache_name()) {}

// A cache in memory outlives its handles, and the shell and the library may run many jobs.
KerberosLogin::~KerberosLogin() {
  renewer_ = {};
  if (krb5_context context = nullptr; has_cache_ && krb5_init_context(&context) == 0) {
    if (krb5_ccache cache = nullptr; krb5_cc_resolve(context, cache_name_.c_str(), &cache) == 0) {
      krb5_cc_destroy(context, cache);
    }
    krb5_free_context(context);
  }
}

void KerberosLogin::attach(rd_kafka_conf_t* configuration) {
  rd_kafka_conf_interceptor_add_on_new(configuration, "kerberos", on_new, this);
}

int64_t KerberosLogin::refresh() {
  const std::scoped_lock lock(refresh_mutex_);
  std::optional<Session> session;
  std::optional<Error> failure;
  try {
    session.emplace(config_, cache_name_);
    has_cache_ = true;
    if (session->lifetime().half_over()) {
      session->obtain_ticket();
    }
  } catch (const Error& error) {
    failure = error;
  }
  // An older ticket serves for as long as it lasts.
  const int64_t left = session ? session->lifetime().left_millis() : 0;
  if (!std::exchange(has_warned_, failure.has_value()) && failure && left > 0) {
    log_warning(absl::StrCat(failure->what(), " (trying again; the present ticket lasts another ", left / 1000, " s)"));
  }
  const std::scoped_lock failure_lock(failure_mutex_);
  failure_ = left > 0 ? std::nullopt : failure;
  return left;
}

bool KerberosLogin::prepare_thread() {
  const int64_t left = refresh();
  if (left == 0) {
    return false;
  }
  // Connections outlast tickets, and a ticket can be renewed only while it is valid.
  std::call_once(renewer_started_, [&] {
    renewer_ = std::jthread([this, left](const std::stop_token& stop) {
      const auto pause = [](int64_t millis) {
        return millis > 0 ? std::max(millis / 4, kShortestPauseMillis) : kPauseWithoutTicketMillis;
      };
      for (int64_t millis = left; sleep_millis(pause(millis), stop);) {
        const bool had_ticket = std::exchange(millis, refresh()) > 0;
        if (const std::optional<Error> cause = failure(); cause && had_ticket) {
          log_warning(absl::StrCat(cause->what(), " (open connections to Kafka go on, but a new one needs a ticket)"));
        }
      }
    });
  });
  OM_uint32 detail = 0;
  return gss_krb5_ccache_name(&detail, cache_name_.c_str(), nullptr) == GSS_S_COMPLETE;  // For this thread alone.
}

std::optional<Error> KerberosLogin::failure() const {
  const std::scoped_lock lock(failure_mutex_);
  return failure_;
}

}  // namespace millrace::kafka

// librdkafka has no setting for the host in the brokers' principal or for the ticket cache, and no callback before a
// login. So the program stands in for the function of Cyrus SASL that begins each one, on the broker's thread.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] int sasl_client_new(const char* service, const char* host, const char* local,
                                                              const char* remote, const sasl_callback_t* callbacks,
                                                              unsigned flags, sasl_conn_t** connection) {
  static const auto kOriginal = reinterpret_cast<decltype(&sasl_client_new)>(dlsym(RTLD_NEXT, "sasl_client_new"));
  if (auto* login = millrace::kafka::thread_login) {
    if (!login->prepare_thread()) {
      return SASL_UNAVAIL;
    }
    host = login->domain().empty() ? host : login->domain().c_str();
  }
  return kOriginal(service, host, local, remote, callbacks, flags, connection);
}

namespace {

// Cyrus SASL loads its plug-ins once, with the first Kafka client of any kind, from where it was built to look.
[[gnu::constructor]] void use_packaged_sasl_plugins() {
  if (std::optional<std::string> folder = millrace::installed_path("lib/sasl2")) {
    reinterpret_cast<decltype(&sasl_set_path)>(dlsym(RTLD_DEFAULT, "sasl_set_path"))(SASL_PATH_TYPE_PLUGIN,
                                                                                     folder->data());
  }
}

}  // namespace
