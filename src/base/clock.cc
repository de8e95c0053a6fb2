#include "base/clock.h"

#include <sstream>

#include "base/file_descriptor.h"

namespace cairn {

Nanoseconds TimeNamespaceOffset() {
  static const Nanoseconds kOffset = [] {
    std::istringstream lines(ReadFile("/proc/self/timens_offsets").value_or(""));
    std::string clock;
    int64_t seconds = 0;
    int64_t nanoseconds = 0;
    // The monotonic clock comes first.
    lines >> clock >> seconds >> nanoseconds;
    return static_cast<Nanoseconds>(seconds) * kSecond + nanoseconds;
  }();
  return kOffset;
}

}  // namespace cairn
