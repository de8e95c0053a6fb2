#pragma once

#include "profile/profile.h"

namespace cairn {

// Grafts each broken stack under its callers, where the whole stacks of its thread show just one
// path to its outermost function, with the same labels. The added frames are Frame::kGrafted.
// A warning of the profile says how many were grafted, or why none was.
void Rejoin(Profile& profile);

}  // namespace cairn
