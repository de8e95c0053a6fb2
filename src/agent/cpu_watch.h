#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace cairn {

// Notices when a CPU comes or goes. One that was offline even for a moment has lost its perf
// events.
class CpuWatch {
 public:
  size_t count() const { return cpus_.size(); }
  bool HasChanged() const { return ListCpus() != cpus_; }

 private:
  // Each CPU that is online, with a number that is new whenever it comes online.
  static std::map<int, uint64_t> ListCpus();

  std::map<int, uint64_t> cpus_ = ListCpus();
};

}  // namespace cairn
