#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "../../include/cairn/heap.h"

// The functions that are traced, and what a call to each means. The shim and the uprobes share
// this.
namespace cairn::heap {

// How to read a function's arguments and result.
enum class Shape : uint8_t {
  kMalloc,
  kCalloc,
  kMemalign,
  kPosixMemalign,
  kRealloc,
  kReallocArray,
  kFree,
  kMmap,
  kMunmap,
  kMremap,
  kNew,
  kDelete,
  kPool,
};

// clang-format off
#define CAIRN_ALLOCATORS(X) \
  X(malloc, kMalloc) X(free, kFree) X(calloc, kCalloc) X(realloc, kRealloc) \
  X(reallocarray, kReallocArray) X(memalign, kMemalign) X(aligned_alloc, kMemalign) \
  X(posix_memalign, kPosixMemalign) X(valloc, kMalloc) X(pvalloc, kMalloc) \
  X(mmap, kMmap) X(mmap64, kMmap) X(munmap, kMunmap) X(mremap, kMremap) \
  X(cairn_heap_event_v1, kPool) \
  X(_Znwm, kNew) X(_Znam, kNew) X(_ZnwmRKSt9nothrow_t, kNew) X(_ZnamRKSt9nothrow_t, kNew) \
  X(_ZnwmSt11align_val_t, kNew) X(_ZnamSt11align_val_t, kNew) \
  X(_ZnwmSt11align_val_tRKSt9nothrow_t, kNew) X(_ZnamSt11align_val_tRKSt9nothrow_t, kNew) \
  X(_ZdlPv, kDelete) X(_ZdaPv, kDelete) X(_ZdlPvm, kDelete) X(_ZdaPvm, kDelete) \
  X(_ZdlPvRKSt9nothrow_t, kDelete) X(_ZdaPvRKSt9nothrow_t, kDelete) \
  X(_ZdlPvSt11align_val_t, kDelete) X(_ZdaPvSt11align_val_t, kDelete) \
  X(_ZdlPvmSt11align_val_t, kDelete) X(_ZdaPvmSt11align_val_t, kDelete) \
  X(_ZdlPvSt11align_val_tRKSt9nothrow_t, kDelete) X(_ZdaPvSt11align_val_tRKSt9nothrow_t, kDelete)
// clang-format on

struct Allocator {
  const char* symbol;
  Shape shape;
};

#define CAIRN_ALLOCATOR_ENTRY(symbol, shape) {#symbol, Shape::shape},
inline constexpr Allocator kAllocators[] = {CAIRN_ALLOCATORS(CAIRN_ALLOCATOR_ENTRY)};
#undef CAIRN_ALLOCATOR_ENTRY
inline constexpr uint32_t kAllocatorCount = sizeof kAllocators / sizeof *kAllocators;

enum class Operation : uint8_t {
  kNone,
  kAllocate,
  kRelease,
  kMap,
  kUnmap,
  // A call that may fail first withdraws what it would release, since another thread can be given
  // that address before the call returns. One of the next three follows.
  kWithdrawBlock,
  kWithdrawRange,
  kRestore,
  kReallocate,  // To no block, if the address is zero.
  kRemap,       // To no region, if there are no bytes.
  kPoolAllocate,
  kPoolRelease,
  kPoolReleaseAll,
};

struct Change {
  Operation operation = Operation::kNone;
  uint64_t address = 0;
  uint64_t bytes = 0;

  explicit operator bool() const { return operation != Operation::kNone; }
  bool NeedsStack() const {
    return operation < Operation::kWithdrawBlock || operation > Operation::kRestore;
  }
};

// The bounds of the page size on any machine.
inline constexpr uint64_t kPageSize = 4 << 10;
inline constexpr uint64_t kLargestPageSize = 64 << 10;

inline uint64_t WholePages(uint64_t bytes) {
  const uint64_t page = getpagesize();
  return (bytes + page - 1) & -page;
}

// Such a mremap makes a second view, and leaves the first.
constexpr bool KeepsOldRange(const uint64_t* arguments) {
  return arguments[1] == 0 || (arguments[3] & MREMAP_DONTUNMAP) != 0;
}

// For the arguments of a cairn_heap_hook.
inline Change ChangeInPool(const uint64_t* arguments) {
  const auto change = [&](Operation operation) {
    return arguments[1] != 0 ? Change{operation, arguments[2], arguments[3]} : Change{};
  };
  switch (static_cast<int>(arguments[0])) {
    case CAIRN_HEAP_ALLOCATED: return change(Operation::kPoolAllocate);
    case CAIRN_HEAP_RELEASED: return change(Operation::kPoolRelease);
    case CAIRN_HEAP_RELEASED_ALL: return change(Operation::kPoolReleaseAll);
    default: return {};
  }
}

// What to record before the function runs.
inline Change ChangeBefore(Shape shape, const uint64_t* arguments) {
  if (arguments[0] == 0) return {};
  switch (shape) {
    case Shape::kFree:
    case Shape::kDelete: return {Operation::kRelease, arguments[0]};
    case Shape::kRealloc:
    case Shape::kReallocArray: return {Operation::kWithdrawBlock, arguments[0]};
    case Shape::kMremap:
      if (KeepsOldRange(arguments)) return {};
      [[fallthrough]];
    case Shape::kMunmap: return {Operation::kWithdrawRange, arguments[0], WholePages(arguments[1])};
    default: return {};
  }
}

// What to record once it has returned. For posix_memalign, `result` is the block, or zero.
inline Change ChangeAfter(Shape shape, const uint64_t* arguments, uint64_t result) {
  constexpr Change kFailed = {Operation::kRestore};
  const auto block = [&](uint64_t bytes) {
    return result != 0 ? Change{Operation::kAllocate, result, bytes} : Change{};
  };
  const auto moved = [&](uint64_t count, uint64_t each) {
    const bool failed = result == 0 && count != 0 && each != 0;
    return failed ? kFailed : Change{Operation::kReallocate, result, count * each};
  };
  switch (shape) {
    case Shape::kMalloc:
    case Shape::kNew: return block(arguments[0]);
    case Shape::kCalloc: return block(arguments[0] * arguments[1]);
    case Shape::kMemalign: return block(arguments[1]);
    case Shape::kPosixMemalign: return block(arguments[2]);
    case Shape::kRealloc: return moved(arguments[1], 1);
    case Shape::kReallocArray: return moved(arguments[1], arguments[2]);
    case Shape::kMmap:
      if (result == UINT64_MAX || (arguments[3] & (MAP_ANONYMOUS | MAP_FIXED)) == 0) return {};
      return {(arguments[3] & MAP_ANONYMOUS) != 0 ? Operation::kMap : Operation::kUnmap, result,
              WholePages(arguments[1])};
    case Shape::kMunmap: return static_cast<int>(result) != 0 ? kFailed : Change{Operation::kRemap};
    case Shape::kMremap:
      if (KeepsOldRange(arguments)) return {};
      return result == UINT64_MAX ? kFailed
                                  : Change{Operation::kRemap, result, WholePages(arguments[2])};
    default: return {};
  }
}

}  // namespace cairn::heap
