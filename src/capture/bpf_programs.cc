#include "capture/bpf_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "base/error.h"
#include "base/shortage.h"
#include "capture/bpf/heap_protocol.h"
#include "capture/bpf_details.h"
#include "capture/kernel_layout.h"
#include "capture/preempt_count.h"
#include "capture/running_tasks.h"
// The skeleton needs the types of protocol.h.
#include "cairn.skel.h"

namespace cairn {
namespace {

// Null for a hook.
bpf_program* ProgramOf(const Probe& probe, const cairn_bpf& skeleton) {
  if (!probe.kprobe_function.empty()) return skeleton.progs.on_probed_resume;
  if (probe.hook != Hook::kPerfEvent) return nullptr;
  if (probe.IsTracepoint()) return skeleton.progs.on_tracepoint;
  return probe.uprobe_binary.empty() ? skeleton.progs.on_counter : skeleton.progs.on_uprobe;
}

// The verifier takes long over each program that walks, so only those in use are loaded.
void ChoosePrograms(std::span<const Probe> probes, const cairn_bpf& skeleton) {
  const auto uses = [&](Hook hook) { return std::ranges::count(probes, hook, &Probe::hook) > 0; };
  const auto& programs = skeleton.progs;
  for (bpf_program* program : {programs.on_counter, programs.on_tracepoint, programs.on_uprobe,
                               programs.on_probed_resume}) {
    const auto runs_it = [&](const Probe& probe) { return ProgramOf(probe, skeleton) == program; };
    bpf_program__set_autoload(program, std::ranges::any_of(probes, runs_it));
  }
  for (const auto& [hook, program] :
       {std::pair(Hook::kHeapCall, programs.on_heap_call), {Hook::kSite, programs.on_site}}) {
    const auto first = std::ranges::find(probes, hook, &Probe::hook);
    bpf_program__set_autoload(program, first != probes.end());
    if (first != probes.end() && first->attaches_in_bulk)
      bpf_program__set_expected_attach_type(program,
                                            static_cast<bpf_attach_type>(CAIRN_UPROBE_MULTI));
  }
  bpf_map__set_autocreate(skeleton.maps.sites, uses(Hook::kSite));
  bpf_map__set_autocreate(skeleton.maps.site_sequences, uses(Hook::kSite));
  bpf_program__set_autoload(programs.on_switch, uses(Hook::kSwitchOut));
  bpf_program__set_autoload(programs.on_wake, uses(Hook::kWake));
  bpf_program__set_autoload(programs.on_first_wake, uses(Hook::kWake));
  bpf_program__set_autoload(programs.on_timed_switch, uses(Hook::kResume));
  bpf_program__set_autoload(
      programs.on_resume, uses(Hook::kResume) && !bpf_program__autoload(programs.on_probed_resume));
  bpf_map__set_autocreate(skeleton.maps.blocked_since, uses(Hook::kResume));
  bpf_map__set_autocreate(skeleton.maps.block_pickers, uses(Hook::kResume));
  bpf_program__set_autoload(programs.on_call_entry, uses(Hook::kCallEntry));
  bpf_program__set_autoload(programs.on_call_exit, uses(Hook::kCallExit));
  bpf_program__set_autoload(programs.on_task_listed, uses(Hook::kTaskList));
  bpf_program__set_autoattach(programs.on_task_listed, false);
  for (bpf_program* program = nullptr;
       (program = bpf_object__next_program(skeleton.obj, program)) != nullptr;) {
    if (bpf_map* finisher = FinisherMapOf(*skeleton.obj, *program))
      bpf_map__set_autocreate(finisher, bpf_program__autoload(program));
  }
}

// A virtual machine can have hundreds of possible CPUs, and the slots of each take time to clear.
uint32_t ChooseCpuLimit() {
  constexpr int kMostAdded = 16;
  return std::min(PossibleCpus().back(), PresentCpus().back() + kMostAdded) + 1;
}

[[noreturn]] void FailToLoad(int error_number) {
  if (error_number == EPERM)
    Fail("loading BPF programs needs root, or CAP_BPF and CAP_PERFMON{}",
         KernelSetting("perf_event_paranoid") > 2
             ? ", and at this kernel.perf_event_paranoid CAP_SYS_ADMIN"
             : "");
  if (IsShortage(error_number)) Fail("cannot load the BPF programs: {}", ErrnoText(error_number));
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0) {
    Fail("the kernel has no BTF type information (CONFIG_DEBUG_INFO_BTF)");
  }
  Fail(
      "the kernel refused the BPF programs ({}); Linux 6.1 is the oldest known to take them, and "
      "CAIRN_BPF_LOG=1 shows the reason",
      ErrnoText(error_number));
}

}  // namespace

bpf_map* FinisherMapOf(const bpf_object& object, const bpf_program& program) {
  const std::string name = bpf_program__name(&program) + std::string("_finisher");
  return bpf_object__find_map_by_name(&object, name.c_str());
}

void BpfPrograms::Deleter::operator()(cairn_bpf* skeleton) const { cairn_bpf__destroy(skeleton); }

BpfPrograms::BpfPrograms(const Target& target, std::span<const Probe> probes,
                         const IngestOptions& options, const Footprint& footprint)
    : cpu_limit_(ChooseCpuLimit()),
      sizes_(ChooseBpfSizes(target, probes, cpus_.size(), footprint)) {
  if (probes.size() > CAIRN_MAX_PROBES) Fail("it takes at most {} probes", +CAIRN_MAX_PROBES);
  Load(target, probes, options);
  tables_ = MappedFile::Shared(bpf_map__fd(skeleton_->maps.tables), sizes_.table_bytes());
  excerpts_ =
      MappedFile::Shared(bpf_map__fd(skeleton_->maps.excerpts), sizeof(cairn_excerpt_tables));
  if (!tables_ || !excerpts_) FailWithErrno("cannot map the BPF tables");
  CreateRings();
  const uint32_t start = target.from_exec ? CAIRN_START_AT_EXEC : CAIRN_START_NOW;
  for (const auto [pid, tid] : target.tasks) {
    if (target.all_processes || pid != tid) continue;
    if (bpf_map_update_elem(bpf_map__fd(skeleton_->maps.wanted), &pid, &start, BPF_ANY) != 0) {
      FailWithErrno("cannot follow process {}", pid);
    }
  }
  if (cairn_bpf__attach(skeleton_.get()) != 0) FailWithErrno("cannot attach the BPF programs");
  for (size_t index = 0; index < probes.size(); ++index) Attach(probes[index], index);
}

BpfPrograms::~BpfPrograms() = default;

void BpfPrograms::Load(const Target& target, std::span<const Probe> probes,
                       const IngestOptions& options) {
  if (std::getenv("CAIRN_BPF_LOG") == nullptr) libbpf_set_print(nullptr);
  kernel_layout_ = FileDescriptor(memfd_create("cairn-layout", MFD_CLOEXEC));
  const std::string layout_path = PathInProc(kernel_layout_);
  const bpf_object_open_opts how{.sz = sizeof how, .btf_custom_path = layout_path.c_str()};
  if (kernel_layout_) skeleton_.reset(cairn_bpf__open_opts(&how));
  if (!skeleton_) FailWithErrno("cannot open the BPF programs");
  if (!WriteKernelLayout(*bpf_object__btf(skeleton_->obj), kernel_layout_)) FailToLoad(errno);
  skeleton_->rodata->settings = {
      .pid_namespace = OwnPidNamespace(),
      .recorder_pid = static_cast<uint32_t>(getpid()),
      .all_processes = target.all_processes ? 1U : 0U,
      .running_processes = target.from_exec ? 0U : 1U,
      .max_depth = static_cast<uint32_t>(options.max_depth),
      .plain_frame_pointers = options.sources.IsPlainFramePointers() ? 1U : 0U,
      .command_lines = options.command_lines ? 1U : 0U,
      .cgroups = BpfSeesCgroupsAsProcDoes() ? 1U : 0U,
      .cpu_limit = cpu_limit_,
      .table_entries = sizes_.table_entries,
      .ring_wake_bytes = sizes_.cpu_ring_bytes / 16,
      .hand_over_budget_bytes = sizes_.hand_over_ring_bytes / 16 * 15};
  const bool whole_machine = target.all_processes && InFirstPidNamespace();
  for (size_t index = 0; index < probes.size(); ++index) {
    Configure(probes[index], index, whole_machine && probes[index].IsTracepoint());
  }
  ChoosePrograms(probes, *skeleton_);
  bpf_map__set_value_size(skeleton_->maps.tables, sizes_.table_bytes());
  bpf_map__set_max_entries(skeleton_->maps.slots, CountSlots());
  bpf_map__set_max_entries(skeleton_->maps.wanted,
                           target.all_processes ? 1 : target.tasks.size() + 1);
  bpf_map__set_max_entries(skeleton_->maps.rings, cpu_limit_);
  bpf_map__set_max_entries(skeleton_->maps.hand_overs, sizes_.hand_over_ring_bytes);
  if (const int result = cairn_bpf__load(skeleton_.get()); result != 0) FailToLoad(-result);
}

void BpfPrograms::Configure(const Probe& probe, uint16_t index, bool with_idle_task) {
  const auto flags = static_cast<uint8_t>((probe.user_stack ? CAIRN_PROBE_USER_STACK : 0) |
                                          (probe.kernel_stack ? CAIRN_PROBE_KERNEL_STACK : 0) |
                                          (with_idle_task ? CAIRN_PROBE_IDLE_TASK : 0) |
                                          (probe.any_task ? CAIRN_PROBE_ANY_TASK : 0));
  skeleton_->bss->probes[index] = {flags, probe.path_argument, probe.payload_bytes,
                                   probe.extent_offset, probe.stride};
  cairn_hooks& hooks = skeleton_->bss->hooks;
  const uint16_t number = index + 1;
  if (probe.hook == Hook::kSwitchOut) hooks.switch_out = number;
  if (probe.hook == Hook::kSwitchIn) hooks.switch_in = number;
  if (probe.hook == Hook::kResume) {
    hooks.resume = number;
    skeleton_->rodata->settings.resumes_in_second = probe.resumes_in_second;
  }
  if (probe.hook == Hook::kWake) {
    hooks.wake = number;
    if (probe.kernel_stack) skeleton_->rodata->settings.preempt_count = DescribePreemptCount();
  }
  for (const uint16_t call : probe.system_calls) {
    (probe.hook == Hook::kCallEntry ? hooks.call_entries : hooks.call_exits)[call] = number;
  }
}

void BpfPrograms::AddRing(int descriptor, size_t bytes, const FileDescriptor& wakes) {
  // A ring is readable whenever it holds a record, so only the edges tell of a wake.
  epoll_event edges{.events = EPOLLIN | EPOLLET};
  if (descriptor < 0 || epoll_ctl(wakes.get(), EPOLL_CTL_ADD, descriptor, &edges) != 0) {
    FailWithErrno("cannot create a BPF ring");
  }
  rings_.emplace_back(descriptor, bytes);
}

void BpfPrograms::CreateRings() {
  cpu_wakes_ = FileDescriptor(epoll_create1(EPOLL_CLOEXEC));
  hand_over_wakes_ = FileDescriptor(epoll_create1(EPOLL_CLOEXEC));
  AddRing(bpf_map__fd(skeleton_->maps.hand_overs), sizes_.hand_over_ring_bytes, hand_over_wakes_);
  CreateCpuRings(cpus_);
}

void BpfPrograms::CreateCpuRings(std::span<const int> cpus) {
  std::vector<int> rings;
  for (size_t i = 0; i < cpus.size(); ++i) {
    rings.push_back(
        bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0, sizes_.cpu_ring_bytes, nullptr));
    descriptors_.emplace_back(rings.back());
    AddRing(rings.back(), sizes_.cpu_ring_bytes, cpu_wakes_);
  }
  // Each update of a map of maps waits for a grace period; a batch waits once.
  uint32_t count = rings.size();
  if (bpf_map_update_batch(bpf_map__fd(skeleton_->maps.rings), cpus.data(), rings.data(), &count,
                           nullptr) != 0) {
    FailWithErrno("cannot install the BPF rings");
  }
}

void BpfPrograms::Attach(const Probe& probe, size_t index) {
  if (probe.on_loaded) {
    const auto& programs = skeleton_->progs;
    const bpf_program* uprobe =
        probe.hook == Hook::kSite ? programs.on_site : programs.on_heap_call;
    probe.on_loaded(
        bpf_program__fd(probe.hook == Hook::kTaskList ? programs.on_task_listed : uprobe), index);
  }
  if (probe.on_site_map) probe.on_site_map(bpf_map__fd(skeleton_->maps.sites));
  const bpf_program* program = ProgramOf(probe, *skeleton_);
  if (program == nullptr) return;
  // A program on a tracepoint or a uprobe runs on every CPU, whatever the state of its event.
  const bool is_counter = program == skeleton_->progs.on_counter;
  for (const int cpu : std::span(cpus_).first(is_counter ? cpus_.size() : 1))
    AttachOn(cpu, probe, index);
}

void BpfPrograms::AttachOn(int cpu, const Probe& probe, size_t index) {
  const bpf_program* program = ProgramOf(probe, *skeleton_);
  const bool is_counter = program == skeleton_->progs.on_counter;
  perf_event_attr attributes = probe.Attributes();
  attributes.exclude_idle = probe.CanExcludeIdle() ? 1 : 0;
  attributes.disabled = is_counter ? 0 : 1;
  if (is_counter && IsForOtherCores(attributes, cpu)) return;
  const FileDescriptor event = TryOpenPerfEvent(attributes, kEveryProcess, cpu);
  if (!event) FailToOpenPerfEvent(probe.name, attributes, true);
  bpf_link_create_opts link_options{.sz = sizeof link_options};
  link_options.perf_event.bpf_cookie = index;
  FileDescriptor link(
      bpf_link_create(bpf_program__fd(program), event.get(), BPF_PERF_EVENT, &link_options));
  if (!link) FailWithErrno("cannot attach to {}", probe.name);
  if (!is_counter) return descriptors_.push_back(std::move(link));
  std::optional<PerfRing> ring = PerfRing::TryMap(event.get(), getpagesize());
  if (!ring) FailToMapPerfRing();
  counters_.push_back({cpu, std::move(link), *std::move(ring)});
}

void BpfPrograms::AddCpu(int cpu, std::span<const Probe> probes) {
  if (std::cmp_greater_equal(cpu, cpu_limit_))
    Fail("too many CPUs have been added since the start; record again");
  if (std::ranges::count(cpus_, cpu) == 0) {
    CreateCpuRings({&cpu, 1});
    cpus_.push_back(cpu);
  }
  std::erase_if(counters_, [&](const Counter& counter) { return counter.cpu == cpu; });
  for (size_t index = 0; index < probes.size(); ++index) {
    if (ProgramOf(probes[index], *skeleton_) == skeleton_->progs.on_counter)
      AttachOn(cpu, probes[index], index);
  }
}

void BpfPrograms::AcknowledgeWakes() {
  std::vector<epoll_event> events(rings_.size());
  for (const int wakes : {cpu_wakes_.get(), hand_over_wakes_.get()})
    epoll_wait(wakes, events.data(), static_cast<int>(events.size()), 0);
}

uint64_t BpfPrograms::LostOf(size_t probe) const {
  return std::atomic_ref(skeleton_->bss->lost[probe]).load();
}

uint64_t BpfPrograms::TakeThrottles() {
  uint64_t count = 0;
  for (Counter& counter : counters_) {
    counter.ring.Drain([&](Bytes record) {
      count += IsThrottle(record) ? 1 : 0;
      return true;
    });
  }
  return count;
}

uint64_t BpfPrograms::CountSkipped() const {
  uint64_t count = 0;
  for (bpf_program* program = nullptr;
       (program = bpf_object__next_program(skeleton_->obj, program)) != nullptr;) {
    // The first only keeps the tables fresh. For the others, see bpf/second_chances.h.
    const auto& programs = skeleton_->progs;
    if (program == programs.on_mappings_unlocked || program == programs.on_fork ||
        program == programs.on_exec)
      continue;
    bpf_prog_info info{};
    uint32_t size = sizeof info;
    if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
      count += info.recursion_misses;
  }
  return count;
}

uint64_t BpfPrograms::CountUnfollowed() const {
  return std::atomic_ref(skeleton_->bss->unfollowed).load();
}

uint64_t BpfPrograms::CountLostMoves() const {
  return std::atomic_ref(skeleton_->bss->lost_moves).load();
}

FileDescriptor BpfPrograms::ShareNamingProgram() const {
  return FileDescriptor(fcntl(bpf_program__fd(skeleton_->progs.name_address), F_DUPFD_CLOEXEC, 0));
}

const bpf_object& BpfPrograms::object() const { return *skeleton_->obj; }

const cairn_settings& BpfPrograms::settings() const { return skeleton_->rodata->settings; }

void BpfPrograms::UseFinishers() { std::atomic_ref(skeleton_->bss->has_finishers).store(1); }

void BpfPrograms::UseJavaWalkers() { std::atomic_ref(skeleton_->bss->has_java_walkers).store(1); }

int BpfPrograms::variables_descriptor() const { return bpf_map__fd(skeleton_->maps.bss); }

uint32_t& BpfPrograms::pid_to_hold() { return skeleton_->bss->pid_to_hold; }

void BpfPrograms::SetLabelUse(uint32_t generation, bool has_labels) {
  std::atomic_ref use(skeleton_->bss->label_use[generation % CAIRN_FAST_SPACES]);
  const uint64_t wanted = uint64_t{generation} << 1 | (has_labels ? 1 : 0);
  if (use.load() != wanted) use.store(wanted);
}

void BpfPrograms::SetStride(size_t probe, uint16_t stride) {
  std::atomic_ref known(skeleton_->bss->probes[probe].stride);
  if (known.load() != stride) known.store(stride);
}

void BpfPrograms::SetEnabled(bool enabled) {
  std::atomic_ref(skeleton_->bss->enabled).store(enabled ? 1 : 0);
}

}  // namespace cairn
