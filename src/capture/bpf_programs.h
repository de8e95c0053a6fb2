#pragma once

#include <memory>
#include <vector>

#include "capture/bpf/protocol.h"
#include "capture/bpf_ring.h"
#include "capture/bpf_sizes.h"
#include "capture/perf_event.h"
#include "capture/probe.h"
#include "capture/target.h"
#include "unwind/excerpts/excerpt_format.h"

struct bpf_map;      // NOLINT(readability-identifier-naming)
struct bpf_program;  // NOLINT(readability-identifier-naming)
struct bpf_object;   // NOLINT(readability-identifier-naming)
struct cairn_bpf;    // NOLINT(readability-identifier-naming)

namespace cairn {

// The map through which a program passes its events on; null if it never does.
bpf_map* FinisherMapOf(const bpf_object& object, const bpf_program& program);

// The loaded BPF programs with their maps, rings and attachments. All of it is held by
// descriptors, so the kernel removes it however the recorder ends.
class BpfPrograms {
 public:
  // Throws an Error that says why the programs do not load.
  BpfPrograms(const Target& target, std::span<const Probe> probes, const IngestOptions& options,
              const Footprint& footprint);
  ~BpfPrograms();

  const BpfSizes& sizes() const { return sizes_; }
  cairn_fast_tables& tables() const {
    return *reinterpret_cast<cairn_fast_tables*>(tables_.data());
  }
  cairn_excerpt_tables& excerpts() const {
    return *reinterpret_cast<cairn_excerpt_tables*>(excerpts_.data());
  }
  BpfRing& hand_over_ring() { return rings_.front(); }
  std::span<BpfRing> cpu_rings() { return std::span(rings_).subspan(1); }
  // Each is readable from when a program asks for the recorder, until AcknowledgeWakes.
  int cpu_rings_descriptor() const { return cpu_wakes_.get(); }
  int hand_over_descriptor() const { return hand_over_wakes_.get(); }
  void AcknowledgeWakes();
  uint64_t LostOf(size_t probe) const;
  // These are described in profile/losses.h. The first counts from its last call.
  uint64_t TakeThrottles();
  uint64_t CountSkipped() const;
  uint64_t CountUnfollowed() const;
  uint64_t CountLostMoves() const;

  // That of bpf/kernel_names.h. It works after all the rest has gone.
  FileDescriptor ShareNamingProgram() const;

  // For BpfInterpreters, whose programs share maps, settings and the kernel's layout with these.
  const bpf_object& object() const;
  const cairn_settings& settings() const;
  const FileDescriptor& kernel_layout() const { return kernel_layout_; }
  uint32_t CountSlots() const { return CAIRN_SLOTS_PER_CPU * cpu_limit_; }
  void UseFinishers();
  void UseJavaWalkers();
  int variables_descriptor() const;

  // See RecordSource::AddCpu.
  void AddCpu(int cpu, std::span<const Probe> probes);

  uint32_t& pid_to_hold();
  void SetLabelUse(uint32_t generation, bool has_labels);
  void SetStride(size_t probe, uint16_t stride);
  void SetEnabled(bool enabled);

 private:
  struct Deleter {
    void operator()(cairn_bpf* skeleton) const;
  };

  struct Counter {
    int cpu = 0;
    FileDescriptor link;
    PerfRing ring;  // It gets no samples, but tells of throttling.
  };

  void Load(const Target& target, std::span<const Probe> probes, const IngestOptions& options);
  void Configure(const Probe& probe, uint16_t index, bool with_idle_task);
  void CreateRings();
  void CreateCpuRings(std::span<const int> cpus);
  void AddRing(int descriptor, size_t bytes, const FileDescriptor& wakes);
  void Attach(const Probe& probe, size_t index);
  void AttachOn(int cpu, const Probe& probe, size_t index);

  std::vector<int> cpus_ = OnlineCpus();  // Those that have a ring.
  const uint32_t cpu_limit_;
  const BpfSizes sizes_;
  std::unique_ptr<cairn_bpf, Deleter> skeleton_;
  FileDescriptor kernel_layout_;
  MappedFile tables_;
  MappedFile excerpts_;
  std::vector<FileDescriptor> descriptors_;
  FileDescriptor cpu_wakes_;
  FileDescriptor hand_over_wakes_;
  std::vector<BpfRing> rings_;
  std::vector<Counter> counters_;
};

}  // namespace cairn
