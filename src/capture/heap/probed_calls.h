#pragma once

#include <set>

#include "capture/bpf/heap_protocol.h"
#include "capture/heap/heap_changes.h"
#include "capture/heap/probe_sites.h"
#include "capture/probe.h"
#include "shim/byte_picker.h"

namespace cairn {

// Joins the firings of probes on entries and exits into calls, and applies what they did. An exit
// belongs to the calls that began with the same stack pointer.
class ProbedCalls {
 public:
  // Unless `sample_bytes` is zero, it keeps only a sample of the blocks.
  ProbedCalls(Ingest& ingest, HeapChanges& changes, uint64_t sample_bytes);

  void Add(const ProbeSite& site, const cairn_heap_call& call, const RawEvent& event);
  void EndThread(const ExitRecord& exit, bool ends_process);
  // Whether this is seen here, so that the shim's report of it would be a second one.
  bool Covers(TaskId task, heap::Operation operation) const;
  // Calls that ended by jumping to a function without probes.
  uint64_t unseen_results() const { return unseen_results_; }
  // The functions of Shape::kUnknown that were called.
  const std::set<std::string>& unknown_calls() const { return unknown_calls_; }

 private:
  struct Call {
    const AllocatorSpec* function = nullptr;
    std::array<uint64_t, 6> arguments{};
    uint64_t sp = 0;
    StackId stack = 0;
    // The stack as far as its caller, and that one's depth; zero if the stack is broken.
    StackId caller = 0;
    size_t caller_depth = 0;
    bool may_have_jumped = false;
    HeapChanges::Thread changer;
  };
  struct Process {
    HeapChanges::Thread changer;
    bool has_probed_malloc = false;
  };

  void CarryStacks(ProfileCopier& copier);
  Process& ProcessOf(TaskId task, Nanoseconds time);
  void Enter(const AllocatorSpec& function, const cairn_heap_call& registers,
             const RawEvent& event);
  void Leave(Exit exit, const cairn_heap_call& registers, const RawEvent& event);
  void Abandon(Call& call, Nanoseconds time);
  void Apply(Call& call, heap::Change change, Nanoseconds time);
  bool IsWithinRelease(const Call& call, uint32_t tid, const RecentStack& stack) const;
  static bool IsWithin(const Call& inner, const Call& outer, const RecentStack& stack);

  Ingest& ingest_;
  HeapChanges& changes_;
  std::optional<heap::BytePicker> picker_;
  heap::SampledTotals sampled_;
  absl::flat_hash_map<uint32_t, std::vector<Call>> calls_by_tid_;  // In progress; outermost first.
  absl::flat_hash_map<uint32_t, Call> last_release_by_tid_;
  absl::flat_hash_map<uint32_t, Process> process_by_pid_;
  uint64_t unseen_results_ = 0;
  std::set<std::string> unknown_calls_;
};

}  // namespace cairn
