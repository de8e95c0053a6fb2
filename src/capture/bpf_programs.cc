#include "capture/bpf_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>

#include "base/error.h"
// The skeleton needs the types of protocol.h.
#include "cairn.skel.h"

namespace cairn {
namespace {

constexpr uint32_t kHandOverRingBytes = 32 << 20;
constexpr uint32_t kAllRingsBytes = 16 << 20;
constexpr uint32_t kLeastRingBytes = 1 << 20;

uint32_t OwnPidNamespace() {
  struct stat status{};
  if (stat("/proc/self/ns/pid", &status) != 0) FailWithErrno("cannot read /proc/self/ns/pid");
  return status.st_ino;
}

[[noreturn]] void FailToLoad(int error_number) {
  if (error_number == EPERM) Fail("loading BPF programs needs root, or CAP_BPF and CAP_PERFMON");
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0) {
    Fail("the kernel has no BTF type information (CONFIG_DEBUG_INFO_BTF)");
  }
  Fail(
      "the kernel refused the BPF programs ({}); they need Linux 6.0 or later, and "
      "CAIRN_BPF_LOG=1 shows the reason",
      ErrnoText(error_number));
}

}  // namespace

void BpfPrograms::Deleter::operator()(cairn_bpf* skeleton) const { cairn_bpf__destroy(skeleton); }
void BpfPrograms::Deleter::operator()(ring_buffer* rings) const { ring_buffer__free(rings); }

BpfPrograms::BpfPrograms(const Target& target, std::span<const Probe> probes,
                         const IngestOptions& options) {
  Load(probes, options);
  tables_ = MappedFile::Shared(bpf_map__fd(skeleton_->maps.tables), sizeof(cairn_fast_tables));
  if (!tables_) FailWithErrno("cannot map the BPF tables");
  CreateRings();
  const uint32_t start = target.from_exec ? CAIRN_START_AT_EXEC : CAIRN_START_NOW;
  for (const pid_t pid : target.pids) {
    if (bpf_map_update_elem(bpf_map__fd(skeleton_->maps.wanted), &pid, &start, BPF_ANY) != 0) {
      FailWithErrno("cannot follow process {}", pid);
    }
  }
  if (cairn_bpf__attach(skeleton_.get()) != 0) FailWithErrno("cannot attach the BPF programs");
  for (size_t index = 0; index < probes.size(); ++index) Attach(probes[index], index);
}

BpfPrograms::~BpfPrograms() = default;

void BpfPrograms::Load(std::span<const Probe> probes, const IngestOptions& options) {
  if (std::getenv("CAIRN_BPF_LOG") == nullptr) libbpf_set_print(nullptr);
  skeleton_.reset(cairn_bpf__open());
  if (!skeleton_) FailWithErrno("cannot open the BPF programs");
  const uint32_t cpu_limit = cpus_.back() + 1;
  ring_bytes_ = std::max<uint32_t>(std::bit_floor(kAllRingsBytes / cpus_.size()), kLeastRingBytes);
  skeleton_->rodata->settings = {
      .pid_namespace = OwnPidNamespace(),
      .recorder_pid = static_cast<uint32_t>(getpid()),
      .max_depth = static_cast<uint32_t>(options.max_depth),
      .plain_frame_pointers = options.sources.IsPlainFramePointers() ? 1U : 0U,
      .slot_count = 2 * cpu_limit,
      .ring_wake_bytes = ring_bytes_ / 16,
      .hand_over_budget_bytes = kHandOverRingBytes / 16 * 15};
  for (size_t index = 0; index < probes.size(); ++index) {
    const Probe& probe = probes[index];
    skeleton_->bss->probes[index].flags = (probe.user_stack ? CAIRN_PROBE_USER_STACK : 0) |
                                          (probe.kernel_stack ? CAIRN_PROBE_KERNEL_STACK : 0);
  }
  bpf_map__set_max_entries(skeleton_->maps.slots, 2 * cpu_limit);
  bpf_map__set_max_entries(skeleton_->maps.rings, cpu_limit);
  bpf_map__set_max_entries(skeleton_->maps.hand_overs, kHandOverRingBytes);
  if (const int result = cairn_bpf__load(skeleton_.get()); result != 0) FailToLoad(-result);
}

void BpfPrograms::CreateRings() {
  const auto on_record = [](void* self, void* data, size_t size) {
    auto& visit = *static_cast<BpfPrograms*>(self)->visit_;
    return visit({static_cast<const uint8_t*>(data), size}) ? 0 : -1;
  };
  rings_.reset(ring_buffer__new(bpf_map__fd(skeleton_->maps.hand_overs), on_record, this, nullptr));
  if (!rings_) FailWithErrno("cannot map a BPF ring");
  std::vector<int> rings;
  for (size_t i = 0; i < cpus_.size(); ++i) {
    rings.push_back(bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0, ring_bytes_, nullptr));
    descriptors_.emplace_back(rings.back());
    if (rings.back() < 0 || ring_buffer__add(rings_.get(), rings.back(), on_record, this) != 0) {
      FailWithErrno("cannot create a BPF ring");
    }
  }
  // Each update of a map of maps waits for a grace period; a batch waits once.
  uint32_t count = rings.size();
  if (bpf_map_update_batch(bpf_map__fd(skeleton_->maps.rings), cpus_.data(), rings.data(), &count,
                           nullptr) != 0) {
    FailWithErrno("cannot install the BPF rings");
  }
}

void BpfPrograms::Attach(const Probe& probe, size_t index) {
  perf_event_attr attributes = probe.attributes;
  attributes.exclude_idle = 1;
  bpf_link_create_opts link_options{.sz = sizeof link_options};
  link_options.perf_event.bpf_cookie = index;
  for (const int cpu : cpus_) {
    FileDescriptor event = TryOpenPerfEvent(attributes, -1, cpu);
    if (!event) FailToOpenPerfEvent(probe.name, attributes);
    FileDescriptor link(bpf_link_create(bpf_program__fd(skeleton_->progs.on_counter), event.get(),
                                        BPF_PERF_EVENT, &link_options));
    if (!link) FailWithErrno("cannot attach to {}", probe.name);
    descriptors_.push_back(std::move(link));
  }
}

int BpfPrograms::ring_descriptor() const { return ring_buffer__epoll_fd(rings_.get()); }

uint64_t BpfPrograms::LostOf(size_t probe) const {
  return std::atomic_ref(skeleton_->bss->lost[probe]).load();
}

void BpfPrograms::SetEnabled(bool enabled) {
  std::atomic_ref(skeleton_->bss->enabled).store(enabled ? 1 : 0);
}

void BpfPrograms::Drain(absl::FunctionRef<bool(Bytes)> visit) {
  visit_ = &visit;
  ring_buffer__consume(rings_.get());
  visit_ = nullptr;
}

}  // namespace cairn
