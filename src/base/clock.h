#pragma once

#include <cstdint>
#include <ctime>

namespace cairn {

using Nanoseconds = uint64_t;

inline constexpr Nanoseconds kMicrosecond = 1000;
inline constexpr Nanoseconds kMillisecond = 1000 * kMicrosecond;
inline constexpr Nanoseconds kSecond = 1000 * kMillisecond;
inline constexpr Nanoseconds kEndOfTime = UINT64_MAX;

// How far this process's CLOCK_MONOTONIC is ahead of the kernel's, as in a restored container. It
// wraps around if the clock is behind.
Nanoseconds TimeNamespaceOffset();

constexpr Nanoseconds ToNanoseconds(timespec time) { return time.tv_sec * kSecond + time.tv_nsec; }

inline Nanoseconds Now(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return ToNanoseconds(now);
}

// The time that live records carry: the kernel's own CLOCK_MONOTONIC.
inline Nanoseconds Now() { return Now(CLOCK_MONOTONIC) - TimeNamespaceOffset(); }

constexpr double InUnits(Nanoseconds time, Nanoseconds unit) {
  return static_cast<double>(time) / static_cast<double>(unit);
}

}  // namespace cairn
