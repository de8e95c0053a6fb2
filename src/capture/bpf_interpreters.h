#pragma once

#include <absl/container/flat_hash_set.h>

#include "capture/bpf_programs.h"

struct finishers_bpf;  // NOLINT(readability-identifier-naming)

namespace cairn {

// The BPF readers of interpreters' frames, and the processes that they know. They are loaded when
// they are first needed. The replay thread owns it.
class BpfInterpreters : public InterpreterReaders {
 public:
  BpfInterpreters(BpfPrograms& programs, Ingest& ingest);
  ~BpfInterpreters() override;

  void Load() override;
  void Publish(uint32_t pid, const Interpreter* interpreter) override;
  uint64_t LostOf(size_t probe) const;
  void ForgetEnded(Nanoseconds now);

 private:
  struct Deleter {
    void operator()(finishers_bpf* skeleton) const;
  };

  BpfPrograms& programs_;
  Ingest& ingest_;
  std::unique_ptr<finishers_bpf, Deleter> skeleton_;
  absl::flat_hash_set<uint32_t> published_;
  Nanoseconds next_sweep_ = 0;
};

}  // namespace cairn
