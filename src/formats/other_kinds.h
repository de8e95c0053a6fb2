#pragma once

#include <string>

#include "base/byte_reader.h"

namespace cairn {

// If the file is of a known kind that Cairn does not read: what it is, and how to convert it.
// Otherwise empty.
std::string DescribeOtherKind(Bytes start);

}  // namespace cairn
