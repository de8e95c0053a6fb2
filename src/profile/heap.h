#pragma once

#include "profile/profile.h"

// Heap events. A recorder cannot wait for an allocation's end, so it stores allocations and
// releases as two kinds. A finished profile has them joined: one row for each allocation.
namespace cairn {

inline constexpr std::string_view kHeapEvent = "Heap";
// Beside these, a joined row has kBytesField, kReleasedField and kCountField. An allocation that
// was released in parts has a row for each part, and a count of 1 in the part that lived longest.
inline constexpr std::string_view kHeapField = "heap";
inline constexpr std::string_view kAddressField = "address";
// Until the release, or else the end of the process or of the recording.
inline constexpr std::string_view kLifetimeField = "lifetime";
inline constexpr std::string_view kReleaseThreadField = "release_thread";
inline constexpr std::string_view kReleaseStackField = "release_stack";
inline constexpr int64_t kNeverReleased = INT64_MAX;

// Its values are bytes, heap and address. Rows must be added in time order.
EventKind StoredAllocationKind();
// Its values are the allocation's row, and the bytes if they are only a part of it, or else zero.
// With kProcessEnded for a row, the second value is when the thread's process ended.
EventKind StoredReleaseKind();
inline constexpr int64_t kProcessEnded = -1;

// Replaces the two stored kinds, if the profile has them, with the joined one. Later kinds move up.
// Throws an Error if a release does not fit its allocation.
void JoinHeapEvents(Profile& profile);

}  // namespace cairn
