#pragma once

#include "machine/binaries/binary.h"
#include "runtimes/hotspot/jvm.h"

namespace cairn {

// A JVM in one process.
struct JavaRuntime {
  std::shared_ptr<Binary> library;
  uint64_t bias = 0;
  std::shared_ptr<hotspot::Jvm> jvm;  // Null until it has started.
};

}  // namespace cairn
