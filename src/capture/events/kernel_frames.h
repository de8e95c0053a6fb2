#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <span>

#include "ingest/wait_joiner.h"
#include "symbols/kernel_namer.h"

namespace cairn {

// Reads the kernel's stacks while recording. They are innermost first.
class KernelFrames {
 public:
  using Frames = std::span<const uint64_t>;

  // Takes a moment, so it is called before the recording starts. The rest needs it.
  void Load();

  // The entry points for interrupts.
  ModuleRange interrupt_code() const { return interrupt_code_; }
  // Without the frames of the probe itself.
  Frames WithoutProbe(Frames frames);
  // Says what a wake came from, and drops the frames that an interrupt arrived on.
  WakerKind ClassifyWake(Frames& frames);

 private:
  enum class Role : uint8_t { kOther, kProbe, kTimer };

  Role RoleOf(uint64_t return_address);

  std::unique_ptr<KernelNamer> namer_;
  ModuleRange interrupt_code_;
  absl::flat_hash_map<uint64_t, Role> roles_;
};

}  // namespace cairn
