#include "capture/events/kernel_frames.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/file_descriptor.h"

namespace cairn {
namespace {

ModuleAddress AddressOf(const std::string& kallsyms, std::string_view symbol) {
  const size_t name = kallsyms.find(fmt::format(" {}\n", symbol));
  if (name == std::string::npos) return {};
  return ModuleAddress(std::strtoull(&kallsyms[kallsyms.rfind('\n', name) + 1], nullptr, 16));
}

}  // namespace

void KernelFrames::Load() {
  if (namer_) return;
  std::string kallsyms = ReadFile("/proc/kallsyms").value_or("");
  interrupt_code_ = {AddressOf(kallsyms, "__irqentry_text_start"),
                     AddressOf(kallsyms, "__irqentry_text_end")};
  namer_ = std::make_unique<KernelNamer>(std::move(kallsyms));
}

KernelFrames::Role KernelFrames::RoleOf(uint64_t return_address) {
  const auto [entry, added] = roles_.try_emplace(return_address, Role::kOther);
  if (!added) return entry->second;
  const std::string name = namer_->Name(ModuleAddress(return_address - 1)).lines[0].function;
  for (const char* prefix : {"bpf_trace_run", "__bpf_trace_", "__traceiter_", "perf_trace_"}) {
    if (name.starts_with(prefix)) entry->second = Role::kProbe;
  }
  for (const char* timer :
       {"hrtimer_wakeup", "__hrtimer_run_queues", "call_timer_fn", "__run_timers"}) {
    if (name == timer) entry->second = Role::kTimer;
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

WakerKind KernelFrames::ClassifyWake(Frames& frames) {
  const auto entry = std::ranges::find_if(
      frames, [&](uint64_t address) { return interrupt_code_.Contains(ModuleAddress(address)); });
  const bool in_interrupt = entry != frames.end();
  if (in_interrupt) frames = {frames.begin(), entry + 1};
  if (std::ranges::any_of(frames,
                          [&](uint64_t address) { return RoleOf(address) == Role::kTimer; })) {
    return WakerKind::kTimer;
  }
  return in_interrupt ? WakerKind::kInterrupt : WakerKind::kThread;
}

}  // namespace cairn
