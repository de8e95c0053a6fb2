#include "capture/resident_memory.h"

#include <malloc.h>

namespace cairn {

void ShareOneHeap() { mallopt(M_ARENA_MAX, 1); }

void ShedResidentMemory(const BinaryCatalog& binaries) {
  binaries.ForEach([](const Binary& binary) { binary.ShedPages(); });
  malloc_trim(0);
}

}  // namespace cairn
