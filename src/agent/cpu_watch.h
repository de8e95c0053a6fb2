#pragma once

#include <vector>

#include "capture/perf_event.h"

namespace cairn {

// Notices when a CPU comes or goes. One that was offline even for a moment has lost its perf
// events.
class CpuWatch {
 public:
  CpuWatch();

  size_t count() const { return cpus_.size(); }
  bool HasChanged();

 private:
  // An event that counts nothing. Its clock stops for good when its CPU goes offline.
  struct Sentinel {
    FileDescriptor event;
    uint64_t enabled_for = 0;
  };

  std::vector<int> cpus_ = OnlineCpus();
  std::vector<Sentinel> sentinels_;
};

}  // namespace cairn
