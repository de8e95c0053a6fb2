#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "../../include/cairn/heap.h"

// What a call to an allocator function means. The shim and the uprobes share this.
namespace cairn::heap {

// How to read a function's arguments and result.
enum class Shape : uint8_t {
  kMalloc,
  kCalloc,
  kMemalign,
  kPosixMemalign,
  kRealloc,
  kReallocArray,
  kReallocOrFree,  // A failure frees the block.
  kResize,         // As xallocx: in place, to at least one size and perhaps a second more.
  kStrdup,         // The size is that of the text which it returns.
  kFree,
  kMmap,
  kMunmap,
  kMremap,
  kMprotect,
  kNew,
  kDelete,
  kPool,
  kUnknown,  // Its arguments do not say what it allocates or releases.
};

enum class Operation : uint8_t {
  kNone,
  kAllocate,
  kRelease,
  kMap,
  kUnmap,
  kReserve,  // Addresses that cannot be used yet, and are no memory.
  kCommit,   // Whatever is reserved in the range becomes memory.
  // A call that may fail first withdraws what it would release, since another thread can be given
  // that address before the call returns. kRestore, kReallocate or kRemap follows.
  kWithdrawBlock,
  kWithdrawRange,
  kLoad,  // No heap changes: the loader has mapped code below the address, or unmapped any if zero.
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

constexpr bool GivesAccess(uint64_t protection) {
  return (protection & (PROT_READ | PROT_WRITE | PROT_EXEC)) != 0;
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
    case Shape::kReallocArray:
    case Shape::kReallocOrFree:
    case Shape::kResize: return {Operation::kWithdrawBlock, arguments[0]};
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
    case Shape::kReallocOrFree: return {Operation::kReallocate, result, arguments[1]};
    case Shape::kResize:
      if (result < arguments[1]) return kFailed;
      return {Operation::kReallocate, arguments[0],
              result - arguments[1] < arguments[2] ? result : arguments[1] + arguments[2]};
    case Shape::kMmap:
      if (result == UINT64_MAX || (arguments[3] & (MAP_ANONYMOUS | MAP_FIXED)) == 0) return {};
      if ((arguments[3] & MAP_ANONYMOUS) == 0)
        return {Operation::kUnmap, result, WholePages(arguments[1])};
      return {GivesAccess(arguments[2]) ? Operation::kMap : Operation::kReserve, result,
              WholePages(arguments[1])};
    case Shape::kMprotect:
      if (static_cast<int>(result) != 0 || !GivesAccess(arguments[2])) return {};
      return {Operation::kCommit, arguments[0], WholePages(arguments[1])};
    case Shape::kMunmap: return static_cast<int>(result) != 0 ? kFailed : Change{Operation::kRemap};
    case Shape::kMremap:
      if (KeepsOldRange(arguments)) return {};
      return result == UINT64_MAX ? kFailed
                                  : Change{Operation::kRemap, result, WholePages(arguments[2])};
    default: return {};
  }
}

}  // namespace cairn::heap
