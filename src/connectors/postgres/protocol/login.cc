#include "connectors/postgres/protocol/login.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "connectors/postgres/protocol/password.h"
#include "connectors/postgres/protocol/server_error.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/system/clock.h"

namespace millrace::postgres {
namespace {

constexpr uint32_t kTlsRequest = 80'877'103;
constexpr uint32_t kPlainProtocol = 3 << 16;
// Only under 3.51 does GaussDB send its iteration count. PostgreSQL answers with the newest version that it has, none
// of which changes a message that Millrace uses; releases before 2018 and some poolers refuse it.
constexpr uint32_t kGaussProtocol = kPlainProtocol + 51;

constexpr size_t kLongestLoginMessage = size_t{64} << 10;
constexpr size_t kLongestMessage = INT32_MAX;
constexpr int64_t kRefusalMemoryMillis = 60'000;

// The codes of an Authentication message. GaussDB gave 10 and 11 a meaning before PostgreSQL did.
enum Request : int8_t {
  kAccepted = 0,
  kCleartext = 3,
  kMd5 = 5,
  kSaslOrGaussSha256 = 10,
  kSaslChallengeOrGaussMd5 = 11,
  kSaslOutcome = 12,
  kGaussSm3 = 13,
};

// One password of one user on one host.
struct Account {
  std::mutex turn;
  std::string refusal;
  int64_t refused_until = 0;
};

Account& find_account(const Endpoint& endpoint, const Address& address) {
  static std::mutex mutex;
  static std::map<std::string, Account> accounts;
  const std::scoped_lock lock(mutex);
  return accounts[absl::StrCat(terminated(address.to_string()), terminated(endpoint.user), endpoint.password)];
}

void ask_for_tls(Wire& wire, const TlsSettings& settings, int64_t deadline) {
  const std::string server = wire.socket().address().to_string();
  wire.put(0, number_bytes(kTlsRequest));
  wire.flush();
  const char reply = wire.receive_byte();
  if (reply == 'S') {
    wire.socket().start_tls(settings, deadline);
  } else if (reply == 'E') {
    throw_outage(absl::StrCat(server, " cannot start a session"));
  } else if (reply != 'N') {
    throw_failed(absl::StrCat(server, " does not speak PostgreSQL's protocol; check the port"));
  } else if (settings.mode >= TlsMode::kRequire) {
    throw_failed(absl::StrCat(server, " does not offer TLS, which the URL's ssl or sslmode demands"));
  }
}

// Returns false if the handshake failed and the URL lets a new connection do without. Huawei's driver uses no TLS
// unless told to, so its users may have a server whose TLS is too old to work.
bool try_tls(Wire& wire, const TlsSettings& settings, int64_t deadline) {
  try {
    ask_for_tls(wire, settings, deadline);
    return true;
  } catch (const Error& error) {
    if (settings.mode != TlsMode::kPrefer || wire.socket().tls() == nullptr || wire.socket().stop().stop_requested()) {
      throw;
    }
    log_warning(absl::StrCat(error.what(), "; connecting without TLS, which sslmode=prefer allows"));
    return false;
  }
}

// One connection's login.
class Login {
 public:
  Login(const Endpoint& endpoint, Wire& wire)
      : endpoint_(endpoint), wire_(wire), account_(find_account(endpoint, wire.socket().address())) {}

  // Gives the server's objection if it came before any request for a password.
  std::optional<ServerError> run(uint32_t protocol, int64_t deadline) {
    send_startup(protocol);
    for (;;) {
      const std::optional<Message> message = wire_.receive(deadline);
      if (!message) {
        throw_outage(absl::StrCat("timed out: ", server(), " did not finish the login in time"));
      }
      if (message->type == 'R' && message->body.size() >= 4 && !accepted_) {
        answer(load_number<int32_t>(message->body.data()), message->body.substr(4));
      } else if (message->type == 'E') {
        return object(ServerError(read_diagnostics(message->body, false)));
      } else if (message->type == 'Z' && accepted_) {
        return std::nullopt;
      } else if (!std::string_view("KNSv").contains(message->type)) {
        throw_malformed("login request");
      }
    }
  }

  [[noreturn]] void fail(const ServerError& error) const {
    throw Error(error.kind(), absl::StrCat(failure(), error.what()));
  }

 private:
  std::string server() const { return wire_.socket().address().to_string(); }
  std::string failure() const {
    return absl::StrCat("cannot log in to ", server(), " as ", quote(endpoint_.user), ": ");
  }

  void send_startup(uint32_t protocol) {
    std::string body = number_bytes(protocol);
    const auto add = [&](std::string_view name, std::string_view value) {
      if (!value.empty()) {
        absl::StrAppend(&body, terminated(name), terminated(value));
      }
    };
    add("user", endpoint_.user);
    add("database", endpoint_.database);
    add("client_encoding", "UTF8");
    add("application_name", endpoint_.application_name);
    add("options", endpoint_.server_options);
    wire_.put(0, body + '\0');
    wire_.flush();
  }

  void answer(int32_t code, std::string_view request) {
    if (scram_ && code == kSaslChallengeOrGaussMd5) {
      send_proof(scram_->answer(endpoint_.password, request));
    } else if (scram_ && code == kSaslOutcome) {
      server_proved_ = scram_->verify(request);
    } else if (code == kSaslOrGaussSha256 && !request.starts_with('\0') && !scram_) {
      start_scram(request);  // GaussDB's request begins with a small number, and PostgreSQL's with a name.
    } else if (code == kAccepted) {
      accept();
    } else {
      refuse_unbound();
      send_proof(terminated(single_answer(code, request)));
    }
  }

  std::string single_answer(int32_t code, std::string_view request) {
    switch (code) {
      case kCleartext:
        return endpoint_.password;
      case kMd5:
        return md5_answer(endpoint_.user, endpoint_.password, request);
      case kSaslOrGaussSha256:
        return gauss_answer(GaussHash::kSha256, endpoint_.user, endpoint_.password, request);
      case kGaussSm3:
        return gauss_answer(GaussHash::kSm3, endpoint_.user, endpoint_.password, request);
      case kSaslChallengeOrGaussMd5:
        assumed_iterations_ = true;
        return gauss_md5_answer(endpoint_.password, request);
      default:
        throw_failed(absl::StrCat(failure(), "it asks for Kerberos or another login that Millrace lacks (code ", code,
                                  "); allow a password or a certificate in its pg_hba.conf"));
    }
  }

  void start_scram(std::string_view mechanisms) {
    const ssl_st* tls = wire_.socket().tls();
    if (tls == nullptr) {
      refuse_unbound();
    }
    const bool bind = tls != nullptr && endpoint_.tls.bind_channel;
    const Scram& scram = scram_.emplace("", Scram::random_nonce(), bind ? server_certificate_hash(*tls) : "");
    if (!mechanisms.contains(terminated(scram.mechanism()))) {
      throw_failed(absl::StrCat(failure(), "it does not offer ", scram.mechanism()));
    }
    const std::string first = scram.first_message();
    wire_.put('p',
              absl::StrCat(terminated(scram.mechanism()), number_bytes(static_cast<int32_t>(first.size())), first));
    wire_.flush();
  }

  void refuse_unbound() const {
    if (endpoint_.tls.bind_channel) {
      throw_failed(absl::StrCat(failure(), "channelBinding=require needs SCRAM over TLS, which it does not offer"));
    }
  }

  void send_proof(std::string_view proof) {
    if (endpoint_.password.empty()) {
      throw_failed(absl::StrCat(failure(), "it asks for a password; set 'password'"));
    }
    if (turn_) {
      throw_failed(absl::StrCat(failure(), "it asks for the password a second time"));
    }
    for (turn_ = std::unique_lock(account_.turn, std::defer_lock); !turn_.try_lock();) {
      if (!sleep_millis(1, wire_.socket().stop())) {
        throw_outage(absl::StrCat("stopped while waiting for ", server()));
      }
    }
    if (monotonic_millis() < account_.refused_until) {
      throw_failed(account_.refusal);
    }
    wire_.put('p', proof);
    wire_.flush();
  }

  void accept() {
    if (!scram_) {
      refuse_unbound();
    } else if (!server_proved_) {
      throw_failed(absl::StrCat(failure(), "it could not prove that it knows the password, so it may be an impostor"));
    }
    accepted_ = true;
    turn_ = {};
  }

  ServerError object(const ServerError& error) {
    const bool overloaded = error.sqlstate().starts_with("53") || error.sqlstate().starts_with("57");
    if (turn_ && !overloaded) {
      account_.refusal = absl::StrCat(failure(), error.what(), advice());
      account_.refused_until = monotonic_millis() + kRefusalMemoryMillis;
      throw_failed(account_.refusal);
    }
    if (turn_ || accepted_) {
      fail(error);
    }
    return error;
  }

  std::string advice() const {
    std::string text = "; check 'username' and 'password'";
    if (absl::ascii_isspace(endpoint_.password.back())) {
      text += ": the password ends in a blank, which counts as part of it";
    } else if (absl::ascii_isspace(endpoint_.password.front())) {
      text += ": the password begins with a blank, which counts as part of it";
    }
    if (assumed_iterations_) {
      absl::StrAppend(&text, "; GaussDB's md5 login works only for a password stored with an auth_iteration_count of ",
                      kAssumedIterations, ", so prefer sha256 in its pg_hba.conf");
    }
    return text;
  }

  const Endpoint& endpoint_;
  Wire& wire_;
  Account& account_;
  std::unique_lock<std::mutex> turn_;  // Held from sending the proof until the verdict.
  std::optional<Scram> scram_;
  bool server_proved_ = false;
  bool assumed_iterations_ = false;
  bool accepted_ = false;
};

}  // namespace

std::unique_ptr<Wire> log_in(const Endpoint& endpoint, const Address& address, const std::stop_token& stop) {
  if (endpoint.user.empty()) {
    throw_failed(absl::StrCat("cannot log in to ", address.to_string(), " without a user; set 'username'"));
  }
  const TlsMode mode = endpoint.tls.mode;
  const int64_t timeout = endpoint.connect_timeout_millis;
  bool wants_tls = mode >= TlsMode::kPrefer;
  uint32_t protocol = kGaussProtocol;
  bool may_switch_tls = mode == TlsMode::kAllow || mode == TlsMode::kPrefer;
  for (;;) {
    const int64_t deadline = timeout == 0 ? INT64_MAX : monotonic_millis() + timeout;
    auto wire = std::make_unique<Wire>(address, deadline, stop);
    wire->set_limits(timeout, kLongestLoginMessage);
    if (wants_tls && !try_tls(*wire, endpoint.tls, deadline)) {
      wants_tls = may_switch_tls = false;
      continue;
    }
    Login login(endpoint, *wire);
    const std::optional<ServerError> objection = login.run(protocol, deadline);
    if (!objection) {
      wire->set_limits(endpoint.silence_timeout_millis, kLongestMessage);
      return wire;
    }
    // No password has gone out yet, so another approach costs the account nothing.
    const std::string& state = objection->sqlstate();
    const bool got_wish = wants_tls == (wire->socket().tls() != nullptr);
    if (protocol == kGaussProtocol && (state == "0A000" || state == "08P01")) {
      protocol = kPlainProtocol;
    } else if (state == "28000" && got_wish && std::exchange(may_switch_tls, false)) {
      wants_tls = !wants_tls;
    } else {
      login.fail(*objection);
    }
  }
}

}  // namespace millrace::postgres
