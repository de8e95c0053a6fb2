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

// Says whether seccomp lets a system call through; null while there is no filter. See filters.h.
inline std::atomic<bool (*)(long number, const uint64_t* arguments)> g_permits;
inline std::atomic<uint32_t> g_calls_under_way;
// The result of a call that was not made. It lies among the errors, and the kernel never gives it.
inline constexpr long kRefused = -4095;

template <typename... Arguments>
bool IsPermitted(long number, Arguments... arguments) {
  // NOLINTNEXTLINE(google-readability-casting): integers and pointers alike.
  const uint64_t words[6] = {(uint64_t)arguments...};
  const auto permits = g_permits.load();
  return permits == nullptr || permits(number, words);
}

template <typename... Arguments>
__attribute__((noinline)) long SystemCall(long number, Arguments... arguments) {
  // NOLINTNEXTLINE(google-readability-casting): integers and pointers alike.
  const uint64_t words[6] = {(uint64_t)arguments...};
  ++g_calls_under_way;
  const long result =
      IsPermitted(number, arguments...) ? DirectSystemCall(number, words) : kRefused;
  --g_calls_under_way;
  return result;
}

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

// The kernel reads a futex before it finds that there is nothing to wait for, and a set of signals
// before it finds that the request is invalid.
inline bool IsReadable(uint64_t address, bool if_refused = false) {
  constexpr timespec kNoTime{};
  constexpr uint32_t kUnlikely = 0x9e3779b9;
  if (address < kPageSize) return false;
  const uint64_t page = address & -kPageSize;
  long result = SystemCall(SYS_futex, page, FUTEX_WAIT_PRIVATE, kUnlikely, &kNoTime);
  if (result != kRefused) return result == -EAGAIN || result == -ETIMEDOUT || result == -EINTR;
  result = SystemCall(SYS_rt_sigprocmask, -1, page, 0, sizeof address);
  return result != kRefused ? result == -EINVAL : if_refused;
}

// It may return early, and does so at once if it is not allowed to sleep.
inline void WaitWhile(std::atomic<uint32_t>& word, uint32_t value, const timespec* timeout) {
  if (SystemCall(SYS_futex, &word, FUTEX_WAIT, value, timeout) == kRefused)
    SystemCall(SYS_sched_yield);
}

// Sets the word, and wakes whoever waits for it to change. False if it was not allowed to.
inline bool SetAndWake(std::atomic<uint32_t>& word, uint32_t value) {
  return word.exchange(value) == value || SystemCall(SYS_futex, &word, FUTEX_WAKE, 1) != kRefused;
}

inline bool HasRecorder(const Session& session) {
  return (session.recorder.load(std::memory_order_relaxed) & FUTEX_TID_MASK) != 0;
}

}  // namespace cairn::heap
