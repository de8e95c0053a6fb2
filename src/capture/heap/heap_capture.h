#pragma once

#include <absl/container/flat_hash_set.h>

#include "capture/events/tracer.h"
#include "capture/heap/heap_changes.h"
#include "capture/record_queue.h"
#include "capture/recorder.h"

namespace cairn {

class ProbeSource;
class ShimSession;
class ShimSource;

// All of --heap: the shim for a command, and probes for what that cannot see.
class HeapCapture {
 public:
  // The shim is null for running processes. The context must have all other probes by now: if it
  // ends up with none, this follows the tasks too. Throws an Error.
  HeapCapture(const RecordOptions& options, const Target& target, ShimSession* shim,
              TraceContext& context, RecordQueue& queue);
  ~HeapCapture();

  bool has_probes() const { return probes_ != nullptr; }
  std::vector<int> Descriptors() const;
  StackCounts stack_counts() const;

  void Start();
  void Stop();
  // Once a round, before the other sources.
  void Drain();
  // Whether enough events have come, since it last said so, to be worth writing at once.
  bool TakeNeedToFlush();
  void Finish();

 private:
  void CheckStartedPrograms();

  TraceContext& context_;
  ShimSession* session_;
  HeapChanges changes_;
  std::unique_ptr<ProbeSource> probes_;
  std::unique_ptr<ShimSource> shim_;
  uint64_t flushed_events_ = 0;
  uint32_t checked_programs_ = 0;
  absl::flat_hash_set<std::string> checked_paths_;
  size_t blind_programs_ = 0;
};

}  // namespace cairn
