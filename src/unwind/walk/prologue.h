#pragma once

#include "unwind/architecture.h"

namespace cairn {

// Whether code nearby saves the frame pointer in a new frame, and can be reached from `address`
// without moving the stack pointer. Then the function has no frame yet.
bool LeadsToPrologue(const Image& image, const Architecture& architecture, ModuleAddress address);

}  // namespace cairn
