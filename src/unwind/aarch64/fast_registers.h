// The registers that the fast walker knows, by DWARF number. This is freestanding C.
#pragma once

#define CAIRN_FAST_REGISTERS 32
#define CAIRN_FAST_SECOND 30  // The link register, for a leaf that a signal interrupted.
#define CAIRN_FAST_FP 29
#define CAIRN_FAST_SP 31
#define CAIRN_FAST_CALLS_PUSH 0  // A call leaves its return address in a register.
// Pointer authentication keeps its signature in the bits above these.
#define CAIRN_FAST_ADDRESS_MASK ((1ULL << 48) - 1)
