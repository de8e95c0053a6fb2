#include "audit/verify/atomic_sequences.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include "audit/verify/host.h"

namespace cairn::verify {

bool AtomicSequences::RunThrough(pid_t thread, const TracedProcess& process, ProcessAddress pc) {
  std::map<ProcessAddress, std::string> covered;
  for (const ProcessAddress exit : host::ExitsOfAtomicSequence(process, pc)) {
    covered[exit] = process.Read(exit, host::kBreakpoint.size());
  }
  if (covered.empty()) return false;
  for (const auto& [exit, bytes] : covered) {
    process.Write(exit, host::kBreakpoint);
    exits_.insert(exit);
  }
  siginfo_t stop{};
  if (ptrace(PTRACE_CONT, thread, nullptr, nullptr) == 0) {
    waitid(P_PID, thread, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL);
  }
  for (const auto& [exit, bytes] : covered) process.Write(exit, bytes);
  return true;
}

}  // namespace cairn::verify
