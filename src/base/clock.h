#pragma once

#include <cstdint>
#include <ctime>

namespace cairn {

using Nanoseconds = uint64_t;

inline constexpr Nanoseconds kMicrosecond = 1000;
inline constexpr Nanoseconds kMillisecond = 1000 * kMicrosecond;
inline constexpr Nanoseconds kSecond = 1000 * kMillisecond;
inline constexpr Nanoseconds kEndOfTime = UINT64_MAX;

// Every live record carries CLOCK_MONOTONIC.
inline Nanoseconds Now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

constexpr double InUnits(Nanoseconds time, Nanoseconds unit) {
  return static_cast<double>(time) / static_cast<double>(unit);
}

}  // namespace cairn
