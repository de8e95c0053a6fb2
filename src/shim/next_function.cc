#include "shim/next_function.h"

#include <dlfcn.h>

#include "shim/loader.h"

// The shim must load where glibc is older than the build's. Before 2.34 this is in libdl.
#ifdef __x86_64__
asm(".symver dlsym, dlsym@GLIBC_2.2.5");
#else
asm(".symver dlsym, dlsym@GLIBC_2.17");
#endif

namespace cairn::heap {

// A dlsym that fails allocates its message. The shim may have been called by an allocator that is
// starting up and holds its lock, so it asks only for what exists.
void* FindNext(const char* name) {
  const link_map* map = FirstModule();
  if (map == nullptr) return dlsym(RTLD_NEXT, name);
  while (map != nullptr && !IsShim(*map)) map = map->l_next;
  while (map != nullptr && (IsShim(*map) || Module(*map).Find(name) == nullptr)) map = map->l_next;
  return map != nullptr ? dlsym(RTLD_NEXT, name) : nullptr;
}

}  // namespace cairn::heap
