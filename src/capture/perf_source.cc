#include "capture/perf_source.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "capture/running_tasks.h"

namespace cairn {
namespace {

constexpr uint64_t kFormatLost = 1 << 4;
constexpr std::array kAnyone = {TaskId{.tid = static_cast<uint32_t>(kEveryProcess)}};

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

std::vector<PerfSource::Event> PerfSource::OpenCopies(Recipe& recipe, std::span<const TaskId> tasks,
                                                      std::span<const int> cpus) const {
  std::vector<size_t> rings;
  for (const int cpu : cpus) {
    if (!IsForOtherCores(recipe.attributes, cpu))
      rings.push_back(std::ranges::find(cpus_, cpu) - cpus_.begin());
  }
  std::vector<Event> opened;
  for (const TaskId task : tasks) {
    for (const size_t ring : rings) {
      FileDescriptor event =
          OpenCountingLosses(recipe.attributes, static_cast<pid_t>(task.tid), cpus_[ring]);
      if (!event && errno == ESRCH) break;
      if (!event) return {};
      // Counters take no filter. What passes for that reason is discarded later.
      if (!recipe.filter.empty())
        ioctl(event.get(), PERF_EVENT_IOC_SET_FILTER, recipe.filter.c_str());
      uint64_t id = 0;
      ioctl(event.get(), PERF_EVENT_IOC_ID, &id);
      opened.push_back({std::move(event), ring, id, recipe.attributes.enable_on_exec != 0,
                        recipe.attributes.inherit == 0});
    }
  }
  if (opened.empty()) errno = ESRCH;
  return opened;
}

std::vector<uint64_t> PerfSource::Open(perf_event_attr attributes, bool everywhere,
                                       const std::string& filter, bool in_recorder) {
  everywhere |= target_.all_processes;
  attributes.inherit = everywhere ? 0 : 1;
  attributes.disabled = attributes.sample_id_all = 1;
  attributes.enable_on_exec = target_.from_exec && !everywhere ? 1 : 0;
  attributes.read_format = kFormatLost;
  Recipe recipe{attributes, everywhere && !in_recorder ? WithoutRecorder(filter) : filter};
  std::vector<uint64_t> ids;
  for (Event& event :
       OpenCopies(recipe, everywhere ? kAnyone : std::span<const TaskId>(target_.tasks), cpus_)) {
    recipe.first_id = ids.emplace_back(event.id);
    events_.push_back(std::move(event));
  }
  if (!ids.empty()) recipes_.push_back(std::move(recipe));
  return ids;
}

bool PerfSource::AddCopies(Recipe& recipe, std::span<const TaskId> tasks, std::span<const int> cpus,
                           Copies& copies) {
  recipe.attributes.enable_on_exec = 0;
  std::vector<Event> opened = OpenCopies(recipe, tasks, cpus);
  for (Event& event : opened) {
    event.is_rejoined = recipe.attributes.inherit != 0;
    Connect(event);
    if (is_running_) ioctl(event.descriptor.get(), PERF_EVENT_IOC_ENABLE, 0);
    copies.emplace_back(event.id, recipe.first_id);
    events_.push_back(std::move(event));
  }
  return !opened.empty();
}

void PerfSource::OpenOnCpu(int cpu, std::span<const TaskId> tasks, Copies& copies) {
  if (recipes_.empty()) return;
  const std::lock_guard lock(mutex_);
  const size_t ring = std::ranges::find(cpus_, cpu) - cpus_.begin();
  const bool is_new = ring == cpus_.size();
  if (is_new) {
    for (size_t bytes = ring_bytes_; !TryAddRing(cpu, bytes);) {
      if (std::cmp_less(bytes /= 2, getpagesize())) FailToMapPerfRing();
    }
    cpus_.push_back(cpu);
  }
  // A task's events outlast a CPU's absence, and the others must not fire twice.
  std::erase_if(events_, [&](const Event& event) { return event.ring == ring && event.is_of_cpu; });
  for (Recipe& recipe : recipes_) {
    const bool everywhere = recipe.attributes.inherit == 0;
    if (!everywhere && !is_new) continue;
    if (!AddCopies(recipe, everywhere ? kAnyone : tasks, {&cpu, 1}, copies) && errno != ESRCH)
      FailToOpenPerfEvent("its events", recipe.attributes, everywhere);
  }
}

PerfSource::Copies PerfSource::Rejoin(std::span<const TaskId> tasks) {
  Copies copies;
  const std::lock_guard lock(mutex_);
  // An event hangs up once its task and all that inherited it have gone.
  std::erase_if(events_, [](const Event& event) {
    pollfd state{event.descriptor.get()};
    return event.is_rejoined && poll(&state, 1, 0) > 0;
  });
  for (Recipe& recipe : recipes_) {
    if (recipe.attributes.inherit != 0) AddCopies(recipe, tasks, cpus_, copies);
  }
  return copies;
}

std::vector<PerfSource::Loss> PerfSource::ReadLosses() const {
  std::vector<Loss> losses;
  const std::lock_guard lock(mutex_);
  for (const Event& event : events_) {
    std::array<uint64_t, 2> count_and_lost{};
    if (read(event.descriptor.get(), &count_and_lost, sizeof count_and_lost) ==
        sizeof count_and_lost) {
      losses.push_back({event.id, event.ring, count_and_lost[1]});
    }
  }
  return losses;
}

std::vector<int> PerfSource::Descriptors() const {
  std::vector<int> descriptors;
  std::ranges::transform(ring_owners_, std::back_inserter(descriptors), &FileDescriptor::get);
  return descriptors;
}

void PerfSource::Connect(const Event& event) const {
  if (ioctl(event.descriptor.get(), PERF_EVENT_IOC_SET_OUTPUT, ring_owners_[event.ring].get()) != 0)
    FailWithErrno("cannot share a perf ring");
}

bool PerfSource::TryAddRing(int cpu, size_t bytes) {
  perf_event_attr owner{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
  owner.disabled = owner.exclude_kernel = owner.exclude_hv = owner.watermark = 1;
  // A small ring must wake the recorder while it still has room.
  owner.wakeup_watermark =
      std::min<size_t>(recipes_.front().attributes.wakeup_watermark, bytes / 4);
  FileDescriptor event = TryOpenPerfEvent(owner, 0, cpu);
  if (!event) FailToOpenPerfEvent("a ring", owner, false);
  std::optional<PerfRing> ring = PerfRing::TryMap(event.get(), bytes);
  if (!ring) return false;
  ring_owners_.push_back(std::move(event));
  rings_.push_back(*std::move(ring));
  return true;
}

bool PerfSource::TryMapRings(size_t bytes) {
  rings_.clear();
  ring_owners_.clear();
  ring_bytes_ = bytes;
  return std::ranges::all_of(cpus_, [&](int cpu) { return TryAddRing(cpu, bytes); });
}

void PerfSource::MapRings(size_t bytes, size_t least_bytes) {
  if (recipes_.empty()) return;
  while (!TryMapRings(bytes)) {
    if ((bytes /= 2) < least_bytes) FailToMapPerfRing();
  }
  for (const Event& event : events_) Connect(event);
}

void PerfSource::Start() {
  const std::lock_guard lock(mutex_);
  is_running_ = true;
  for (const Event& event : events_) {
    if (!event.starts_itself) ioctl(event.descriptor.get(), PERF_EVENT_IOC_ENABLE, 0);
  }
}

void PerfSource::Stop() {
  const std::lock_guard lock(mutex_);
  is_running_ = false;
  for (const Event& event : events_) ioctl(event.descriptor.get(), PERF_EVENT_IOC_DISABLE, 0);
}

}  // namespace cairn
