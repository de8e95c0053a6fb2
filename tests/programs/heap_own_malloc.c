// A malloc that maps its memory and never reuses it.
#include <string.h>
#include <sys/mman.h>

#include "common.h"

STEP void* memalign(size_t alignment, size_t size) {
  char* pages = mmap(0, size + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages == MAP_FAILED || alignment > 4096 ? 0 : pages;
}

__attribute__((noipa)) void* malloc(size_t size) { return memalign(16, size); }

// It ends in a tail call to memset.
__attribute__((noipa)) void* calloc(size_t count, size_t each) {
  void* block = memalign(16, count * each);
  return block ? memset(block, 0, count * each) : 0;
}

STEP void free(void* block) { result = (unsigned long)block; }
