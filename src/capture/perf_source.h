#pragma once

#include <vector>

#include "capture/perf_event.h"
#include "capture/record_queue.h"

namespace cairn {

// Perf events that follow the target's threads and children, and share one ring on each CPU.
class PerfSource : public RecordSource {
 public:
  std::vector<int> Descriptors() const override { return ring_owners_; }
  void Start() override;
  void Stop() override;

 protected:
  explicit PerfSource(Target target) : target_(std::move(target)) {}

  // Opens the event everywhere, and returns the ID of each copy. On failure it returns none, and
  // errno says why.
  std::vector<uint64_t> Open(perf_event_attr attributes);
  void MapRings(size_t bytes, size_t least_bytes);

  std::vector<PerfRing> rings_;

 private:
  struct Event {
    FileDescriptor descriptor;
    size_t ring = 0;
  };

  Target target_;
  std::vector<int> cpus_ = OnlineCpus();
  std::vector<Event> events_;
  std::vector<int> ring_owners_;
};

}  // namespace cairn
