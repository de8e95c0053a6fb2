#include "agent/status.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <filesystem>

#include "base/clock.h"
#include "base/file_descriptor.h"
#include "base/task_status.h"

namespace cairn {
namespace {

// The kernel's memory for the maps that this process holds, each counted once.
uint64_t CountBpfMapBytes() {
  static const RE2 kMap(R"((?s)memlock:\s+(\d+).*map_id:\s+(\d+))");
  absl::flat_hash_map<uint64_t, uint64_t> bytes_by_map;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fdinfo", error), end; entry != end;
       entry.increment(error)) {
    uint64_t bytes = 0;
    uint64_t id = 0;
    if (RE2::PartialMatch(ReadFile(entry->path()).value_or(""), kMap, &bytes, &id))
      bytes_by_map[id] = bytes;
  }
  uint64_t sum = 0;
  for (const auto& [id, bytes] : bytes_by_map) sum += bytes;
  return sum;
}

class MetricsText {
 public:
  // A name that ends in "_total" is a counter's.
  void Begin(std::string_view name, std::string_view help) {
    name_ = name;
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
  }
  void Add(std::string_view labels, auto value) {
    text_ += fmt::format("{}{} {}\n", name_, labels, value);
  }
  void Single(std::string_view name, std::string_view help, auto value) {
    Begin(name, help);
    Add("", value);
  }
  std::string Take() { return std::move(text_); }

 private:
  std::string_view name_;
  std::string text_;
};

void AddServers(const std::deque<ServerStatus>& servers, MetricsText& out) {
  if (servers.empty()) return;
  out.Begin("cairn_delivery_samples_total", "Samples for a server, by what became of them.");
  for (const ServerStatus& server : servers) {
    for (size_t fate = 0; fate < kFateNames.size(); ++fate) {
      out.Add(fmt::format(R"({{server="{}",outcome="{}"}})", server.name, kFateNames.at(fate)),
              server.samples.at(fate).load());
    }
  }
  const auto add = [&](std::string_view name, std::string_view help, auto count) {
    out.Begin(name, help);
    for (const ServerStatus& server : servers)
      out.Add(fmt::format(R"({{server="{}"}})", server.name), (server.*count).load());
  };
  add("cairn_delivery_requests_total", "Requests made.", &ServerStatus::requests);
  add("cairn_delivery_failed_requests_total", "Requests that failed or were refused.",
      &ServerStatus::failed_requests);
  add("cairn_delivery_sent_bytes_total", "Bytes of the requests that a server took.",
      &ServerStatus::sent_bytes);
  add("cairn_delivery_waiting_segments", "Segments in the queue.", &ServerStatus::waiting_segments);
}

}  // namespace

std::string AgentStatus::Text() const {
  MetricsText out;
  out.Single("cairn_samples_total", "CPU samples, by their weight.", samples.load());
  out.Single("cairn_off_cpu_samples_total", "Samples of blocked time.", off_cpu_samples.load());
  out.Single("cairn_lost_events_total", "Samples and other records that the kernel dropped.",
             lost.load());
  const uint64_t broken = broken_stacks;
  const uint64_t all = std::max(stacks.load(), broken);
  out.Single("cairn_stacks_total", "Stacks that were walked.", all);
  out.Single("cairn_broken_stacks_total", "Stacks that are marked broken.", broken);
  out.Single("cairn_whole_stacks_ratio", "The share of whole stacks since the start.",
             all == 0 ? 1 : 1 - InUnits(broken, all));
  out.Single("cairn_sample_rate_hertz", "The rate of samples on each CPU.", frequency.load());
  out.Single("cairn_segments_total", "Segments sealed.", segments.load());
  out.Single("cairn_unsealed_samples_total", "Samples dropped while the disk did not answer.",
             unsealed_samples.load());
  out.Single("cairn_unstored_samples_total", "Samples that the store could not take.",
             unstored_samples.load());
  out.Single("cairn_store_bytes", "The size of the store.", store_bytes.load());
  out.Single("cairn_restarts_total", "Times that sampling was set up anew.", restarts.load());
  AddServers(servers, out);
  out.Single("process_cpu_seconds_total", "The agent's CPU time.",
             InUnits(Now(CLOCK_PROCESS_CPUTIME_ID), kSecond));
  out.Single("process_resident_memory_bytes", "The agent's resident memory.",
             TaskStatusNumber(kOwnProcess, "VmRSS").value_or(0) << 10);
  out.Single("cairn_bpf_map_bytes", "The kernel's memory for the agent's BPF maps.",
             CountBpfMapBytes());
  return out.Take();
}

}  // namespace cairn
