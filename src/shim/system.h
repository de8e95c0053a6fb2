#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include <cerrno>
#include <ctime>

#include "shim/protocol.h"

#if defined(__x86_64__)
#include "shim/x86_64/machine.h"
#elif defined(__aarch64__)
#include "shim/aarch64/machine.h"
#endif

namespace cairn::heap {

template <typename T>
T* At(uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// The stack belongs to the program, and may hold any type.
inline uint64_t WordAt(uint64_t address) {
  uint64_t word = 0;
  __builtin_memcpy(&word, At<const void>(address), sizeof word);
  return word;
}

// The result of mmap or mremap; null if it failed.
inline void* MappingOf(long result) { return result < 0 ? nullptr : At<void>(result); }

inline void* MapZeros(size_t bytes) {
  void* memory = MappingOf(SystemCall(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (memory != nullptr) SystemCall(SYS_madvise, memory, bytes, MADV_NOHUGEPAGE);
  return memory;
}

// The kernel reads the set of signals before it finds that the request is invalid.
inline bool IsReadable(uint64_t address) {
  return address >= kPageSize &&
         SystemCall(SYS_rt_sigprocmask, -1, address & -kPageSize, 0, sizeof address) == -EINVAL;
}

inline void WaitWhile(std::atomic<uint32_t>& word, uint32_t value, const timespec* timeout) {
  SystemCall(SYS_futex, &word, FUTEX_WAIT, value, timeout);
}

// Sets the word, and wakes whoever waits for it to change.
inline void SetAndWake(std::atomic<uint32_t>& word, uint32_t value) {
  if (word.exchange(value) != value) SystemCall(SYS_futex, &word, FUTEX_WAKE, 1);
}

inline bool HasRecorder(const Session& session) {
  return (session.recorder.load(std::memory_order_relaxed) & FUTEX_TID_MASK) != 0;
}

}  // namespace cairn::heap
