#pragma once

#include <absl/functional/function_ref.h>
#include <linux/perf_event.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "base/file_descriptor.h"
#include "base/mapped_file.h"

namespace cairn {

std::vector<int> OnlineCpus();
// With those that are offline, and those that could be added.
std::vector<int> PossibleCpus();
// With those that are offline.
std::vector<int> PresentCpus();
// A number in /proc/sys/kernel.
std::optional<int> KernelSetting(std::string_view name);

inline constexpr pid_t kEveryProcess = -1;

// The result is empty on failure, and errno says why. Times are CLOCK_MONOTONIC.
FileDescriptor TryOpenPerfEvent(perf_event_attr attributes, pid_t pid, int cpu);
// Whether the event is of a PMU that this CPU lacks, as each kind of core has its own in a hybrid.
bool IsForOtherCores(const perf_event_attr& attributes, int cpu);
// Throws an Error with the cause of the failure that errno holds, and its fix.
[[noreturn]] void FailToOpenPerfEvent(std::string_view name, const perf_event_attr& attributes,
                                      bool everywhere);

[[noreturn]] void FailToMapPerfRing();

// Whether the record says that the kernel has stopped an event for a while, as it fired too often.
bool IsThrottle(Bytes record);

// The ring buffer of a perf event.
class PerfRing {
 public:
  // Absent if locked memory is short.
  static std::optional<PerfRing> TryMap(int event, size_t bytes);

  // Visits the records that wait, until `visit` returns false.
  void Drain(absl::FunctionRef<bool(Bytes)> visit);
  // Whether it came so close to being full before the last Drain ended that a record may not have
  // fit.
  bool was_nearly_full() const { return was_nearly_full_; }

 private:
  explicit PerfRing(MappedFile memory) : memory_(std::move(memory)) {}

  MappedFile memory_;
  std::vector<uint8_t> joined_;
  bool was_nearly_full_ = false;
};

}  // namespace cairn
