#pragma once

#include <absl/container/flat_hash_set.h>

#include "capture/events/tracer.h"
#include "capture/heap/heap_changes.h"
#include "capture/record_source.h"
#include "capture/recorder.h"

namespace cairn {

class ProbeSource;
class ShimSession;

// All of --heap: the shim for a command, and probes for what that cannot see.
class HeapCapture : public Tracer {
 public:
  // The shim is null for running processes. The context must have all other probes by now: if it
  // ends up with none, the shim's source follows the tasks too. Throws an Error.
  HeapCapture(const RecordOptions& options, const Target& target, ShimSession* shim,
              TraceContext& context);
  ~HeapCapture() override;

  bool has_probes() const { return probes_ != nullptr; }
  // There must be a shim. The source must not outlive this.
  std::unique_ptr<RecordSource> OpenShimSource();

  void Start() override;
  void Update() override;
  void Finish(Nanoseconds end) override;

 private:
  void CheckStartedPrograms();
  void CheckShimsGaps();
  // Warns once, and keeps the text in the recording for `cairn heap`.
  void ReportGap(const std::string& text);

  TraceContext& context_;
  ShimSession* session_;
  HeapChanges changes_;
  std::unique_ptr<ProbeSource> probes_;
  uint32_t checked_programs_ = 0;
  absl::flat_hash_set<std::string> checked_paths_;
  size_t blind_programs_ = 0;
  uint32_t checked_gaps_ = 0;
  std::vector<std::string> gaps_;
};

}  // namespace cairn
