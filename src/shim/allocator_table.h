#pragma once

#include "shim/allocators.h"

// The functions that are traced, by name. The shim and the uprobes share this.
namespace cairn::heap {

// Those that the shim exports. It exports no allocator's own function, since programs ask whether
// these exist to learn which allocator they have.
// clang-format off
#define CAIRN_EXPORTED_ALLOCATORS(X) CAIRN_SHORTCUT_ALLOCATORS(X) CAIRN_STUB_ALLOCATORS(X)
// shortcuts.cc defines these, and the entry stubs the others.
#define CAIRN_SHORTCUT_ALLOCATORS(X) \
  X(malloc, kMalloc) X(free, kFree) X(calloc, kCalloc) X(realloc, kRealloc)
#define CAIRN_STUB_ALLOCATORS(X) \
  X(reallocarray, kReallocArray) X(memalign, kMemalign) X(aligned_alloc, kMemalign) \
  X(posix_memalign, kPosixMemalign) X(valloc, kMalloc) X(pvalloc, kMalloc) \
  X(mmap, kMmap) X(mmap64, kMmap) X(munmap, kMunmap) X(mremap, kMremap) \
  X(mprotect, kMprotect) X(pkey_mprotect, kMprotect) \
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

// A family's functions count only in a binary that defines its mark, since other libraries use
// names such as tc_free for other things. Operators beside no malloc call another binary's, and are
// seen there.
enum class Family : uint8_t { kMalloc, kJemalloc, kRustJemalloc, kTcmalloc, kMimalloc };
inline constexpr const char* kFamilyMarks[] = {"malloc", "je_sdallocx", "_rjem_sdallocx",
                                               "tc_malloc_size", "mi_malloc_aligned"};
inline constexpr uint32_t kFamilies = sizeof kFamilyMarks / sizeof *kFamilyMarks;

struct Allocator {
  const char* symbol;
  Shape shape;
  Family family = Family::kMalloc;
  uint8_t skipped = 0;  // Arguments that come before those of the shape.
};

// clang-format off
#define CAIRN_PLAIN(symbol, shape) {#symbol, Shape::shape},
#define CAIRN_JE(name, shape) \
  {"je_" #name, Shape::shape, Family::kJemalloc}, \
  {"_rjem_" #name, Shape::shape, Family::kRustJemalloc},
#define CAIRN_PLAIN_AND_JE(name, shape) CAIRN_PLAIN(name, shape) CAIRN_JE(name, shape)
#define CAIRN_TC(name, shape) {"tc_" #name, Shape::shape, Family::kTcmalloc},
#define CAIRN_MI(name, shape) {"mi_" #name, Shape::shape, Family::kMimalloc},
#define CAIRN_MI_AND_HEAP(name, shape) \
  CAIRN_MI(name, shape) {"mi_heap_" #name, Shape::shape, Family::kMimalloc, 1},
#define CAIRN_MI_ALIGNED(name, shape) \
  CAIRN_MI_AND_HEAP(name, shape) CAIRN_MI_AND_HEAP(name##_aligned, shape) \
  CAIRN_MI_AND_HEAP(name##_aligned_at, shape)

inline constexpr Allocator kAllocators[] = {
  CAIRN_EXPORTED_ALLOCATORS(CAIRN_PLAIN)
  CAIRN_PLAIN(__libc_malloc, kMalloc) CAIRN_PLAIN(__libc_calloc, kCalloc)
  CAIRN_PLAIN(__libc_realloc, kRealloc) CAIRN_PLAIN(__libc_memalign, kMemalign)
  CAIRN_PLAIN(__libc_valloc, kMalloc) CAIRN_PLAIN(__libc_pvalloc, kMalloc)
  CAIRN_PLAIN(__libc_free, kFree) CAIRN_PLAIN(__libc_cfree, kFree) CAIRN_PLAIN(cfree, kFree)
  CAIRN_PLAIN(vfree, kFree) CAIRN_PLAIN(__posix_memalign, kPosixMemalign)
  CAIRN_PLAIN(reallocf, kReallocOrFree) CAIRN_PLAIN(reallocarr, kUnknown)

  CAIRN_PLAIN_AND_JE(free_sized, kFree) CAIRN_PLAIN_AND_JE(free_aligned_sized, kFree)
  CAIRN_PLAIN_AND_JE(mallocx, kMalloc) CAIRN_PLAIN_AND_JE(rallocx, kRealloc)
  CAIRN_PLAIN_AND_JE(xallocx, kResize) CAIRN_PLAIN_AND_JE(dallocx, kFree)
  CAIRN_PLAIN_AND_JE(sdallocx, kFree)
  CAIRN_JE(malloc, kMalloc) CAIRN_JE(calloc, kCalloc) CAIRN_JE(realloc, kRealloc)
  CAIRN_JE(free, kFree) CAIRN_JE(memalign, kMemalign) CAIRN_JE(aligned_alloc, kMemalign)
  CAIRN_JE(posix_memalign, kPosixMemalign) CAIRN_JE(valloc, kMalloc)

  CAIRN_TC(malloc, kMalloc) CAIRN_TC(malloc_skip_new_handler, kMalloc) CAIRN_TC(calloc, kCalloc)
  CAIRN_TC(realloc, kRealloc) CAIRN_TC(memalign, kMemalign) CAIRN_TC(posix_memalign, kPosixMemalign)
  CAIRN_TC(valloc, kMalloc) CAIRN_TC(pvalloc, kMalloc) CAIRN_TC(free, kFree) CAIRN_TC(cfree, kFree)
  CAIRN_TC(free_sized, kFree) CAIRN_TC(free_aligned_sized, kFree)
  CAIRN_TC(new, kNew) CAIRN_TC(new_nothrow, kNew) CAIRN_TC(new_aligned, kNew)
  CAIRN_TC(new_aligned_nothrow, kNew) CAIRN_TC(newarray, kNew) CAIRN_TC(newarray_nothrow, kNew)
  CAIRN_TC(newarray_aligned, kNew) CAIRN_TC(newarray_aligned_nothrow, kNew)
  CAIRN_TC(delete, kDelete) CAIRN_TC(delete_nothrow, kDelete) CAIRN_TC(delete_sized, kDelete)
  CAIRN_TC(delete_aligned, kDelete) CAIRN_TC(delete_aligned_nothrow, kDelete)
  CAIRN_TC(delete_sized_aligned, kDelete) CAIRN_TC(deletearray, kDelete)
  CAIRN_TC(deletearray_nothrow, kDelete) CAIRN_TC(deletearray_sized, kDelete)
  CAIRN_TC(deletearray_aligned, kDelete) CAIRN_TC(deletearray_aligned_nothrow, kDelete)
  CAIRN_TC(deletearray_sized_aligned, kDelete)

  CAIRN_MI_ALIGNED(malloc, kMalloc) CAIRN_MI_ALIGNED(zalloc, kMalloc)
  CAIRN_MI_ALIGNED(calloc, kCalloc) CAIRN_MI_ALIGNED(realloc, kRealloc)
  CAIRN_MI_ALIGNED(rezalloc, kRealloc) CAIRN_MI_ALIGNED(recalloc, kReallocArray)
  CAIRN_MI_AND_HEAP(malloc_small, kMalloc) CAIRN_MI_AND_HEAP(mallocn, kCalloc)
  CAIRN_MI_AND_HEAP(reallocn, kReallocArray) CAIRN_MI_AND_HEAP(reallocf, kReallocOrFree)
  CAIRN_MI_AND_HEAP(strdup, kStrdup) CAIRN_MI_AND_HEAP(strndup, kStrdup)
  CAIRN_MI_AND_HEAP(realpath, kUnknown)
  CAIRN_MI(zalloc_small, kMalloc) CAIRN_MI(valloc, kMalloc) CAIRN_MI(pvalloc, kMalloc)
  CAIRN_MI(memalign, kMemalign) CAIRN_MI(aligned_alloc, kMemalign)
  CAIRN_MI(posix_memalign, kPosixMemalign) CAIRN_MI(reallocarray, kReallocArray)
  CAIRN_MI(aligned_recalloc, kReallocArray) CAIRN_MI(aligned_offset_recalloc, kReallocArray)
  CAIRN_MI(expand, kRealloc) CAIRN_MI(_expand, kRealloc) CAIRN_MI(mbsdup, kStrdup)
  CAIRN_MI(free, kFree) CAIRN_MI(cfree, kFree) CAIRN_MI(free_size, kFree)
  CAIRN_MI(free_aligned, kFree) CAIRN_MI(free_size_aligned, kFree)
  CAIRN_MI(new, kNew) CAIRN_MI(new_nothrow, kNew) CAIRN_MI(new_aligned, kNew)
  CAIRN_MI(new_aligned_nothrow, kNew) CAIRN_MI(new_n, kCalloc) CAIRN_MI(new_realloc, kRealloc)
  CAIRN_MI(new_reallocn, kReallocArray)
  {"mi_heap_alloc_new", Shape::kMalloc, Family::kMimalloc, 1},
  {"mi_heap_alloc_new_n", Shape::kCalloc, Family::kMimalloc, 1},
  CAIRN_MI(reallocarr, kUnknown) CAIRN_MI(wcsdup, kUnknown) CAIRN_MI(heap_destroy, kUnknown)
};
// clang-format on
#undef CAIRN_PLAIN
#undef CAIRN_JE
#undef CAIRN_PLAIN_AND_JE
#undef CAIRN_TC
#undef CAIRN_MI
#undef CAIRN_MI_AND_HEAP
#undef CAIRN_MI_ALIGNED

inline constexpr uint32_t kAllocatorCount = sizeof kAllocators / sizeof *kAllocators;
// They come first.
#define CAIRN_ONE_MORE(symbol, shape) +1  // NOLINT(bugprone-macro-parentheses)
inline constexpr uint32_t kExportedCount = CAIRN_EXPORTED_ALLOCATORS(CAIRN_ONE_MORE);
inline constexpr uint32_t kShortcutCount = CAIRN_SHORTCUT_ALLOCATORS(CAIRN_ONE_MORE);
#undef CAIRN_ONE_MORE

}  // namespace cairn::heap
