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
// A key of Profile::facts: what the recorder could not see, one line for each thing.
inline constexpr std::string_view kHeapGapsFact = "heap_gaps";
// Another: the bytes for each sample, if not every allocation was recorded.
inline constexpr std::string_view kHeapSampleFact = "heap_sample_bytes";

// A reading of what a traced process has in RAM. It holds until the next; that at its end is zero.
inline constexpr std::string_view kResidentEvent = "Resident";
enum ResidentValue : uint8_t { kResidentBytes, kAnonymousBytes };

// Rows must be added in time order. They are numbered in that order, through the whole recording.
EventKind StoredAllocationKind();
enum AllocationValue : uint8_t { kAllocatedBytes, kAllocatedHeap, kAllocatedAddress };

// A recording of samples has this kind instead. Each row has one more value: how many allocations
// it stands for. Its bytes are those of all of them.
EventKind StoredSampleKind();
inline constexpr size_t kSampledCount = kAllocatedAddress + 1;
bool HoldsStoredAllocations(const EventKind& kind);

// Its values are the allocation's number, and the bytes if they are only a part of it, or else
// zero. With kProcessEnded for a number, the second value is when the thread's process ended.
EventKind StoredReleaseKind();
enum ReleaseValue : uint8_t { kReleasedAllocation, kReleasedPart };
inline constexpr int64_t kProcessEnded = -1;

// A joined row has an allocation's values, and then these.
enum JoinedValue : uint8_t {
  kJoinedReleased = kAllocatedAddress + 1,
  kJoinedLifetime,
  kJoinedCount,
  kJoinedThread,
  kJoinedStack,
  kJoinedValues,
};

// Numbers a segment's stored allocations from `first`. Throws an Error if a release is of a later
// one.
void NumberAllocations(Profile& segment, uint64_t first);

// Replaces the two stored kinds, if the profile has them, with the joined one. Later kinds move up.
// The rows are joined only as they are read. `process_ends` says, by ProcessId, until when each
// process is known to have lived; by default it is the end of the recording.
void JoinHeapEvents(Profile& profile, std::vector<Nanoseconds> process_ends = {});

}  // namespace cairn
