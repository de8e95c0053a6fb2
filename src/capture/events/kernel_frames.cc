#include "capture/events/kernel_frames.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/file_descriptor.h"

namespace cairn {
namespace {

ModuleAddress AddressOf(const std::string& kallsyms, std::string_view symbol) {
  const size_t name = kallsyms.find(fmt::format(" {}\n", symbol));
  if (name == std::string::npos) return {};
  return ModuleAddress(std::strtoull(&kallsyms[kallsyms.rfind('\n', name) + 1], nullptr, 16));
}

// Whether a network device hands its packets to the queues of other CPUs (RPS).
bool SteersPackets() {
  namespace fs = std::filesystem;
  std::error_code error;
  for (const fs::directory_entry& device : fs::directory_iterator("/sys/class/net", error)) {
    for (const fs::directory_entry& queue :
         fs::directory_iterator(device.path() / "queues", error)) {
      const std::string cpus = ReadFile(queue.path() / "rps_cpus").value_or("");
      if (cpus.find_first_not_of("0,\n") != std::string::npos) return true;
    }
  }
  return false;
}

}  // namespace

void KernelFrames::Load() {
  if (namer_) return;
  std::string kallsyms = ReadFile("/proc/kallsyms").value_or("");
  entry_code_ = {AddressOf(kallsyms, "__irqentry_text_start"),
                 AddressOf(kallsyms, "__irqentry_text_end")};
  namer_ = std::make_unique<KernelNamer>(std::move(kallsyms));
  steers_packets_ = SteersPackets();
}

KernelFrames::Role KernelFrames::RoleOf(uint64_t return_address) {
  static constexpr std::array<std::pair<std::string_view, Role>, 17> kRolesByPrefix = {{
      {"bpf_trace_run", Role::kProbe},
      {"__bpf_trace_", Role::kProbe},
      {"__traceiter_", Role::kProbe},
      {"perf_trace_", Role::kProbe},
      {"hrtimer_wakeup", Role::kTimer},
      {"__hrtimer_run_queues", Role::kTimer},
      {"call_timer_fn", Role::kTimer},
      {"__run_timer", Role::kTimer},
      {"posix_cpu_timers_work", Role::kCpuTimer},
      {"asm_fred_entrypoint_", Role::kEntry},
      {"el0_interrupt", Role::kEntry},
      {"el1_interrupt", Role::kEntry},
      {"handle_softirqs", Role::kSoftirqLoop},
      {"__do_softirq", Role::kSoftirqLoop},
      {"process_backlog", Role::kLocalPackets},
      {"__dev_queue_xmit", Role::kSend},
      {"netif_rx", Role::kSend},
  }};
  const auto [entry, added] = roles_.try_emplace(return_address, Role::kOther);
  if (!added) return entry->second;
  const ModuleAddress inside(return_address - 1);
  if (entry_code_.Contains(inside)) return entry->second = Role::kEntry;
  const std::string name = namer_->Name(inside).lines[0].function;
  for (const auto& [prefix, role] : kRolesByPrefix) {
    if (name.starts_with(prefix)) entry->second = role;
  }
  return entry->second;
}

KernelFrames::Frames KernelFrames::WithoutProbe(Frames frames) {
  constexpr size_t kMostProbeFrames = 6;
  for (size_t count = std::min(frames.size(), kMostProbeFrames); count > 0; --count) {
    if (RoleOf(frames[count - 1]) == Role::kProbe) return frames.subspan(count);
  }
  return frames;
}

size_t KernelFrames::Find(Frames frames, Role role) {
  const auto has_role = [&](uint64_t address) { return RoleOf(address) == role; };
  return std::ranges::find_if(frames, has_role) - frames.begin();
}

// A thread that sends to this machine puts the packet in its CPU's queue, and at once runs the
// softirq that empties the queue. Only packet steering puts the packets of others there meanwhile.
bool KernelFrames::DeliversOwnPacket(Frames frames) {
  const size_t send = Find(frames, Role::kSend);
  return !steers_packets_ && send < frames.size() && Find(frames, Role::kLocalPackets) < send &&
         Find(frames, Role::kEntry) > send;
}

WakerKind KernelFrames::ClassifyWake(cairn_context context, Frames& frames) {
  // The tick leaves a timer of CPU time to the thread that it interrupted.
  if (const size_t work = Find(frames, Role::kCpuTimer);
      context == CAIRN_IN_TASK && work < frames.size()) {
    frames = frames.first(work + 1);
    return WakerKind::kTimer;
  }
  if (context == CAIRN_IN_TASK || (context == CAIRN_IN_SOFTIRQ && DeliversOwnPacket(frames))) {
    return WakerKind::kThread;
  }
  const size_t last = Find(frames, context == CAIRN_IN_SOFTIRQ ? Role::kSoftirqLoop : Role::kEntry);
  const bool is_timer = Find(frames, Role::kTimer) < last;
  // Without the frame at which the interrupt began, the bystander's frames cannot be told apart.
  frames = frames.first(last < frames.size() && context != CAIRN_IN_UNKNOWN ? last + 1 : 0);
  if (context == CAIRN_IN_UNKNOWN) return WakerKind::kUnknown;
  return is_timer ? WakerKind::kTimer : WakerKind::kInterrupt;
}

}  // namespace cairn
