#include "capture/perf_event.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <filesystem>

#include "base/error.h"

namespace cairn {
namespace {

// Such as "0-3,8".
std::vector<int> CpusIn(const std::string& list) {
  std::vector<int> cpus;
  for (const absl::string_view part : absl::StrSplit(list, ',')) {
    const std::pair<std::string, std::string> ends = absl::StrSplit(part, '-');
    int first = 0;
    int last = 0;
    if (!absl::SimpleAtoi(ends.first, &first)) continue;
    if (!absl::SimpleAtoi(ends.second, &last)) last = first;
    for (int cpu = first; cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

std::vector<int> CpusThatAre(const std::string& state) {
  const std::optional<std::string> list = ReadFile("/sys/devices/system/cpu/" + state);
  if (!list && errno != ENOENT) FailWithErrno("cannot list the CPUs");
  std::vector<int> cpus = CpusIn(list.value_or(""));
  if (cpus.empty()) Fail("cannot list the CPUs; mount sysfs on /sys");
  return cpus;
}

[[noreturn]] void FailForPermission(std::string_view name, int error_number,
                                    const perf_event_attr& attributes, bool everywhere) {
  const int level = KernelSetting("perf_event_paranoid").value_or(0);
  const int needed = attributes.type == PERF_TYPE_TRACEPOINT ? -1 : (everywhere ? 0 : 2);
  // Debian and Ubuntu have levels above the kernel's own.
  if (level > 2) {
    Fail(
        "no permission to record {}: kernel.perf_event_paranoid is {}, which needs CAP_SYS_ADMIN; "
        "CAP_PERFMON is not enough. Run as root, or: "
        "sudo sysctl kernel.perf_event_paranoid={}",
        name, level, geteuid() != 0 ? needed : 2);
  }
  if (geteuid() != 0 && level > needed) {
    Fail(
        "no permission to record {}: kernel.perf_event_paranoid is {}. Run as root, or: "
        "sudo sysctl kernel.perf_event_paranoid={}",
        name, level, needed);
  }
  if (error_number == EACCES && geteuid() != 0) {
    Fail("no permission to record {}: the process or the event is not this user's. Run as root",
         name);
  }
  Fail(
      "no permission to record {}: a seccomp filter or a security module forbids perf_event_open. "
      "In a container, add --cap-add PERFMON --cap-add BPF",
      name);
}

}  // namespace

std::optional<int> KernelSetting(std::string_view name) {
  int value = 0;
  const std::optional<std::string> text = ReadFile(fmt::format("/proc/sys/kernel/{}", name));
  return text && absl::SimpleAtoi(*text, &value) ? std::optional(value) : std::nullopt;
}

std::vector<int> OnlineCpus() { return CpusThatAre("online"); }
std::vector<int> PossibleCpus() { return CpusThatAre("possible"); }
std::vector<int> PresentCpus() { return CpusThatAre("present"); }

FileDescriptor TryOpenPerfEvent(perf_event_attr attributes, pid_t pid, int cpu) {
  attributes.size = sizeof attributes;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  const auto open = [&] {
    return FileDescriptor(static_cast<int>(
        syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  };
  FileDescriptor event = open();
  if (event || errno != EOPNOTSUPP) return event;
  // Apple's counters cannot count in a guest, and must be told not to.
  attributes.exclude_guest = 1;
  return open();
}

bool IsForOtherCores(const perf_event_attr& attributes, int cpu) {
  if (attributes.type < PERF_TYPE_MAX && attributes.type != PERF_TYPE_RAW) return false;
  std::error_code ignored;
  for (const auto& pmu :
       std::filesystem::directory_iterator("/sys/bus/event_source/devices", ignored)) {
    const std::optional<std::string> own = ReadFile(pmu.path() / "cpus");
    if (own && ReadFile(pmu.path() / "type") == fmt::format("{}\n", attributes.type))
      return std::ranges::count(CpusIn(*own), cpu) == 0;
  }
  return false;
}

void FailToOpenPerfEvent(std::string_view name, const perf_event_attr& attributes,
                         bool everywhere) {
  const int error_number = errno;
  if (error_number == EACCES || error_number == EPERM) {
    FailForPermission(name, error_number, attributes, everywhere);
  }
  if (error_number == ENOSYS)
    Fail("cannot record {}: this kernel or sandbox has no perf events", name);
  if (error_number == ENOENT || error_number == EOPNOTSUPP) {
    Fail("cannot record {}: this machine has no such counter, as is usual in a VM. Use Profile",
         name);
  }
  if (error_number == ESRCH) Fail("cannot record {}: the process has exited", name);
  if (error_number == EMFILE)
    Fail("cannot record {}: too many open files. Raise `ulimit -n`", name);
  const auto most =
      static_cast<uint64_t>(KernelSetting("perf_event_max_sample_rate").value_or(INT32_MAX));
  if (attributes.freq != 0 && attributes.sample_freq > most) {
    Fail("cannot record {}: -F is over kernel.perf_event_max_sample_rate, which is {}", name, most);
  }
  Fail("cannot record {}: {}", name, ErrnoText(error_number));
}

bool IsThrottle(Bytes record) {
  return ByteReader(record, "a perf record").Read<perf_event_header>().type == PERF_RECORD_THROTTLE;
}

std::optional<PerfRing> PerfRing::TryMap(int event, size_t bytes) {
  MappedFile memory = MappedFile::Shared(event, bytes + getpagesize());
  return memory ? std::optional(PerfRing(std::move(memory))) : std::nullopt;
}

void FailToMapPerfRing() {
  Fail(
      "too little locked memory for the ring buffers. Raise `ulimit -l`, or: "
      "sudo sysctl kernel.perf_event_mlock_kb=8192");
}

void PerfRing::Drain(absl::FunctionRef<bool(Bytes)> visit) {
  auto* control = reinterpret_cast<perf_event_mmap_page*>(memory_.data());
  const Bytes data = memory_.bytes().subspan(getpagesize());
  const uint64_t head = std::atomic_ref(control->data_head).load(std::memory_order_acquire);
  const uint64_t start = control->data_tail;
  for (uint64_t tail = start; tail < head;) {
    Bytes record = data.subspan(tail % data.size());
    const size_t size = ByteReader(record, "a perf ring").Read<perf_event_header>().size;
    if (size > record.size()) {
      joined_.assign(record.begin(), record.end());
      const Bytes rest = data.first(size - record.size());
      joined_.insert(joined_.end(), rest.begin(), rest.end());
      record = joined_;
    }
    const bool go_on = size > 0 && visit(record.first(size));
    tail += size;
    std::atomic_ref(control->data_tail).store(tail, std::memory_order_release);
    if (!go_on) break;
  }
  // A mapping event with the longest path, and a record of earlier losses before it.
  constexpr uint64_t kLargestTaskRecord = PATH_MAX + 256;
  const uint64_t head_now = std::atomic_ref(control->data_head).load(std::memory_order_acquire);
  was_nearly_full_ = head_now - start + kLargestTaskRecord >= data.size();
}

}  // namespace cairn
