#pragma once

#include <absl/container/flat_hash_map.h>

#include "ingest/segments/keys.h"

namespace cairn {

// The thread that holds an interpreter's lock, and what it does meanwhile.
struct LockHolder {
  std::optional<ThreadKey> thread;  // Absent until it is known.
  StackKey stack;
};

// How a thread leaves its CPU.
// A futex or a file lock.
struct AwaitedLock {
  std::shared_ptr<TextKey> name;
  uint64_t address = 0;  // Of a futex.
  std::optional<ThreadKey> holder;
};

struct Departure {
  StackKey stack;
  std::shared_ptr<const LockHolder> holder;  // Null unless it waits for an interpreter's lock.
  std::shared_ptr<AwaitedLock> lock;         // May be null.
};

// Finds out, in one process, whose lock a thread waits for. A waiter sees only the address of the
// interpreter's record of the holder, and cannot read a stack that is moving.
class LockHolders {
 public:
  // If the holder is off its CPU, the result has the stack with which it left. Otherwise the
  // holder's next event fills it in.
  std::shared_ptr<const LockHolder> Await(uint64_t record, Nanoseconds time);
  bool IsAnyAwaited() const { return !awaited_.empty(); }

  // `started` is when that thread did.
  void NoteEvent(uint64_t record, Nanoseconds started, const LockHolder& thread);
  void NoteOffCpu(uint64_t record, LockHolder thread) { off_cpu_[record] = std::move(thread); }
  void NoteOnCpu(uint64_t record) { off_cpu_.erase(record); }

 private:
  struct Awaited {
    Nanoseconds since = 0;
    std::shared_ptr<LockHolder> holder = std::make_shared<LockHolder>();
  };

  absl::flat_hash_map<uint64_t, Awaited> awaited_;
  absl::flat_hash_map<uint64_t, LockHolder> off_cpu_;
};

}  // namespace cairn
