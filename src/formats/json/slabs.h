#pragma once

#include <string>

#include "base/byte_reader.h"

// JSLB, the binary container that the Firefox Profiler and samply save. It is JSON in which
// {"$s": N} stands for slab N: an array of binary numbers, or more such JSON.
namespace cairn::json {

bool HasSlabs(Bytes start);
// The plain JSON that the file stands for. Throws an Error that names the fault.
std::string JoinSlabs(Bytes file);

}  // namespace cairn::json
