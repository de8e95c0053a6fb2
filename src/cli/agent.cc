#include "agent/agent.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include <cmath>

#include "agent/labels.h"
#include "agent/quiet_log.h"
#include "base/error.h"
#include "cli/output.h"
#include "cli/subcommand.h"

namespace cairn {
namespace {

class AgentCommand : public Subcommand {
 public:
  void Declare(Arguments& arguments) override {
    constexpr uint64_t kMaxFrequency = 10'000;
    arguments.Number({"-F,--frequency", "HZ", "Samples for each second of CPU time"}, 1,
                     kMaxFrequency, frequency_);
    arguments.Seconds({"--every", "SECONDS", "Seal a segment this often; by default 10"}, every_);
    arguments.Flag("--off-cpu", "Also sample the time that threads are blocked", options_.off_cpu);
    arguments.Flag("--debug-info", "Add lines and inlined calls to native frames, at a higher cost",
                   options_.debug_info);
    arguments.Flag("--no-command-lines", "Store no arguments, which can hold secrets",
                   no_command_lines_);
    arguments.Flag("--no-runtime-frames", "Leave out the frames of runtimes such as Python",
                   no_runtime_frames_);
    arguments.Text(
        {"--cpu-limit", "PERCENT", "Lower the rate while the agent takes more of all CPUs"},
        cpu_limit_);
    arguments.Number({"--metrics-port", "N", "Serve /metrics here, on 127.0.0.1"}, 1, UINT16_MAX,
                     metrics_port_);
    arguments.Group("Store");
    arguments.Text({"--store", "DIR", "Keep the segments here, for the reading commands"},
                   options_.store);
    arguments.Size({"--store-size", "BYTES", "Past this, the oldest go; by default 1G"}, INT64_MAX,
                   options_.store_bytes);
    arguments.Group("Delivery");
    DeliveryOptions& delivery = options_.delivery;
    arguments.Text({"--pyroscope", "URL", "Deliver to this Pyroscope server"}, pyroscope_.url);
    arguments.Text({"--otlp", "URL", "Deliver to this receiver of OTLP over HTTP"}, otlp_.url);
    arguments.List({"--label", "KEY=VALUE", "Add this label to all that is delivered"}, labels_);
    arguments.Text({"--tenant", "ID", "Send it as X-Scope-OrgID"}, delivery.tenant);
    arguments.Text({"--pyroscope-headers", "FILE",
                    "Send its lines as headers; $CAIRN_PYROSCOPE_AUTHORIZATION is sent too"},
                   pyroscope_.headers_file);
    arguments.Text({"--otlp-headers", "FILE", "The same, with $CAIRN_OTLP_AUTHORIZATION"},
                   otlp_.headers_file);
    arguments.Text({"--ca-file", "FILE", "Trust these certificates"}, delivery.ca_file);
    arguments.Text({"--client-cert", "FILE", "Show the server this certificate"},
                   delivery.client_certificate);
    arguments.Text({"--client-key", "FILE", "Its key, unless that file has it"},
                   delivery.client_key);
    arguments.Flag("--send-command-lines", "Deliver each process's arguments as a label",
                   delivery.sends_command_lines);
    arguments.Seconds(
        {"--queue", "SECONDS", "How much waits for a server that is down; by default 1h"}, queue_);
    arguments.Seconds({"--timeout", "SECONDS", "For one request; by default 10"}, timeout_);
    arguments.Text(
        {"--pod-logs", "DIR", "The kubelet's links to logs, which name each container's pod"},
        options_.pod_logs);
  }

  int Run() override {
    constexpr Nanoseconds kHour = 3600 * kSecond;
    Take("--every", every_, 10 * kMillisecond, kHour / 6, "10ms to 10m", options_.every);
    Take("--queue", queue_, kSecond, 168 * kHour, "1s to 168h", options_.delivery.queue);
    Take("--timeout", timeout_, kSecond / 10, kHour / 6, "100ms to 10m", options_.delivery.timeout);
    double& limit = options_.cpu_limit_percent;
    if (!absl::SimpleAtod(absl::StripSuffix(cpu_limit_, "%"), &limit) || std::isnan(limit) ||
        limit <= 0 || limit > 100)
      throw UsageError(fmt::format("--cpu-limit takes over 0 and up to 100, not '{}'", cpu_limit_));
    if (no_command_lines_ && options_.delivery.sends_command_lines)
      throw UsageError("--send-command-lines goes against --no-command-lines");
    AddServer(pyroscope_, "CAIRN_PYROSCOPE_AUTHORIZATION");
    AddServer(otlp_, "CAIRN_OTLP_AUTHORIZATION");
    if (options_.store.empty() && options_.servers.empty())
      throw UsageError("say where the samples go: --store DIR, --pyroscope URL or --otlp URL");
    options_.frequency = frequency_;
    options_.metrics_port = metrics_port_;
    options_.command_lines = !no_command_lines_;
    options_.runtime_frames = !no_runtime_frames_;
    options_.delivery.labels = ParseLabels(labels_);
    QuietLog log(Complain);
    options_.log = [&](const std::string& line) { log.Add(line, Now()); };
    RunAgent(options_);
    return 0;
  }

 private:
  static void Take(std::string_view flag, std::optional<Nanoseconds> given, Nanoseconds least,
                   Nanoseconds most, std::string_view range, Nanoseconds& value) {
    value = given.value_or(value);
    if (value < least || value > most)
      throw UsageError(fmt::format("{} takes from {}", flag, range));
  }

  void AddServer(ServerOptions server, const char* variable) {
    if (server.url.empty() && !server.headers_file.empty())
      throw UsageError("a file of headers needs its server's URL");
    if (const char* secret = std::getenv(variable))
      server.authorization = std::string(absl::StripAsciiWhitespace(secret));
    if (!server.url.empty()) options_.servers.push_back(std::move(server));
  }

  AgentOptions options_;
  ServerOptions pyroscope_{ServerOptions::Kind::kPyroscope};
  ServerOptions otlp_{ServerOptions::Kind::kOtlp};
  std::vector<std::string> labels_;
  std::optional<Nanoseconds> every_;
  std::optional<Nanoseconds> queue_;
  std::optional<Nanoseconds> timeout_;
  uint64_t frequency_ = options_.frequency;
  uint64_t metrics_port_ = 0;
  std::string cpu_limit_ = fmt::format("{}", options_.cpu_limit_percent);
  bool no_command_lines_ = false;
  bool no_runtime_frames_ = false;
};

const Registered<AgentCommand> kAgentEntry("agent",
                                           "Sample all the time, into a store or to a server");

}  // namespace
}  // namespace cairn
