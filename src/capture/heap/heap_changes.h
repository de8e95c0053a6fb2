#pragma once

#include "ingest/heap_events.h"
#include "shim/allocators.h"

namespace cairn {

// Applies what calls to allocators did, however they were seen, to their heaps.
class HeapChanges {
 public:
  struct Thread {
    uint64_t process = 0;  // Any number that tells address spaces apart.
    ThreadKey key;
    std::optional<HeapEvents::Name> blocks;  // The heap of its blocks, if that is not malloc.
    HeapEvents::Name pool{};                 // For the next change to a pool.
    uint64_t count = 1;                      // How many allocations the next change stands for.
    // By the call that the thread is in.
    HeapEvents::Withdrawn withdrawn;
    HeapEvents::Name withdrawn_from{};
    HeapEvents::Withdrawn withdrawn_reserve;
  };

  HeapChanges(ProfileBuilder& builder, bool is_sampled)
      : builder_(builder),
        events_(builder, is_sampled),
        malloc_(events_.NameOf("malloc")),
        mmap_(events_.NameOf("mmap")),
        reserve_(events_.NameOf(std::string_view("\0reserve", 8))) {}

  HeapEvents& events() { return events_; }
  // The time counts from the start of the recording.
  void Apply(Thread& thread, const heap::Change& change, Nanoseconds time, StackId stack);
  // The thread's process has ended, or has called exec.
  void End(uint64_t process, const ThreadKey& thread, Nanoseconds time) {
    events_.End(process, {time, thread.IdIn(builder_)});
  }

 private:
  void Reserve(uint64_t process, uint64_t address, uint64_t bytes);

  ProfileBuilder& builder_;
  HeapEvents events_;
  HeapEvents::Name malloc_;
  HeapEvents::Name mmap_;
  // Reserved addresses are no memory. They are kept as the regions of a heap that has no events.
  HeapEvents::Name reserve_;
};

}  // namespace cairn
