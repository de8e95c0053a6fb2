#pragma once

#include "ingest/heap_events.h"
#include "shim/allocators.h"

namespace cairn {

// Applies what calls to allocators did, however they were seen, to their heaps.
class HeapChanges {
 public:
  struct Thread {
    uint32_t process = 0;  // Any number that tells address spaces apart.
    ThreadId id = 0;
    std::optional<StringId> blocks;  // The heap of its blocks, if that is not malloc.
    StringId pool = 0;               // For the next change to a pool.
    // By the call that the thread is in.
    HeapEvents::Withdrawn withdrawn;
    StringId withdrawn_from = 0;
  };

  explicit HeapChanges(ProfileBuilder& builder)
      : events_(builder), malloc_(builder.String("malloc")), mmap_(builder.String("mmap")) {}

  HeapEvents& events() { return events_; }
  // The time counts from the start of the recording.
  void Apply(Thread& thread, const heap::Change& change, Nanoseconds time, StackId stack);

 private:
  HeapEvents events_;
  StringId malloc_;
  StringId mmap_;
};

}  // namespace cairn
