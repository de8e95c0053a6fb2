#pragma once

#include "runtimes/hotspot/format.h"
#include "runtimes/hotspot/vm_structs.h"

namespace cairn::hotspot {

// Throws an Error, unless it is one whose structures Cairn has been checked against.
uint32_t KnownVersionOf(const VmStructs& structs, const Remote& remote);

// Throws an Error if a structure is not as expected. Absent while the JVM is still starting.
std::optional<cairn_hotspot_process> DescribeForReader(const VmStructs& structs,
                                                       const Remote& remote);

}  // namespace cairn::hotspot
