#pragma once

#include "analysis/query/selection.h"
#include "profile/builder.h"

namespace cairn {

// A copy with only the selected events, and only the tasks, stacks and texts that they refer to.
// It keeps every kind of event unless the selection names one. Its times count from `from`.
ProfileBuilder Trim(const Profile& profile, const Selection& selection);

// The same for all events of a stretch of time, with those that began before it and last into it.
// These get its first moment as their time. A wait is cut down to what lies inside, and any other
// keeps its whole length. So that the copy need not fit in memory, `take_part` is called whenever
// the builder has many events.
ProfileBuilder TrimToWindow(const Profile& profile, Nanoseconds from, Nanoseconds to,
                            const std::function<void(ProfileBuilder&)>& take_part);

}  // namespace cairn
