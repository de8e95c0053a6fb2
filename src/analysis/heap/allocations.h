#pragma once

#include "analysis/query/selection.h"
#include "profile/heap.h"

namespace cairn {

struct HeapAmount {
  uint64_t bytes = 0;
  uint64_t count = 0;

  HeapAmount& operator+=(const HeapAmount& more) {
    bytes += more.bytes;
    count += more.count;
    return *this;
  }
};

struct Allocation {
  ThreadId thread;
  StackId stack;
  StringId heap;
  HeapAmount amount;
  Nanoseconds time;
  Nanoseconds released;  // kEndOfTime for never.
  Nanoseconds gone;      // Released, or ended with its process.
};

// Whether its events have all that Allocations needs.
bool HasLifetimes(const EventKind& kind);

// The selected allocations that were made before the range's end. The profile must outlive it.
class Allocations {
 public:
  // Throws an Error if the profile has no heap events, or not all of these heaps.
  Allocations(const Profile& profile, Selection selection,
              const std::vector<std::string>& heaps = {});

  const EventSet& events() const { return events_; }
  ScanRequest Request(Columns columns) const;

  // Calls visit(row, allocation) for those of a block that was scanned with Request.
  void ForEachIn(const EventBlock& block, auto visit) const {
    for (size_t row = 0; row < block.size(); ++row) {
      const auto natural = [&](size_t field) {
        return static_cast<uint64_t>(std::max<int64_t>(block.values[field][row], 0));
      };
      const auto heap = static_cast<StringId>(block.values[heap_][row]);
      if (!wanted_[heap]) continue;
      const Nanoseconds time = block.times[row];
      const bool kept = block.values[released_][row] == kNeverReleased;
      const Nanoseconds released = kept ? kEndOfTime : natural(released_);
      visit(row, Allocation{block.threads[row],
                            block.stacks[row],
                            heap,
                            {natural(bytes_), natural(count_)},
                            time,
                            released,
                            kept ? time + natural(lifetime_) + 1 : released});
    }
  }

 private:
  const EventSet& events_;
  size_t heap_ = *events_.kind.FindField(kHeapField);
  size_t bytes_ = *events_.kind.FindField(kBytesField);
  size_t count_ = *events_.kind.FindField(kCountField);
  size_t released_ = *events_.kind.FindField(kReleasedField);
  size_t lifetime_ = *events_.kind.FindField(kLifetimeField);
  EventFilter filter_;
  std::vector<bool> wanted_;  // By the heap's name.
};

// Calls change(time, thread, bytes) in time order, for each allocation that is live after `from`
// and for its end, unless that is after `to`. The thread, if its column is asked for, is the one
// that allocated. At an end the bytes are negative, in two's complement.
void FollowLiveBytes(const Allocations& allocations, const Columns& columns, Nanoseconds from,
                     Nanoseconds to,
                     absl::FunctionRef<void(Nanoseconds, ThreadId, uint64_t)> change);

// The first moment of the range at which the most bytes are live.
Nanoseconds PeakTime(const Allocations& allocations, Nanoseconds from);

}  // namespace cairn
