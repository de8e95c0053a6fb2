// Mixes malloc and free with the functions of the allocator that it is linked to: JEMALLOC,
// TCMALLOC or MIMALLOC. Each makes `keep` hold 1,000 bytes in 4 blocks, and `pass` none.
#include <stdlib.h>

#include "common.h"

#define KEEP(block) (result = (unsigned long)(block))
STEP void* pass(void) { return malloc(64); }

#if defined JEMALLOC
void *mallocx(size_t, int), *rallocx(void*, size_t, int);
size_t xallocx(void*, size_t, size_t, int);
void dallocx(void*, int), sdallocx(void*, size_t, int);

STEP void keep(void) {
  KEEP(mallocx(100, 0));
  KEEP(rallocx(pass(), 200, 0));
  xallocx(mallocx(290, 0), 300, 0, 0);
  xallocx(mallocx(400, 0), 1 << 20, 0, 0);
  dallocx(pass(), 0);
  sdallocx(pass(), 64, 0);
  free(mallocx(5, 0));
}
#elif defined TCMALLOC
void *tc_malloc(size_t), *tc_realloc(void*, size_t), *tc_new(size_t), *tc_memalign(size_t, size_t);
void tc_free(void*), tc_free_sized(void*, size_t), tc_delete(void*);

STEP void keep(void) {
  KEEP(tc_malloc(100));
  KEEP(tc_realloc(pass(), 200));
  KEEP(tc_new(300));
  KEEP(tc_memalign(64, 400));
  tc_free(pass());
  tc_free_sized(pass(), 64);
  tc_delete(tc_new(5));
}
#elif defined MIMALLOC
void *mi_heap_new(void), *mi_zalloc_aligned(size_t, size_t), *mi_heap_malloc(void*, size_t);
void *mi_heap_realloc(void*, void*, size_t), *mi_heap_calloc(void*, size_t, size_t);
char* mi_strdup(const char*);
void mi_free(void*), mi_free_size(void*, size_t), mi_heap_destroy(void*);

STEP void keep(void) {
  void* heap = mi_heap_new();
  KEEP(mi_zalloc_aligned(100, 64));
  KEEP(mi_heap_realloc(heap, pass(), 200));
  KEEP(mi_heap_calloc(heap, 5, 139));
  KEEP(mi_strdup("text"));
  mi_free(pass());
  mi_free_size(pass(), 64);
  free(mi_heap_malloc(heap, 5));
  mi_heap_destroy(mi_heap_new());
}
#else
// An allocator in the program, under the names that jemalloc has when it leaves malloc alone.
STEP void* je_mallocx(size_t size, int flags) {
  static char arena[4096];
  static size_t used;
  return arena + (used += size) + flags;
}
STEP void je_sdallocx(void* block, size_t size, int flags) { KEEP((char*)block + size + flags); }

STEP void keep(void) {
  KEEP(je_mallocx(100, 0));
  KEEP(malloc(200));
  KEEP(je_mallocx(300, 0));
  KEEP(malloc(400));
  je_sdallocx(je_mallocx(5, 0), 5, 0);
  for (int i = 0; i < 3; i++) free(pass());
}
#endif

int main(void) {
  keep();
  return 0;
}
