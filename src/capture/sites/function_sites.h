#pragma once

#include "capture/sites/probe_spec.h"

namespace cairn {

// The entries and exits of a function. Throws an Error if there is no such function.
SiteRecipe FindCallSites(const ProbeSpec& spec);

// Where the binary's code may start to leave functions without their returning. With
// `only_jumps`, just the ways that run no destructors.
std::vector<Site> FindUnwindingSites(const std::shared_ptr<const ProbedBinary>& binary,
                                     bool only_jumps);

}  // namespace cairn
