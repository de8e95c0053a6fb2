#pragma once

#include <atomic>

// A seccomp filter that the shim did not see may kill a program for any unusual system call. So the
// shim asks the kernel for these things only in a program that has set them.
namespace cairn::heap {

inline std::atomic<bool> g_names_threads;
inline std::atomic<bool> g_has_signal_stacks;

// Finds the originals of the functions that set them.
void FindHabitFunctions();

}  // namespace cairn::heap
