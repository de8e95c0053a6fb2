#pragma once

namespace cairn::heap {

// Gets now what the calling thread needs to be traced. False if the process is not traced.
bool PrepareThread();
// From now on, the calling thread's calls go straight to their originals.
void StopTracingThread();

}  // namespace cairn::heap
