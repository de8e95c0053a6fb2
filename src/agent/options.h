#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/clock.h"

namespace cairn {

// Any thread may call it.
using Log = std::function<void(const std::string&)>;

struct ServerOptions {
  enum class Kind : uint8_t { kPyroscope, kOtlp };

  Kind kind = Kind::kPyroscope;
  std::string url;            // The server's base.
  std::string headers_file;   // May be empty. It is read for each request, so it can be replaced.
  std::string authorization;  // The value of that header, unless the file has one.
};

struct DeliveryOptions {
  std::string tenant;
  std::string ca_file;  // These three may be empty.
  std::string client_certificate;
  std::string client_key;
  std::map<std::string, std::string> labels;
  bool sends_command_lines = false;
  Nanoseconds queue = 3600 * kSecond;  // How much recorded time may wait for a server.
  Nanoseconds timeout = 10 * kSecond;  // For one request.
};

struct AgentOptions {
  uint32_t frequency = 19;
  Nanoseconds every = 10 * kSecond;
  bool off_cpu = false;
  bool debug_info = false;
  bool command_lines = true;
  bool runtime_frames = true;
  double cpu_limit_percent = 2;  // Of all CPUs.
  std::string store;             // May be empty.
  uint64_t store_bytes = 1 << 30;
  std::vector<ServerOptions> servers;
  DeliveryOptions delivery;
  std::string pod_logs = "/var/log/containers";
  uint16_t metrics_port = 0;  // Zero for none.
  Log log;
};

}  // namespace cairn
