#pragma once

#include "base/file_descriptor.h"

struct btf;  // NOLINT(readability-identifier-naming)

namespace cairn {

// Writes type information against which libbpf can relocate the programs: their own types, with
// each structure laid out as the running kernel has it. Given the kernel's own, libbpf would search
// all of its hundred thousand types once for each structure, which takes longer than the rest of
// loading. The result is cached until the next boot. Returns false, with errno set, if the kernel
// has none.
bool WriteKernelLayout(const btf& programs, const FileDescriptor& file);

}  // namespace cairn
