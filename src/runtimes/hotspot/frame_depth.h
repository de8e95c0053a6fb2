#pragma once

#include <absl/functional/function_ref.h>

#include "unwind/architecture.h"

namespace cairn::hotspot {

// How many bytes of its frame, with the return address, a compiled method has at `start`. It
// follows the code to a return, or to a place at which the frame is known to have `full_bytes`.
// Absent if the code leads to neither.
std::optional<int64_t> FrameBytesAt(const Image& code, ModuleAddress start, int64_t full_bytes,
                                    absl::FunctionRef<bool(ModuleAddress)> is_full_after_call);

}  // namespace cairn::hotspot
