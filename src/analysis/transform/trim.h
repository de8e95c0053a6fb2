#pragma once

#include "analysis/query/selection.h"
#include "profile/builder.h"

namespace cairn {

// A copy with only the selected events, and only the tasks, stacks and texts that they refer to.
// It keeps every kind of event unless the selection names one. Its times count from `from`.
ProfileBuilder Trim(const Profile& profile, const Selection& selection);

}  // namespace cairn
