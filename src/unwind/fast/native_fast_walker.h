#pragma once

#include <memory>

#include "unwind/fast/fast_format.h"
#include "unwind/walk/full_walker.h"

namespace cairn {

WalkedFrame UnpackFrame(uint64_t packed);

// The fast walker, compiled for this process, to hold it against the full walker.
class NativeFastWalker {
 public:
  explicit NativeFastWalker(const cairn_fast_tables& tables);
  ~NativeFastWalker();

  // Absent if the walk would be handed over.
  std::optional<Walk> WalkStack(const Registers& registers, const Memory& memory,
                                uint32_t generation, size_t max_depth);

  struct State;

 private:
  const cairn_fast_tables& tables_;
  std::unique_ptr<State> state_;
};

}  // namespace cairn
