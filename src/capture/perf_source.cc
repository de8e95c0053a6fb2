#include "capture/perf_source.h"

#include <sys/ioctl.h>

#include <algorithm>

#include "base/error.h"

namespace cairn {

std::vector<uint64_t> PerfSource::Open(perf_event_attr attributes) {
  attributes.inherit = 1;
  attributes.disabled = 1;
  attributes.enable_on_exec = target_.from_exec ? 1 : 0;
  attributes.sample_id_all = 1;
  std::vector<Event> opened;
  std::vector<uint64_t> ids;
  for (const pid_t pid : target_.pids) {
    for (size_t ring = 0; ring < cpus_.size(); ++ring) {
      FileDescriptor event = TryOpenPerfEvent(attributes, pid, cpus_[ring]);
      if (!event) return {};
      ioctl(event.get(), PERF_EVENT_IOC_ID, &ids.emplace_back());
      opened.push_back({std::move(event), ring});
    }
  }
  std::ranges::move(opened, std::back_inserter(events_));
  return ids;
}

void PerfSource::MapRings(size_t bytes, size_t least_bytes) {
  ring_owners_.assign(cpus_.size(), -1);
  for (const Event& event : events_) {
    if (ring_owners_[event.ring] < 0) ring_owners_[event.ring] = event.descriptor.get();
  }
  rings_ = PerfRing::MapAll(ring_owners_, bytes, least_bytes);
  for (const Event& event : events_) {
    const int owner = ring_owners_[event.ring];
    if (owner != event.descriptor.get() &&
        ioctl(event.descriptor.get(), PERF_EVENT_IOC_SET_OUTPUT, owner) != 0) {
      FailWithErrno("cannot share a perf ring");
    }
  }
}

void PerfSource::Start() {
  if (target_.from_exec) return;
  for (const Event& event : events_) ioctl(event.descriptor.get(), PERF_EVENT_IOC_ENABLE, 0);
}

void PerfSource::Stop() {
  for (const Event& event : events_) ioctl(event.descriptor.get(), PERF_EVENT_IOC_DISABLE, 0);
}

}  // namespace cairn
