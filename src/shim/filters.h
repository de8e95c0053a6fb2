#pragma once

#include <linux/filter.h>

#include "shim/protocol.h"

// The process's seccomp filters. One of them may kill it for a system call that only the shim
// makes, so the shim runs them on each of its own calls first, and does without those that they
// refuse. It takes a filter of any thread to hold for all.
namespace cairn::heap {

bool HasFilters();

// Runs `install`, which asks the kernel for this filter and returns whether it was given.
void AddFilter(const sock_fprog& filter, bool for_all_threads, bool (*install)(void*),
               void* context);

// Leaves the filters in the session, for the program that this process is about to start.
void PassFiltersOn(Session& session);
// For a program that starts with so many filters. False if no traced process passed them on.
bool InheritFilters(const Session& session, uint32_t count);

}  // namespace cairn::heap
