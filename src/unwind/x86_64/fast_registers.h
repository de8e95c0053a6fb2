// The registers that the fast walker knows, by DWARF number. This is freestanding C.
#pragma once

#define CAIRN_FAST_REGISTERS 16
#define CAIRN_FAST_SECOND 3  // rbx
#define CAIRN_FAST_FP 6
#define CAIRN_FAST_SP 7
#define CAIRN_FAST_CALLS_PUSH 1  // A call leaves its return address on the stack.
#define CAIRN_FAST_ADDRESS_MASK (~0ULL)
