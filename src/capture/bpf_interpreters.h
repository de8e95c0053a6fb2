#pragma once

#include <absl/container/flat_hash_set.h>

#include "capture/bpf_programs.h"

struct bpf_object_skeleton;  // NOLINT(readability-identifier-naming)
struct java_bpf;             // NOLINT(readability-identifier-naming)
struct finishers_bpf;        // NOLINT(readability-identifier-naming)

namespace cairn {

// The BPF readers of interpreters' frames, and the processes that they know. They are loaded when
// they are first needed. The replay thread owns it.
class BpfInterpreters : public InterpreterReaders {
 public:
  BpfInterpreters(BpfPrograms& programs, Ingest& ingest);
  ~BpfInterpreters() override;

  void Load() override;
  void Publish(uint32_t pid, const Interpreter* interpreter) override;
  void LoadForJava() override;
  void PublishJvm(uint32_t pid, const cairn_hotspot_process* jvm) override;
  uint64_t LostOf(size_t probe) const;
  void ForgetEnded(Nanoseconds now);

 private:
  struct Deleter {
    void operator()(finishers_bpf* skeleton) const;
    void operator()(java_bpf* skeleton) const;
  };

  // Loads the counterparts of the programs that walk, and lets those pass events on to them.
  void LoadCounterparts(bpf_object_skeleton& skeleton, cairn_counterpart kind);

  BpfPrograms& programs_;
  Ingest& ingest_;
  std::unique_ptr<finishers_bpf, Deleter> skeleton_;
  std::unique_ptr<java_bpf, Deleter> java_;
  absl::flat_hash_set<uint32_t> published_;
  absl::flat_hash_set<uint32_t> published_jvms_;
  Nanoseconds next_sweep_ = 0;
};

}  // namespace cairn
