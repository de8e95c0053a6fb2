#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <vector>

#include "capture/bpf/protocol.h"
#include "capture/perf_event.h"
#include "capture/probe.h"
#include "capture/target.h"

struct cairn_bpf;
struct ring_buffer;

namespace cairn {

// The loaded BPF programs with their maps, rings and attachments. All of it is held by
// descriptors, so the kernel removes it however the recorder ends.
class BpfPrograms {
 public:
  // Throws an Error that says why the programs do not load.
  BpfPrograms(const Target& target, std::span<const Probe> probes, const IngestOptions& options);
  ~BpfPrograms();

  cairn_fast_tables& tables() const {
    return *reinterpret_cast<cairn_fast_tables*>(tables_.data());
  }
  int ring_descriptor() const;
  uint64_t LostOf(size_t probe) const;

  void SetEnabled(bool enabled);
  // Visits the records that wait, until `visit` returns false.
  void Drain(absl::FunctionRef<bool(Bytes)> visit);

 private:
  struct Deleter {
    void operator()(cairn_bpf* skeleton) const;
    void operator()(ring_buffer* rings) const;
  };

  void Load(const Target& target, std::span<const Probe> probes, const IngestOptions& options);
  void Configure(const Probe& probe, uint16_t index, bool with_idle_task);
  void CreateRings();
  void Attach(const Probe& probe, size_t index);

  std::vector<int> cpus_ = OnlineCpus();
  uint32_t ring_bytes_ = 0;
  std::unique_ptr<cairn_bpf, Deleter> skeleton_;
  MappedFile tables_;
  std::vector<FileDescriptor> descriptors_;
  std::unique_ptr<ring_buffer, Deleter> rings_;
  absl::FunctionRef<bool(Bytes)>* visit_ = nullptr;
};

}  // namespace cairn
