#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace cairn {

// Where the rule came from that led from a frame to its caller. The numbers are stored in
// recordings.
enum class FrameSource : uint8_t {
  kNone = 0,  // No rule was found, or someone else walked this frame.
  kCfi = 1,
  kFramePointer = 2,
  kSframe = 3,
  kCode = 4,
  kCodeOverCfi = 5,  // From the machine code, which contradicts the unwind info.
  kPdata = 6,
  kGo = 7,
  kRuntime =
      8,  // From a runtime's records of its generated code. A packed frame has kNone instead.
};

inline constexpr std::array<std::string_view, 9> kFrameSourceNames = {
    "none", "cfi", "fp", "sframe", "code", "code_over_cfi", "pdata", "go", "runtime"};

constexpr std::string_view NameOf(FrameSource source) {
  return kFrameSourceNames.at(static_cast<size_t>(source));
}

}  // namespace cairn
