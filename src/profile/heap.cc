#include "profile/heap.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "base/error.h"

namespace cairn {
namespace {

constexpr uint32_t kNoRow = UINT32_MAX;
enum AllocationValue : uint8_t { kBytes, kHeap, kAddress };
enum ReleaseValue : uint8_t { kAllocation, kPartBytes };

Field FieldOf(std::string_view name, FieldType type) { return {std::string(name), type}; }

std::optional<KindId> FindKind(const Profile& profile, const EventKind& kind) {
  const auto found = std::ranges::find_if(profile.events, [&](const EventTable& table) {
    return table.kind.name == kind.name && table.kind.fields == kind.fields;
  });
  if (found == profile.events.end()) return std::nullopt;
  return found - profile.events.begin();
}

// Which releases belong to each allocation.
struct Matches {
  std::vector<uint32_t> last;                        // By allocation; kNoRow if some of it remains.
  std::vector<std::pair<uint32_t, uint32_t>> parts;  // Allocation and release, in that order.
};

Matches Match(const EventTable& allocations, const EventTable& releases) {
  Matches matches{std::vector(allocations.size(), kNoRow)};
  absl::flat_hash_map<uint32_t, int64_t> remaining;
  for (uint32_t row = 0; row < releases.size(); ++row) {
    if (releases.values[kAllocation][row] == kProcessEnded) continue;
    const auto allocation = static_cast<uint64_t>(releases.values[kAllocation][row]);
    const int64_t part = releases.values[kPartBytes][row];
    if (allocation >= allocations.size() || matches.last[allocation] != kNoRow || part < 0 ||
        releases.times[row] < allocations.times[allocation]) {
      Fail("the recording is corrupt: release {} matches no live allocation", row);
    }
    if (part > 0) {
      int64_t& left =
          remaining.try_emplace(allocation, allocations.values[kBytes][allocation]).first->second;
      if (part < left) {
        left -= part;
        matches.parts.emplace_back(allocation, row);
        continue;
      }
    }
    matches.last[allocation] = row;
  }
  std::ranges::sort(matches.parts);
  return matches;
}

// Gives each part a row, after that of its allocation. Returns the column of counts.
Column<int64_t> SplitParts(EventTable& allocations, const EventTable& releases, Matches& matches) {
  std::vector<uint32_t> rows;
  std::vector<uint32_t> last;
  Column<int64_t> bytes;
  Column<int64_t> counts;
  const auto add = [&](uint32_t allocation, uint32_t release, int64_t size, int64_t count) {
    rows.push_back(allocation);
    last.push_back(release);
    bytes.push_back(size);
    counts.push_back(count);
  };
  auto part = matches.parts.begin();
  for (uint32_t row = 0; row < allocations.size(); ++row) {
    int64_t left = allocations.values[kBytes][row];
    const auto first = part;
    for (; part != matches.parts.end() && part->first == row; ++part) {
      left -= releases.values[kPartBytes][part->second];
    }
    add(row, matches.last[row], left, 1);
    for (auto each = first; each != part; ++each) {
      add(row, each->second, releases.values[kPartBytes][each->second], 0);
    }
  }
  allocations.Reorder(rows);
  allocations.values[kBytes] = std::move(bytes);
  matches.last = std::move(last);
  return counts;
}

// When each process ended, or else the recording.
std::vector<Nanoseconds> ProcessEnds(const Profile& profile, const EventTable& releases) {
  std::vector<Nanoseconds> ends(profile.processes.size(), profile.Duration());
  for (size_t row = 0; row < releases.size(); ++row) {
    if (releases.values[kAllocation][row] != kProcessEnded) continue;
    Nanoseconds& end = ends[profile.threads[releases.threads[row]].process];
    end = std::min<Nanoseconds>(end, releases.values[kPartBytes][row]);
  }
  return ends;
}

void Join(EventTable& table, const EventTable& releases, const Profile& profile) {
  const std::vector<Nanoseconds> ends = ProcessEnds(profile, releases);
  Matches matches = Match(table, releases);
  std::optional<Column<int64_t>> counts;
  if (!matches.parts.empty()) counts = SplitParts(table, releases, matches);
  const auto add = [&](std::string_view name, FieldType type, auto value_of) {
    table.kind.fields.push_back(FieldOf(name, type));
    Column<int64_t>& column = table.values.emplace_back();
    column.reserve(table.size());
    for (size_t row = 0; row < table.size(); ++row) {
      column.push_back(static_cast<int64_t>(value_of(row, matches.last[row])));
    }
  };
  add(kReleasedField, FieldType::kDuration, [&](size_t, uint32_t release) {
    return release == kNoRow ? kNeverReleased : releases.times[release];
  });
  add(kLifetimeField, FieldType::kDuration, [&](size_t row, uint32_t release) {
    const Nanoseconds end = release == kNoRow ? ends[profile.threads[table.threads[row]].process]
                                              : releases.times[release];
    return end - std::min(end, table.times[row]);
  });
  add(kCountField, FieldType::kNumber,
      [&](size_t row, uint32_t) { return counts ? (*counts)[row] : 1; });
  add(kReleaseThreadField, FieldType::kThread, [&](size_t, uint32_t release) {
    return release == kNoRow ? int64_t{-1} : releases.threads[release];
  });
  add(kReleaseStackField, FieldType::kStack, [&](size_t, uint32_t release) {
    return release == kNoRow ? EmptyStack(StackEnd::kNotWalked) : releases.stacks[release];
  });
}

}  // namespace

EventKind StoredAllocationKind() {
  return {std::string(kHeapEvent),
          {FieldOf(kBytesField, FieldType::kBytes), FieldOf(kHeapField, FieldType::kText),
           FieldOf(kAddressField, FieldType::kAddress)}};
}

EventKind StoredReleaseKind() {
  return {"HeapRelease",
          {FieldOf("allocation", FieldType::kNumber), FieldOf("part", FieldType::kBytes)}};
}

void JoinHeapEvents(Profile& profile) {
  const std::optional<KindId> allocations = FindKind(profile, StoredAllocationKind());
  const std::optional<KindId> releases = FindKind(profile, StoredReleaseKind());
  if (!allocations || !releases) return;
  Join(profile.events[*allocations], profile.events[*releases], profile);
  profile.events.erase(profile.events.begin() + *releases);
  for (Loss& loss : profile.losses) {
    if (loss.kind == *releases) loss.kind = *allocations;
    if (loss.kind > *releases) --loss.kind;
  }
}

}  // namespace cairn
