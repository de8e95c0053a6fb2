#pragma once

#include "profile/builder.h"
#include "runtimes/placement.h"

namespace cairn {

// Puts an interpreter's frames between the native ones of stacks. The replay thread owns it.
class RuntimeFrames {
 public:
  explicit RuntimeFrames(ProfileBuilder& builder) : builder_(builder) {}

  // Each frame comes just inside the native one that runs it.
  StackId Insert(StackId native, const RuntimeStack& stack);
  void StartSegment() { ids_ = {}; }

 private:
  FrameId IdOf(const RuntimeFrame& frame);

  ProfileBuilder& builder_;
  absl::flat_hash_map<std::pair<uint64_t, int32_t>, FrameId> ids_;  // By identity and position.
  // Of the stack in hand, innermost first.
  std::vector<StackId> nodes_;
  std::vector<NativeFrame> natives_;
};

}  // namespace cairn
