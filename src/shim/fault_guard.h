#pragma once

#include "shim/system.h"

// Lets the shim read memory that may have gone since the kernel was asked about it. A handler
// catches the faults of TryLoad, and passes all others on to the program's own action. Only a
// process that has an interpreter gets it.
namespace cairn::heap {

// Finds the originals of the functions that set actions.
void FindSignalFunctions();
// It does nothing the second time.
void InstallFaultGuard();
// Whether the guard would get a fault of this thread's now. It asks the kernel.
bool IsGuardInForce();
// The part of that which takes only one system call.
bool AreFaultsBlocked();
// It grows when that answer may have changed, for any thread. It is never zero.
inline std::atomic<uint64_t> g_guard_changes = 1;
// Whether some handler runs with those signals blocked, which no call announces.
inline std::atomic<bool> g_has_masking_handler;

// Each load leaves its address in a table, with the place to go on from after a fault.
#define CAIRN_TRY_LOAD(instruction, constraint, value, address)              \
  asm volatile goto("1: " instruction                                        \
                    "\n.pushsection cairn_guarded_loads, \"a\"\n.balign 4\n" \
                    ".long 1b - ., %l[faulted] - .\n.popsection"             \
                    : constraint(value)                                      \
                    : "r"(address)                                           \
                    :                                                        \
                    : faulted);                                              \
  return true;                                                               \
  faulted:                                                                   \
  return false

using WordPair [[gnu::vector_size(16), gnu::may_alias, gnu::aligned(8)]] = uint64_t;

// False if the memory cannot be read.
[[gnu::always_inline]] inline bool TryLoad(uint64_t address, uint64_t& word) {
  CAIRN_TRY_LOAD(CAIRN_LOAD_WORD, "=r", word, address);
}
[[gnu::always_inline]] inline bool TryLoad(uint64_t address, WordPair& pair) {
  CAIRN_TRY_LOAD(CAIRN_LOAD_PAIR, CAIRN_PAIR_REGISTER, pair, address);
}

}  // namespace cairn::heap
