#pragma once

#include "capture/sites/probe_spec.h"

namespace cairn {

// The entries and exits of a function. Throws an Error if there is no such function.
SiteRecipe FindCallSites(const ProbeSpec& spec);

// Where the binary's code may start to leave functions without their returning.
std::vector<Site> FindUnwindingSites(const std::shared_ptr<const ProbedBinary>& binary);

}  // namespace cairn
