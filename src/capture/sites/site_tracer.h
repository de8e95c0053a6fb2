#pragma once

#include "capture/events/tracer.h"

namespace cairn {

// Makes the events of probed calls, of USDT probes and of cairn/span.h. Each has a SiteRecipe.
std::unique_ptr<Tracer> TraceSites(std::span<const WantedEvent> events, TraceContext& context);

}  // namespace cairn
