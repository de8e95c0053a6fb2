#pragma once

#include "shim/protocol.h"

namespace cairn::heap {

// Whether each of this Python's objects is a block of malloc now. It is safe inside malloc.
bool KeepsObjectsInMalloc(const InterpreterOffer& python);

}  // namespace cairn::heap
