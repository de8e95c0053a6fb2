#pragma once

#include <pthread.h>

#include <ctime>

#include "shim/allocator_table.h"

// The functions that the program would call without the shim.
namespace cairn::heap {

// What one entry stub stands for. The first are those of the exported functions, in their order.
struct alignas(16) Hook {
  uint64_t original;  // Zero for an exported function that the program does not have.
  Shape shape;
  uint8_t skipped;
  uint16_t allocator;  // An index into kAllocators.
};

#define CAIRN_MAX_HOOKS 1024
inline constexpr uint32_t kStubBytes = 16;

extern Hook g_hooks[CAIRN_MAX_HOOKS] __attribute__((visibility("hidden")));
// The C library's own, which neither a sanitizer nor a library that fakes the time has replaced.
extern int (*g_clock_gettime)(clockid_t, timespec*);
// __libc_single_threaded and pthread_getcpuclockid. An older C library can lack them.
extern const volatile char* g_single_threaded;
extern int (*g_thread_clock)(pthread_t, clockid_t*);

// Runs once, as the program starts: it takes the loader's lock.
void FindOriginals();
// Whether the address lies in the library that provides malloc.
bool IsInAllocator(uint64_t address);

// The address of the stub for this definition of kAllocators[allocator]; zero if none is left. One
// thread at a time may call it.
uint64_t StubFor(uint16_t allocator, uint64_t original);
bool IsStub(uint64_t address);
// The hooks that are in use.
uint32_t HookCount();

}  // namespace cairn::heap
