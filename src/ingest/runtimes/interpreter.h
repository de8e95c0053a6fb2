#pragma once

#include "ingest/segments/keys.h"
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

// The thread that holds an interpreter's lock. A waiter cannot read its stack, which is moving. So
// this is filled in at the holder's next event.
struct LockHolder {
  Nanoseconds since = 0;  // When the first thread began to wait for it.
  std::optional<ThreadKey> thread;
  StackKey stack;
};

}  // namespace cairn
