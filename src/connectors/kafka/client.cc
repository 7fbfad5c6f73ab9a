#include "connectors/kafka/client.h"

#include <array>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/error.h"

namespace millrace::kafka {
namespace {

using Configuration = Handle<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using Settings = std::map<std::string, std::string>;

Settings with_defaults(Settings settings) {
  // insert() keeps what the user set.
  settings.insert({
      {"client.id", "millrace"},
      // The job's state holds the positions, and the reader decides what to do about one that is gone.
      {"enable.auto.commit", "false"},
      {"enable.auto.offset.store", "false"},
      {"auto.offset.reset", "error"},
      {"enable.partition.eof", "true"},
      {"check.crcs", "true"},
      {"enable.metrics.push", "false"},
      {"socket.keepalive.enable", "true"},
      {"socket.nagle.disable", "true"},
      // A waiting message costs several hundred bytes, so the queue is short, and is refilled promptly.
      {"fetch.max.bytes", "1048576"},
      {"queued.max.messages.kbytes", "4096"},
      {"queued.min.messages", "20000"},
      {"fetch.queue.backoff.ms", "2"},
      // A partition that starts while a fetch waits is delayed by this much.
      {"fetch.wait.max.ms", "100"},
      {"fetch.error.backoff.ms", "100"},
      {"receive.message.max.bytes", "2147483647"},
  });
  // librdkafka refuses a first pause above the longest. Java takes the first alone as the only one, or else lowers it.
  const auto first = settings.find("reconnect.backoff.ms");
  const std::string& longest =
      settings.emplace("reconnect.backoff.max.ms", first == settings.end() ? "2000" : first->second).first->second;
  settings.emplace("reconnect.backoff.ms", "100");
  limit_setting(settings, "reconnect.backoff.ms", std::stoll(longest));
  // This limits nothing that a consumer reads, but sizes its buffers for decompression, and may not exceed a fetch.
  settings.emplace("message.max.bytes", settings.at("fetch.max.bytes"));
  return settings;
}

std::optional<std::string> set(rd_kafka_conf_t* configuration, const std::string& name, const std::string& value) {
  std::array<char, 512> problem{};
  if (rd_kafka_conf_set(configuration, name.c_str(), value.c_str(), problem.data(), problem.size()) ==
      RD_KAFKA_CONF_OK) {
    return std::nullopt;
  }
  return problem.data();
}

}  // namespace

Client::Client(Settings settings, std::shared_ptr<const Security> security, rd_kafka_type_t role)
    : security_(std::move(security)), servers_(settings.at("bootstrap.servers")) {
  if (role == RD_KAFKA_CONSUMER && !settings.contains("fetch.max.bytes") && !settings.contains("fetch.min.bytes") &&
      !settings.contains("queued.max.messages.kbytes") && !settings.contains("queued.min.messages")) {
    fetch_size_.emplace();
  }
  settings.merge(security_->settings());
  Configuration configuration(rd_kafka_conf_new());
  for (const auto& [name, value] : with_defaults(std::move(settings))) {
    if (const std::optional<std::string> problem = set(configuration.get(), name, value)) {
      throw_failed("Kafka client: " + *problem);
    }
  }
  security_->attach(configuration.get());
  connections_.attach(configuration.get());
  rd_kafka_conf_set_opaque(configuration.get(), this);
  rd_kafka_conf_set_error_cb(configuration.get(), on_error);
  if (role == RD_KAFKA_PRODUCER) {
    rd_kafka_conf_set_events(configuration.get(), RD_KAFKA_EVENT_DR);
  }
  rd_kafka_conf_set_log_cb(configuration.get(), nullptr);
  std::array<char, 512> problem{};
  client_ = rd_kafka_new(role, configuration.get(), problem.data(), problem.size());
  if (client_ == nullptr) {
    throw_failed(absl::StrCat("Kafka client: ", problem.data()));
  }
  std::ignore = configuration.release();  // The client owns it now.
  if (fetch_size_) {
    change_setting("fetch.max.bytes", fetch_size_->bytes());
  }
}

Client::~Client() { rd_kafka_destroy_flags(client_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE); }

void Client::on_error(rd_kafka_t* /*client*/, int code, const char* reason, void* self) {
  Client& client = *static_cast<Client*>(self);
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
    client.trouble_.all_brokers_down = true;
  } else {
    client.trouble_.any = true;
    const Error error = client.security_->explain(static_cast<rd_kafka_resp_err_t>(code), reason);
    client.last_reason_ = error.what();
    if (error.kind() != ErrorKind::kOutage) {
      client.refusal_ = error;
    }
  }
}

Client::Trouble Client::take_trouble() {
  keep_in_touch();
  rd_kafka_poll(client_, 0);
  if (refusal_) {
    throw Error(*refusal_);
  }
  return std::exchange(trouble_, {});
}

// librdkafka forgets every broker that a reply does not list, and a broker that stops or starts may list none. It then
// has nobody left to ask. Built with CMake, versions 2.11.1 to 2.14 also miss that all the brokers they know are down.
void Client::keep_in_touch() {
  if (connections_.take_loss()) {
    rd_kafka_brokers_add(client_, servers_.c_str());
  }
}

void Client::size_fetches(std::span<rd_kafka_message_t* const> taken, size_t left) {
  if (!fetch_size_) {
    return;
  }
  size_t bytes = 0;
  for (const rd_kafka_message_t* message : taken) {
    bytes += message->len + message->key_len;
  }
  fetch_size_->note_waiting(taken.size() + left, bytes / taken.size());
  if (const Connections::Fetch reply = connections_.take_largest_fetch();
      fetch_size_->note_reply(reply.bytes, reply.millis)) {
    change_setting("fetch.max.bytes", fetch_size_->bytes());
  }
}

void Client::change_setting(const std::string& name, size_t value) {
  ensure(!set(const_cast<rd_kafka_conf_t*>(rd_kafka_conf(client_)), name, absl::StrCat(value)),
         "a changed setting is in its range");
}

void limit_setting(Settings& settings, const std::string& name, int64_t most) {
  if (const auto found = settings.find(name); found != settings.end() && std::stoll(found->second) > most) {
    found->second = absl::StrCat(most);
  }
}

std::optional<std::string> check_client_setting(const std::string& name, const std::string& value) {
  return set(Configuration(rd_kafka_conf_new()).get(), name, value);
}

}  // namespace millrace::kafka
