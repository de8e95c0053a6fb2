#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <span>

#include "capture/bpf/protocol.h"
#include "ingest/wait_joiner.h"
#include "symbols/kernel_namer.h"

namespace cairn {

// Reads the kernel's stacks while recording. They are innermost first.
class KernelFrames {
 public:
  using Frames = std::span<const uint64_t>;

  // Takes a moment, so it is called before the recording starts. The rest needs it.
  void Load();

  // Without the frames of the probe itself.
  Frames WithoutProbe(Frames frames);
  // Says what a wake came from, and drops the frames that an interrupt arrived on. The context
  // decides whether the current thread is to blame. Names, which may be hidden, only add detail.
  WakerKind ClassifyWake(cairn_context context, Frames& frames);

 private:
  enum class Role : uint8_t {
    kOther,
    kProbe,
    kTimer,
    kCpuTimer,
    kEntry,
    kSoftirqLoop,
    kLocalPackets,
    kSend
  };

  Role RoleOf(uint64_t return_address);
  // The index of the innermost frame with this role, or else the number of frames.
  size_t Find(Frames frames, Role role);
  bool DeliversOwnPacket(Frames frames);

  std::unique_ptr<KernelNamer> namer_;
  ModuleRange entry_code_;  // For interrupts, and on x86-64 also for exceptions.
  bool steers_packets_ = false;
  absl::flat_hash_map<uint64_t, Role> roles_;
};

}  // namespace cairn
