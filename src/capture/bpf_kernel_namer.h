#pragma once

#include <memory>

#include "base/file_descriptor.h"
#include "symbols/namer.h"

namespace cairn {

// Asks the kernel for each name, through the program of bpf/kernel_names.h. That takes
// microseconds, where reading /proc/kallsyms takes a tenth of a second. Null if the kernel is set
// to hide its addresses, or does not answer. The descriptor must outlive the result.
std::unique_ptr<Namer> OpenBpfKernelNamer(const FileDescriptor& program);

}  // namespace cairn
