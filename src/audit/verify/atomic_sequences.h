#pragma once

#include <set>

#include "audit/verify/traced_process.h"

namespace cairn::verify {

// On aarch64, a trap between a load-exclusive and its store makes the store fail, so such a loop
// never ends when it is stepped. It runs as one step instead, up to a breakpoint on each way out.
class AtomicSequences {
 public:
  // If the stopped thread stands at such a load, runs it until it stops again and returns true.
  // That stop is still to be reported by waitpid.
  bool RunThrough(pid_t thread, const TracedProcess& process, ProcessAddress pc);
  // Another thread can meet a breakpoint in that moment.
  bool HadBreakpointAt(ProcessAddress pc) const { return exits_.contains(pc); }

 private:
  std::set<ProcessAddress> exits_;
};

}  // namespace cairn::verify
