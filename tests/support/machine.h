#pragma once

#include <string>

namespace cairn::test {

// The folder of tests/programs that holds this machine's assembly, and the flag that guards calls
// and returns.
#ifdef __aarch64__
inline const std::string kMachineFolder = "aarch64/";
inline const std::string kGuardedBranches = "-mbranch-protection=standard";
#else
inline const std::string kMachineFolder = "x86_64/";
inline const std::string kGuardedBranches = "-fcf-protection";
#endif

// Debian's arm64 C library, as the package libc6-arm64-cross installs it on any machine.
inline const std::string kArm64Libc = "/usr/aarch64-linux-gnu/lib/libc.so.6";

}  // namespace cairn::test
