#include "capture/system_check.h"

#include <absl/functional/function_ref.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "capture/bpf_programs.h"
#include "capture/events/counters.h"
#include "capture/events/tracefs.h"
#include "capture/kernel_freeze.h"
#include "capture/perf_event.h"

namespace cairn {
namespace {

constexpr uint64_t kUsualFrequency = 999;

perf_event_attr ClockAttributes() {
  perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK};
  attributes.sample_period = kSecond;
  return attributes;
}

void TryClock(pid_t pid, bool in_kernel, std::string_view what) {
  perf_event_attr attributes = ClockAttributes();
  attributes.disabled = attributes.exclude_hv = 1;
  attributes.exclude_kernel = in_kernel ? 0 : 1;
  if (!TryOpenPerfEvent(attributes, pid, OnlineCpus().front()))
    FailToOpenPerfEvent(what, attributes, pid == kEveryProcess);
}

// The programs load and attach, but are never enabled.
void TryKernelCapture() {
  if (RunningKernelMayFreeze())
    Fail(
        "this kernel can freeze when BPF reads a stack; update to Linux 6.1.36, 6.3.10, 6.4 or "
        "later");
  const std::array probes = {Probe{.name = "CPU samples", .attributes = ClockAttributes()}};
  try {
    const BpfPrograms programs({}, probes, {}, {});
  } catch (const Error& error) {
    if (geteuid() == 0) throw;
    Fail("{}. Run: sudo cairn record ...", error.what());
  }
}

void TryKernelNames() {
  // Hidden addresses are all zeros, and real ones start with ones.
  if (ReadFile("/proc/kallsyms").value_or("").find("\nff") != std::string::npos) return;
  Fail("the kernel hides its addresses, so its frames have no names. {}",
       KernelSetting("kptr_restrict") == 2 ? "Run: sudo sysctl kernel.kptr_restrict=1"
                                           : "Run as root, or with CAP_SYSLOG");
}

void TryCounters() {
  if (IsMissing({PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES}))
    Fail(
        "this machine has none, as is usual in a VM; turn on its virtual PMU, or do without, as "
        "CPU samples do");
  TryClock(0, false, "counters");
}

void CheckRate() {
  const int most = KernelSetting("perf_event_max_sample_rate").value_or(0);
  if (std::cmp_less(most, kUsualFrequency))
    Fail("the kernel allows {} Hz. Run: sudo sysctl kernel.perf_event_max_sample_rate=10000", most);
}

// With -p, the copy capture opens an event for each thread on each CPU.
void CheckFiles() {
  constexpr rlim_t kThreads = 256;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  if (const rlim_t wanted = kThreads * OnlineCpus().size(); files.rlim_max < wanted)
    Fail("the hard limit is {}. As root, run: ulimit -n {}", files.rlim_max, wanted);
}

void CheckPtrace() {
  if (const int scope = KernelSetting("yama/ptrace_scope").value_or(0);
      scope > (geteuid() == 0 ? 2 : 1))
    Fail("kernel.yama.ptrace_scope is {}. {}", scope,
         scope == 2 ? "Run as root" : "Set it to 1 at the next boot");
}

}  // namespace

std::vector<Ability> CheckSystem() {
  std::vector<Ability> abilities;
  const auto check = [&](const char* key, const char* title, absl::FunctionRef<void()> trial) {
    Ability& ability = abilities.emplace_back(Ability{key, title});
    try {
      trial();
    } catch (const Error& error) {
      ability.obstacle = error.what();
    }
  };
  check("kernel_capture", "The kernel capture", TryKernelCapture);
  check("copy_capture", "The copy capture", [] { TryClock(0, false, "CPU samples"); });
  check("all_processes", "All processes, by -a",
        [] { TryClock(kEveryProcess, true, "all processes"); });
  check("tracepoints", "Tracepoints", [] { Tracefs().Get("sched:sched_switch"); });
  check("counters", "Hardware counters", TryCounters);
  check("kernel_names", "Names in the kernel", TryKernelNames);
  check("sample_rate", "The usual 999 Hz", CheckRate);
  check("open_files", "Open files for 256 threads", CheckFiles);
  check("ptrace", "Tracing for verify", CheckPtrace);
  return abilities;
}

}  // namespace cairn
