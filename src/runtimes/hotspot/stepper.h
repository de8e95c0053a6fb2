#pragma once

#include "runtimes/hotspot/format.h"
#include "runtimes/remote.h"
#include "unwind/rule.h"
#include "unwind/walk/memory.h"

namespace cairn::hotspot {

// Runs reader.h in the recorder, for the full walker. It reads the code heaps as they are now.
class Stepper {
 public:
  struct Step {
    cairn_hotspot_frame frame{};
    std::optional<Rule> rule;
  };

  Stepper(const cairn_hotspot_process& process, const Remote& remote);

  // Absent once the process has gone. It changes no state, so it needs no lock.
  std::optional<cairn_hotspot_counts> CountsNow();
  bool IsInCodeHeap(ProcessAddress address);
  Step From(const Registers& registers, const Memory& stack, bool is_exact, bool has_java_callee);

  struct State : cairn_hotspot_walk {
    const Remote* remote;
    const Memory* stack;
  };

 private:
  State state_{};
};

}  // namespace cairn::hotspot
