/* Shows a program's own pools as heaps in `cairn record --heap`. For C and C++; there is nothing to
 * link, and without Cairn each call costs a few instructions.
 *
 *   void* pool_get(struct pool* pool, size_t size) {
 *     void* block = ...;
 *     cairn_heap_allocated("nodes", block, size);
 *     return block;
 *   }
 *
 * A pool is known by the first 64 bytes of its name. Report an allocation once the block is yours,
 * and a release while it still is. */
#ifndef CAIRN_HEAP_H
#define CAIRN_HEAP_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming) */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Programs compile these numbers and this signature in, so they never change. */
enum { CAIRN_HEAP_ALLOCATED = 1, CAIRN_HEAP_RELEASED = 2, CAIRN_HEAP_RELEASED_ALL = 3 };
typedef void cairn_heap_hook(int kind, const char* pool, const void* block, size_t size);
extern cairn_heap_hook cairn_heap_event_v1 __attribute__((weak, visibility("default")));

#define CAIRN_HEAP_INLINE static __inline__ __attribute__((always_inline, unused))

/* Where nothing is preloaded, Cairn puts a probe on this nop, which it finds through a note, and
 * reads the hook's arguments from their registers. */
#define CAIRN_HEAP_NOTE                                                         \
  "990: nop\n\t.pushsection .note.cairn.heap, \"?\", \"note\"\n\t.balign 4\n\t" \
  ".4byte 6, 8, 1\n\t.asciz \"cairn\"\n\t.balign 4\n\t.8byte 990b\n\t.popsection"

CAIRN_HEAP_INLINE void cairn_heap_mark(long kind, const char* pool, const void* block,
                                       size_t size) {
  if (!pool) return;
  __asm__ __volatile__("" : : "r"(*pool)); /* A probe cannot read a page that was never touched. */
#if defined(__x86_64__)
  __asm__ __volatile__(CAIRN_HEAP_NOTE : : "D"(kind), "S"(pool), "d"(block), "c"(size) : "memory");
#elif defined(__aarch64__)
  {
    register long x0 __asm__("x0") = kind;
    register const char* x1 __asm__("x1") = pool;
    register const void* x2 __asm__("x2") = block;
    register size_t x3 __asm__("x3") = size;
    __asm__ __volatile__(CAIRN_HEAP_NOTE : : "r"(x0), "r"(x1), "r"(x2), "r"(x3) : "memory");
  }
#else
  (void)kind, (void)block, (void)size;
#endif
}

CAIRN_HEAP_INLINE void cairn_heap_report(int kind, const char* pool, const void* block,
                                         size_t size) {
  cairn_heap_hook* hook;
#if defined(__x86_64__) && !defined(__PIC__)
  /* Otherwise the linker would settle the missing symbol as null for good. */
  __asm__(".weak cairn_heap_event_v1\n\tmovq cairn_heap_event_v1@GOTPCREL(%%rip), %0" : "=r"(hook));
#else
  hook = cairn_heap_event_v1;
#endif
  if (__builtin_expect(!!hook, 0)) {
    hook(kind, pool, block, size);
    __asm__ __volatile__(""); /* A tail call would drop the pool's function from the stack. */
  } else {
    cairn_heap_mark(kind, pool, block, size);
  }
}

/* A null block is ignored. */
CAIRN_HEAP_INLINE void cairn_heap_allocated(const char* pool, const void* block, size_t size) {
  if (block) cairn_heap_report(CAIRN_HEAP_ALLOCATED, pool, block, size);
}

CAIRN_HEAP_INLINE void cairn_heap_released(const char* pool, const void* block) {
  cairn_heap_report(CAIRN_HEAP_RELEASED, pool, block, 0);
}

/* For an arena that is reset or destroyed. */
CAIRN_HEAP_INLINE void cairn_heap_released_all(const char* pool) {
  cairn_heap_report(CAIRN_HEAP_RELEASED_ALL, pool, pool, 0);
}

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
