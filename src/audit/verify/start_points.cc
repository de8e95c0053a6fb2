#include "audit/verify/start_points.h"

#include "audit/verify/host.h"
#include "base/error.h"

namespace cairn::verify {

void StartPoints::FailUnreached() const {
  if (found_) Fail("the command ended without calling {}", function_);
  Fail("no binary of the command has a function named {}; if it is stripped, give --symbols",
       function_);
}

void StartPoints::Plant(const Process& process) {
  if (!armed_) return;
  Planted& planted = planted_[process];
  if (std::exchange(planted.generation, process->generation()) == process->generation()) return;
  for (const auto& [range, module_start, module] : process->code()) {
    if (module == TracedModules::kNone) continue;
    if (!by_module_.contains(module))
      by_module_[module] = modules_[module].FunctionsNamed(function_);
    for (const ModuleAddress function : by_module_[module]) {
      const ProcessAddress address = range.start + (function - module_start);
      if (!range.Contains(address)) continue;
      found_ = true;
      const std::string bytes = process->Read(address, host::kBreakpoint.size());
      if (bytes != host::kBreakpoint && process->Write(address, host::kBreakpoint)) {
        planted.replaced_bytes[address] = bytes;
      }
    }
  }
}

void StartPoints::Inherit(const Process& parent, const Process& child) {
  if (!planted_.contains(parent)) return;
  planted_[child] = planted_[parent];
  if (!armed_) Remove();
}

bool StartPoints::IsAt(const Process& process, ProcessAddress address) const {
  const auto planted = planted_.find(process);
  return planted != planted_.end() && planted->second.replaced_bytes.contains(address);
}

void StartPoints::Disarm() {
  armed_ = false;
  Remove();
}

void StartPoints::Remove() {
  std::erase_if(planted_, [](const auto& entry) { return entry.first.expired(); });
  for (const auto& [weak, planted] : planted_) {
    const Process process = weak.lock();
    for (const auto& [address, bytes] : planted.replaced_bytes) {
      if (process->Read(address, bytes.size()) == host::kBreakpoint) process->Write(address, bytes);
    }
  }
}

}  // namespace cairn::verify
