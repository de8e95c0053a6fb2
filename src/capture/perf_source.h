#pragma once

#include <vector>

#include "capture/perf_event.h"
#include "capture/record_queue.h"
#include "capture/target.h"

namespace cairn {

// Perf events that follow the target's threads and children, and share one ring on each CPU.
class PerfSource : public RecordSource {
 public:
  std::vector<int> Descriptors() const override { return ring_owners_; }
  void Start() override;
  void Stop() override;

 protected:
  explicit PerfSource(Target target) : target_(std::move(target)) {}

  const Target& target() const { return target_; }

  // Opens the event for the target, or for every process, and returns the ID of each copy. On
  // failure it returns none, and errno says why. An interrupt can arrive in the recorder too, so
  // events that must not be missed there say so.
  std::vector<uint64_t> Open(perf_event_attr attributes, bool everywhere = false,
                             const std::string& filter = "", bool in_recorder = false);
  // How many records each copy has lost, by its ID. It is empty before Linux 6.0.
  std::vector<std::pair<uint64_t, uint64_t>> ReadLosses() const;
  void MapRings(size_t bytes, size_t least_bytes);

  std::vector<PerfRing> rings_;

 private:
  struct Event {
    FileDescriptor descriptor;
    size_t ring = 0;
    uint64_t id = 0;
    bool starts_itself = false;
  };

  Target target_;
  std::vector<int> cpus_ = OnlineCpus();
  std::vector<Event> events_;
  std::vector<int> ring_owners_;
};

}  // namespace cairn
