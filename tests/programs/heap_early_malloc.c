// Its own malloc maps memory while it holds a lock, and does so before any library has started.
#include <stdlib.h>
#include <sys/mman.h>

static volatile int is_locked;

void* malloc(size_t size) {
  if (is_locked++) abort();
  void* block = mmap(0, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  is_locked--;
  return block;
}

void free(void* block) { (void)block; }

static void* volatile kept;
static void start(void) { kept = malloc(1); }
__attribute__((used, section(".preinit_array"))) static void (*const early)(void) = start;

int main(void) { return kept == 0; }
