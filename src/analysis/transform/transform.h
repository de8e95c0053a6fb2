#pragma once

#include "analysis/query/selection.h"

namespace cairn {

// Rewrites a profile's stacks as the selection's transforms say, so that every analysis and format
// sees the result. `focus` and `ignore` judge the stacks after rejoining and before the rest, so
// the events that they exclude are dropped too. No event is copied: each gets its new stack as it
// is read. Returns what is left of the selection to apply.
Selection Transform(Profile& profile, Selection selection);

}  // namespace cairn
