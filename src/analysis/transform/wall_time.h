#pragma once

#include "profile/profile.h"

namespace cairn {

inline constexpr std::string_view kWallEvent = "Wall";
// The innermost frames of the time off a CPU.
inline constexpr std::string_view kBlockedFrame = "[blocked]";
inline constexpr std::string_view kReadyFrame = "[ready]";

// Whether `--weight wall` with this `--event` asks for that kind. Some formats bring their own.
bool NeedsWallEvents(const Profile& profile, const std::string& event);

// The kind that AddWallEvents adds. Absent if it would fail.
std::optional<EventKind> WallKindOf(const Profile& profile);

// Adds a kind with a row for each stretch of running, ready or blocked time, from the CPU samples
// and the switches. Its fields are kWallField, the state, the lock and any tags. No event is
// copied. Throws an Error if the profile has no time off the CPU.
void AddWallEvents(Profile& profile);

}  // namespace cairn
