#pragma once

#include "runtimes/reading/build.h"

namespace cairn::python {

// Whether it holds CPython. This goes by what it exports, and never by its name.
bool HasInterpreter(const ElfImage& image);
// Throws an Error that says why its frames cannot be read.
InterpreterBuild Describe(const ElfImage& image);

}  // namespace cairn::python
