#pragma once

#include "unwind/architecture.h"

namespace cairn {

// The code that only a new thread runs, after a clone system call at or shortly before `address`.
// It is a root, though a C library without unwind info, such as musl, does not say so.
std::optional<ModuleRange> FindThreadStart(const Image& image, const Architecture& architecture,
                                           ModuleAddress address);

}  // namespace cairn
