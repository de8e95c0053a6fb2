#include "capture/events/probe_cost.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>
#include <unistd.h>

#include <future>

#include "base/own_file.h"
#include "base/task_status.h"
#include "base/text.h"
#include "capture/events/uprobes.h"
#include "capture/perf_event.h"
#include "capture/running_tasks.h"

namespace cairn {
namespace {

[[gnu::noinline]] void ProbedForTiming(volatile int* count) { *count = *count + 1; }

// What one firing costs on this machine, by a probe in the recorder itself. Zero if that fails.
Nanoseconds TimeOneFiring(Processes& processes) {
  const ProcessAddress address(reinterpret_cast<uintptr_t>(&ProbedForTiming));
  const std::string path = OwnFilePath();
  FileDescriptor probe;
  for (const MapRecord& mapping : ReadMappings(getpid(), processes)) {
    if (!mapping.range.Contains(address)) continue;
    perf_event_attr attributes{.type = UprobeEventType().value_or(PERF_TYPE_MAX)};
    attributes.uprobe_path = reinterpret_cast<uintptr_t>(path.c_str());
    attributes.probe_offset = mapping.offset.value + (address - mapping.range.start);
    probe = TryOpenPerfEvent(attributes, 0, -1);
  }
  constexpr int kFirings = 200;
  void (*const volatile function)(volatile int*) = ProbedForTiming;
  volatile int count = 0;
  const Nanoseconds start = Now(CLOCK_THREAD_CPUTIME_ID);
  while (probe && count < kFirings) function(&count);
  return probe ? (Now(CLOCK_THREAD_CPUTIME_ID) - start) / kFirings : 0;
}

// A firing is taken to cost what the recorder's own probe does, but no more than the time since the
// last on its CPU. All together cost no more than the process has spent in the kernel.
class ProbeCost : public Tracer {
 public:
  ProbeCost(TraceContext& context, std::string advice)
      : context_(context), advice_(std::move(advice)) {}

  void Count(const RawEvent& event) {
    if (has_warned_) return;
    const Nanoseconds gap =
        event.stack.time - std::exchange(last_on_cpu_[event.cpu], event.stack.time);
    Process& process = processes_[event.stack.task.pid];
    ++process.firings;
    process.cost += std::min(gap, each_);
  }

  void Update() override {
    constexpr Nanoseconds kInterval = 200 * kMillisecond;
    if (has_warned_ || Now() < next_look_) return;
    next_look_ = Now() + kInterval;
    if (timing_.valid() && timing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
      each_ = timing_.get();
    absl::erase_if(processes_,
                   [](const auto& entry) { return entry.second.firings < kFewestFirings; });
    // Taking a probe away waits for the kernel, so this is done aside, and only if it matters.
    if (!processes_.empty() && !std::exchange(has_timed_, true)) {
      timing_ = std::async(std::launch::async, TimeOneFiring,
                           std::ref(context_.ingest.binaries().processes()));
    }
    for (auto& [pid, process] : processes_) Judge(pid, process);
  }

 private:
  // Fewer than these, between two looks, cannot matter.
  static constexpr uint64_t kFewestFirings = 500;

  // Since the last look.
  struct Process {
    uint64_t firings = 0;
    Nanoseconds cost = 0;
    std::optional<TaskTimes> before;
  };

  void Judge(uint32_t pid, Process& process) {
    constexpr uint64_t kMostPercent = 10;
    // The kernel counts these times in ticks.
    constexpr Nanoseconds kLeastCpu = 100 * kMillisecond;
    const std::optional<TaskTimes> now = ReadTaskTimes(pid);
    if (now && process.before && process.cost > 0) {
      const Nanoseconds in_kernel = now->system - process.before->system;
      const Nanoseconds all = in_kernel + now->user - process.before->user;
      process.firings = 0;
      if (all < kLeastCpu) return;
      const uint64_t percent = 100 * std::min(process.cost, in_kernel) / all;
      if (percent > kMostPercent && !std::exchange(has_warned_, true)) {
        context_.warn(fmt::format(
            "probes take about {}% of the CPU time of {} ({}), at up to {:.1f} µs each; {}",
            percent, Printable(ThreadName({pid, pid}).value_or("a process")), pid,
            InUnits(each_, kMicrosecond), advice_));
      }
    }
    process = {.before = now};
  }

  TraceContext& context_;
  const std::string advice_;
  absl::flat_hash_map<uint32_t, Nanoseconds> last_on_cpu_;
  absl::flat_hash_map<uint32_t, Process> processes_;
  std::future<Nanoseconds> timing_;
  Nanoseconds each_ = 0;
  Nanoseconds next_look_ = 0;
  bool has_timed_ = false;
  bool has_warned_ = false;
};

}  // namespace

std::unique_ptr<Tracer> WatchProbeCost(TraceContext& context) {
  std::unique_ptr<ProbeCost> cost;
  for (Probe& probe : context.probes) {
    if (probe.cheaper_choice.empty()) continue;
    if (!cost) cost = std::make_unique<ProbeCost>(context, probe.cheaper_choice);
    probe.handle = [&counter = *cost, handle = std::move(probe.handle)](const RawEvent& event) {
      counter.Count(event);
      handle(event);
    };
  }
  return cost;
}

}  // namespace cairn
