#pragma once

#include "runtimes/hotspot/vm_structs.h"
#include "runtimes/python/build.h"

namespace cairn {

// What a binary holds of the runtimes that keep more than native frames.
struct BinaryRuntimes {
  bool has_labels = false;  // It was compiled with cairn/label.h.
  std::optional<python::Build> python;
  std::optional<cairn_python_task_layout> asyncio;
  std::optional<hotspot::TableVariables> hotspot;
};

// For a binary that holds none, it reads only a few pages.
BinaryRuntimes RecogniseRuntimes(const ElfImage& image);

}  // namespace cairn
