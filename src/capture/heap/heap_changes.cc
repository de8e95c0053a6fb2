#include "capture/heap/heap_changes.h"

namespace cairn {

void HeapChanges::Reserve(uint64_t process, uint64_t address, uint64_t bytes) {
  if (address + bytes <= address) return;
  events_.WithdrawRange({process, reserve_}, address, bytes);
  events_.Restore({process, reserve_}, {{address, bytes}});
}

void HeapChanges::Apply(Thread& thread, const heap::Change& change, Nanoseconds time,
                        StackId stack) {
  using enum heap::Operation;
  const auto& [operation, address, bytes] = change;
  const HeapEvents::Call call{time, thread.key.IdIn(builder_), stack};
  const uint64_t count = std::exchange(thread.count, 1);
  const HeapEvents::Heap blocks{thread.process, thread.blocks.value_or(malloc_)};
  const HeapEvents::Heap regions{thread.process, mmap_};
  const HeapEvents::Heap reserve{thread.process, reserve_};
  const HeapEvents::Heap pool{thread.process, thread.pool};
  switch (operation) {
    case kAllocate: return events_.Allocate(blocks, address, bytes, call, count);
    case kRelease: events_.Release(blocks, address, call); return;
    case kMap:
      events_.WithdrawRange(reserve, address, bytes);
      return events_.Map(regions, address, bytes, call);
    case kUnmap:
      events_.WithdrawRange(reserve, address, bytes);
      return events_.Unmap(regions, address, bytes, call);
    case kReserve:
      Reserve(thread.process, address, bytes);
      return events_.Unmap(regions, address, bytes, call);
    case kCommit:
      for (const HeapEvents::Piece& piece : events_.WithdrawRange(reserve, address, bytes))
        events_.Map(regions, piece.address, piece.bytes, call);
      return;
    case kPoolAllocate: return events_.Allocate(pool, address, bytes, call);
    case kPoolRelease: events_.Release(pool, address, call); return;
    case kPoolReleaseAll: return events_.ReleaseAll(pool, call);
    case kWithdrawBlock:
      thread.withdrawn = events_.WithdrawBlock(blocks, address);
      thread.withdrawn_from = blocks.name;
      return;
    case kWithdrawRange:
      thread.withdrawn = events_.WithdrawRange(regions, address, bytes);
      thread.withdrawn_from = mmap_;
      thread.withdrawn_reserve = events_.WithdrawRange(reserve, address, bytes);
      return;
    case kRestore:
      events_.Restore({thread.process, thread.withdrawn_from}, thread.withdrawn);
      events_.Restore(reserve, std::exchange(thread.withdrawn_reserve, {}));
      break;
    case kReallocate:
      events_.Release(thread.withdrawn, call);
      if (address != 0) events_.Allocate(blocks, address, bytes, call, count);
      break;
    case kRemap:
      events_.Release(thread.withdrawn, call);
      // What was never counted, such as a file's pages, is not counted once it has moved.
      if (!thread.withdrawn.empty()) events_.Map(regions, address, bytes, call);
      if (!std::exchange(thread.withdrawn_reserve, {}).empty())
        Reserve(thread.process, address, bytes);
      break;
    default: return;
  }
  thread.withdrawn.clear();
}

}  // namespace cairn
