#pragma once

#include <future>
#include <list>

#include "capture/events/tracer.h"
#include "capture/heap/probe_links.h"
#include "capture/heap/probed_calls.h"

namespace cairn {

// The heap events that come through uprobes. It adds its probes to the context, and attaches them
// itself once the kernel capture has loaded their program.
class ProbeSource {
 public:
  // The probes of a command go into every process that maps their binary, so that children have
  // them from their start. Those of running processes are in libc, where they would slow the whole
  // machine, and so go into each followed process.
  ProbeSource(std::vector<ProbeSite> sites, const Target& target, bool per_process,
              TraceContext& context, HeapChanges& changes, uint64_t sample_bytes);

  const ProbedCalls& calls() const { return calls_; }
  // Whether a process was without probes at some time, because one of its threads had ended.
  bool has_lapsed() const { return has_lapsed_; }
  // Throws an Error if the kernel refuses.
  void Start();
  // Attaches to the processes that have appeared.
  void Update();

 private:
  struct Links {
    std::vector<FileDescriptor> open;
    std::optional<uint32_t> thread;  // They stop working when it ends.
  };

  void AddProbe(bool with_stack, KindId kind);
  void MakeGroups();
  std::optional<Links> Attach(pid_t pid);
  void Close(Links links);
  void OnExit(const ExitRecord& exit);

  std::vector<ProbeSite> sites_;
  bool per_process_;
  bool in_bulk_;
  TraceContext& context_;
  ProbedCalls calls_;
  int program_ = -1;
  std::array<uint16_t, 2> probe_indexes_{};  // Without a stack, and with one.
  std::vector<ProbeGroup> groups_;
  absl::flat_hash_map<pid_t, Links> links_by_pid_;
  std::list<std::future<void>> closing_;
  bool warned_of_children_ = false;
  bool has_lapsed_ = false;
};

}  // namespace cairn
