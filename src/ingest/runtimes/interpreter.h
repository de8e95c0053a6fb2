#pragma once

#include "runtimes/reading/build.h"

namespace cairn {

// An interpreter in one process. A forked child shares it, and it never changes.
struct Interpreter {
  cairn_interpreter description{};
  std::shared_ptr<const ModuleIdentity> binary;
  std::shared_ptr<const InterpreterLoop> loop;
  ProcessRange code;
  std::shared_ptr<const v8::Layout> v8;
  // As in InterpreterBuild, or zero.
  ProcessAddress find_own_thread;
  ProcessAddress name_allocator;
  ProcessRange constants;
};

}  // namespace cairn
