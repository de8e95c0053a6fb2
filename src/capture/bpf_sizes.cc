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
                        bool is_frugal) {
  // A ring holds a second of stacks that are a thousand frames deep, if its share of 16 MB allows.
  // It is never under 1 MB, or a quarter of that if it is frugal.
  constexpr uint64_t kBytesOfStack = 8 << 10;
  constexpr uint64_t kLeastRingBytes = 1 << 20;
  const uint64_t share = std::max(std::bit_floor((uint64_t{16} << 20) / cpus), kLeastRingBytes);
  const uint64_t wanted = std::bit_ceil(MostEventsInSecond(probes) * kBytesOfStack);
  // Any job can have stacks of megabytes, several of which must fit. A frugal one has room for a
  // second of hand-overs of 32 KB.
  constexpr uint64_t kMostHandOverBytes = 32 << 20;
  const uint64_t hand_overs = is_frugal ? std::clamp(std::bit_ceil(4 * wanted * cpus),
                                                     kMostHandOverBytes / 8, kMostHandOverBytes)
                                        : kMostHandOverBytes;
  return {.cpu_ring_bytes = static_cast<uint32_t>(
              std::clamp(wanted, kLeastRingBytes / (is_frugal ? 4 : 1), share)),
          .hand_over_ring_bytes = static_cast<uint32_t>(hand_overs),
          .table_entries = CAIRN_FAST_ENTRIES / (target.all_processes && !is_frugal ? 1U : 2U)};
}

}  // namespace cairn
