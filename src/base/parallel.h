#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>

namespace cairn {

// How many cores this process may run on.
size_t UsableCores();

// Calls work(worker) on this many threads at once, of which the caller's is number zero. Once all
// have returned, it rethrows the first exception.
void RunOnThreads(size_t workers, absl::FunctionRef<void(size_t worker)> work);

}  // namespace cairn
