#pragma once

#include "runtimes/python/format.h"
#include "runtimes/runtime_stack.h"

namespace cairn {

// An interpreter in one process. A forked child shares it, and it never changes.
struct Interpreter {
  cairn_python_process python{};
  std::shared_ptr<const InterpreterLoop> loop;
  ProcessRange code;
  // As in python::Build, or zero.
  ProcessAddress find_own_thread;
  ProcessAddress name_allocator;
};

}  // namespace cairn
