#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "profile/profile.h"

namespace cairn {

// The stored releases of a profile's allocations. Any thread may use it.
class HeapReleases {
 public:
  // `process_ends` is by ProcessId, and holds unless a release says that the process ended sooner.
  HeapReleases(EventSet releases, const std::vector<Thread>& threads,
               std::vector<Nanoseconds> process_ends);

  // By the greatest allocation that they release, falling.
  const std::vector<EventSet::Entry>& blocks() const { return releases_.blocks; }
  // By ThreadId: when its process ended. The first call reads the releases that say so.
  const std::vector<Nanoseconds>& EndsByThread() const;

 private:
  EventSet releases_;
  std::vector<ProcessId> process_of_thread_;
  std::vector<Nanoseconds> process_ends_;
  mutable std::once_flag ends_found_;
  mutable std::vector<Nanoseconds> ends_by_thread_;
};

// Hands out the blocks of one scan, and joins those of stored allocations with their releases.
//
// It goes backwards through the allocations. A release comes after its allocation, so all releases
// of a block have been read by the time that the block is reached. Those that wait for an earlier
// block are of allocations that were live at that moment, so memory follows the live allocations,
// however many events there are.
class HeapJoiner {
 public:
  struct Release {
    Nanoseconds time = 0;
    int64_t part = 0;
    uint32_t row = 0;  // Of the allocation, in its block.
    ThreadId thread = 0;
    StackId stack = 0;
  };
  struct Taken {
    size_t index = 0;  // Into the set's blocks.
    std::vector<Release> releases;
  };

  // `indexes` are the blocks that the scan needs. The set must outlive it.
  HeapJoiner(const EventSet& events, std::span<const size_t> indexes, const Columns& wanted);

  // What to load for Join.
  const Columns& columns() const { return columns_; }
  // The next block. One thread at a time may call it.
  std::optional<Taken> Take();
  // Adds the joined fields to the block that was taken, if it lacks them. Any thread may call it.
  // Throws an Error if a release does not fit its allocation.
  void Join(const Taken& taken, EventBlock& block) const;

 private:
  struct Waiting {
    uint64_t first = 0;  // The numbers of its allocations; both zero for other events.
    uint64_t end = 0;
    Taken taken;
  };

  bool Wants(size_t field) const { return columns_.Has(FieldColumn(field)); }
  void ReadReleases(const StoredBlock& stored);

  const EventSet& events_;
  Columns columns_;
  Columns release_columns_;
  bool wants_releases_ = false;   // Otherwise only those that split an allocation matter.
  std::vector<Waiting> waiting_;  // The next to be taken is last.
  size_t releases_read_ = 0;
  EventBlock scratch_;
};

}  // namespace cairn
