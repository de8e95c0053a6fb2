#pragma once

#include <absl/container/flat_hash_set.h>

#include "capture/bpf_programs.h"

struct bpf_object_skeleton;  // NOLINT(readability-identifier-naming)

namespace cairn {

// The BPF readers of runtimes' frames, and the processes that they know. Each is loaded when it is
// first needed. The replay thread owns it.
class BpfInterpreters : public InterpreterReaders {
 public:
  BpfInterpreters(BpfPrograms& programs, Ingest& ingest);
  ~BpfInterpreters() override;

  void Load(ReaderKind kind) override;
  void Publish(uint32_t pid, ReaderKind kind, const void* description) override;
  void Withdraw(uint32_t pid, ReaderKind kind) override;
  uint64_t LostOf(size_t probe) const;
  void ForgetEnded(Nanoseconds now);

 private:
  struct Reader {
    std::shared_ptr<void> skeleton;  // Null until it is loaded.
    __u64* lost = nullptr;           // Null if it counts with the programs that walk.
  };
  // A map from processes to their descriptions.
  struct Table {
    int descriptor = -1;
    absl::flat_hash_set<uint32_t> pids;
  };

  template <typename Skeleton>
  void LoadAs(ReaderKind kind);
  // Loads the counterparts of the programs that walk, and lets those pass events on to them.
  void LoadCounterparts(bpf_object_skeleton& skeleton, std::span<const uint32_t> places);
  Table& TableOf(ReaderKind kind) { return kind == kJavaReader ? jvms_ : interpreters_; }

  BpfPrograms& programs_;
  Ingest& ingest_;
  std::array<Reader, kJavaReader + 1> readers_;
  const bpf_object* first_finishers_ = nullptr;  // The others share its maps.
  Table interpreters_;
  Table jvms_;
  Nanoseconds next_sweep_ = 0;
};

}  // namespace cairn
