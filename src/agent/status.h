#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <string>

namespace cairn {

// What became of samples that were meant for a server.
enum class Fate : uint8_t {
  kDelivered,
  kRefused,
  kPartlyRefused,  // The server took some of a request, and does not say which.
  kQueueFull,
  kUnreadable,  // Their segment has left the store, or is damaged.
};
inline constexpr std::array<std::string_view, 5> kFateNames = {
    "delivered", "refused", "partly_refused", "queue_full", "unreadable"};

struct ServerStatus {
  using Count = std::atomic<uint64_t>;

  std::string_view name;
  std::array<Count, kFateNames.size()> samples{};  // By Fate.
  Count requests = 0;
  Count failed_requests = 0;
  Count sent_bytes = 0;
  Count waiting_segments = 0;
};

// What the agent reports of itself. Any thread may use the counts.
struct AgentStatus {
  using Count = std::atomic<uint64_t>;

  // In Prometheus's text format.
  std::string Text() const;

  Count samples = 0;
  Count off_cpu_samples = 0;
  Count stacks = 0;
  Count broken_stacks = 0;
  Count lost = 0;
  Count segments = 0;
  Count unsealed_samples = 0;  // Dropped, since earlier segments were still being written.
  Count unstored_samples = 0;
  Count store_bytes = 0;
  Count restarts = 0;
  std::atomic<double> frequency = 0;
  std::deque<ServerStatus> servers;
};

}  // namespace cairn
