#include "capture/perf_source.h"

#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "capture/running_tasks.h"

namespace cairn {
namespace {

constexpr uint64_t kFormatLost = 1 << 4;

// Leaves out the recorder's threads, whose work on records would otherwise make more records.
std::string WithoutRecorder(const std::string& filter) {
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  // Filters know only the IDs of the first namespace.
  const std::string main = InFirstPidNamespace() ? fmt::format("common_pid != {}", getpid())
                                                 : fmt::format(R"(COMM != "{}")", name.data());
  const std::string others = fmt::format(R"({} && COMM != "{}")", main, Workers::kThreadName);
  return filter.empty() ? others : fmt::format("({}) && {}", filter, others);
}

FileDescriptor OpenCountingLosses(perf_event_attr& attributes, pid_t pid, int cpu) {
  FileDescriptor event = TryOpenPerfEvent(attributes, pid, cpu);
  if (event || errno != EINVAL || attributes.read_format == 0) return event;
  attributes.read_format = 0;
  return TryOpenPerfEvent(attributes, pid, cpu);
}

}  // namespace

std::vector<uint64_t> PerfSource::Open(perf_event_attr attributes, bool everywhere,
                                       const std::string& filter, bool in_recorder) {
  everywhere |= target_.all_processes;
  const bool at_exec = target_.from_exec && !everywhere;
  attributes.inherit = everywhere ? 0 : 1;
  attributes.disabled = attributes.sample_id_all = 1;
  attributes.enable_on_exec = at_exec ? 1 : 0;
  attributes.read_format = kFormatLost;
  const std::string condition = everywhere && !in_recorder ? WithoutRecorder(filter) : filter;
  const std::vector<TaskId> anyone = {{.tid = static_cast<uint32_t>(kEveryProcess)}};
  std::vector<Event> opened;
  std::vector<uint64_t> ids;
  for (const TaskId task : everywhere ? anyone : target_.tasks) {
    for (size_t ring = 0; ring < cpus_.size(); ++ring) {
      FileDescriptor event =
          OpenCountingLosses(attributes, static_cast<pid_t>(task.tid), cpus_[ring]);
      if (!event && errno == ESRCH) break;
      if (!event) return {};
      // Counters take no filter. What passes for that reason is discarded later.
      if (!condition.empty()) ioctl(event.get(), PERF_EVENT_IOC_SET_FILTER, condition.c_str());
      ioctl(event.get(), PERF_EVENT_IOC_ID, &ids.emplace_back());
      opened.push_back({std::move(event), ring, ids.back(), at_exec});
    }
  }
  if (ids.empty()) errno = ESRCH;
  std::ranges::move(opened, std::back_inserter(events_));
  return ids;
}

std::vector<std::pair<uint64_t, uint64_t>> PerfSource::ReadLosses() const {
  std::vector<std::pair<uint64_t, uint64_t>> losses;
  for (const Event& event : events_) {
    std::array<uint64_t, 2> count_and_lost{};
    if (read(event.descriptor.get(), &count_and_lost, sizeof count_and_lost) ==
        sizeof count_and_lost) {
      losses.emplace_back(event.id, count_and_lost[1]);
    }
  }
  return losses;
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
  for (const Event& event : events_) {
    if (!event.starts_itself) ioctl(event.descriptor.get(), PERF_EVENT_IOC_ENABLE, 0);
  }
}

void PerfSource::Stop() {
  for (const Event& event : events_) ioctl(event.descriptor.get(), PERF_EVENT_IOC_DISABLE, 0);
}

}  // namespace cairn
