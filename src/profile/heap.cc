#include "profile/heap.h"

#include <algorithm>

#include "base/error.h"
#include "profile/heap_joiner.h"

namespace cairn {
namespace {

Field FieldOf(std::string_view name, FieldType type) { return {std::string(name), type}; }

EventKind JoinedHeapKind() {
  EventKind kind = StoredAllocationKind();
  kind.fields.insert(
      kind.fields.end(),
      {FieldOf(kReleasedField, FieldType::kDuration), FieldOf(kLifetimeField, FieldType::kDuration),
       FieldOf(kCountField, FieldType::kNumber), FieldOf(kReleaseThreadField, FieldType::kThread),
       FieldOf(kReleaseStackField, FieldType::kStack)});
  return kind;
}

std::optional<KindId> FindKind(const Profile& profile, const EventKind& kind) {
  const auto found = std::ranges::find(profile.events, kind, &EventSet::kind);
  if (found == profile.events.end()) return std::nullopt;
  return found - profile.events.begin();
}

std::optional<KindId> FindStoredAllocations(const Profile& profile) {
  const std::optional<KindId> exact = FindKind(profile, StoredAllocationKind());
  return exact ? exact : FindKind(profile, StoredSampleKind());
}

// Takes a kind out of the profile. Its losses count for the kind `heir`.
EventSet RemoveKind(Profile& profile, KindId kind, KindId heir) {
  EventSet removed = std::move(profile.events[kind]);
  profile.events.erase(profile.events.begin() + kind);
  for (Loss& loss : profile.losses) {
    if (loss.kind == kind) loss.kind = heir;
    if (loss.kind > kind) --loss.kind;
  }
  return removed;
}

// Moves the rows of another kind, if the profile has it, to the stored allocations.
void Absorb(Profile& profile, const EventKind& kind) {
  const KindId stored = *FindStoredAllocations(profile);
  const std::optional<KindId> other = FindKind(profile, kind);
  if (!other || other == stored) return;
  std::ranges::copy(profile.events[*other].blocks,
                    std::back_inserter(profile.events[stored].blocks));
  RemoveKind(profile, *other, stored);
}

}  // namespace

EventKind StoredAllocationKind() {
  return {std::string(kHeapEvent),
          {FieldOf(kBytesField, FieldType::kBytes), FieldOf(kHeapField, FieldType::kText),
           FieldOf(kAddressField, FieldType::kAddress)}};
}

EventKind StoredSampleKind() {
  EventKind kind = StoredAllocationKind();
  kind.fields.push_back(FieldOf(kCountField, FieldType::kNumber));
  return kind;
}

bool HoldsStoredAllocations(const EventKind& kind) {
  return kind == StoredAllocationKind() || kind == StoredSampleKind();
}

EventKind StoredReleaseKind() {
  return {"HeapRelease",
          {FieldOf("allocation", FieldType::kNumber), FieldOf("part", FieldType::kBytes)}};
}

void NumberAllocations(Profile& segment, uint64_t first) {
  const std::optional<KindId> allocations = FindStoredAllocations(segment);
  const std::optional<KindId> releases = FindKind(segment, StoredReleaseKind());
  if (!allocations || !releases) return;
  uint64_t next = first;
  for (EventSet::Entry& entry : segment.events[*allocations].blocks) {
    entry.first_allocation = std::exchange(next, next + entry.block->rows);
  }
  for (const EventSet::Entry& entry : segment.events[*releases].blocks) {
    const auto [least, greatest] = entry.block->fields[kReleasedAllocation];
    if (least < kProcessEnded || greatest >= static_cast<int64_t>(next)) {
      Fail("the recording is corrupt: a release matches no allocation");
    }
  }
}

void JoinHeapEvents(Profile& profile, std::vector<Nanoseconds> process_ends) {
  if (!FindStoredAllocations(profile) || !FindKind(profile, StoredReleaseKind())) return;
  Absorb(profile, StoredSampleKind());
  const KindId allocations = *FindStoredAllocations(profile);
  if (std::ranges::any_of(profile.events[allocations].blocks,
                          [](const EventSet::Entry& entry) { return !entry.first_allocation; })) {
    Fail("the recording is corrupt: some of it has allocations, and no kind for their releases");
  }
  process_ends.resize(profile.processes.size(), profile.Duration());
  EventSet released = RemoveKind(profile, *FindKind(profile, StoredReleaseKind()), allocations);
  // An exported recording holds rows that are joined already, and a folder may hold both forms.
  Absorb(profile, JoinedHeapKind());
  EventSet& heap = profile.events[*FindStoredAllocations(profile)];
  heap.kind = JoinedHeapKind();
  heap.releases =
      std::make_shared<HeapReleases>(std::move(released), profile.threads, std::move(process_ends));
}

}  // namespace cairn
