#include "agent/metrics_server.h"

#include <httplib.h>

#include "base/error.h"

namespace cairn {

MetricsServer::MetricsServer(uint16_t port, const AgentStatus& status)
    : server_(std::make_unique<httplib::Server>()) {
  server_->new_task_queue = [] { return new httplib::ThreadPool(2); };
  server_->set_keep_alive_max_count(1);
  // The default is SO_REUSEPORT, with which a second agent would share the port unnoticed.
  server_->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  // This answers before any body is read, so no request can take much memory.
  server_->set_pre_routing_handler(
      [&status](const httplib::Request& request, httplib::Response& response) {
        const bool is_known = request.method == "GET" && request.path == "/metrics";
        response.status = is_known ? 200 : 404;
        response.set_content(is_known ? status.Text() : "The agent has only /metrics.\n",
                             "text/plain; version=0.0.4; charset=utf-8");
        return httplib::Server::HandlerResponse::Handled;
      });
  if (!server_->bind_to_port("127.0.0.1", port))
    FailWithErrno("cannot serve the metrics on 127.0.0.1:{}", port);
  thread_ = std::thread([this] { server_->listen_after_bind(); });
  // Until then, stop() does nothing.
  while (!server_->is_running()) std::this_thread::yield();
}

MetricsServer::~MetricsServer() {
  server_->stop();
  thread_.join();
}

}  // namespace cairn
