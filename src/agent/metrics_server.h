#pragma once

#include <memory>
#include <thread>

#include "agent/status.h"

namespace httplib {
class Server;
}

namespace cairn {

// Serves /metrics on 127.0.0.1, from threads of its own.
class MetricsServer {
 public:
  // Throws an Error if the port is taken. The status must outlive it.
  MetricsServer(uint16_t port, const AgentStatus& status);
  ~MetricsServer();

 private:
  std::unique_ptr<httplib::Server> server_;
  std::thread thread_;
};

}  // namespace cairn
