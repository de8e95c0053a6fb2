#include "capture/bpf_sizes.h"

#include <algorithm>
#include <bit>

namespace cairn {
namespace {

// For one CPU. Only samples come at a known rate.
uint64_t MostEventsInSecond(std::span<const Probe> probes) {
  constexpr uint64_t kAnyRate = 1'000'000;
  uint64_t events = 0;
  for (const Probe& probe : probes) {
    const bool has_rate = probe.hook == Hook::kPerfEvent && probe.attributes.freq != 0;
    events += has_rate ? probe.attributes.sample_freq : kAnyRate;
  }
  return events;
}

// A ring's size is a power of two.
uint32_t RingBytes(uint64_t wanted, uint64_t least, uint64_t most) {
  return std::bit_ceil(std::clamp(wanted, least, std::max(least, std::bit_floor(most))));
}

}  // namespace

BpfSizes ChooseBpfSizes(const Target& target, std::span<const Probe> probes, size_t cpus) {
  constexpr uint64_t kMegabyte = 1 << 20;
  // The rings hold a second of deep stacks, and of short hand-overs.
  constexpr uint64_t kBytesOfStack = 1 << 10;
  constexpr uint64_t kBytesOfHandOver = 8 << 10;
  const uint64_t events = MostEventsInSecond(probes);
  return {.cpu_ring_bytes = RingBytes(events * kBytesOfStack, kMegabyte, 16 * kMegabyte / cpus),
          // One hand-over can have 8 MB.
          .hand_over_ring_bytes =
              RingBytes(events * cpus * kBytesOfHandOver, 16 * kMegabyte, 32 * kMegabyte),
          .table_entries = CAIRN_FAST_ENTRIES / (target.all_processes ? 1U : 2U)};
}

}  // namespace cairn
