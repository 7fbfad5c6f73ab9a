// The only file that includes cpp-httplib, which is slow to compile and whose types change with these macros.
#include "server/http/http_server.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#define CPPHTTPLIB_LISTEN_BACKLOG 256
#include <httplib.h>

#include <cerrno>
#include <chrono>
#include <semaphore>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "server/http/slow_clients.h"

namespace millrace::server {
namespace {

constexpr time_t kKeepAliveSeconds = 2;
// How long slow clients may hold up other connections, or the server's end.
constexpr std::chrono::seconds kPatience{2};

// The library's pool counts a thread as idle until it has woken. So of the connections that a browser opens at once,
// some would wait behind others that are kept alive. Past the limit, connections wait in the socket's backlog.
class ThreadPerConnection : public httplib::TaskQueue {
 public:
  // The thread for the next connection is always set aside.
  ThreadPerConnection(size_t most, SlowClients& clients)
      : others_(static_cast<std::ptrdiff_t>(most) - 1), clients_(clients) {
    free_->release(others_);
  }

  bool enqueue(std::function<void()> serve) override {
    std::thread([serve = std::move(serve), slots = free_] {
      serve();
      slots->release();
    }).detach();
    take_slot();
    return true;
  }

  void shutdown() override {
    for (std::ptrdiff_t ended = 0; ended < others_; ++ended) {
      take_slot();
    }
  }

 private:
  void take_slot() {
    while (!free_->try_acquire_for(kPatience)) {
      clients_.hang_up();
    }
  }

  std::ptrdiff_t others_;
  SlowClients& clients_;
  std::shared_ptr<std::counting_semaphore<>> free_ = std::make_shared<std::counting_semaphore<>>(0);
};

std::optional<std::string> read_up_to(size_t limit, const httplib::ContentReader& reader) {
  std::string body;
  bool fits = true;
  // The rest of a long body is read and dropped, since a client hears the answer only after it has sent all.
  const bool whole = reader([&](const char* bytes, size_t size) {
    fits = fits && body.size() + size <= limit;
    if (fits) {
      body.append(bytes, size);
    }
    return true;
  });
  return whole && fits ? std::optional(std::move(body)) : std::nullopt;
}

HttpRequest translate(const httplib::Request& from, const httplib::ContentReader* reader) {
  HttpRequest request{.method = from.method == "HEAD" ? "GET" : from.method,
                      .path = from.path,
                      .address = from.remote_addr,
                      .query = {from.params.begin(), from.params.end()}};
  for (const auto& [name, value] : from.headers) {
    request.headers.emplace(absl::AsciiStrToLower(name), value);
  }
  const bool readable = reader != nullptr && !from.is_multipart_form_data();
  request.read_body = [=](size_t limit) { return readable ? read_up_to(limit, *reader) : std::string(); };
  return request;
}

void send(HttpResponse from, httplib::Response& to) {
  to.status = from.status;
  to.headers.insert(from.headers.begin(), from.headers.end());
  if (!from.content_type.empty()) {
    to.set_content(std::move(from.body), from.content_type);
  }
}

// The server works for the client meanwhile, except while it waits for the body.
HttpResponse handle(const HttpServer::Options& options, SlowClients& clients, const httplib::Request& from,
                    const httplib::ContentReader* reader) {
  const SlowClients::Peer client(from.remote_addr, from.remote_port);
  HttpRequest request = translate(from, reader);
  request.read_body = [&, read = std::move(request.read_body)](size_t limit) {
    clients.set_working(client, false);
    std::optional<std::string> body = read(limit);
    clients.set_working(client, true);
    return body;
  };
  clients.set_working(client, true);
  const absl::Cleanup done = [&] { clients.set_working(client, false); };
  return options.handle(request);
}

std::unique_ptr<httplib::Server> make_server(const HttpServer::Options& options) {
  if (options.certificate_file.empty()) {
    return std::make_unique<httplib::Server>();
  }
  auto server = std::make_unique<httplib::SSLServer>(options.certificate_file.c_str(), options.key_file.c_str(),
                                                     nullptr, nullptr, "");
  if (!server->is_valid()) {
    throw_failed(absl::StrCat("cannot use the certificate ", options.certificate_file, " with the key ",
                              options.key_file, "; both must be readable PEM files that belong together, and the key ",
                              "must have no password"));
  }
  return server;
}

// A request that states no length has no body (RFC 9112, 6.3). After answering such a DELETE or POST, the library
// would read on until its timeout, and take the connection's next request for the body.
void state_missing_length(const httplib::Request& request) {
  if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding")) {
    const_cast<httplib::Request&>(request).set_header("Content-Length", "0");  // Only the handler's view is const.
  }
}

void install_handlers(httplib::Server& server, const HttpServer::Options& options, SlowClients& clients) {
  using Outcome = httplib::Server::HandlerResponse;
  server.set_pre_routing_handler([&](const httplib::Request& request, httplib::Response& response) {
    state_missing_length(request);
    if (request.method == "POST" || request.method == "PUT" || request.method == "PATCH") {
      return Outcome::Unhandled;
    }
    send(handle(options, clients, request, nullptr), response);
    return Outcome::Handled;
  });
  const auto with_body = [&](const httplib::Request& request, httplib::Response& response,
                             const httplib::ContentReader& reader) {
    send(handle(options, clients, request, &reader), response);
  };
  // The library matches with std::regex, which recurses per character: a bound keeps it on the stack.
  const std::string any_path = "[^]{0,400}";
  server.Post(any_path, with_body).Put(any_path, with_body).Patch(any_path, with_body);
  server.set_error_handler([&](const httplib::Request&, httplib::Response& response) {
    if (response.body.empty() && options.refuse) {
      response.headers.clear();
      send(options.refuse(response.status), response);
    }
  });
}

}  // namespace

std::string HttpRequest::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

struct HttpServer::Listener {
  Options options;
  SlowClients clients{options.port};
  std::unique_ptr<httplib::Server> server;
  std::jthread thread;
};

HttpServer::HttpServer(Options options) : listener_(std::make_unique<Listener>(std::move(options))) {
  const Options& kept = listener_->options;
  listener_->server = make_server(kept);
  httplib::Server& server = *listener_->server;
  server.new_task_queue = [this] {
    return new ThreadPerConnection(listener_->options.most_threads, listener_->clients);
  };
  server.set_keep_alive_timeout(kKeepAliveSeconds);
  server.set_keep_alive_max_count(kept.keep_alive ? CPPHTTPLIB_KEEPALIVE_MAX_COUNT : 1);
  server.set_payload_max_length(kept.most_body_bytes);
  server.set_tcp_nodelay(true);
  // The library's own choice, SO_REUSEPORT, would let two processes share a port and answer in turn.
  server.set_socket_options([](int socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  install_handlers(server, kept, listener_->clients);
  errno = 0;
  if (!server.bind_to_port(kept.address, kept.port)) {
    throw std::system_error(errno == EADDRINUSE || errno == EACCES ? errno : EADDRNOTAVAIL, std::generic_category());
  }
  listener_->thread = std::jthread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();  // An earlier stop() would be lost.
}

HttpServer::~HttpServer() { listener_->server->stop(); }

std::string host_and_port(const std::string& address, int port) {
  return absl::StrCat(address.contains(':') ? "[" + address + "]" : address, ":", port);
}

}  // namespace millrace::server
