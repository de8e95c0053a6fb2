#pragma once

#include "capture/sites/probe_spec.h"

namespace cairn {

// The subject is PROVIDER:NAME; or PROVIDER:START..DONE, for the time between two probes. NAME also
// stands for such a pair as NAME__start and NAME__done. Throws an Error if there is no such probe.
SiteRecipe FindUsdtSites(ProbeSpec spec);

// Those that cairn/span.h has left. There are none if the notes are damaged.
std::vector<Site> FindSpanSites(const std::shared_ptr<const ProbedBinary>& binary);

}  // namespace cairn
