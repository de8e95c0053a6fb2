#pragma once

#include "profile/profile.h"

namespace cairn {

// Grafts each broken stack under its callers, where the whole stacks of its thread show just one
// path to its outermost function, with the same labels. The added frames are Frame::kGrafted.
void Rejoin(Profile& profile);

}  // namespace cairn
