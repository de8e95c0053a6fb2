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
    events += probe.hook == Hook::kResume ? probe.resumes_in_second
                                          : (has_rate ? probe.attributes.sample_freq : kAnyRate);
  }
  return events;
}

}  // namespace

BpfSizes ChooseBpfSizes(const Target& target, std::span<const Probe> probes, size_t cpus,
                        const Footprint& footprint) {
  // A ring holds a second of stacks that are a thousand frames deep, if its share of 16 MB allows.
  constexpr uint64_t kBytesOfStack = 8 << 10;
  const uint64_t share = std::max<uint64_t>(std::bit_floor((uint64_t{16} << 20) / cpus), 1 << 20);
  const uint64_t wanted = std::bit_ceil(MostEventsInSecond(probes) * kBytesOfStack);
  // The hand-overs' ring holds a second of those of 32 KB.
  const uint64_t hand_overs = std::clamp<uint64_t>(std::bit_ceil(4 * wanted * cpus),
                                                   footprint.least_hand_over_bytes, 32 << 20);
  return {.cpu_ring_bytes = static_cast<uint32_t>(
              std::clamp<uint64_t>(wanted, footprint.least_cpu_ring_bytes, share)),
          .hand_over_ring_bytes = static_cast<uint32_t>(hand_overs),
          .table_entries =
              CAIRN_FAST_ENTRIES / (target.all_processes && footprint.has_large_tables ? 1U : 2U)};
}

}  // namespace cairn
