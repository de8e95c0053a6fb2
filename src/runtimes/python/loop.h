#pragma once

#include "binary/elf_image.h"
#include "runtimes/reading/format.h"
#include "runtimes/runtime_stack.h"

namespace cairn::python {

// Before 3.11, nothing on the C stack ties a Python frame to its native one. The frames are then
// counted, so this also finds the loop's cold parts, and the code in which it has no frame linked.
InterpreterLoop FindLoop(const ElfImage& image, const cairn_python_layout& layout);

}  // namespace cairn::python
