#pragma once

namespace cairn::heap {

// Finds the originals of the functions that start programs.
void FindExecFunctions();

}  // namespace cairn::heap
