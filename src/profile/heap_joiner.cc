#include "profile/heap_joiner.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "profile/heap.h"

namespace cairn {
namespace {

using Release = HeapJoiner::Release;

const Bounds& AllocationsOf(const EventSet::Entry& releases) {
  return releases.block->fields[kReleasedAllocation];
}

[[noreturn]] void FailToMatch() {
  Fail("the recording is corrupt: a release matches no live allocation");
}

// For each row of a joined block, the release that ended it, or null.
using Endings = std::vector<const Release*>;

Endings MatchWhole(std::span<const Release> releases, size_t rows) {
  Endings endings(rows);
  for (const Release& release : releases) {
    if (std::exchange(endings[release.row], &release) != nullptr) FailToMatch();
  }
  return endings;
}

// Gives each part that was released a row of its own, after that of its allocation.
Endings MatchParts(std::span<const Release> releases, EventBlock& block) {
  std::vector<const Release*> sorted;
  for (const Release& release : releases) sorted.push_back(&release);
  std::ranges::stable_sort(sorted, {},
                           [](const Release* one) { return std::pair(one->row, one->time); });
  Endings endings;
  std::vector<uint32_t> rows;
  std::vector<int64_t> sizes;
  Column<int64_t> counts;
  const auto add = [&](uint32_t row, const Release* ending, int64_t bytes, int64_t count) {
    rows.push_back(row);
    endings.push_back(ending);
    sizes.push_back(bytes);
    counts.push_back(count);
  };
  auto next = sorted.begin();
  for (uint32_t row = 0; row < block.size(); ++row) {
    const size_t rest = rows.size();
    add(row, nullptr, block.values[kAllocatedBytes][row], block.values[kJoinedCount][row]);
    for (; next != sorted.end() && (*next)->row == row; ++next) {
      const int64_t part = (*next)->part;
      if (endings[rest] != nullptr || part < 0) FailToMatch();
      if (part > 0 && part < sizes[rest]) {
        sizes[rest] -= part;
        add(row, *next, part, 0);
      } else {
        endings[rest] = *next;
      }
    }
  }
  block.Reorder(rows);
  std::ranges::copy(sizes, block.values[kAllocatedBytes].Overwrite(sizes.size()).begin());
  block.values[kJoinedCount] = std::move(counts);
  return endings;
}

}  // namespace

HeapReleases::HeapReleases(EventSet releases, const std::vector<Thread>& threads,
                           std::vector<Nanoseconds> process_ends)
    : releases_(std::move(releases)), process_ends_(std::move(process_ends)) {
  for (const Thread& thread : threads) process_of_thread_.push_back(thread.process);
  std::ranges::stable_sort(releases_.blocks, std::greater(),
                           [](const EventSet::Entry& entry) { return AllocationsOf(entry).max; });
}

const std::vector<Nanoseconds>& HeapReleases::EndsByThread() const {
  std::call_once(ends_found_, [&] {
    std::vector<Nanoseconds> ends = process_ends_;
    EventBlock block;
    for (const EventSet::Entry& entry : blocks()) {
      if (AllocationsOf(entry).min != kProcessEnded) continue;
      entry.block->Load(
          {kThreadColumn, FieldColumn(kReleasedAllocation), FieldColumn(kReleasedPart)}, block);
      for (size_t row = 0; row < block.size(); ++row) {
        if (block.values[kReleasedAllocation][row] != kProcessEnded) continue;
        Nanoseconds& end = ends[process_of_thread_[block.threads[row]]];
        end = std::min<Nanoseconds>(end, block.values[kReleasedPart][row]);
      }
    }
    for (const ProcessId process : process_of_thread_) ends_by_thread_.push_back(ends[process]);
  });
  return ends_by_thread_;
}

HeapJoiner::HeapJoiner(const EventSet& events, std::span<const size_t> indexes,
                       const Columns& wanted)
    : events_(events),
      columns_(wanted),
      release_columns_{kTimeColumn, FieldColumn(kReleasedAllocation), FieldColumn(kReleasedPart)} {
  for (const size_t index : std::views::reverse(indexes)) {
    const auto& [block, first] = events.blocks[index];
    waiting_.push_back({first.value_or(0), first ? *first + block->rows : 0, {index}});
  }
  if (!events.releases) return;
  std::ranges::stable_sort(waiting_, {}, &Waiting::end);
  wants_releases_ = Wants(kJoinedReleased) || Wants(kJoinedLifetime) || Wants(kJoinedThread) ||
                    Wants(kJoinedStack);
  columns_.Add(FieldColumn(kAllocatedBytes));
  if (Wants(kJoinedCount)) columns_.Add(FieldColumn(kSampledCount));
  if (wants_releases_) columns_.Add(kTimeColumn);
  if (Wants(kJoinedLifetime)) columns_.Add(kThreadColumn);
  if (Wants(kJoinedThread)) release_columns_.Add(kThreadColumn);
  if (Wants(kJoinedStack)) release_columns_.Add(kStackColumn);
}

void HeapJoiner::ReadReleases(const StoredBlock& stored) {
  stored.Load(release_columns_, scratch_);
  auto owner = waiting_.end() - 1;
  for (size_t row = 0; row < scratch_.size(); ++row) {
    const auto number = static_cast<uint64_t>(scratch_.values[kReleasedAllocation][row]);
    if (number < owner->first || number >= owner->end) {
      const auto found = std::ranges::upper_bound(waiting_, number, {}, &Waiting::end);
      // It is of a block that the scan does not need, or of a segment that is not at hand.
      if (found == waiting_.end() || number < found->first) continue;
      owner = found;
    }
    owner->taken.releases.push_back({scratch_.times[row], scratch_.values[kReleasedPart][row],
                                     static_cast<uint32_t>(number - owner->first),
                                     scratch_.threads[row], scratch_.stacks[row]});
  }
}

std::optional<HeapJoiner::Taken> HeapJoiner::Take() {
  if (waiting_.empty()) return std::nullopt;
  const auto first = static_cast<int64_t>(waiting_.back().first);
  const auto end = static_cast<int64_t>(waiting_.back().end);
  for (; first < end && releases_read_ < events_.releases->blocks().size(); ++releases_read_) {
    const EventSet::Entry& entry = events_.releases->blocks()[releases_read_];
    if (AllocationsOf(entry).max < first) break;
    const bool matters = wants_releases_ || entry.block->fields[kReleasedPart].max > 0;
    if (matters && AllocationsOf(entry).min < end) ReadReleases(*entry.block);
  }
  Taken taken = std::move(waiting_.back().taken);
  waiting_.pop_back();
  return taken;
}

void HeapJoiner::Join(const Taken& taken, EventBlock& block) const {
  if (!events_.blocks[taken.index].first_allocation) return;
  const size_t allocations = block.size();
  const bool has_counts = block.values.size() > kSampledCount;
  block.values.resize(kJoinedValues);
  if (has_counts) std::swap(block.values[kSampledCount], block.values[kJoinedCount]);
  for (size_t field = kJoinedReleased; field < kJoinedValues; ++field) {
    if (field != kJoinedCount || !has_counts)
      block.values[field].Fill(allocations, field == kJoinedCount ? 1 : 0);
  }
  const bool has_parts = std::ranges::any_of(taken.releases, &Release::part);
  const Endings endings =
      has_parts ? MatchParts(taken.releases, block) : MatchWhole(taken.releases, allocations);
  if (!wants_releases_) return;

  for (size_t row = 0; row < endings.size(); ++row) {
    if (endings[row] != nullptr && endings[row]->time < block.times[row]) FailToMatch();
  }
  const auto set = [&](JoinedValue field, auto value_of) {
    if (!Wants(field)) return;
    const std::span<int64_t> values = block.values[field].Overwrite(endings.size());
    for (size_t row = 0; row < endings.size(); ++row) {
      values[row] = static_cast<int64_t>(value_of(row, endings[row]));
    }
  };
  set(kJoinedReleased, [](size_t, const Release* ending) {
    return ending != nullptr ? ending->time : kNeverReleased;
  });
  const auto* ends = Wants(kJoinedLifetime) ? &events_.releases->EndsByThread() : nullptr;
  set(kJoinedLifetime, [&](size_t row, const Release* ending) {
    const Nanoseconds end = ending != nullptr ? ending->time : (*ends)[block.threads[row]];
    return end - std::min(end, block.times[row]);
  });
  set(kJoinedThread, [](size_t, const Release* ending) {
    return ending != nullptr ? int64_t{ending->thread} : -1;
  });
  set(kJoinedStack, [](size_t, const Release* ending) {
    return ending != nullptr ? ending->stack : EmptyStack(StackEnd::kNotWalked);
  });
}

}  // namespace cairn
