#include "core/http/spnego.h"

#include <gssapi/gssapi_krb5.h>
#include <krb5.h>

#include <mutex>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/system/environment.h"

namespace millrace::spnego {
namespace {

constexpr int kUnauthorized = 401;
constexpr int kForbidden = 403;

struct Status {
  OM_uint32 major = 0;
  OM_uint32 minor = 0;
};

// Begins an exchange and drops it. Kerberos's own mechanism keeps the error codes that SPNEGO's would renumber.
Status begin_exchange(std::string service) {
  Status status;
  gss_buffer_desc text{.length = service.size(), .value = service.data()};
  gss_name_t name = GSS_C_NO_NAME;
  gss_ctx_id_t context = GSS_C_NO_CONTEXT;
  gss_buffer_desc token{};
  status.major = gss_import_name(&status.minor, &text, GSS_C_NT_HOSTBASED_SERVICE, &name);
  if (status.major == GSS_S_COMPLETE) {
    status.major = gss_init_sec_context(&status.minor, GSS_C_NO_CREDENTIAL, &context, name, gss_mech_krb5, 0, 0,
                                        GSS_C_NO_CHANNEL_BINDINGS, GSS_C_NO_BUFFER, nullptr, &token, nullptr, nullptr);
  }
  OM_uint32 ignored = 0;
  gss_release_buffer(&ignored, &token);
  gss_delete_sec_context(&ignored, &context, GSS_C_NO_BUFFER);
  gss_release_name(&ignored, &name);
  return status;
}

std::string describe(const Status& status) {
  OM_uint32 ignored = 0;
  OM_uint32 more = 0;
  gss_buffer_desc text{};
  const bool detailed = status.minor != 0;
  gss_display_status(&ignored, detailed ? status.minor : status.major, detailed ? GSS_C_MECH_CODE : GSS_C_GSS_CODE,
                     gss_mech_krb5, &more, &text);
  const std::string words = escape_controls({static_cast<const char*>(text.value), text.length});
  gss_release_buffer(&ignored, &text);
  return words;
}

[[noreturn]] void throw_passing(const std::string& message) {
  throw TransportError(TransportError::Reason::kUnreachable, message);
}

}  // namespace

void obtain_ticket(std::string_view address, std::string_view peer) {
  const std::string_view host = address.ends_with(']') ? address : address.substr(0, address.rfind(':'));
  // A login from the keytab replaces the whole cache, so threads that each made one would undo each other's.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const Status status = begin_exchange(absl::StrCat("HTTP@", host));
  if (GSS_ERROR(status.major) == 0) {
    return;
  }
  const std::string message = absl::StrCat("cannot log in to ", peer, " with Kerberos: ", describe(status));
  const auto code = static_cast<krb5_error_code>(status.minor);
  if (code == KRB5_KDC_UNREACH || code == KRB5_REALM_CANT_RESOLVE || code == KRB5KDC_ERR_SVC_UNAVAILABLE) {
    throw_passing(message);
  }
  // Once the cache has held a ticket, the library keeps to itself why the keytab gave no new one.
  if ((code == KRB5KRB_AP_ERR_TKT_EXPIRED || status.major == GSS_S_CREDENTIALS_EXPIRED) &&
      !first_variable({"KRB5_CLIENT_KTNAME"}).empty()) {
    throw_passing(message + "; the keytab gave no new one, so check that the KDC runs and that the keys are current");
  }
  if (code == KRB5KDC_ERR_S_PRINCIPAL_UNKNOWN) {
    throw_failed(message +
                 "; call the server by the host name in its principal, and check that rdns and "
                 "dns_canonicalize_hostname in krb5.conf leave that name as it is");
  }
  throw_failed(message + "; run kinit, or name a keytab in KRB5_CLIENT_KTNAME or with submit's --keytab");
}

// Hadoop's filter puts Java's exception into an error page, of HTML or JSON.
void require_acceptance(const HttpReply& reply, std::string_view peer) {
  constexpr std::string_view kMark = "GSSException: ";
  const size_t mark = reply.body.find(kMark);
  if ((reply.status != kUnauthorized && reply.status != kForbidden) || mark == std::string::npos) {
    return;
  }
  const std::string_view rest = std::string_view(reply.body).substr(mark + kMark.size());
  const std::string_view cause = rest.substr(0, rest.find_first_of("<\"\n"));
  const std::string message = absl::StrCat(peer, " refused the Kerberos ticket: ", escape_controls(cause));
  // Workers share a principal, and a server can take two of their logins at one moment for the same.
  if (cause.contains("is a replay") || cause.contains("Ticket expired")) {
    throw_passing(message);
  }
  throw_failed(message + "; check both machines' clocks, and that the server's keytab has its current keys");
}

}  // namespace millrace::spnego
