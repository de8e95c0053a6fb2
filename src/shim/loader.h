#pragma once

#include "shim/module.h"

// Follows the dynamic loader. It allocates and frees while it loads and unloads, and its record for
// debuggers says which it is doing. So the shim sees each new library before that is relocated, and
// each unloading before another library can take the addresses. A hook on dlopen would change
// where that searches, which depends on its caller.
namespace cairn::heap {

// The loader's code; empty until AdoptFirstModules.
extern Module::Range g_loader;

// The program, which its libraries follow. Null with a loader that keeps no record for debuggers.
const link_map* FirstModule();
bool IsShim(const link_map& map);

// Redirects the allocators of the libraries that the program started with.
void AdoptFirstModules();
// The same for those that are new, in any namespace. For when the loader calls the allocator. If
// there are any, it calls `announce` with an address above their code, before the loader can go on.
void AdoptNewModules(void (*announce)(uint64_t top, const void* context), const void* context);
bool IsUnloading();

}  // namespace cairn::heap
