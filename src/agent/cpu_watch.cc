#include "agent/cpu_watch.h"

#include <unistd.h>

#include <array>

namespace cairn {

CpuWatch::CpuWatch() {
  const perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED};
  for (const int cpu : cpus_) {
    if (!sentinels_.emplace_back(Sentinel{TryOpenPerfEvent(attributes, kEveryProcess, cpu)}).event)
      FailToOpenPerfEvent("all processes", attributes, true);
  }
}

bool CpuWatch::HasChanged() {
  for (Sentinel& sentinel : sentinels_) {
    std::array<uint64_t, 2> count_and_time{};
    if (read(sentinel.event.get(), &count_and_time, sizeof count_and_time) <= 0 ||
        std::exchange(sentinel.enabled_for, count_and_time[1]) == count_and_time[1]) {
      return true;
    }
  }
  return OnlineCpus() != cpus_;
}

}  // namespace cairn
