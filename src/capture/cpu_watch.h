#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/file_descriptor.h"

namespace cairn {

// Notices when a CPU comes or goes. One that was offline even for a moment has lost the perf events
// that were not a task's.
class CpuWatch {
 public:
  struct Arrivals {
    std::vector<int> cpus;
    Nanoseconds since = 0;  // They came online after this.
  };

  CpuWatch();

  size_t count() const { return cpus_.size(); }
  bool HasChanged() const { return ListCpus() != cpus_; }
  // Those that have come online since the last that it gave. Unless it must be thorough, it is
  // cheap enough for each batch.
  std::optional<Arrivals> TakeArrivals(bool thorough = false);

 private:
  // Each CPU that is online, with a number that is new whenever it comes online.
  static std::map<int, uint64_t> ListCpus();
  std::string ReadOnline() const;

  FileDescriptor online_file_;
  std::string online_;
  Nanoseconds read_at_ = Now();
  Nanoseconds listed_at_ = read_at_;
  std::map<int, uint64_t> cpus_;
};

}  // namespace cairn
