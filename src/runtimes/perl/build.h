#pragma once

#include "runtimes/reading/build.h"

namespace cairn::perl {

// Whether it holds Perl 5. This goes by what it exports, and never by its name.
bool HasInterpreter(const ElfImage& image);
// Throws an Error that says why its frames cannot be read.
InterpreterBuild Describe(const ElfImage& image);

}  // namespace cairn::perl
