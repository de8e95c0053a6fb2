#include "capture/events/named_events.h"

#include <linux/futex.h>
#include <re2/re2.h>
#include <sched.h>
#include <sys/mman.h>

#include <csignal>

#include "profile/waits.h"

namespace cairn {
namespace {

using enum CallRecipe::Extra;

bool IsAnonymous(std::string_view call, const CallArguments& arguments) {
  return call != "mmap" || (arguments[3] & MAP_ANONYMOUS) != 0;
}

bool MapsFile(std::string_view call, const CallArguments& arguments) {
  return !IsAnonymous(call, arguments);
}

bool MapsCode(std::string_view call, const CallArguments& arguments) {
  return MapsFile(call, arguments) && (arguments[2] & PROT_EXEC) != 0;
}

bool WaitsOnFutex(std::string_view /*call*/, const CallArguments& arguments) {
  const int operation = static_cast<int>(arguments[1]) & FUTEX_CMD_MASK;
  return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET || operation == FUTEX_LOCK_PI;
}

template <bool kThread>
bool Starts(const Tracepoint& tracepoint, const RawEvent& event) {
  return ((tracepoint.FieldNamed("clone_flags").Number(event.payload) & CLONE_THREAD) != 0) ==
         kThread;
}

template <bool kMain>
bool IsMainThread(const Tracepoint& /*tracepoint*/, const RawEvent& event) {
  return (event.stack.task.pid == event.stack.task.tid) == kMain;
}

bool IsSegmentationFault(const Tracepoint& tracepoint, const RawEvent& event) {
  return tracepoint.FieldNamed("sig").Number(event.payload) == SIGSEGV;
}

bool IsUnhandledCrash(const Tracepoint& tracepoint, const RawEvent& event) {
  return tracepoint.FieldNamed("sa_handler").Number(event.payload) == 0 &&
         IsCrash(static_cast<int>(tracepoint.FieldNamed("sig").Number(event.payload)));
}

CounterRecipe Sampled(uint64_t config) { return {PERF_TYPE_SOFTWARE, config}; }
CounterRecipe Counted(uint64_t config) { return {PERF_TYPE_SOFTWARE, config, true}; }
CounterRecipe Faults(uint64_t config) { return {PERF_TYPE_SOFTWARE, config, true, true}; }
CounterRecipe Hardware(uint64_t config) { return {PERF_TYPE_HARDWARE, config}; }

CounterRecipe Misses(uint64_t cache) {
  return {PERF_TYPE_HW_CACHE,
          cache | PERF_COUNT_HW_CACHE_OP_READ << 8 | PERF_COUNT_HW_CACHE_RESULT_MISS << 16};
}

// clang-format off
const NamedEvent kEvents[] = {  // NOLINT(modernize-avoid-c-arrays)
  {"Profile", "CPU samples, -F times a second", Sampled(PERF_COUNT_SW_CPU_CLOCK)},
  {"CSwitch", "A thread left its CPU: how long it was blocked, and then ready", SchedulerRecipe::kSwitches},
  {waits::kSampledEvent, "Samples of blocked time, about -F a second on each CPU", OffCpuRecipe{}},
  {"ReadyThread", "A thread, a timer or an interrupt woke a thread", SchedulerRecipe::kWakes},
  {"SyscallEnter", "A system call began: its name, result and duration", CallRecipe{}},
  {"SyscallExit", "A system call returned: its name, result and duration", CallRecipe{.at_exit = true}},
  {"FileCreate", "A file was opened", CallRecipe{"open openat openat2 creat", kPath}},
  {"FileRead", "A read from a descriptor", CallRecipe{"read pread64 readv preadv preadv2", kPath | kBytes}},
  {"FileWrite", "A write to a descriptor", CallRecipe{"write pwrite64 writev pwritev pwritev2", kPath | kBytes}},
  {"FileFlush", "A file was synced", CallRecipe{"fsync fdatasync sync_file_range syncfs", kPath}},
  {"FileClose", "A descriptor was closed", CallRecipe{"close", kPath}},
  {"FileDelete", "A file or folder was deleted", CallRecipe{"unlink unlinkat rmdir", kPath}},
  {"FileRename", "A file was renamed", CallRecipe{"rename renameat renameat2", kPath}},
  {"FileDirEnum", "A folder was listed", CallRecipe{"getdents getdents64", kPath}},
  {"FileDirNotify", "A path was watched for changes", CallRecipe{"inotify_add_watch", kPath}},
  {"FileFSCTL", "An ioctl", CallRecipe{"ioctl", kPath}},
  {"FileQueryInformation", "A file's attributes were read",
   CallRecipe{"stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat", kPath}},
  {"FileSetInformation", "A file's attributes or size were set",
   CallRecipe{"chmod fchmod fchmodat chown fchown fchownat truncate ftruncate fallocate utimensat", kPath}},
  {"DiskReadInit", "A disk read was queued: its bytes and latency", DiskRecipe::kRead},
  {"DiskWriteInit", "A disk write was queued: its bytes and latency", DiskRecipe::kWrite},
  {"DiskFlushInit", "A flush of a disk's cache was queued: its latency", DiskRecipe::kFlush},
  {"SplitIO", "A disk request was split", TracepointRecipe{"block:block_split"}},
  {"HardFault", "A page fault that had to read from disk", Faults(PERF_COUNT_SW_PAGE_FAULTS_MAJ)},
  {"PagefaultHard", "The same as HardFault", Faults(PERF_COUNT_SW_PAGE_FAULTS_MAJ)},
  {"PagefaultDemandZero", "Any minor page fault; Linux does not tell them apart", Faults(PERF_COUNT_SW_PAGE_FAULTS_MIN)},
  {"PagefaultTransition", "The same as PagefaultDemandZero", Faults(PERF_COUNT_SW_PAGE_FAULTS_MIN)},
  {"PagefaultCopyOnWrite", "The same as PagefaultDemandZero", Faults(PERF_COUNT_SW_PAGE_FAULTS_MIN)},
  {"PagefaultAV", "SIGSEGV was raised", TracepointRecipe{"signal:signal_generate", IsSegmentationFault}},
  {"VirtualAlloc", "Anonymous memory was mapped", CallRecipe{"mmap mremap brk", kBytes | kAddress, IsAnonymous}},
  {"VirtualFree", "Memory was unmapped", CallRecipe{"munmap", kBytes | kAddress}},
  {"MapFile", "A file was mapped", CallRecipe{"mmap", kPath | kBytes | kAddress, MapsFile}},
  {"UnMapFile", "The same as VirtualFree", CallRecipe{"munmap", kBytes | kAddress}},
  {"ImageLoad", "A file was mapped as code", CallRecipe{"mmap", kPath | kBytes | kAddress, MapsCode}},
  {"ProcessCreate", "A process was forked", TracepointRecipe{"task:task_newtask", Starts<false>}},
  {"ProcessDelete", "A process's main thread exited", TracepointRecipe{"sched:sched_process_exit", IsMainThread<true>}},
  {kCrashEvent, "A signal such as SIGSEGV or SIGABRT ended a process", TracepointRecipe{"signal:signal_deliver", IsUnhandledCrash}},
  {"ThreadCreate", "A thread was started", TracepointRecipe{"task:task_newtask", Starts<true>}},
  {"ThreadDelete", "A thread other than the main one exited", TracepointRecipe{"sched:sched_process_exit", IsMainThread<false>}},
  {"ThreadSetPriority", "A priority or a scheduling policy was set",
   CallRecipe{"setpriority sched_setparam sched_setscheduler sched_setattr"}},
  {"CritSecCollision", "A wait on a futex, as for a contended mutex", CallRecipe{"futex", kAddress, WaitsOnFutex}},
  {"ExecutiveResource", "A lock in the kernel was contended", TracepointRecipe{"lock:contention_begin"}},
  {"DPC", "A soft interrupt began", TracepointRecipe{"irq:softirq_entry"}},
  {"Interrupt", "A device's interrupt began", TracepointRecipe{"irq:irq_handler_entry"}},
  {"TimerSetOneShot", "A high-resolution timer was started", TracepointRecipe{"timer:hrtimer_start"}},
  {"TimerSetPeriodic", "An interval timer was set", CallRecipe{"setitimer timer_settime timerfd_settime"}},
  {"PoolAlloc", "The kernel allocated memory", TracepointRecipe{"kmem:kmalloc"}},
  {"PoolFree", "The kernel freed memory", TracepointRecipe{"kmem:kfree"}},
  {"PowerIdleStateChange", "A CPU entered or left an idle state; needs -a", TracepointRecipe{"power:cpu_idle"}},
  {"PowerPerfStateChange", "A CPU changed its frequency; needs -a", TracepointRecipe{"power:cpu_frequency"}},
  {"NetworkSend", "A send on a socket", CallRecipe{"sendto sendmsg", kBytes}},
  {"NetworkReceive", "A receive from a socket", CallRecipe{"recvfrom recvmsg", kBytes}},
  {"Span", "The spans, marks and tags of cairn/span.h", SiteRecipe{}},

  {"task-clock", "CPU samples, by the clock of tasks", Sampled(PERF_COUNT_SW_TASK_CLOCK)},
  {"page-faults", "Each page fault, with its address", Faults(PERF_COUNT_SW_PAGE_FAULTS)},
  {"minor-faults", "Each page fault that needed no disk", Faults(PERF_COUNT_SW_PAGE_FAULTS_MIN)},
  {"major-faults", "Each page fault that had to read from disk", Faults(PERF_COUNT_SW_PAGE_FAULTS_MAJ)},
  {"alignment-faults", "Each unaligned access that the kernel fixed", Faults(PERF_COUNT_SW_ALIGNMENT_FAULTS)},
  {"emulation-faults", "Each instruction that the kernel emulated", Faults(PERF_COUNT_SW_EMULATION_FAULTS)},
  {"context-switches", "Each switch, without the times that CSwitch has", Counted(PERF_COUNT_SW_CONTEXT_SWITCHES)},
  {"cpu-migrations", "Each move of a thread to another CPU", Counted(PERF_COUNT_SW_CPU_MIGRATIONS)},

  {"cycles", "Samples of CPU cycles; of the CPU clock if there is no counter", Hardware(PERF_COUNT_HW_CPU_CYCLES)},
  {"instructions", "Samples of retired instructions", Hardware(PERF_COUNT_HW_INSTRUCTIONS)},
  {"cache-references", "Samples of accesses to the last cache", Hardware(PERF_COUNT_HW_CACHE_REFERENCES)},
  {"cache-misses", "Samples of misses in the last cache", Hardware(PERF_COUNT_HW_CACHE_MISSES)},
  {"branches", "Samples of retired branches", Hardware(PERF_COUNT_HW_BRANCH_INSTRUCTIONS)},
  {"branch-misses", "Samples of mispredicted branches", Hardware(PERF_COUNT_HW_BRANCH_MISSES)},
  {"bus-cycles", "Samples of bus cycles", Hardware(PERF_COUNT_HW_BUS_CYCLES)},
  {"ref-cycles", "Samples of cycles at the nominal frequency", Hardware(PERF_COUNT_HW_REF_CPU_CYCLES)},
  {"stalled-cycles-frontend", "Samples of cycles that issued nothing", Hardware(PERF_COUNT_HW_STALLED_CYCLES_FRONTEND)},
  {"stalled-cycles-backend", "Samples of cycles that retired nothing", Hardware(PERF_COUNT_HW_STALLED_CYCLES_BACKEND)},
  {"L1-dcache-load-misses", "Samples of misses in the first data cache", Misses(PERF_COUNT_HW_CACHE_L1D)},
  {"L1-icache-load-misses", "Samples of misses in the first instruction cache", Misses(PERF_COUNT_HW_CACHE_L1I)},
  {"LLC-load-misses", "Samples of loads that missed the last cache", Misses(PERF_COUNT_HW_CACHE_LL)},
  {"dTLB-load-misses", "Samples of misses in the data TLB", Misses(PERF_COUNT_HW_CACHE_DTLB)},
  {"iTLB-load-misses", "Samples of misses in the instruction TLB", Misses(PERF_COUNT_HW_CACHE_ITLB)},
};

constexpr auto kGroups = std::to_array<EventGroup>({
  {"Base", "DISK_IO+HardFault+Profile"},
  {"Diag", "DISK_IO+HardFault+DPC+Interrupt+CSwitch"},
  {"DiagEasy", "Diag"},
  {"Latency", "Diag+Profile"},
  {"Wall", "Profile+CSwitch+ReadyThread"},
  {"FileIO", "DISK_IO+HardFault+FILE_IO"},
  {"IOTrace", "DISK_IO+HardFault+CSwitch"},
  {"ResumeTrace", "Base+POWER"},
  {"SysProf", "Profile"},
  {"ResidentSet", "DISK_IO+HardFault+VAMAP+VIRT_ALLOC"},
  {"ReferenceSet", "HardFault+ALL_FAULTS+VAMAP+VIRT_ALLOC"},
  {"Network", "NETWORKTRACE"},

  {"PROC_THREAD", "ProcessCreate+ProcessDelete+ThreadCreate+ThreadDelete"},
  {"LOADER", "ImageLoad"},
  {"DISK_IO", "DiskReadInit+DiskWriteInit+DiskFlushInit"},
  {"DISK_IO_INIT", "DISK_IO"},
  {"SPLIT_IO", "SplitIO"},
  {"FILE_IO", "FileCreate+FileRead+FileWrite+FileFlush+FileClose+FileDelete+FileRename"},
  {"FILE_IO_INIT", "FILE_IO"},
  {"HARD_FAULTS", "HardFault"},
  {"ALL_FAULTS", "page-faults"},
  {"COMPACT_CSWITCH", "CSwitch"},
  {"DISPATCHER", "ReadyThread"},
  {"SYSCALL", "SyscallEnter"},
  {"VIRT_ALLOC", "VirtualAlloc+VirtualFree"},
  {"VAMAP", "MapFile+UnMapFile"},
  {"POOL", "PoolAlloc+PoolFree"},
  {"POWER", "PowerIdleStateChange+PowerPerfStateChange"},
  {"PRIORITY", "ThreadSetPriority"},
  {"TIMER", "TimerSetOneShot+TimerSetPeriodic"},
  {"NETWORKTRACE", "NetworkSend+NetworkReceive"},

  {"cpu-clock", "Profile"},
  {"SampledProfile", "Profile"},
  {"PmcInterrupt", "cycles"},
  {"VirtualAllocation", "VirtualAlloc"},
  {"FileCleanup", "FileClose"},
  {"ImageUnload", "UnMapFile"},
  {"ThreadSetBasePriority", "ThreadSetPriority"},
  {"cpu-cycles", "cycles"},
  {"branch-instructions", "branches"},
  {"faults", "page-faults"},
  {"cs", "context-switches"},
  {"migrations", "cpu-migrations"},
});
// clang-format on

bool Matches(std::string_view name, const std::string& pattern) {
  return RE2::FullMatch(std::string(name), "(?i)" + pattern);
}

}  // namespace

std::span<const NamedEvent> NamedEvents() { return kEvents; }

std::span<const EventGroup> EventGroups() { return kGroups; }

bool IsCrash(int signal) {
  constexpr std::array kCrashes = {SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGSYS};
  return std::ranges::count(kCrashes, signal) > 0;
}

bool IsOnlyOnWindows(std::string_view name) {
  return Matches(
      name,
      "(Alpc|Registry|MiniFilter|ThreadPool|HeapRange|PageRange|ThreadDC)[a-z]*|"
      "Reg(CloseKey|CreateKey|Delete|Enumerate|Flush|Kcb|OpenKey|Query|Set|Virtualize)[a-z]*|"
      "Cc(CanIWrite|Flush|LazyWrite|ReadAhead|Workitem|WriteBehind)[a-z]*|"
      "Kernel(Queue|Signal|Sync|WaitSync)[a-z]*|Handle(Create|Close|Duplicate)|"
      "Power(Device|PostSleep|PreSleep|Session|Set|Thermal)[a-z]*|Pool(Alloc|Free)Session|"
      "Heap(Create|Destroy)|ContiguousMemoryGeneration|FileOpEnd|Mark|PagefaultGuard|PageAccess|"
      "PagefileBackedImageMapping|ProfileSetInterval|MEMINFO(_WS)?|MEMORY|FOOTPRINT|REFSET|SESSION|"
      "PERF_COUNTER|DRIVERS|FLT_[a-z_]+|OB_HANDLE|FILENAME");
}

bool IsHeapEvent(std::string_view name) {
  return Matches(name, "Heap((Alloc|Realloc)(ation)?|Free)?");
}

}  // namespace cairn
