#pragma once

#include "binary/elf_image.h"
#include "runtimes/python/format.h"
#include "runtimes/runtime_stack.h"

namespace cairn::python {

// The CPython that a program or a library holds.
struct Build {
  std::string problem;  // Why its frames cannot be read. If it is not empty, nothing else is set.
  cairn_python_layout layout{};
  ModuleAddress runtime;
  std::optional<ModuleAddress> find_own_thread;  // PyGILState_GetThisThreadState.
  std::optional<ModuleAddress> name_allocator;   // _PyMem_GetCurrentAllocatorName, up to 3.11.
  std::shared_ptr<const InterpreterLoop> loop;
};

// These go by what the binary exports and holds, and never by its name.
bool HasInterpreter(const ElfImage& image);
std::optional<Build> Recognise(const ElfImage& image);

}  // namespace cairn::python
