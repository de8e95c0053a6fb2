#pragma once

#include "unwind/walk/full_walker.h"

namespace cairn {

enum class ShadowFormat : uint8_t { kCet, kGcs };

// Reads a hardware shadow stack from `pointer` up. `limit` is the end of its mapping.
// The pc at which a signal interrupted a thread is not on it, so the walk has no frame for that.
Walk WalkShadowStack(ShadowFormat format, ProcessAddress pc, ProcessAddress pointer,
                     ProcessAddress limit, const Memory& memory, size_t max_depth);

// The word that the kernel leaves at `slot` when it delivers a signal, before the return address.
uint64_t SignalToken(ShadowFormat format, ProcessAddress slot);

}  // namespace cairn
