// Allocates, deeper in the stack, after mimalloc's own functions have thrown. They do so only if it
// was built as C++, which Debian's was not. So with LIBRARY defined, this stands in for it.
#include <cstdlib>
#include <initializer_list>
#include <new>

#include "common.h"

#ifdef LIBRARY
extern "C" {
void* mi_malloc_aligned(size_t /*size*/, size_t /*alignment*/) { return nullptr; }
void* mi_new_n(size_t /*count*/, size_t /*size*/) { throw std::bad_alloc(); }
void* mi_new_realloc(void* /*block*/, size_t /*size*/) { throw std::bad_alloc(); }
}
#else
extern "C" {
void* mi_new_n(size_t count, size_t size);
void* mi_new_realloc(void* block, size_t size);

STEP void* keep() { return malloc(77); }

STEP void leak() {
  volatile char room[2000];
  room[0] = 0;
  for (int i = 0; i < 100; i++) result = reinterpret_cast<unsigned long>(malloc(1000));
}
}

int main() {
  constexpr size_t kHuge = size_t{1} << 62;
  void* kept = keep();
  for (const bool grows : {true, false}) {
    try {
      result =
          reinterpret_cast<unsigned long>(grows ? mi_new_realloc(kept, kHuge) : mi_new_n(kHuge, 1));
    } catch (const std::bad_alloc&) {
      if (!grows) leak();
    }
  }
}
#endif
