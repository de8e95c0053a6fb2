#pragma once

#include "shim/allocators.h"

// The functions that the program would call without the shim.
namespace cairn::heap {

// By index into kAllocators; zero for one that the program does not have.
extern uint64_t g_originals[kAllocatorCount];

// Runs once, as the program starts: it takes the loader's lock.
void FindOriginals();
// Whether the address lies in the library that provides malloc.
bool IsInAllocator(uint64_t address);

}  // namespace cairn::heap
