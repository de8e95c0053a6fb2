#pragma once

#include <string>
#include <vector>

#include "binary/elf_image.h"
#include "shim/protocol.h"

// Says what a heap recording cannot see.
namespace cairn {

// Empty if the gap makes no sense, as the traced program can write anything.
std::string DescribeGap(heap::Gap gap, std::string_view subject);
// One description for each runtime in the binary that keeps a heap of its own.
std::vector<std::string> DescribeRuntimes(const ElfImage& image);
// Go's programs are static, or export nothing, unless they use C.
bool IsGo(const ElfImage& image);

}  // namespace cairn
