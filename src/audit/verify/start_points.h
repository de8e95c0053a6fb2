#pragma once

#include "audit/verify/traced_process.h"

namespace cairn::verify {

// Breakpoints on every function of one name, in all traced processes, until one of them is hit.
class StartPoints {
 public:
  using Process = std::shared_ptr<TracedProcess>;

  StartPoints(std::string function, TracedModules& modules)
      : function_(std::move(function)), modules_(modules), armed_(!function_.empty()) {}

  bool armed() const { return armed_; }
  // Explains why none was hit.
  [[noreturn]] void FailUnreached() const;

  // For the code that the process has mapped since the last call.
  void Plant(const Process& process);
  // The child's memory is a copy of the parent's, perhaps with breakpoints in it.
  void Inherit(const Process& parent, const Process& child);
  // Whether there is or was a breakpoint here.
  bool IsAt(const Process& process, ProcessAddress address) const;
  // Takes the breakpoints out of the code; Disarm also stops planting them.
  void Remove();
  void Disarm();

 private:
  struct Planted {
    uint32_t generation = 0;
    std::map<ProcessAddress, std::string> replaced_bytes;
  };

  std::string function_;
  TracedModules& modules_;
  bool armed_;
  bool found_ = false;
  std::map<uint32_t, std::vector<ModuleAddress>> by_module_;
  std::map<std::weak_ptr<TracedProcess>, Planted, std::owner_less<>> planted_;
};

}  // namespace cairn::verify
