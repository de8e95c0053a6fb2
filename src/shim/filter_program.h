#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <span>

namespace cairn::heap {

// Runs a seccomp filter as the kernel would. False too if the program makes no sense.
bool Allows(std::span<const sock_filter> program, const seccomp_data& call);

}  // namespace cairn::heap
