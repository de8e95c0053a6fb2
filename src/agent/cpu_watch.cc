#include "agent/cpu_watch.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "capture/perf_event.h"

namespace cairn {

// The kernel removes this folder when the CPU goes offline, and the next one has another inode.
std::map<int, uint64_t> CpuWatch::ListCpus() {
  std::map<int, uint64_t> cpus;
  for (const int cpu : OnlineCpus()) {
    struct stat status{};
    stat(fmt::format("/sys/devices/system/cpu/cpu{}/topology", cpu).c_str(), &status);
    cpus[cpu] = status.st_ino;
  }
  return cpus;
}

}  // namespace cairn
