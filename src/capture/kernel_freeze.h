#pragma once

#include <cstdint>

namespace cairn {

// From Linux 5.19, a kernel with CONFIG_HARDENED_USERCOPY took a lock each time that BPF read user
// memory into a map. A sample that interrupted the holder of that lock then froze the machine.
// The version is as LINUX_VERSION_CODE has it.
bool HasUserReadDeadlock(uint32_t version);

// Debian and Ubuntu report 6.1.0 or the like to uname, whatever fixes they have taken. A note in
// the vDSO has the true version. Zero if there is none.
uint32_t RunningKernelVersion();

bool RunningKernelMayFreeze();

}  // namespace cairn
