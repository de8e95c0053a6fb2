#pragma once

#include "shim/module.h"

// Some references never reach the shim's exports: those of a library that was opened with
// RTLD_DEEPBIND or dlmopen, what dlsym finds in one library, and an allocator's own functions. So
// the shim also changes the symbol table of each library that defines an allocator, to lead to a
// stub.
namespace cairn::heap {

// The loader binds all later references to the stubs. Returns whether it defines any allocator.
bool RedirectDefinitions(const Module& module);
// The same for the other functions of the C library that the shim wraps, such as prctl and execve.
void RedirectWrapped(const Module& library, const Module& shim);
// For references that the loader had bound before.
void RedirectReferences(const Module& module);
// The loader calls the malloc family through pointers that no relocation names.
void RedirectPointersOf(const Module& loader);

}  // namespace cairn::heap
