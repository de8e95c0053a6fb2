#pragma once

#include "runtimes/advice.h"
#include "runtimes/hotspot/vm_structs.h"
#include "runtimes/reading/build.h"

namespace cairn {

// What a binary holds of the runtimes that keep more than native frames.
struct BinaryRuntimes {
  bool has_labels = false;  // It was compiled with cairn/label.h.
  bool has_spans = false;   // And with cairn/span.h.
  std::optional<InterpreterBuild> interpreter;
  std::optional<cairn_python_task_layout> asyncio;
  std::optional<hotspot::TableVariables> hotspot;
  RuntimeAdvice advice;
};

// For a binary that holds none, it reads only a few pages.
BinaryRuntimes RecogniseRuntimes(const ElfImage& image);
// Only the language of that, which takes less time.
std::optional<cairn_language> LanguageHeldBy(const ElfImage& image);

}  // namespace cairn
