#include "ingest/runtimes/lock_holders.h"

namespace cairn {

std::shared_ptr<const LockHolder> LockHolders::Await(uint64_t record, Nanoseconds time) {
  constexpr size_t kMostAwaited = 1024;
  if (const auto still = off_cpu_.find(record); still != off_cpu_.end())
    return std::make_shared<LockHolder>(still->second);
  // A holder may end without another event.
  if (awaited_.size() == kMostAwaited) awaited_.clear();
  const auto [entry, added] = awaited_.try_emplace(record);
  if (added) entry->second.since = time;
  return entry->second.holder;
}

void LockHolders::NoteEvent(uint64_t record, Nanoseconds started, const LockHolder& thread) {
  const auto entry = awaited_.extract(record);
  // The holder may have ended, and left the address of its record to a younger thread.
  if (entry && started <= entry.mapped().since) *entry.mapped().holder = thread;
}

}  // namespace cairn
