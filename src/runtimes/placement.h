#pragma once

#include <span>

#include "runtimes/runtime_stack.h"

namespace cairn {

struct NativeFrame {
  ModuleAddress inside;
  bool is_in_interpreter = false;  // In its binary.
  bool is_generated = false;
  bool has_unwind_info = false;
};

struct Placement {
  struct Frame {
    // Of the native frame that runs it, from the innermost. One past the last is outside them all.
    size_t depth = 0;
    const RuntimeFrame* frame = nullptr;
  };

  std::vector<Frame> frames;  // Innermost first.
  bool is_broken = false;     // Some are missing, or their places are in doubt.
};

// For a runtime whose frames cannot be told until the native ones are known.
class OwnPlacer {
 public:
  virtual ~OwnPlacer() = default;
  // The result lasts until the next call.
  virtual Placement Place(const RuntimeStack& stack, std::span<const NativeFrame> natives) = 0;
};

// Finds the place of each of an interpreter's frames among the native ones, which come innermost
// first. The result points into the stack.
Placement Place(const RuntimeStack& stack, std::span<const NativeFrame> natives, bool is_whole);

}  // namespace cairn
